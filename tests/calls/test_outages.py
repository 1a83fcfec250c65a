"""A server that goes down, asks for a wait, or cannot be reached for a cause that can be named."""

import re
import ssl
import subprocess
import threading
import time

import pytest

from tests.support.product import asking, only_whole, questions, wait_until, write
from tests.support.recordings import recorded_response
from tests.support.router import completion, number_of
from tests.support.servers import DROP, Answer, Server


class Outage:
    """Answers some calls, fails all for a while, and then answers again. It notes when each failed call came."""

    def __init__(self, fault, seconds, after=20):
        self._fault, self._seconds, self._left = fault, seconds, after
        self._lock, self.began, self.arrivals = threading.Lock(), None, []

    def __call__(self, body):
        with self._lock:
            self._left -= 1
            if self._left >= 0:
                return "A"
            self.began = self.began or time.monotonic()
            if (age := time.monotonic() - self.began) > self._seconds:
                return "A"
            self.arrivals.append(age)
        return self._fault


def test_a_server_that_is_gone_for_ten_seconds_is_waited_for(cli, mock):
    server = mock("--latency-ms", 20)

    def restart():
        wait_until(lambda: server.stats["successes"] > 50)
        server.close()
        time.sleep(10)
        server.start()

    threading.Thread(target=restart, daemon=True).start()
    ran = cli(*questions(400), *server.model, "hydra.run.dir=r", folder="r", status=0)
    assert (ran.arm()["answered"], ran.arm()["failed"]) == (400, 0)
    assert "Waiting for it, 10 min left" in ran.err and "is answering again" in ran.err


@pytest.mark.parametrize(
    "fault", [Answer("Down.", 503), Answer("Bad gateway", 502), DROP], ids=["503", "502", "drop"]
)
@pytest.mark.parametrize("concurrency", [*only_whole(1), 16])
def test_an_outage_is_probed_by_one_call_at_a_time_and_loses_no_case(run, router, fault, concurrency):
    router.reply = outage = Outage(fault, 3)
    ran = run(*questions(100), f"run.concurrency={concurrency}")
    assert (ran.arm()["answered"], ran.arm()["failed"], ran.report["billed_usd"]) == (
        100,
        0,
        pytest.approx(0.1),
    )
    assert 1 <= sum(age > 1.5 for age in outage.arrivals) <= 6


def test_an_outage_between_the_jobs_of_a_sweep_is_waited_for(run, router):
    router.reply = Outage(Answer("Down.", 503), 3, after=30)
    run("-m", *questions(30), "model.temperature=0,1")


def test_an_outage_that_lasts_stops_the_run_and_it_resumes(run, cli, router):
    router.reply = Outage(Answer("Down.", 503), 1000)
    ran = run(*questions(100), "run.retry.outage_s=1.5", status=3)
    assert "is not answering, after a wait of 2 s (run.retry.outage_s)" in ran.err
    router.reply = lambda body: "A"
    cli("resume", ran.folder, status=0)


def test_cases_that_always_fail_are_no_outage(run, router):
    router.reply = lambda body: Answer("Broken.", 500) if number_of(body) % 4 == 0 else "A"
    ran = run(*questions(80), status=3)
    assert (ran.arm()["answered"], ran.arm()["failed"], ran.report["stopped"]) == (60, 20, None)


def test_an_outage_that_only_two_calls_meet_loses_neither(run, router):
    router.reply = lambda body: Answer("Down.", 503) if 5 < len(router.chats) <= 20 else "A"
    assert run(*questions(10), "run.concurrency=1").arm()["answered"] == 10


def test_a_bug_in_a_function_is_no_outage(run):
    write("buggy.py", "left = list(range(5))\n\ndef f(question):\n    return str(left.pop())\n")
    ran = run(*questions(100), "scenario=single", "system=function", "system.function=buggy.f", status=3)
    assert "IndexError" in ran.err and "Waiting" not in ran.err


def test_a_services_wait_in_the_body_is_honoured(run, bot):
    server = bot(lambda request: gemini_asks_for(3600))
    assert "Resume after" in run(*asking(100), status=3).err and len(server.requests) <= 8


def gemini_asks_for(seconds, as_list=False):
    body = recorded_response("gemini/rate-limit").body
    body["error"]["message"] = body["error"]["message"].partition("\nPlease retry")[0]
    body["error"]["details"][-1]["retryDelay"] = f"{seconds}s"
    return Answer([body] if as_list else body, 429)


WAITS = {
    "header": lambda seconds: Answer("Slow down.", 429, {"Retry-After": seconds}),
    "on-503": lambda seconds: Answer("Maintenance.", 503, {"Retry-After": seconds}),
    "on-502": lambda seconds: Answer("Bad gateway", 502, {"Retry-After": seconds}),
    "milliseconds": lambda seconds: Answer("Slow down.", 429, {"retry-after-ms": 1000 * seconds}),
    "gemini": gemini_asks_for,
    "gemini-compatible": lambda seconds: gemini_asks_for(seconds, as_list=True),
}


@pytest.mark.parametrize("way", WAITS)
def test_a_long_wait_stops_the_run_and_says_when_to_resume(run, router, way):
    router.reply = Outage(WAITS[way](3600), 1000)
    ran = run(*questions(400), status=3)
    assert len(router.reply.arrivals) <= 8
    assert re.search(r"a wait of 60 min.* Resume after \d{4}-\d\d-\d\d \d\d:\d\d", ran.err)


@pytest.mark.parametrize("way", ["header", "gemini"])
def test_a_wait_that_one_call_is_given_holds_back_all(run, router, way):
    told, arrivals = [], []

    def reply(body):
        arrivals.append(time.monotonic())
        if len(arrivals) >= 20 and not told:
            told.append(time.monotonic())
            return WAITS[way](2)
        return time.sleep(0.05) or "A"

    router.reply = reply
    assert run(*questions(150), "run.concurrency=4").arm()["answered"] == 150
    assert [at for at in arrivals if 0.6 < at - told[0] < 2] == []


def test_a_certificate_that_is_not_trusted_is_named(run, monkeypatch):
    subprocess.run(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            "key.pem",
            "-out",
            "cert.pem",
            "-days",
            "1",
            "-subj",
            "/CN=test",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ],
        check=True,
        capture_output=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    server = Server(lambda request: completion("A"), tls)
    arguments = [*questions(2), "model=openai-compatible", "model.name=m", f"model.base_url={server.url}"]
    try:
        assert "set SSL_CERT_FILE" in run(*arguments, status=3).err
        monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
        assert "SSL_CERT_FILE must name a file" in run(*arguments, status=2).err
        monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
        run(*arguments)
    finally:
        server.close()


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("fault", ["dead", "wants-a-password"])
def test_a_proxy_that_fails_is_named(run, serve, monkeypatch, scheme, fault):
    proxy = serve(lambda request: Answer("", 407))
    if fault == "dead":
        proxy.close()
    monkeypatch.setenv(f"{scheme}_proxy", proxy.url.replace("//", "//me:hunter@"))
    model = ["model=openai-compatible", "model.name=m", f"model.base_url={scheme}://model.test/v1"]
    errors = run(*questions(2), *model, status=3).err
    assert f"{proxy.url.partition('//')[2]} ({scheme.upper()}_PROXY)" in errors
    assert "NO_PROXY" in errors and "hunter" not in errors
