"""Every exchange in ../shared/data/providers, replayed over loopback to the adapter of its provider."""

import asyncio
import json
from pathlib import Path

import pytest

from evalkit.calls import Caller, RetryPolicy, Session
from evalkit.models import Anthropic, Azure, Bedrock, Gemini, ModelRequest, OpenAI, OpenAICompatible
from evalkit.records import Failure
from evalkit.store.data import Store
from evalkit.systems import Reranker
from tests.support.product import questions, shared
from tests.support.recordings import recorded_response
from tests.support.servers import Answer

HAIKU = "claude-haiku-4-5-20251001"
ADAPTERS = {"openai": OpenAI, "azure": Azure, "anthropic": Anthropic, "gemini": Gemini, "bedrock": Bedrock}

# The start of the text, the tokens in, out, cached and written, and millionths of a dollar by the makers' price pages.
REPLIES = {
    ("openai/pdf", 0, "gpt-4o"): ("The main content of", (235, 13, 0, None), 235 * 2.5 + 13 * 10),
    ("openai/cache-write-then-read", 0, "gpt-5.6-sol"): (
        "OK",
        (4020, 4, 0, 4012),
        8 * 5 + 4012 * 6.25 + 4 * 30,
    ),
    ("openai/cache-write-then-read", 1, "gpt-5.6-sol"): (
        "OK",
        (4020, 4, 4012, None),
        8 * 5 + 4012 * 0.5 + 4 * 30,
    ),
    ("openai/truncation", 0, "gpt-4o"): ('{"', (79, 1, None, None), 79 * 2.5 + 10),
    ("azure/success", 0, "our-deployment"): (
        "The capital of France is **",
        (14, 9, 0, None),
        14 * 2.5 + 9 * 10,
    ),
    ("anthropic/pdf", 0, "claude-sonnet-4-5"): (
        "The document simply",
        (1615, 28, 0, None),
        1615 * 3 + 28 * 15,
    ),
    ("anthropic/cache-write-then-read", 0, HAIKU): ("OK", (7361, 4, 0, 7351), 10 + 7351 * 1.25 + 4 * 5),
    ("anthropic/cache-write-then-read", 1, HAIKU): ("OK", (7361, 4, 7351, None), 10 + 7351 * 0.1 + 4 * 5),
    ("gemini/pdf", 0, "gemini-2.5-flash"): ("This document is a", (263, 659, 0, None), 263 * 0.3 + 659 * 2.5),
    ("gemini/cache-create-then-read", 1, "gemini-2.5-flash"): (
        "Paris.",
        (3520, 44, 3512, None),
        8 * 0.3 + 3512 * 0.03 + 44 * 2.5,
    ),
    ("gemini/truncation", 0, "gemini-2.5-flash"): (
        "The capital of France is",
        (15, 5, 0, None),
        15 * 0.3 + 5 * 2.5,
    ),
    # Google now serves and bills this name as another model, so its rate is the list's for the day.
    ("gemini/truncation-while-thinking", 0, "gemini-2.5-pro"): ("", (15, 2, 0, None), "listed"),
    ("gemini/compatible-hidden-thinking", 0, "gemini-2.5-pro"): (
        "The current time",
        (66, 34, None, None),
        None,
    ),
    ("bedrock/pdf", 0, "us.anthropic.claude-sonnet-4-5-20250929-v1:0"): (
        "# Document Summary",
        (2690, 120, 0, None),
        2690 * 3.3 + 120 * 16.5,
    ),
    ("bedrock/cache-write-then-read", 0, f"us.anthropic.{HAIKU}-v1:0"): (
        "OK",
        (7361, 4, 0, 7351),
        11 + 7351 * 1.375 + 4 * 5.5,
    ),
    ("bedrock/cache-write-then-read", 1, f"us.anthropic.{HAIKU}-v1:0"): (
        "OK",
        (7361, 4, 7351, None),
        11 + 7351 * 0.11 + 4 * 5.5,
    ),
    ("bedrock/truncation", 0, "us.amazon.nova-micro-v1:0"): (
        "The capital of France is",
        (13, 5, None, None),
        13 * 0.035 + 5 * 0.14,
    ),
    ("ollama/reasoning", 0, "qwen3:0.6b"): ('{ "city": "Paris"', (136, 15, None, None), None),
}

# What follows, and some words of the reason.
ERRORS = {
    ("openai/bad-key", "gpt-5-nano"): ("stop", "Incorrect API key"),
    ("openai/context-overflow", "gpt-5-nano"): ("fail", "exceeds the context window"),
    ("openai/refusal", "gpt-4o"): ("fail", "can't assist"),
    ("openai/unknown-model", "gpt-5.2-proo"): ("stop", "Did you mean 'gpt-5.2-pro'?"),
    ("openai/unsupported-value", "o1-mini"): ("stop", "does not support 'system'"),
    ("azure/bad-key", "grok"): ("stop", "invalid subscription key"),
    ("azure/rate-limit", "grok"): ("retry", "exceeded rate limit"),
    ("azure/unknown-deployment", "gpt-5-nano"): ("stop", "that of your deployment"),
    ("anthropic/bad-key", HAIKU): ("stop", "invalid x-api-key"),
    ("anthropic/context-overflow", HAIKU): ("fail", "prompt is too long"),
    ("anthropic/unknown-model", "claude-sonet-4-5"): ("stop", "Did you mean 'claude-sonnet-4-5'?"),
    ("anthropic/unsupported-setting", "claude-opus-4-6"): ("stop", "effort level 'xhigh'"),
    ("gemini/bad-key", "gemini-2.5-flash"): ("stop", "API key not valid"),
    ("gemini/context-overflow-vertex", "gemini-2.5-flash"): ("fail", "input token count"),
    ("gemini/rate-limit", "gemini-2.5-flash"): ("retry", "exceeded your current quota"),
    ("gemini/refusal", "gemini-1.5-flash"): ("fail", "SAFETY"),
    ("bedrock/bad-key", "us.amazon.nova-2-lite-v1:0"): ("stop", "security token"),
    ("bedrock/context-overflow", "us.amazon.nova-2-lite-v1:0"): ("fail", "Input Tokens Exceeded"),
    ("bedrock/guardrail", "amazon.titan-text-express-v1"): ("fail", "guardrail_intervened"),
    ("bedrock/unknown-model", "us.anthropic.claude-sonet-5-6"): ("stop", "'us.anthropic.claude-sonnet-5-6'?"),
    ("openrouter/bad-key", "anthropic/claude-haiku-4.5"): ("stop", "Missing Authentication"),
    ("openrouter/context-overflow", "anthropic/claude-haiku-4.5"): ("fail", "maximum context length"),
}
RERANKS = {
    "cohere/rerank": ([0.17279942, 0.86303437], None),
    "openrouter/rerank": ([0.306640625, 0.828125], 3.4e-07),
}


def in_session(work):
    async def run():
        async with Session(Store(Path("store")), policy=RetryPolicy(attempts=1)) as session:
            return await work(Caller(session)), session

    return asyncio.run(run())


def replay(serve, file, position, name):
    server = serve(lambda request: recorded_response(file, position))
    adapter = OpenAICompatible if "compatible" in file else ADAPTERS.get(file.split("/")[0], OpenAICompatible)
    model = adapter(name=name, base_url=f"{server.url}/v1", api_key_env=None)
    return in_session(lambda caller: model.complete(ModelRequest("Why?"), caller))


def test_no_recording_is_left_out():
    files = {f"{path.parent.name}/{path.stem}" for path in shared("providers").glob("*/*.json")}
    assert files == {key[0] for key in (*REPLIES, *ERRORS)} | {*RERANKS, "openai/batch", "anthropic/batch"}


@pytest.mark.parametrize("key", REPLIES, ids=lambda key: f"{key[0]}-{key[1]}")
def test_replies(serve, key):
    from genai_prices import Usage, calc_price

    (reply, session), (start, tokens, cost) = replay(serve, *key), REPLIES[key]
    usage = reply.usage
    assert reply.text.startswith(start) and bool(reply.text) == bool(start)
    assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens) == tokens
    assert reply.truncated == ("truncation" in key[0])
    if cost == "listed":
        cost = 1e6 * float(
            calc_price(Usage(input_tokens=15, output_tokens=2), key[2], provider_id="google").total_price
        )
    assert usage.cost_usd == session.attempts.total().spent_usd == (cost and pytest.approx(cost / 1e6))


@pytest.mark.parametrize("key", ERRORS, ids=lambda key: key[0])
def test_errors(serve, key):
    failure, session = replay(serve, key[0], 0, key[1])
    assert isinstance(failure, Failure)
    action = "stop" if session.stopped else "fail" if failure.permanent else "retry"
    assert (action, ERRORS[key][1] in failure.reason) == (ERRORS[key][0], True), failure.reason
    is_billed = recorded_response(key[0]).status == 200
    assert (session.attempts.total().spent_usd > 0) == is_billed


@pytest.mark.parametrize("file", RERANKS)
def test_reranks(serve, file):
    reranker = Reranker(name="any", base_url=serve(lambda request: recorded_response(file)).url)
    reply, _ = in_session(lambda caller: reranker.relevance("Why?", ["a", "b"], caller))
    assert (reply.fields["result"], reply.usage.cost_usd) == RERANKS[file]


def replay_batch(run, serve, monkeypatch, option, name, as_chat=lambda row: row):
    """Answer with the recorded responses in their order, under the custom ids that were sent."""
    responses = iter(
        exchange["response"]
        for exchange in json.loads(shared("providers", option, "batch.json").read_bytes())
    )

    def respond(request):
        response = next(responses)
        if "lines" not in response:
            return response["body"]
        ids = [part.split(b'"')[0].decode() for part in server.requests[0].body.split(b'"custom_id":"')[1:]]
        rows = [as_chat(row) | {"custom_id": ids[int(row["custom_id"])]} for row in response["lines"]]
        return Answer("\n".join(map(json.dumps, rows)))

    server = serve(respond)
    monkeypatch.setenv(f"{option.upper()}_API_KEY", "planted-key-0123456789")
    model = [f"model=direct/{option}", f"model.name={name}", f"model.base_url={server.url}/v1"]
    ran = run(*questions(2), *model, "run.batch=true")
    assert next(responses, None) is None
    return sorted(row["reply"]["text"] for row in ran.rows), ran.arm()


def test_anthropics_batch(run, serve, monkeypatch):
    texts, arm = replay_batch(run, serve, monkeypatch, "anthropic", "claude-haiku-4-5")
    assert (texts, arm["input_tokens"], arm["output_tokens"]) == (["4", "Jupiter"], 39, 9)
    assert arm["spent_usd"] == pytest.approx((39 * 0.5 + 9 * 2.5) / 1e6)


def test_openais_batch(run, serve, monkeypatch):
    def as_chat(row):
        """It was recorded on the Responses API, so only its bodies are put in the form that evalkit asks for."""
        body = row["response"]["body"]
        choice = {"message": {"content": body["output"][-1]["content"][0]["text"]}, "finish_reason": "stop"}
        usage = {
            "prompt_tokens": body["usage"]["input_tokens"],
            "completion_tokens": body["usage"]["output_tokens"],
        }
        return row | {
            "response": row["response"]
            | {"body": {"model": body["model"], "choices": [choice], "usage": usage}}
        }

    texts, arm = replay_batch(run, serve, monkeypatch, "openai", "gpt-5-nano", as_chat)
    assert (texts, arm["input_tokens"], arm["output_tokens"]) == (["4", "Jupiter"], 36, 224)
    assert arm["spent_usd"] == pytest.approx((36 * 0.025 + 224 * 0.2) / 1e6)
