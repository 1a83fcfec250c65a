import json

import pytest

from tests.support.product import questions, shared
from tests.support.router import CATALOGUE, completion, text_of


def cap(body):
    return body.get("max_tokens") or body["max_completion_tokens"]


@pytest.fixture
def recorded(router):
    router.catalogue = json.loads(shared("openrouter/models.json").read_bytes())["data"]
    return router


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("anthropic/claude-sonnet-4.5", [], 4096),
        ("openai/gpt-5.4-mini", [], 4096),
        ("openai/gpt-4o-mini", [], 4096),
        ("openai/gpt-5-mini", [], 16_000),
        ("google/gemini-2.5-flash", [], 16_000),
        ("qwen/qwen3-30b-a3b", [], 8192),
        ("deepseek/deepseek-r1-distill-llama-70b", [], 4096),
        ("openai/gpt-5-mini", ["model.max_tokens=500"], 500),
        ("openai/gpt-5.4-mini", ["model.reasoning_effort=high"], 32_000),
        ("openai/gpt-5.5", ["model.reasoning_effort=none"], 4096),
    ],
)
def test_the_cap_suits_the_model_and_is_reported(run, recorded, name, settings, expected):
    ran = run(*questions(1), f"model.name={name}", *settings)
    assert cap(recorded.chats[0]) == ran.arm()["generation"]["max_tokens"] == expected
    assert f"{expected:,}" in ran.out


def test_effort_is_sent_checked_or_left_out_by_name(run, recorded):
    run(*questions(1), "model=openai/gpt-5", "model.reasoning_effort=low")
    assert recorded.chats[-1]["reasoning"] == {"effort": "low"}
    assert (
        "has no effort 'max'"
        in run(*questions(1), "model=openai/gpt-5", "model.reasoning_effort=max", status=2).err
    )
    ran = run(*questions(1), "model.name=openai/gpt-4o-mini", "model.reasoning_effort=low")
    assert "reasoning" not in recorded.chats[-1] and "does not take reasoning_effort" in ran.out
    assert len(recorded.chats) == 2


def test_another_server_is_sent_effort_and_its_reasoning_tokens_are_counted(run, serve):
    reply = completion("A")
    reply["usage"] |= {"completion_tokens": 710, "completion_tokens_details": {"reasoning_tokens": 700}}
    server = serve(lambda request: reply)
    model = ["model=openai-compatible", "model.name=m", f"model.base_url={server.url}"]
    ran = run(*questions(3), *model, "model.reasoning_effort=medium")
    assert (server.requests[-1].json["reasoning_effort"], cap(server.requests[-1].json)) == ("medium", 16_000)
    assert ran.arm()["reasoning_tokens"] == 2100 and "2,100" in ran.out


def test_an_effort_in_the_extra_body_is_reported_and_given_room(run, recorded):
    ran = run(*questions(1), "model.name=openai/gpt-5.4-mini", "model.extra_body.reasoning.effort=high")
    assert (ran.arm()["generation"]["reasoning_effort"], cap(recorded.chats[0])) == ("high", 32_000)


@pytest.mark.parametrize(
    ("finish", "max_tokens", "truncated"),
    [(None, 10, 1), (None, 11, 0), ("stop", 10, 0), ("MAX_TOKENS", 11, 1)],
)
def test_other_signs_of_a_cut_off_reply(run, router, finish, max_tokens, truncated):
    router.reply = lambda body: completion("Answer: B\nBut", finish=finish)  # of 10 tokens
    assert run(*questions(1), f"model.max_tokens={max_tokens}").arm()["truncated"] == truncated


def test_a_raised_default_buys_again_only_what_was_cut_off(run, router):
    router.reply = lambda body: (
        completion("", finish="length") if cap(body) == 4096 and "0?" in text_of(body) else "A"
    )
    arguments = [*questions(5), "model.name=small/text-only"]
    assert run(*arguments).arm()["truncated"] == 1
    router.catalogue = [listing | {"reasoning": {"mandatory": True}} for listing in CATALOGUE]
    for _ in range(2):
        assert (run(*arguments).value(), len(router.chats)) == (1, 6)
