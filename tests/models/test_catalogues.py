"""List prices, presets, and what servers say of their models."""

import random
from datetime import date, timedelta
from typing import get_args

import pytest
import yaml

from evalkit.models.price_list import listed_model, listed_names, provider_at
from evalkit.records import Usage
from tests.support.product import ROOT, questions, write_lines
from tests.support.router import CATALOGUE, completion, text_of
from tests.support.servers import Answer


@pytest.mark.parametrize("seller", ["openai", "azure", "anthropic", "google", "aws"])
def test_costs_equal_the_packages_own_sums(seller):
    import genai_prices

    rng, checked = random.Random(seller), 0
    for name in listed_names(seller):
        name = name.replace("regional.", "us.")
        prices = listed_model(seller, name).prices
        for tokens in (rng.randrange(100, 5000), 200_000, 200_001, 272_001) if prices.tiers else ():
            read, written, output = (
                rng.randrange(tokens // 2),
                rng.randrange(tokens // 2),
                rng.randrange(5000),
            )
            theirs = genai_prices.Usage(
                input_tokens=tokens, output_tokens=output, cache_read_tokens=read, cache_write_tokens=written
            )
            rates = [
                (prices, None),
                *([(prices.in_batch, {"processing": "batch"})] if prices.batch_tiers else []),
            ]
            for ours, context in rates:
                expected = genai_prices.calc_price(theirs, name, provider_id=seller, price_context=context)
                cost = ours.with_cost(Usage(tokens, output, read, cache_write_tokens=written), 0).cost_usd
                assert cost == pytest.approx(float(expected.total_price)), (name, tokens)
                checked += 1
    assert checked > 40


def test_a_public_address_finds_its_price_list():
    assert provider_at("https://api.openai.com/v1") == "openai"
    assert provider_at("https://llm.example.com/v1") is provider_at("http://127.0.0.1:8000/v1") is None


def test_the_providers_figure_and_a_typed_price_win_and_a_miss_is_unknown(run, provider):
    server = provider("openai")

    def priced(*overrides, name=None):
        ran = run(*questions(1), *server.overrides(name=name), "run.reuse=false", *overrides)
        return ran.arm()["cost_usd"], " ".join(ran.arm()["price_sources"] + ran.report["warnings"])

    typed = ["model.price.input=100", "model.price.output=1000"]
    for overrides, cost, words in [
        ([], server.cost, "(openai/gpt-6.1-sol)"),
        (["model.extra_body.service_tier=flex"], server.cost / 2, "(openai/gpt-6.1-sol)"),
        (typed, 0.15, "the price in the config"),
        (typed[:1], 0.1005, "the price in the config, and otherwise genai-prices"),
        ([*typed, "run.batch=true"], 0.075, "halved for a batch"),
    ]:
        found = priced(*overrides)
        assert found[0] == pytest.approx(cost) and words in found[1]
    cost, words = priced(name="gpt-6.1-soll")
    assert cost is None and "has no gpt-6.1-soll. Did you mean 'gpt-6.1-sol'?" in words
    server.reply = lambda asked: Answer(completion("A", cost=0.5))
    assert priced(*typed)[0] == 0.5 and "the provider's own figure" in priced()[1]


def test_models_lists_a_providers_prices_with_no_key(cli):
    out = cli("models", "model=direct/anthropic", "--grep", "haiku-4", status=0).out
    assert out.splitlines()[-1].split() == [
        "claude-haiku-4-5",
        "text,",
        "image,",
        "file",
        "200,000",
        "1",
        "5",
    ]


def test_every_preset_is_current_or_says_that_it_is_retired():
    from anthropic.types import Model
    from openai.types import ChatModel

    in_sdks = {*get_args(get_args(Model)[0]), *get_args(ChatModel)}
    current = set()
    for path in (
        path
        for maker in ("anthropic", "openai", "google")
        for path in (ROOT / "conf/model" / maker).iterdir()
    ):
        text = path.read_text(encoding="utf-8")
        maker, name = (slug := yaml.safe_load(text)["name"]).split("/")
        name = name.replace(".", "-") if maker == "anthropic" else name
        if "retired" not in text:
            current.add(slug)
            assert listed_model("openrouter", slug).prices.tiers and name in listed_names(maker), slug
            assert maker == "google" or name in in_sdks, slug
    defaults = yaml.safe_load((ROOT / "conf/config.yaml").read_bytes())["defaults"][1:]
    chosen = {option for entry in defaults for group, option in entry.items() if group.startswith("model")}
    assert chosen and chosen <= current


@pytest.mark.parametrize(("days", "words"), [(30, "is due"), (-1, "was due"), (26_000, None)])
def test_a_date_of_withdrawal_is_warned_of(run, router, days, words):
    day = (date.today() + timedelta(days)).isoformat()
    router.catalogue = [entry | {"expiration_date": day} for entry in CATALOGUE]
    warnings = [warning for warning in run(*questions(1)).report["warnings"] if "withdrawn" in warning]
    assert [f"{words} to be withdrawn on {day}" in warning for warning in warnings] == (
        [True] if words else []
    )


def local_model(server, name):
    return ["model=openai-compatible", f"model.base_url={server.url}/v1", f"model.name={name}"]


def test_llama_cpps_aliases_are_names_too(run, serve):
    entry = {"id": "smol.gguf", "aliases": ["smol", "small"], "architecture": {"input_modalities": ["text"]}}
    server = serve(lambda request: {"data": [entry]} if request.method == "GET" else completion("A"))
    assert run(*questions(1), *local_model(server, "small")).value() == 1
    assert "Did you mean 'small'?" in run(*questions(1), *local_model(server, "smalll"), status=2).err


def test_vllms_window_holds_the_prompt_and_the_cap(run, serve):
    def vllm(request):
        if request.method == "GET":
            return {"data": [{"id": "m", "max_model_len": 4096}]}
        if len(text_of(request.json)) // 4 + request.json["max_tokens"] > 4096:
            return Answer({"error": {"message": "This model's maximum context length is 4096 tokens."}}, 400)
        return completion("A")

    server, arguments = serve(vllm), questions(1)
    arguments += local_model(server, "m")
    write_lines("questions.jsonl", ({"question": "why " * words, "answer": "A"} for words in (10, 3500)))
    arm = run(*arguments).arm()
    assert (arm["answered"], arm["generation"]["max_tokens"]) == (2, 1024)
    assert "must hold the prompt and max_tokens" in run(*arguments, "model.max_tokens=4096", status=2).err
    server.requests.clear()
    assert "less its max_tokens of 3,000" in str(run(*arguments, "model.max_tokens=3000").arm()["failures"])
    assert [request.method for request in server.requests] == ["GET", "POST"]
