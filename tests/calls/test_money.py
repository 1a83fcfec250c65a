import re
import threading
import time

import pytest

from tests.support.product import questions, read_lines, shared
from tests.support.router import completion, kinds, parts


def test_a_repeated_run_is_free_and_any_sampling_change_is_not(run, router):
    arguments = questions(3)
    first, again = run(*arguments), run(*arguments, "run.concurrency=2", "run.label=other")
    assert len(router.chats) == 3
    assert [again.arm()[key] for key in ("reused", "spent_usd")] == [3, 0]
    assert again.arm()["cost_usd"] == first.arm()["spent_usd"] == pytest.approx(0.003)
    assert again.arm()["latency_s"] == first.arm()["latency_s"]
    changes = [
        "temperature=0.5",
        "top_p=0.9",
        "seed=0",
        "max_tokens=99",
        "provider=anthropic",
        "extra_body.top_k=5",
    ]
    for change in [*(f"model.{change}" for change in changes), "run.repeats=2", "run.reuse=false"]:
        router.requests.clear()
        run(*arguments, change)
        assert len(router.chats) == 3, change


def test_a_sweep_pays_once_for_what_its_jobs_share_as_planned(run, cli, demo, router):
    sweep = [
        "-m",
        *demo,
        "scenario=cost-arbitrage",
        "ingest=vision",
        "model=openai/gpt-5,openai/gpt-5.4-mini",
    ]

    def planned_calls():
        return int(re.search(r"^total +(\d+)", cli("plan", *sweep, status=0).out, re.MULTILINE)[1])

    assert (planned_calls(), router.chats) == (4 + 32 + 2 * 32, [])
    run(*sweep)
    assert (len(router.chats), planned_calls()) == (4 + 32 + 2 * 32, 0)


def test_one_call_per_document_goes_first_and_marks_the_cache(run, demo, router):
    finished, early, lock = set(), [], threading.Lock()

    def reply(body):
        if "file" in kinds(body):
            name = parts(body)[0]["file"]["filename"]
            with lock:
                early.extend([name] * (name not in finished))
            time.sleep(0.05)
            finished.add(name)
        return completion("Answer: 1", provider="AB"[len(finished) % 2])

    router.reply = reply
    ran = run(*demo, "scenario=head-to-head", "model=anthropic/claude-sonnet-4.5", "model.provider=anthropic")
    assert len(early) == len(set(early)) == 4
    native = router.chats[0]
    assert ["cache_control" in part for part in parts(native)] == [False, True, False]
    assert native["provider"] == {
        "order": ["anthropic"],
        "allow_fallbacks": False,
        "require_parameters": True,
    }
    assert "served by several providers" in ran.out


@pytest.mark.parametrize("concurrency", [1, 64])
def test_a_budget_is_never_exceeded_and_arms_advance_evenly(run, cli, demo, router, concurrency):
    router.reply = lambda body: time.sleep(0.01) or completion("Answer: 1", cost=0.04)
    arguments = [*demo, "model=openai/gpt-5", "model.max_tokens=4000", f"run.concurrency={concurrency}"]
    ran = run(*arguments, "run.budget_usd=1", status=3)
    assert 0.85 < 0.04 * len(router.chats) <= 1
    assert ran.arm("native")["answered"] == ran.arm("rag")["answered"] == len(router.chats) / 2
    assert ran.report["spent_usd"] == pytest.approx(0.04 * len(router.chats))
    cli("resume", ran.folder, status=3)
    assert 0.04 * len(router.chats) <= 1
    cli("resume", ran.folder, "run.budget_usd=3", status=0)
    assert len(router.chats) == 64


@pytest.mark.parametrize("concurrency", [1, 64])
def test_one_budget_caps_a_sweep_and_counts_billed_failures(run, mock, concurrency):
    server = mock("--fail-rate", 0.3, "--fail-kind", "empty")
    prices = ["model.price.input=1000", "model.price.output=1000", "model.max_tokens=4"]
    ran = run(
        "-m",
        *questions(60),
        *server.model,
        "model.name=a,b",
        *prices,
        "run.budget_usd=2",
        f"run.concurrency={concurrency}",
        status=3,
    )
    rows = [row for job in "01" for row in read_lines(ran.folder / job / "replies.jsonl") if "reply" in row]
    assert len(rows) == server.stats["requests"]
    assert 1 < sum(row["reply"]["usage"]["cost_usd"] for row in rows) <= 2


def test_an_empty_reply_of_unknown_cost_counts_at_its_bound(run, router):
    router.reply = lambda body: completion("") | {"usage": None}
    run(*questions(5), "run.budget_usd=0.15", status=3)
    assert len(router.chats) == 2


def test_a_reply_with_odd_types_is_kept_and_reused(run, cli, router):
    router.reply = lambda body: (
        completion("A") | {"id": 7, "usage": {"prompt_tokens": 3.0, "completion_tokens": 1}}
    )
    cli("report", run(*questions(1)).folder, status=0)
    assert run(*questions(1)).arm()["reused"] == 1


def test_prices_come_from_the_reply_then_the_catalogue_then_the_config(run, router):
    router.reply = lambda body: completion("A", cost=None)
    stated = ["model.price.input=1", "model.price.output=2"]
    assert run(*questions(1), *stated).arm()["cost_usd"] == pytest.approx(100 * 3e-6 + 10 * 15e-6)
    unlisted = [*questions(1), "model.name=openrouter/auto", "run.reuse=false"]
    assert run(*unlisted, *stated).arm()["cost_usd"] == pytest.approx(120e-6)
    assert run(*unlisted).arm()["cost_usd"] is None
    assert "model.price.input" in run(*unlisted, "run.budget_usd=1", status=2).err


def test_planned_pdf_tokens_match_a_recorded_run(cli, router):
    folder = shared("mmlongbench")
    rows = [
        row
        for row in read_lines(shared("recorded-run/raw.jsonl"))
        if row["arm"] == "native_pdf"
        and row["raw_text"]
        and (folder / "data/documents" / row["doc_id"]).exists()
    ]
    ids = ",".join(f"'{row['qid']}'" for row in rows)
    out = cli(
        "plan",
        "+benchmark=mmlongbench",
        f"benchmark.path={folder}",
        f"benchmark.where.id=[{ids}]",
        "ingest=text",
        status=0,
    ).out
    calls, _, tokens = re.search(r"^native +(\S+) +(\S+) +(\S+)", out, re.MULTILINE).groups()
    ratio = int(tokens.replace(",", "")) / sum(row["input_tokens"] for row in rows)
    print(f"{calls} calls; planned ÷ recorded = {ratio:.3f}")
    assert int(calls) == len(rows) > 10
    assert 1 / 1.5 < ratio < 1.5
