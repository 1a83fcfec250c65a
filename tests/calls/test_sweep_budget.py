"""One budget over the jobs of a sweep."""

import subprocess

import pytest

import evalkit
from tests.support.product import COMMAND, Ran, asking, only_whole, questions
from tests.support.recordings import single
from tests.support.router import completion
from tests.support.servers import Answer

MODELS = "model.name=openai/gpt-5.4-mini,openai/gpt-5,anthropic/claude-sonnet-4.5"
COSTS = {"openai/gpt-5.4-mini": 0.001, "openai/gpt-5": 0.004, "anthropic/claude-sonnet-4.5": 0.01}


@pytest.fixture
def billed(router):
    router.reply = lambda body: completion("A", cost=COSTS[body["model"]])
    return lambda: sum(COSTS[body["model"]] for body in router.chats)


def answered(folder):
    """The cases that each job has answered."""
    scores = evalkit.load(folder).scores.filter(status="ok")
    return [set(table["case"]) for _, table in scores.group_by("job")]


@pytest.mark.parametrize("cap_tokens", [4096, *only_whole(700)], ids=["loose-bounds", "tight-bounds"])
def test_jobs_stop_at_the_same_cases_and_resume_evenly(run, cli, billed, router, cap_tokens):
    ran = run("-m", *questions(100), MODELS, f"model.max_tokens={cap_tokens}", "run.budget_usd=0.5", status=3)
    first, second, third = answered(ran.folder)
    assert first == second == third and 0.38 < billed() <= 0.5
    assert "The budget of $0.5 is reached" in ran.out and ran.err.count("Plan") == 3
    cli("resume", ran.folder, "run.budget_usd=0.7", status=3)
    assert len({len(cases) for cases in answered(ran.folder)}) == 1 and 0.58 < billed() <= 0.7
    cli("resume", ran.folder, "run.budget_usd=40", status=0)
    assert (len(router.chats), ran.report["spent_usd"]) == (300, pytest.approx(1.5))


def test_jobs_that_a_launcher_queues_stay_even_too(billed):
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "hydra.sweep.dir=s"]
    sweep = ["-m", *questions(100), MODELS, "model.max_tokens=700", "run.budget_usd=0.5", *launcher]
    assert subprocess.run([*COMMAND, *sweep]).returncode == 3
    first, second, third = answered("s")
    assert first == second == third and 0.4 < billed() <= 0.5


def test_services_that_report_their_cost_stay_even_and_under_the_cap(run, bot):
    server = bot(lambda request: {"answer": "A", "cost": 0.01}, usage={"cost_usd": "cost"})
    ran = run("-m", *asking(100), "system.top_k=1,2", "run.budget_usd=0.5", status=3)
    first, second = answered(ran.folder)
    assert first == second and 40 <= len(server.requests) <= 50


def test_a_case_that_failed_is_not_asked_again_in_every_round(run, router):
    router.reply = lambda body: Answer("", 500) if body["messages"] == router.chats[0]["messages"] else "A"
    run("-m", *questions(80), "model.temperature=0,1", "run.budget_usd=0.3", "run.retry.attempts=2", status=3)
    assert len(router.chats) == 2 * (79 + 2)


def test_a_rescore_judges_the_jobs_evenly(run, cli, router):
    router.reply = lambda body: completion("VERDICT: CORRECT", cost=0.01)
    single(["B"] * 50, "other")
    ran = run("-m", *single(["A"] * 50), "system.path=replies.jsonl,other.jsonl")
    cli(
        "rescore",
        ran.folder,
        "judge=correctness",
        "judge_model.max_tokens=600",
        "run.budget_usd=0.4",
        status=3,
    )
    judged = [Ran(3, "", "", ran.folder / job).arm()["metrics"]["judge_accuracy"]["n"] for job in "01"]
    assert judged[0] == judged[1] > 15 and len(router.chats) <= 40


@pytest.mark.parametrize("resumed", ["s", "s/0"], ids=["sweep", "one-job"])
@pytest.mark.parametrize("has_log", [True, False], ids=["now", "format-1"])
def test_a_cap_first_given_on_resume_counts_what_later_jobs_spent(
    run, cli, router, project, resumed, has_log
):
    refusal = {"error": {"code": 402, "message": "Insufficient credits"}}
    router.reply = lambda body: completion("A", cost=0.01) if body["temperature"] else refusal
    run("-m", *questions(80), "model.temperature=0,1", "model.max_tokens=700", folder="s", status=3)
    for log in [] if has_log else project.glob("s/*/attempts.jsonl"):
        log.unlink()
    router.requests.clear()
    router.reply = lambda body: completion("A", cost=0.01)
    cli("resume", resumed, "run.budget_usd=1", status=3)
    assert 15 <= len(router.chats) <= 20


def test_a_job_that_failed_before_scoring_is_in_the_sweeps_bill(run, router, project):
    (project / "crashing.py").write_text(
        "from evalkit.models import ModelRequest\nfrom evalkit.systems import System\n\n"
        "class Crashing(System):\n    async def answer(self, question, turn):\n"
        "        await self.role.model.complete(ModelRequest(f'{self.top_k}'), turn.caller)\n"
        "        raise RuntimeError('a bug')\n",
        encoding="utf-8",
    )
    system = ["scenario=single", "system._target_=crashing.Crashing", "system.top_k=1,2"]
    assert run("-m", *questions(1), *system, status=2).report["spent_usd"] == pytest.approx(0.002)
