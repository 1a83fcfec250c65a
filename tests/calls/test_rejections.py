"""Which rejections are one case's, and which the whole run's."""

import json

import pytest

from tests.support.product import asking, only_whole, questions, read_lines, write_lines
from tests.support.recordings import recorded_response
from tests.support.router import completion, number_of
from tests.support.servers import Answer


def error(status, message, **more):
    return lambda: Answer({"error": {"code": status, "message": message, **more}}, status)


def recorded(name, in_a_list=False):
    def answer():
        response = recorded_response(name)
        return Answer([response.body], response.status) if in_a_list else response

    return answer


OF_THE_RUN = {
    **{
        name: recorded(name)
        for name in ("gemini/bad-key", "anthropic/unsupported-setting", "openai/unsupported-value")
    },
    **{
        name: recorded(name)
        for name in ("bedrock/bad-key", "bedrock/unknown-model", "azure/unknown-deployment")
    },
    "gemini/bad-key, compatible": recorded("gemini/bad-key", in_a_list=True),
    "no credit": error(400, "Your credit balance is too low to access the Anthropic API."),
    "usage limit": error(400, "You have reached your specified API usage limits."),
    "temperature": error(400, "`temperature` is deprecated for this model."),
    "temperature and top_p": error(400, "`temperature` and `top_p` cannot both be specified for this model."),
    "relayed": error(
        400, "Provider returned error", metadata={"raw": "temperature: Extra inputs are not permitted"}
    ),
    "credit cap": error(400, "Token limit reached", metadata={"error_type": "token_limit_exceeded"}),
    "key cap": error(403, "Key limit exceeded (total limit)."),
    "daily quota": error(
        429, "Quota exceeded.", details=[{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]
    ),
    "in unknown words": error(400, "Votre abonnement est suspendu."),
    "bare 403": lambda: Answer("Forbidden", 403),
}
OF_THE_CASE = {
    **{
        f"{name}/context-overflow": recorded(f"{name}/context-overflow")
        for name in ("openai", "anthropic", "bedrock", "openrouter")
    },
    "gemini/context-overflow": recorded("gemini/context-overflow-vertex"),
    "request too large": error(429, "Request too large for gpt-5 on tokens per min (TPM): Limit 30000."),
    "guardrail": error(
        403, "Request blocked: prompt injection patterns detected", metadata={"patterns": ["x"]}
    ),
    "guardrail, by its metadata": error(
        403, "No permission for this text.", metadata={"patterns": ["api key"]}
    ),
    "quoting the question": error(400, "Content blocked by guardrail: input 'What is my credit balance?'"),
    "firewall": lambda: Answer("Forbidden", 403),
    "content_filter": lambda: completion("A", finish="content_filter: RECITATION"),
    "safety": lambda: completion("A", finish="SAFETY"),
}


@pytest.mark.parametrize("name", OF_THE_RUN)
@pytest.mark.parametrize("answered_first", [*only_whole(0), 10])
def test_a_rejection_of_the_run_stops_it_and_a_resume_asks_every_case(run, cli, router, name, answered_first):
    rejection = OF_THE_RUN[name]()
    router.reply = lambda body: "A" if len(router.chats) <= answered_first else rejection
    ran = run(*questions(60), "run.concurrency=1", status=3)
    assert len(router.chats) - answered_first == (10 if name in ("in unknown words", "bare 403") else 1)
    router.reply = lambda body: "A"
    cli("resume", ran.folder, status=0)
    assert (ran.arm()["answered"], ran.arm()["failed"]) == (60, 0)


@pytest.mark.parametrize("name", OF_THE_CASE)
def test_a_rejection_of_one_case_fails_only_that_and_for_good(run, cli, router, name):
    rejection = OF_THE_CASE[name]()
    router.reply = lambda body: rejection if body == router.chats[0] else "A"
    ran = run(*questions(12), "run.concurrency=1")
    cli("resume", ran.folder, status=0)
    assert (ran.arm()["answered"], ran.arm()["failed"], len(router.chats)) == (11, 1, 12)


def test_many_cases_that_are_too_long_do_not_stop_the_run(run, router):
    too_long = recorded_response("openai/context-overflow")
    router.reply = lambda body: too_long if len(router.chats) <= 30 else "A"
    assert run(*questions(40), "run.concurrency=1").arm()["answered"] == 10


def test_unexplained_rejections_of_many_cases_cannot_hold_a_run_up_for_ever(run, cli, router):
    refused = set()

    def reply(body):
        if len(refused) < 15:
            refused.add(number_of(body))
        return Answer("No.", 400) if number_of(body) in refused else "A"

    router.reply = reply
    ran = run(*questions(40), "run.concurrency=1", status=3)
    cli("resume", ran.folder, status=0)
    assert (ran.arm()["answered"], ran.arm()["failed"]) == (25, 15)


def test_a_folder_whose_cases_all_failed_for_a_bad_key_resumes(run, cli, router):
    ran = run(*questions(2), "run.reuse=false")
    failure = {"reason": "HTTP 400: API key not valid. Please pass a valid API key.", "permanent": True}
    journal = ran.folder / "replies.jsonl"
    rows = [
        {key: row[key] for key in ("kind", "arm", "case")} | {"failure": failure}
        for row in read_lines(journal)
    ]
    write_lines(journal, rows)
    cli("resume", ran.folder, status=0)
    assert ran.arm()["answered"] == 2


@pytest.mark.parametrize("finish", ["abort", "insufficient_system_resource", "MALFORMED_FUNCTION_CALL"])
def test_a_reply_that_ended_for_an_unknown_reason_is_not_scored(run, router, finish):
    router.reply = lambda body: completion("A", finish=finish)
    ran = run(*questions(1), status=3)
    assert ran.value() is None and finish in ran.out


@pytest.mark.parametrize("finish", ["stop", "STOP", "eos_token", "end_turn", "tool_calls", "", None])
def test_the_usual_ways_to_say_that_a_reply_is_whole(run, router, finish):
    router.reply = lambda body: completion("A", finish=finish)
    assert run(*questions(1)).value() == 1


@pytest.mark.parametrize(
    "rejection",
    [
        Answer({"detail": "Blocked by the guardrail."}, 403),
        Answer("Forbidden", 403),
        Answer("You do not have permission to view the HR documents", 403),
        {"answer": "A", "finish_reason": "content_filter"},
    ],
    ids=["guardrail", "firewall", "one-document", "filtered"],
)
def test_a_service_that_blocks_one_question_answers_the_rest(run, bot, rejection):
    bot(lambda request: rejection if "3" in json.dumps(request.json) else {"answer": "A"})
    arm = run(*asking(10)).arm()
    assert (arm["answered"], arm["failed"]) == (9, 1)


def test_a_service_that_refuses_the_token_stops_the_run(run, bot):
    server = bot(lambda request: Answer({"detail": "Not authenticated"}, 403))
    run(*asking(50), "run.concurrency=1", status=3)
    assert len(server.requests) == 1


def test_a_rate_limit_on_the_key_is_retried(run, router):
    limited = error(429, "API key limit reached: 60 requests per minute.")()
    router.reply = lambda body: limited if len(router.chats) == 1 else "A"
    assert run(*questions(1)).value() == 1
