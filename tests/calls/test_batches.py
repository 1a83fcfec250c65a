"""`run.batch=true`, against servers shaped by OpenAI's and Anthropic's batch APIs."""

import json
import random
import re
import shutil
import signal
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from evalkit.models.providers.anthropic_batches import AnthropicBatches
from evalkit.models.providers.openai_batches import OpenAIBatches
from tests.support.product import asking, posix, questions, start, wait_until, write, write_lines
from tests.support.providers.base import scripted
from tests.support.servers import DROP, Answer

both = pytest.mark.parametrize("option", ["openai", "anthropic"])
BATCH = "run.batch=true"


def is_creation(request):
    return request.method == "POST" and request.path.endswith("/batches")


def bought_twice(server):
    sent = Counter(json.dumps(body) for batch in server.batches.values() for body in batch.requests.values())
    return sum(sent.values()) - len(sent)


def tickets(folder="r"):
    return [json.loads(path.read_bytes()) for path in Path(folder).glob("batches/*.json")]


def error(kind, message, status):
    return Answer({"type": "error", "error": {"type": kind, "message": message}}, status)


def leave_submitted(cli, server, *arguments):
    """Start a run in `r` that ends with its first batch uncollected, as the server stops answering polls."""
    server.intercept = lambda request, respond: (
        Answer("Go away.", 401) if request.method == "GET" else respond()
    )
    ran = cli(*arguments, BATCH, "run.retry.backoff_s=0.002", "hydra.run.dir=r", folder="r", status=3)
    server.intercept = lambda request, respond: respond()
    return ran


@posix
@both
def test_killed_and_resumed_it_buys_nothing_twice_costs_half_and_scores_as_live(
    run, cli, demo, provider, option
):
    server = provider(option)
    arguments = [*demo, "scenario=head-to-head", "ingest=vision", "judge=correctness", "benchmark.limit=8"]
    arguments += server.overrides("model", "vision_model", "judge_model")
    shutil.copytree("outputs/store", "unpaid-store")
    live, bought_live = run(*arguments), len(server.asked)
    shutil.rmtree("outputs/store")
    shutil.move("unpaid-store", "outputs/store")

    def hold_the_answers(request, respond):
        server.is_holding = len(server.batches) > 1
        return respond()

    server.intercept = hold_the_answers
    process = start(*arguments, BATCH, "run.budget_usd=50", "run.retry.backoff_s=0.01", "hydra.run.dir=r")
    wait_until(lambda: sum(bool(ticket["id"]) for ticket in tickets()) == 2)
    process.kill()
    process.communicate()
    server.intercept, server.is_holding = lambda request, respond: respond(), False
    resumed = cli("resume", "r", folder="r", status=0)
    assert (len(server.sizes), server.sizes[1], sum(server.sizes), bought_twice(server)) == (
        3,
        16,
        bought_live,
        0,
    )
    assert resumed.report["spent_usd"] == pytest.approx(live.report["spent_usd"] / 2)
    assert not resumed.report.get("assumed_usd") and resumed.scores.equals(live.scores)
    for name, arm in resumed.report["arms"].items():
        assert (arm["latency_s"], arm["batched"], arm["reused"]) == (None, 8, 0)
        assert arm["cost_usd"] == pytest.approx(live.arm(name)["cost_usd"] / 2)
    assert re.search(r"Batch \w+ \(.*\): (ended|completed), 16 of 16 done", resumed.err)


@posix
@both
def test_killed_before_the_provider_gave_the_id(cli, provider, option):
    server, killed = provider(option), threading.Event()
    cli(
        *questions(3),
        *server.overrides(),
        "model.max_tokens=99",
        BATCH,
        "run.retry.backoff_s=0.002",
        status=0,
    )
    server.intercept = lambda request, respond: (respond(), is_creation(request) and killed.wait(60))[0]
    process = start(*questions(3), *server.overrides(), BATCH, "run.retry.backoff_s=0.002", "hydra.run.dir=r")
    wait_until(lambda: len(server.batches) == 2)
    process.kill()
    process.communicate()
    killed.set()
    assert [ticket["id"] for ticket in tickets()] == [None]
    next(iter(server.batches.values())).created_at = tickets()[0][
        "created_at"
    ]  # another, of its size and time
    ran = cli("resume", "r", folder="r", status=0)
    assert (server.sizes, ran.report["spent_usd"]) == ([3, 3], pytest.approx(1.5 * server.cost))


@posix
def test_ctrl_c_leaves_the_batch_running_and_its_cost_assumed(cli, provider):
    server = provider("anthropic")
    server.is_holding = True
    process = start(*questions(4), *server.overrides(), BATCH, "hydra.run.dir=r")
    wait_until(lambda: any(request.method == "GET" for request in server.requests))
    process.send_signal(signal.SIGINT)
    err = process.communicate(timeout=30)[1]
    assert (
        process.returncode == 3 and "in progress, 0 of 4 done" in err and "4 requests are in batches" in err
    )
    assert json.loads(Path("r/report.json").read_bytes())["assumed_usd"] > 0
    server.is_holding = False
    ran = cli("resume", "r", "run.batch=false", "run.release_assumed=true", folder="r", status=0)
    assert (len(server.asked), ran.report["spent_usd"]) == (4, pytest.approx(2 * server.cost))
    assert not any("batches" in warning for warning in ran.report["warnings"])


@both
@pytest.mark.parametrize("fault", [DROP, Answer("Bad gateway", 502)], ids=["dropped", "502"])
@pytest.mark.parametrize("was_made", [True, False])
def test_a_submission_with_no_answer_is_looked_for_before_it_is_repeated(
    run, provider, option, fault, was_made
):
    server, faults = provider(option), [fault]

    def fail_once(request, respond):
        if not (is_creation(request) and faults):
            return respond()
        if was_made:
            respond()
        return faults.pop()

    server.intercept = fail_once
    ran = run(*questions(3), *server.overrides(), BATCH)
    assert (server.sizes, ran.report["spent_usd"]) == ([3], pytest.approx(1.5 * server.cost))


@pytest.mark.parametrize("reuse", ["true", "false"])
def test_the_run_folder_alone_is_enough_to_resume(cli, provider, reuse):
    server = provider("anthropic")
    server.reply = lambda asked: (
        Answer(server.completion("", asked.body) | {"stop_reason": "refusal"}) if "0?" in asked.text else "A"
    )
    leave_submitted(cli, server, *questions(4), *server.overrides(), f"run.reuse={reuse}")
    shutil.rmtree("outputs/store")
    ran = cli("resume", "r", folder="r", status=0)
    assert (server.sizes, ran.arm()["answered"], ran.arm()["failed"]) == ([4], 3, 1)
    assert ran.report["spent_usd"] == pytest.approx(2 * server.cost)


@both
def test_a_new_run_waits_for_the_batch_of_an_earlier_one(run, cli, provider, option):
    server = provider(option)
    leave_submitted(cli, server, *questions(3), *server.overrides())
    again = run(*questions(5), *server.overrides(), BATCH)
    assert (server.sizes, again.arm()["reused"], again.report["spent_usd"]) == (
        [3, 2],
        3,
        pytest.approx(server.cost),
    )
    assert not list(Path("outputs/store").glob("replies/*/batches/*"))
    questions(3)
    assert cli("resume", "r", folder="r", status=0).report["spent_usd"] == pytest.approx(1.5 * server.cost)


def test_a_batch_that_the_provider_cannot_find_is_bought_again_only_when_it_is_too_old(cli, provider):
    server = provider("openai")
    leave_submitted(cli, server, *questions(2), *server.overrides())
    server.batches.clear()
    assert "Resume with the key that submitted it" in cli("resume", "r", status=3).err and not server.batches
    (ticket,) = tickets()
    write(
        f"r/batches/{ticket['name']}.json", json.dumps(ticket | {"created_at": time.time() - 31 * 24 * 3600})
    )
    ran = cli("resume", "r", folder="r", status=0)
    assert server.sizes == [2] and ran.report["assumed_usd"] > 0


@both
def test_expired_and_errored_requests_are_retried_or_counted(run, cli, provider, option):
    server, seen = provider(option), Counter()

    def reply(asked):
        number = int(re.search(r"Question (\d)", asked.text)[1])
        seen[number] += 1
        once = {0: "expired", 1: error("api_error", "Internal error", 500), 2: ""}
        always = {3: "expired", 4: error("invalid_request_error", "prompt is too long", 400), 5: "cancelled"}
        return always.get(number) or (once.get(number, "A") if seen[number] == 1 else "A")

    server.reply = reply
    ran = run(*questions(7), *server.overrides(), BATCH, status=3)
    assert (server.sizes, ran.arm()["answered"], ran.arm()["failed"], ran.arm()["retryable"]) == (
        [7, 4, 1],
        4,
        3,
        2,
    )
    assert ran.report["spent_usd"] == pytest.approx(2.5 * server.cost)  # the empty reply too
    server.reply = lambda asked: "A"
    cli("resume", ran.folder, status=0)
    assert (server.sizes[3:], ran.arm()["answered"]) == ([2], 6)


def test_an_error_of_the_account_stops_the_run_and_keeps_the_rest(run, provider):
    server = provider("anthropic")
    server.reply = lambda asked: error("billing_error", "No credit.", 402) if "0?" in asked.text else "A"
    ran = run(*questions(4), *server.overrides(), BATCH, status=3)
    assert "No credit." in ran.err and (server.sizes, ran.arm()["answered"]) == ([4], 3)


@both
def test_a_refused_submission_costs_nothing(run, provider, option):
    server = provider(option)
    server.intercept = lambda request, respond: error("invalid_request_error", "No batches for you.", 400)
    ran = run(*questions(2), *server.overrides(), BATCH, status=3)
    assert "No batches for you." in ran.err and (
        ran.report["spent_usd"],
        ran.report.get("assumed_usd", 0),
    ) == (0, 0)


def test_polls_and_downloads_outlast_faults(run, provider):
    server, count = provider("openai"), Counter()

    def flaky(request, respond):
        count[request.path] += request.method == "GET"
        if count[request.path] == 3 and request.path.endswith("content"):
            return respond()[:-40]
        return {1: DROP, 2: Answer("Busy", 503)}.get(count[request.path]) or respond()

    server.intercept = flaky
    assert (run(*questions(3), *server.overrides(), BATCH).arm()["answered"], server.sizes) == (3, [3])


@pytest.mark.parametrize(("option", "api"), [("openai", OpenAIBatches), ("anthropic", AnthropicBatches)])
def test_batches_are_split_by_count_and_by_bytes(run, provider, monkeypatch, option, api):
    server = provider(option)
    monkeypatch.setattr(api, "most_requests", 4)
    run(*questions(10), *server.overrides(), BATCH)
    assert server.sizes == [4, 4, 2]
    monkeypatch.setattr(api, "most_bytes", 1000)
    server.requests.clear()
    assert run(*questions(10), *server.overrides(), BATCH, "run.reuse=false").arm()["answered"] == 10
    uploads = list(server.files.values())[6:] if option == "openai" else [r.body for r in server.requests]
    assert max(len(upload) for upload in uploads if isinstance(upload, bytes)) <= 1000 + 15
    assert max(server.sizes[3:]) < 4


def test_past_openais_queue_it_goes_on_in_smaller_batches(run, provider):
    server = provider("openai")
    server.most_queued = 3
    ran = run(*questions(12), *server.overrides(), BATCH)
    assert (server.sizes, ran.report["spent_usd"]) == (
        [12, 6, 3, 6, 3, 6, 3, 3],
        pytest.approx(6 * server.cost),
    )
    server.most_queued = 0
    assert "no room for another batch" in run(*questions(14), *server.overrides(), BATCH, status=3).err


def test_turns_dependent_arms_and_judges_go_in_waves(run, provider):
    server, arguments = provider("anthropic"), questions(1)
    rows = (
        {"question": f"Turn {n} of {chat}?", "answer": "A", "chat": chat}
        for chat in "abcdefghijkl"
        for n in (1, 2)
    )
    write_lines("questions.jsonl", rows)
    write("docs/a.md", "Every turn has an answer.")
    arms = "{alone: {context: none}, found: {system: system, task: search}, stuffed: {context: found}}"
    write("conf/scenario/waves.yaml", f"{{name: waves, compare: [], arms: {arms}}}")
    write("conf/judge/two.yaml", "defaults: [correctness, short-answer]")
    server.reply = lambda asked: (
        '{"answer": "A"}'
        if "Reduce the reply" in asked.text
        else f"{scripted(asked)} {len(str(asked.body))}"
        if "VERDICT" not in asked.text
        else scripted(asked)
    )
    arguments += [
        "benchmark.columns.conversation=chat",
        "benchmark.documents=docs",
        "scenario=waves",
        "judge=two",
    ]
    run(*arguments, *server.overrides("model", "judge_model"), BATCH, "run.concurrency=2")
    assert server.sizes == [24, 24, 96]


def test_a_service_is_asked_live_within_its_concurrency_and_judged_in_one_batch(run, provider):
    server = provider("openai")
    write(
        "slow_system.py",
        "import asyncio\nfrom evalkit.records import Reply\nfrom evalkit.systems import System\nactive = set()\n"
        "class Slow(System):\n    async def answer(self, question, turn):\n        active.add(question.id)\n"
        "        await asyncio.sleep(0.07)\n        count = len(active)\n        active.remove(question.id)\n"
        "        return Reply(str(count))\n",
    )
    arguments = [*questions(12), "scenario=single", "system._target_=slow_system.Slow", "judge=correctness"]
    ran = run(*arguments, *server.overrides("judge_model"), BATCH, "run.concurrency=3")
    assert max(int(row["reply"]["text"]) for row in ran.rows if row["kind"] == "answer") == 3
    assert server.sizes == [12]


def test_the_plan_and_the_budget_use_batch_prices(run, cli, provider):
    server = provider("anthropic")
    arguments = [*questions(30), *server.overrides(), "model.max_tokens=100"]
    live, batched = (
        float(re.search(r"total.*?\$([\d.]+)", cli("plan", *arguments, *how).out)[1]) for how in ([], [BATCH])
    )
    assert batched == pytest.approx(live / 2, rel=0.01)
    usage = {"usage": {"input_tokens": 50, "output_tokens": 50}}
    server.reply = lambda asked: Answer(server.completion("A", asked.body) | usage)
    ran = run(*arguments, BATCH, "run.budget_usd=0.006", status=3)
    assert "times as many batches" in ran.err
    assert len(server.sizes) > 1 and 0.005 < ran.report["spent_usd"] <= 0.006
    assert ran.report["spent_usd"] == pytest.approx(sum(server.sizes) * 0.0003)
    cli("resume", ran.folder, "run.budget_usd=1", status=0)
    assert (sum(server.sizes), bought_twice(server)) == (30, 0)


def test_a_budget_that_is_all_in_a_batch_does_not_stop_its_collection(cli, provider):
    server = provider("anthropic")
    leave_submitted(cli, server, *questions(6), *server.overrides(), "run.budget_usd=0.3")
    assert server.sizes == [3]
    assert cli("resume", "r", folder="r", status=0).arm()["answered"] == sum(server.sizes) == 6


@pytest.mark.parametrize("option", ["azure", "gemini", "bedrock"])
def test_a_provider_without_batches_is_refused_before_any_spending(run, cli, provider, option):
    server, judge = provider("anthropic"), provider(option)
    arguments = [
        *questions(2),
        *server.overrides(),
        "judge=correctness",
        *judge.overrides("judge_model"),
        BATCH,
    ]
    for ran in (run(*arguments, status=2), cli("plan", *arguments, status=2)):
        assert "judge_model=direct/openai" in ran.err
    assert server.requests == judge.requests == []


def test_what_cannot_be_batched_is_said(run, router, bot):
    assert "cannot be called in batches" in run(*questions(1), BATCH, status=2).err and not router.chats
    assert "stop_early" in run(*questions(1), BATCH, "run.stop_early=true", status=2).err
    bot(lambda request: {"answer": "A"})
    assert "nothing is batched" in run(*asking(), BATCH).out


def test_live_and_batched_replies_share_a_cache_and_the_report_says_so(run, provider):
    server = provider("openai")
    run(*questions(2), *server.overrides())
    mixed = run(*questions(5), *server.overrides(), BATCH)
    assert server.sizes == [3] and "not like for like: closed_book 3 of 5" in mixed.out
    assert run(*questions(5), *server.overrides()).report["spent_usd"] == 0


def test_a_budgeted_sweep_and_a_rescore_in_batches(run, cli, provider):
    server = provider("anthropic")
    sweep = run(
        "-m", *questions(5), *server.overrides(), "model.max_tokens=100,200", BATCH, "run.budget_usd=5"
    )
    assert (sum(server.sizes), bought_twice(server)) == (10, 0)
    cli("rescore", sweep.folder / "0", "judge=correctness", *server.overrides("judge_model"), status=0)
    assert server.sizes[-1] == 5


@both
def test_a_batch_made_behind_an_outage_is_found_on_resume(run, cli, provider, option):
    server = provider(option)

    def down_once_it_is_made(request, respond):
        answer = None if server.batches else respond()
        return Answer("Bad gateway", 502) if server.batches else answer

    server.intercept = down_once_it_is_made
    ran = run(*questions(3), *server.overrides(), BATCH, "run.retry.attempts=2", status=3)
    assert ran.report["assumed_usd"] > 0
    server.intercept = lambda request, respond: respond()
    cli("resume", ran.folder, status=0)
    assert (server.sizes, ran.report["spent_usd"]) == ([3], pytest.approx(1.5 * server.cost))


@both
def test_a_batch_that_shows_up_late_is_not_submitted_again(run, provider, option):
    server, late = provider(option), []

    def slow_backend(request, respond):
        if is_creation(request):
            late.append(respond)
            return Answer("Gateway timeout", 504)
        if sum(seen.method == "GET" for seen in server.requests) == 4:
            late[0]()
        return respond()

    server.intercept = slow_backend
    assert (run(*questions(3), *server.overrides(), BATCH).arm()["answered"], len(late)) == (3, 1)


def test_an_upload_that_a_gateway_finds_too_large_is_split(run, provider):
    server = provider("anthropic")
    server.intercept = lambda request, respond: Answer("", 413) if len(request.body) > 1500 else respond()
    ran = run(*questions(12), *server.overrides(), BATCH, "model.query.team=red")
    assert (sum(server.sizes), ran.report["spent_usd"]) == (12, pytest.approx(6 * server.cost))
    assert all(request.query == {"team": "red"} for request in server.requests)


@pytest.mark.parametrize(("reply", "sizes", "status"), [("A", [1], 0), ("expired", [1, 1, 1], 3)])
def test_equal_requests_share_their_batches(run, provider, reply, sizes, status):
    server, arguments = provider("anthropic"), questions(1)
    write_lines("questions.jsonl", ({"id": f"q{n}", "question": "Why?", "answer": "A"} for n in range(4)))
    server.reply = lambda asked: reply
    ran = run(*arguments, *server.overrides(), BATCH, "run.reuse=false", status=status)
    assert (server.sizes, ran.arm()["answered"] + ran.arm()["failed"]) == (sizes, 4)


def test_a_systems_own_model_is_batched_and_collected(cli, provider):
    server = provider("anthropic")
    write(
        "own_model.py",
        """
from evalkit.models import Anthropic, ModelRequest
from evalkit.records import Reply
from evalkit.systems import System

class Own(System):
    helper: Anthropic

    def models(self):
        return [(self.helper, set())]

    async def answer(self, question, turn):
        return Reply((await self.helper.complete(ModelRequest(question.text), turn.caller)).text, latency_s=9)
""",
    )
    system = ["scenario=single", "system._target_=own_model.Own", f"system.helper.name={server.model}"]
    leave_submitted(cli, server, *questions(3), *system, "run.reuse=false")
    arm = cli("resume", "r", folder="r", status=0).arm()
    assert (server.sizes, arm["batched"], arm["latency_s"], len(arm["price_sources"])) == ([3], 3, None, 1)
    assert arm["spent_usd"] == pytest.approx(1.5 * server.cost)


@both
def test_under_random_faults_and_stops_the_bill_is_the_servers(cli, provider, option, whole):
    server = provider(option)
    for seed in range(25 if whole else 2):
        rng, billed, folder = random.Random(f"{option}{seed}"), [], f"r{seed}"

        def reply(asked, rng=rng, billed=billed):
            result = rng.choices(
                [scripted(asked), "", "expired", error("api_error", "Oh.", 500)], [12, 1, 1, 1]
            )[0]
            if result == "" or result == scripted(asked):
                billed.append((asked.text, result))
            return result

        stops = [Answer("Go away.", 401) for _ in range(6)]

        def intercept(request, respond, rng=rng, stops=stops):
            if stops and rng.random() < 0.1:
                return stops.pop()
            fault = rng.choices([None, DROP, Answer("Bad gateway", 502)], [12, 1, 1])[0]
            if fault is None:
                return respond()
            if rng.random() < 0.5:  # it was carried out all the same
                respond()
            return fault

        server.reply, server.intercept, server.batches = reply, intercept, {}
        limits = [f"{section}.max_tokens={2000 + seed}" for section in ("model", "judge_model")]
        arguments = [
            *questions(8),
            *server.overrides("model", "judge_model"),
            "judge=correctness",
            *limits,
            BATCH,
        ]
        arguments += [f"run.reuse={rng.random() < 0.7}", f"run.budget_usd={rng.choice([0.2, 5])}"]
        ran = cli(*arguments, "run.retry.backoff_s=0.001", f"hydra.run.dir={folder}", folder=folder)
        for _ in range(30):
            if ran.status == 3:
                ran = cli("resume", folder, folder=folder)
        assert ran.status == 0, (seed, ran.err)
        assert ran.report["spent_usd"] == pytest.approx(len(billed) * server.cost / 2), seed
        usable = [text for text, result in billed if result]
        assert len(usable) == len(set(usable)) and not ran.report.get("assumed_usd"), seed
        assert all(batch.results is not None for batch in server.batches.values()), seed
