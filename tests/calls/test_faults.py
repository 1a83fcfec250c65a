import time
from pathlib import Path

import pytest

from evalkit.calls import CallError, RetryPolicy
from evalkit.calls.endpoint import Endpoint, Tries
from evalkit.calls.retry import retry_after
from tests.support.product import only_whole, questions
from tests.support.router import KEY, completion, text_of
from tests.support.servers import Answer

KINDS = ["429", "500", "reset", "error-body", "empty"]


@pytest.mark.parametrize(
    "flags",
    [
        *only_whole(*(("--fail-rate", 0.2, "--fail-kind", kind) for kind in KINDS)),
        ("--fail-rate", 0.2, "--fail-kind", ",".join(KINDS)),
        ("--max-concurrent", 16, "--latency-ms", 20),
    ],
    ids=[*KINDS, "mixed", "over-limit"],
)
def test_faults_lose_no_answer(cli, mock, flags):
    server = mock(*flags)
    ran = cli(*questions(500), *server.model, "run.concurrency=64", "hydra.run.dir=r", folder="r", status=0)
    assert (ran.value(), ran.arm()["answered"], ran.arm()["failed"]) == (1, 500, 0)
    assert sum(server.stats["failures"].values()) > 20
    assert server.stats["duplicate_successful_prompts"] == 0


@pytest.mark.parametrize("kind", KINDS)
def test_all_failing_is_null_not_zero_and_resumes(run, cli, mock, kind):
    server = mock("--fail-rate", 1, "--fail-kind", kind, "--retry-after", 0)
    ran = run(*questions(300), *server.model, status=3)
    assert (ran.value(), ran.report["complete"]) == (None, False)
    assert ran.arm()["failed"] > 0
    assert server.stats["distinct_prompts"] < 60  # it did not grind through every case
    assert f"evalkit resume {ran.folder}" in ran.err
    server.close()
    server.start()
    cli("resume", ran.folder, status=0)
    assert (ran.value(), ran.arm()["answered"]) == (1, 300)


@pytest.mark.parametrize(
    ("status", "words"),
    [(402, "Insufficient credits"), (400, "x is not a valid model ID"), (404, "No endpoints")],
)
def test_a_fatal_error_stops_at_once_in_the_providers_words(run, router, status, words):
    router.reply = lambda body: Answer({"error": {"code": status, "message": words}}, status)
    assert words in run(*questions(100), "run.concurrency=4", status=3).err
    assert len(router.chats) <= 4


def test_a_dead_server_stops_the_run(run, mock):
    server = mock()
    server.close()
    ran = run(*questions(100), *server.model, status=3)
    assert "is not answering" in ran.err
    assert ran.arm()["pending"] == 100


def test_permanent_failures_are_not_retried_and_leave_the_run_complete(run, cli, router):
    blocked = Answer({"error": {"code": 403, "message": "Flagged"}}, 403)
    router.reply = lambda body: blocked if "Question 1?" in text_of(body) else "A"
    ran = run(*questions(4))
    cli("resume", ran.folder, status=0)
    assert len(router.chats) == 4
    assert (ran.value(), ran.arm()["metrics"]["accuracy"]["failures_as_wrong"]) == (1, 0.75)


def test_one_case_that_always_fails_does_not_stop_the_others(run, router):
    router.reply = lambda body: Answer("Bad gateway", 502) if "Question 1?" in text_of(body) else "A"
    arm = run(*questions(30), "run.concurrency=1", status=3).arm()
    assert (arm["answered"], arm["failed"], len(router.chats)) == (29, 1, 39)


def test_padding_does_not_outlast_the_deadline(run, router):
    def padding():
        for _ in range(400):
            yield b" "
            time.sleep(0.02)

    router.reply = lambda body: Answer(padding())
    assert "No whole reply" in run(*questions(1), "run.retry.deadline_s=0.3", status=3).out
    assert len(router.chats) == 1


def test_retry_after_is_honoured():
    assert [retry_after({"retry-after": text}) for text in ("7", "1 minute", "soon")] == [7, 60, None]
    assert all(7 < RetryPolicy().delay(attempt, 7) <= 15 for attempt in range(1, 30))


def test_concurrency_backs_off_and_recovers():
    endpoint, tries = Endpoint("server", 64, RetryPolicy()), Tries("", 1, sent_at=time.monotonic())
    for _ in range(48):
        endpoint.failed(CallError("slow down", status=429), tries, False)
    assert endpoint.limit == 48  # one cut for one burst
    for _ in range(1000):
        endpoint.succeeded(tries)
    assert endpoint.limit == 64


def test_no_key_reaches_a_file_or_the_screen(run, router, monkeypatch):
    router.reply = lambda body: completion(f"Your key is {KEY}")
    shown = [run(*questions(2))]
    monkeypatch.setenv("OPENROUTER_API_KEY", f"{KEY[:-1]}-wrong")  # the server echoes a bad key
    shown += [run("-m", *questions(3), "model.temperature=0,1", status=3)]
    assert "No auth for Bearer [redacted]" in shown[1].out
    files = [path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()]
    assert len(files) > 20
    assert not any(
        KEY[:-1].encode() in content for content in files + [(r.out + r.err).encode() for r in shown]
    )
