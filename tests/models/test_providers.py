"""The five `model=direct/…` adapters, against servers that hold each request to the provider's SDK."""

import json
import re

import pymupdf
import pytest

from tests.support.product import DEMO, all_output, questions, write, write_lines
from tests.support.providers import SERVERS
from tests.support.providers.base import KEY, Asked
from tests.support.providers.bedrock import SECRET
from tests.support.servers import Answer

every_provider = pytest.mark.parametrize("option", SERVERS)
CACHE_MARKS = {
    "openai": "prompt_cache_breakpoint",
    "azure": "prompt_cache_breakpoint",
    "anthropic": "cache_control",
    "bedrock": "cachePoint",
}


def documents(**pages):
    """Overrides for a native arm, with a question on each PDF of so many pages."""
    for name, count in pages.items():
        with pymupdf.open() as pdf:
            for _ in range(count):
                pdf.new_page().insert_text((50, 50), f"This is {name}.")
            pdf.save(write(f"docs/{name}.pdf", ""))
    write_lines(
        "q.jsonl", ({"question": f"On {name}?", "answer": "A", "file": f"{name}.pdf"} for name in pages)
    )
    write("conf/scenario/native.yaml", "{name: native, arms: {native: {context: file}}}")
    table = ["+benchmark=table", "benchmark.path=q.jsonl", "benchmark.documents=docs"]
    return [*table, "benchmark.columns.scope=file", "scenario=native"]


@every_provider
def test_the_demo_in_every_role(run, demo, provider, option):
    server = provider(option)
    arguments = [*demo, "scenario=head-to-head", "ingest=vision", "judge=correctness", "benchmark.limit=6"]
    arguments += server.overrides("model", "vision_model", "judge_model")
    ran = run(*arguments, "run.budget_usd=50")
    for arm in ran.report["arms"].values():
        assert (arm["answered"], arm["failed"], arm["metrics"]["judge_accuracy"]["n"]) == (6, 0, 6)
        assert arm["cost_usd"] == pytest.approx(6 * server.cost)
        assert re.fullmatch(r"genai-prices [\d.]+ \(\w+/[\w.-]+\)", *arm["price_sources"])
    assert {row["reply"]["text"] for row in ran.rows if row["kind"] == "answer"} <= {
        "Answer: A",
        "Answer: Not answerable",
    }
    assert ran.report["spent_usd"] == pytest.approx(len(server.asked) * server.cost)
    pdfs = {path.read_bytes() for path in DEMO.glob("*.pdf")}
    native = [asked for asked in server.asked if pdfs & set(asked.files)]
    assert len(native) == 6 and ran.arm("rag")["ingest_cost_usd"] > 0
    if mark := CACHE_MARKS.get(option):
        assert [asked for asked in server.asked if mark in json.dumps(asked.body)] == native
    assert "Prices: genai-prices" in ran.out and KEY.encode() not in all_output(ran)
    count = len(server.requests)
    assert (run(*arguments).report["spent_usd"], len(server.requests)) == (0, count)


@pytest.mark.parametrize(
    ("option", "change"),
    [
        ("openai", lambda body: body["messages"][-1]["content"].append({"type": "pdf"})),
        ("openai", lambda body: body.update(max_output_tokens=5)),
        ("anthropic", lambda body: body["messages"][-1]["content"][0]["source"].update(mime="x")),
        ("anthropic", lambda body: body.pop("max_tokens")),
        ("gemini", lambda body: body["contents"][-1]["parts"][0]["inlineData"].update(mime="x")),
        ("gemini", lambda body: body["generationConfig"].update(thinkingConfig={"thinkingLevel": "MAX"})),
        ("bedrock", lambda body: body["messages"][-1]["content"][0]["document"].update(format="PDF")),
        ("bedrock", lambda body: body["inferenceConfig"].update(max_tokens=5)),
    ],
)
def test_the_sdks_would_catch_a_wrong_request(run, provider, option, change):
    server = provider(option)
    run(*documents(a=1), *server.overrides())
    change(body := server.asked[0].body)
    with pytest.raises(Exception, match=r"(?i)validation|not a valid|PDF"):
        server.read(body)


@every_provider
def test_a_conversation_keeps_its_turns(run, provider, option):
    server, arguments = provider(option), questions(1)
    write_lines("questions.jsonl", ({"question": f"Turn {n}?", "answer": "A", "chat": "c"} for n in range(2)))
    server.reply = lambda asked: "It is A."
    run(*arguments, "benchmark.columns.conversation=chat", *server.overrides())
    messages = server.asked[1].body.get("messages") or server.asked[1].body["contents"]
    assert [message["role"] for message in messages] == [
        "user",
        "model" if option == "gemini" else "assistant",
        "user",
    ]
    assert "It is A." in str(messages[1])


ADAPTIVE = {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}


@pytest.mark.parametrize(
    ("option", "name", "effort", "sent", "left_out"),
    [
        (
            "openai",
            "gpt-4.1",
            "high",
            {"temperature": 0, "seed": 1, "max_completion_tokens": 4096},
            ["reasoning_effort"],
        ),
        ("openai", "gpt-5.4-mini", None, {"seed": 1, "max_completion_tokens": 4096}, ["temperature"]),
        ("openai", "o3", None, {"seed": 1, "max_completion_tokens": 16000}, ["temperature"]),
        (
            "azure",
            "gpt-5.5",
            "high",
            {"seed": 1, "max_completion_tokens": 32000, "reasoning_effort": "high"},
            ["temperature"],
        ),
        ("anthropic", "claude-haiku-4-5-20251001", None, {"temperature": 0, "max_tokens": 4096}, ["seed"]),
        (
            "anthropic",
            "claude-haiku-4-5",
            "low",
            {"max_tokens": 16000, "thinking": {"type": "enabled", "budget_tokens": 2048}},
            ["temperature", "seed"],
        ),
        ("anthropic", "claude-opus-4-7", None, {"max_tokens": 4096}, ["temperature", "seed"]),
        ("anthropic", "claude-sonnet-5", None, {"max_tokens": 16000}, ["temperature", "seed"]),
        (
            "anthropic",
            "claude-sonnet-5",
            "none",
            {"max_tokens": 4096, "thinking": {"type": "disabled"}},
            ["temperature", "seed"],
        ),
        ("anthropic", "claude-opus-5-6", "high", {"max_tokens": 32000, **ADAPTIVE}, ["temperature", "seed"]),
        (
            "gemini",
            "gemini-2.5-flash",
            "none",
            {
                "generationConfig": {
                    "maxOutputTokens": 4096,
                    "temperature": 0,
                    "seed": 1,
                    "thinkingConfig": {"thinkingBudget": 0},
                }
            },
            [],
        ),
        (
            "gemini",
            "models/gemini-3.8-flash",
            "low",
            {
                "generationConfig": {
                    "maxOutputTokens": 16000,
                    "temperature": 0,
                    "seed": 1,
                    "thinkingConfig": {"thinkingLevel": "LOW"},
                }
            },
            [],
        ),
        (
            "bedrock",
            "global.anthropic.claude-opus-5-6",
            "high",
            {"inferenceConfig": {"maxTokens": 32000}, "additionalModelRequestFields": ADAPTIVE},
            ["temperature", "seed"],
        ),
        (
            "bedrock",
            "us.amazon.nova-micro-v1:0",
            "low",
            {"inferenceConfig": {"maxTokens": 4096, "temperature": 0}},
            ["seed", "reasoning_effort"],
        ),
    ],
)
def test_each_model_is_sent_only_what_it_takes(run, provider, option, name, effort, sent, left_out):
    server = provider(option)
    ran = run(
        *questions(1),
        *server.overrides(name=name),
        "model.seed=1",
        f"model.reasoning_effort={effort or 'null'}",
    )
    (asked,) = server.asked
    assert {
        k: v for k, v in asked.body.items() if k not in ("model", "modelId", "messages", "contents")
    } == sent
    assert re.findall(r"does not take (\w+), so it is not sent", " ".join(ran.report["warnings"])) == left_out


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("azure", "Unsupported value: 'temperature' does not support 0.0 with this model."),
        ("bedrock", "The model returned the following errors: `temperature` is deprecated for this model."),
    ],
)
def test_a_setting_that_an_unknown_model_refuses_is_left_out_and_named(run, provider, option, words):
    server = provider(option)
    refusal = Answer({"error": {"message": words}} if option == "azure" else {"message": words}, 400)
    server.reply = lambda asked: refusal if "temperature" in str(asked.body) else "A"
    for reused in (0, 12):
        ran = run(*questions(12), *server.overrides(name="prod"))
        assert (ran.value(), ran.arm()["reused"], ran.arm()["generation"]["temperature"]) == (1, reused, None)
        assert "prod does not take temperature, so it is not sent." in ran.report["warnings"]
    assert 12 < len(server.asked) <= 20
    insisted = run(
        *questions(1),
        *server.overrides(name="prod"),
        "model.extra_body.additionalModelRequestFields.temperature=1"
        if option == "bedrock"
        else "model.extra_body.temperature=1",
        status=3,
    )
    assert "refused the run" in insisted.err and "is not sent" not in insisted.err


def test_an_effort_that_a_model_lacks_is_refused(run, provider):
    server = provider("anthropic")
    ran = run(
        *questions(1), *server.overrides(name="claude-opus-4-6"), "model.reasoning_effort=xhigh", status=2
    )
    assert "has no effort 'xhigh'" in ran.err and not server.requests


@pytest.mark.parametrize(
    ("option", "name", "pages", "padding_mb", "limit"),
    [
        ("anthropic", "claude-haiku-4-5", 101, 0, "100 pages"),
        ("anthropic", None, 1, 25, "32 MB in a request"),
        ("bedrock", None, 1, 5, "4.5 MB in one PDF"),
    ],
)
def test_a_pdf_past_a_limit_is_named_in_the_plan_and_never_sent(
    run, cli, provider, option, name, pages, padding_mb, limit
):
    server, arguments = provider(option), documents(small=1, large=pages)
    with pymupdf.open("docs/large.pdf") as pdf:
        pdf.update_object(xref := pdf.get_new_xref(), "<<>>")
        pdf.update_stream(xref, bytes(padding_mb * 2**20), compress=False)
        pdf.saveIncr()
    arguments += server.overrides(name=name)
    assert re.search(f"about large.pdf fail.*at most {limit}", cli("plan", *arguments, status=0).err)
    arm = run(*arguments).arm()
    assert (arm["answered"], arm["failed"], arm["retryable"], len(server.requests)) == (1, 1, 0, 1)


def test_bedrock_shows_claude_the_pages_and_refuses_a_model_that_would_get_only_text(run, provider):
    server, arguments = provider("bedrock"), documents(**{"Q3_ré.port  v1": 1})
    profile = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1b2"
    run(*arguments, *server.overrides())
    run(*arguments, *server.overrides(name=profile), f"model.base_model={server.model}")
    run(*arguments, *server.overrides(name="eu.amazon.nova-pro-v1:0"))
    sent = [asked.body["messages"][0]["content"][0]["document"].get("citations") for asked in server.asked]
    assert sent == [{"enabled": True}, {"enabled": True}, None]
    for name in ("meta.llama3-3-70b-instruct-v1:0", profile):
        assert "takes no PDF files" in run(*arguments, *server.overrides(name=name), status=2).err
    assert len(server.asked) == 3


@pytest.mark.parametrize(
    "name",
    [
        "eu.anthropic.claude-haiku-4-5-20251001-v1:0",
        "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.amazon.nova-pro-v1:0",
    ],
)
def test_bedrock_signs_with_an_access_key(run, provider, monkeypatch, name):
    server = provider("bedrock")
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    arguments = [*documents(a=1), *server.overrides(name=name), "model.query.trace=a:b/c"]
    assert (
        "AWS_BEARER_TOKEN_BEDROCK" in (error := run(*arguments, status=2).err)
        and "AWS_ACCESS_KEY_ID" in error
    )
    secrets = {
        "AWS_ACCESS_KEY_ID": "AKIAPLANTED012345",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_SESSION_TOKEN": KEY,
    }
    for variable, value in secrets.items():
        monkeypatch.setenv(variable, value)
    ran = run(*arguments)
    assert (server.asked[0].body["modelId"], server.requests[0].headers["X-Amz-Security-Token"]) == (
        name,
        KEY,
    )
    assert ran.arm()["cost_usd"] > 0 and not any(
        value.encode() in all_output(ran) for value in secrets.values()
    )


@pytest.mark.parametrize(
    ("address", "more", "path"),
    [
        ("", [], "/openai/v1"),
        ("/openai/v1/", [], "/openai/v1"),
        ("/openai/responses?api-version=2025-04-01-preview", [], "/openai/deployments/prod"),
        ("", ["model.query.api-version=2025-04-01-preview"], "/openai/deployments/prod"),
        ("/openai/deployments/x?api-version=2025-04-01-preview", [], "/openai/deployments/x"),
        (
            "/openai/deployments/x/chat/completions?api-version=2025-04-01-preview",
            [],
            "/openai/deployments/x",
        ),
    ],
)
def test_azure_takes_each_address_that_its_portal_shows(run, provider, address, more, path):
    server = provider("azure")
    ran = run(*questions(1), *server.overrides(name="prod"), f"model.base_url={server.url}{address}", *more)
    (request,) = server.requests
    assert ("the deployment in its base_url, x" in ran.out) == path.endswith("/x")
    assert request.path == f"{path}/chat/completions"
    assert request.query == ({"api-version": "2025-04-01-preview"} if "deployments" in path else {})
    assert ran.arm()["cost_usd"] == pytest.approx(server.cost)


def test_a_deployment_in_azures_variable_does_not_answer_for_every_model(run, provider, monkeypatch):
    server = provider("azure")
    monkeypatch.setenv(
        "AZURE_OPENAI_ENDPOINT", f"{server.url}/openai/deployments/x/chat/completions?api-version=2025-04-01"
    )
    run(*questions(1), *server.overrides(name="prod"))
    assert server.requests[0].path == "/openai/deployments/prod/chat/completions"


def test_a_deployment_is_priced_as_the_model_that_answers(run, provider):
    server = provider("azure")
    assert run(*questions(1), *server.overrides(name="gpt-4o-mini")).arm()["cost_usd"] == pytest.approx(
        server.cost
    )
    budgeted = [*questions(1), *server.overrides(name="prod"), "run.budget_usd=1"]
    assert "base_model" in run(*budgeted, status=2).err
    run(*budgeted, f"model.base_model={server.model}")


def test_any_model_takes_headers_and_a_query(run, router, monkeypatch):
    monkeypatch.setenv("GATEWAY_TOKEN", "planted-gateway-0123456789")
    monkeypatch.setenv("TEAM", "red")
    arguments = [*questions(1), f"model.base_url={router.url}?v=2", "model.query.team={{ env.TEAM }}"]
    arguments += [
        "model.headers.X-Gateway-Token={{ env.GATEWAY_TOKEN }}",
        "model.headers.content-type=text/json",
    ]
    ran = run(*arguments)
    for request in router.requests:
        assert (request.query, request.headers["X-Gateway-Token"]) == (
            {"v": "2", "team": "red"},
            "planted-gateway-0123456789",
        )
        assert request.headers.get_all("Content-Type") == ["text/json"]
    assert b"planted-gateway" not in all_output(ran)
    monkeypatch.setenv("GATEWAY_TOKEN", "another-gateway-0123456789")
    assert run("run", ran.folder / "experiment.yaml").arm()["reused"] == 1
    monkeypatch.setenv("TEAM", "blue")
    assert run(*arguments).arm()["reused"] == 0


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("model.headers.api-key=abc", "would be saved with the run"),
        ("model.query.key=abc", "would be saved with the run"),
        ("model.headers.X-Team={{ env.NO_TEAM }}", "needs NO_TEAM"),
        ("model.headers.X-Team=équipe", "plain ASCII"),
        ("model.extra_body.generationConfig.maxOutputTokens=9", "use name, max_tokens"),
        ("judge=correctness", "choose it with judge_model="),
    ],
)
def test_bad_settings_name_their_fix(run, provider, override, words):
    server = provider("gemini")
    assert words in run(*questions(1), *server.overrides(), override, status=2).err
    assert not server.requests


def test_extra_body_adds_to_a_section_and_geminis_other_variable_counts(run, provider, monkeypatch):
    server = provider("gemini")
    monkeypatch.delenv("GEMINI_API_KEY")
    assert "needs GEMINI_API_KEY" in run(*questions(1), *server.overrides(), status=2).err
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    run(*questions(1), *server.overrides(), "model.extra_body.generationConfig.topK=3")
    assert server.asked[0].body["generationConfig"] == {"maxOutputTokens": 16000, "temperature": 0, "topK": 3}


def anthropic_error(status, kind, message):
    return Answer({"type": "error", "error": {"type": kind, "message": message}}, status)


def google_error(code, status, message):
    return Answer({"error": {"code": code, "status": status, "message": message}}, code)


def aws_error(status, kind, message):
    return Answer(
        {"message": message}, status, {"x-amzn-errortype": f"{kind}:http://internal.amazon.com/coral/"}
    )


def ending(**changes):
    return lambda server, asked: Answer(server.completion("Half an ans", asked.body) | changes)


@pytest.mark.parametrize(
    ("option", "response", "outcome"),
    [
        ("openai", Answer({"error": {"code": "insufficient_quota", "message": "You exceeded your quota."}}, 429), "stop"),
        ("openai", Answer({"error": {"code": "rate_limit_exceeded", "message": "Request too large for gpt"}}, 429), "fail"),
        ("azure", Answer({"error": {"code": "content_filter", "message": "The response was filtered."}}, 400), "fail"),
        ("anthropic", anthropic_error(529, "overloaded_error", "Overloaded"), "retry"),
        ("anthropic", anthropic_error(413, "request_too_large", "Request exceeds the maximum size"), "fail"),
        ("anthropic", anthropic_error(403, "permission_error", "Not allowed."), "stop"),
        ("anthropic", anthropic_error(400, "invalid_request_error", "Your credit balance is too low."), "stop"),
        ("anthropic", ending(stop_reason="refusal"), "fail"),
        ("anthropic", ending(stop_reason="pause_turn"), "retry"),
        ("anthropic", ending(stop_reason="model_context_window_exceeded"), "truncated"),
        ("gemini", google_error(403, "PERMISSION_DENIED", "The API has not been enabled."), "stop"),
        ("gemini", google_error(503, "UNAVAILABLE", "The model is overloaded."), "retry"),
        ("gemini", ending(candidates=[], promptFeedback={"blockReason": "OTHER"}), "fail"),
        ("gemini", ending(candidates=[{"content": {"parts": [{"text": "A"}]}, "finishReason": "OTHER"}]), "retry"),
        ("bedrock", aws_error(403, "AccessDeniedException", "You don't have access to the model."), "stop"),
        ("bedrock", aws_error(400, "ValidationException", "Invocation with on-demand throughput isn’t supported."), "stop"),
        ("bedrock", aws_error(429, "ThrottlingException", "Too many tokens, please wait."), "retry"),
        ("bedrock", aws_error(424, "ModelErrorException", "The model failed."), "fail"),
        ("bedrock", ending(stopReason="malformed_model_output"), "retry"),
    ],
)  # fmt: skip
def test_errors_and_endings_that_no_recording_has(run, provider, option, response, outcome):
    server = provider(option)

    def reply(asked: Asked):
        if len(server.asked) > 1:
            return "A"
        return response(server, asked) if callable(response) else response

    server.reply = reply
    ran = run(*questions(2), *server.overrides(), "run.concurrency=1", status=3 if outcome == "stop" else 0)
    expected = {"stop": (1, 0, 1), "fail": (2, 1, 1), "retry": (3, 2, 0), "truncated": (2, 2, 0)}[outcome]
    assert (len(server.asked), ran.arm()["answered"], ran.arm()["failed"]) == expected
    assert ran.arm()["truncated"] == (outcome == "truncated")
