import hashlib
import json
import subprocess
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
import yaml

import evalkit
from tests.support.product import COMMAND, only_whole, questions, read_lines, write, write_lines
from tests.support.router import completion, number_of
from tests.support.servers import Answer

SYSTEM = """
import hashlib

def chance(*parts):
    return hashlib.sha256(repr(parts).encode()).digest()[0] / 256

def answer(question, skill=2, size=0, noise=0):
    with open("calls.txt", "a") as calls:
        calls.write(f"{skill} {size} {question}\\n")
    if skill == 9:
        raise ValueError("no such skill")
    text = "A" if chance(question, skill, noise) < 0.2 * skill else "B"
    return {"answer": text, "cost": 0.001 * (size or skill), "passages": [{"text": "x" * int(100 * (size or skill))}]}
"""


@pytest.fixture
def tuned(run, project, request):
    """Tunes a function that is right on a fifth of the questions for each point of `skill`."""
    module = f"bot_{hashlib.sha256(request.node.name.encode()).hexdigest()[:8]}"
    write(f"{module}.py", SYSTEM)
    system = [
        "scenario=single",
        "system=function",
        f"system.function={module}.answer",
        "system.usage.cost_usd=cost",
    ]

    def call(*overrides, cases=200, command=("tune",), **options):
        table = questions(cases) if cases else ["+benchmark=table", "benchmark.path=questions.jsonl"]
        return run(*command, *table, *system, *overrides, **options)

    call.module = Path(f"{module}.py")
    return call


def calls():
    path = Path("calls.txt")
    return (
        [tuple(line.split(" ", 2)) for line in path.read_text(encoding="utf-8").splitlines()]
        if path.exists()
        else []
    )


def ids_in(folder):
    return {case["question"]["id"] for case in read_lines(folder / "cases.jsonl")}


def test_it_finds_the_best_and_proves_it_on_cases_that_the_search_never_saw(tuned, run, cli, browse):
    ran = tuned("system.kwargs.skill=0,1,2,4", "system.kwargs.noise=0,1,2", cases=400, brief=True)
    tune = ran.report["tune"]
    assert (tune["best"]["system.kwargs.skill"], tune["verdict"]) == (4, "better")
    assert tune["current"] == {"system.kwargs.skill": 2, "system.kwargs.noise": 0}
    assert len(tune["settings"]) == 12 and "The tuned setting beats your current one." in ran.out
    assert len(ran.out.splitlines()) <= 30 and len(ran.err.splitlines()) < 25
    held_out = ran.folder / f"held-out-{tune['best_job']}"
    searched = set().union(*(ids_in(ran.folder / job) for job in tune["settings"]))
    assert (len(searched), len(ids_in(held_out) - searched), tune["held_out"]["n"]) == (280, 120, 120)
    assert tune["held_out"]["value"] == pytest.approx(evalkit.load(held_out).scores["accuracy"].mean())
    assert len(calls()) == tune["questions"] <= 0.4 * tune["grid_questions"]
    assert [(f["key"], f["is_clear"]) for f in tune["factors"]] == [
        ("system.kwargs.skill", True),
        ("system.kwargs.noise", False),
    ]
    assert tune["grid_cost_usd"] == pytest.approx(400 * 3 * 0.007)

    page = browse(ran.folder)
    text = page.inner_text("body")
    assert "accuracy against cost per question" in text and "How much each factor mattered" in text
    assert page.locator("#cases").inner_text().count("held-out") == 1

    record = yaml.safe_load((ran.folder / "best.yaml").read_text(encoding="utf-8"))
    assert record["system"]["kwargs"]["skill"] == 4 and "trial" not in record
    assert run("run", ran.folder / "best.yaml").arm()["metrics"]["accuracy"]["n"] == 400
    before = ran.report, len(calls())
    cli("report", ran.folder, status=0)
    cli("resume", ran.folder, status=0)
    assert (ran.report, len(calls())) == before
    cli("export", ran.folder, "held-out.csv", status=0)
    cli("export", ran.folder, "methods.txt", status=0)
    assert len(pl.read_csv("held-out.csv")) == 240 and "successive halving" in Path("methods.txt").read_text(
        encoding="utf-8"
    )
    assert "It is a tuning" in cli("history", "outputs", status=0).out
    assert "cannot be scored otherwise" in cli("rescore", ran.folder, status=2).err


def test_no_better_is_a_result(tuned):
    ran = tuned("system.kwargs.skill=0,1,2")
    assert (ran.report["tune"]["verdict"], "No better than what you have" in ran.out) == ("unchanged", True)
    assert [path.name for path in ran.folder.glob("held-out-*")] == ["held-out-2"]
    ran = tuned("system.kwargs.noise=range(5,9)")
    assert (ran.report["tune"]["verdict"], "No better than what you have" in ran.out) == ("no_better", True)


def test_a_key_that_is_given_twice_names_the_current_setting(tuned):
    tune = tuned("system.kwargs.skill=1", "system.kwargs.skill=0,3", cases=60).report["tune"]
    assert (tune["current"], tune["grid_settings"], len(tune["settings"])) == (
        {"system.kwargs.skill": 1},
        2,
        3,
    )


@pytest.mark.parametrize(
    ("aim", "best"),
    [
        (["tune.max_context_chars=300"], {"skill": 5, "size": 3}),
        (["tune.max_cost_per_question_usd=0.003"], {"skill": 5, "size": 3}),
        (["tune.aim=cheapest"], {"skill": 5, "size": 3}),
    ],
)
def test_aims(tuned, aim, best):
    tune = tuned("system.kwargs.skill=3,5", "system.kwargs.size=7,3,5", *aim, cases=100).report["tune"]
    assert tune["best"] == {f"system.kwargs.{key}": value for key, value in best.items()}


@pytest.mark.parametrize(
    ("aim", "skill"), [("tune.max_context_chars=350", 3), ("tune.aim=cheapest tune.margin=0.3", 4)]
)
def test_an_aim_gives_up_some_score(tuned, aim, skill):
    ran = tuned("system.kwargs.skill=5", "system.kwargs.skill=range(6)", *aim.split())
    assert (ran.report["tune"]["best"], ran.report["tune"]["verdict"]) == (
        {"system.kwargs.skill": skill},
        "worse",
    )
    assert "scores lower" in ran.out and "Keep your current" not in ran.out


def test_a_limit_that_nothing_meets(tuned, browse):
    ran = tuned("system.kwargs.skill=range(1,8)", "tune.max_context_chars=50", status=1)
    assert "The lowest context was 100 characters" in " ".join(ran.out.split())
    assert ran.report["tune"]["best"] is None and not (ran.folder / "best.yaml").exists()
    assert len(ran.report["tune"]["rounds"]) == 1
    assert "past the limit on context" in browse(ran.folder).inner_text("body")


def test_finalists_that_turn_out_past_a_limit_give_way(tuned, cli):
    tuned("system.kwargs.skill=range(6)", folder="first")
    late = sorted(ids_in(Path("first/5")) - ids_in(Path("first/0")))[0].removeprefix("q")
    long_once = f'"x" * (9999 if skill > 2 and question == "Question {late}?" else 1)'
    write("late_bot.py", SYSTEM.replace('"x" * int(100 * (size or skill))', long_once))
    ran = tuned(
        "system.function=late_bot.answer", "system.kwargs.skill=range(6)", "tune.max_context_chars=50"
    )
    assert ran.report["tune"]["best"] == {"system.kwargs.skill": 2}


def test_clusters_stay_on_one_side(tuned):
    rows = [{"id": f"q{n}", "question": f"Question {n}?", "answer": "A", "topic": n % 10} for n in range(100)]
    write_lines("questions.jsonl", rows)
    topics = []
    for seed in (0, 1):
        ran = tuned("system.kwargs.skill=2,4", "benchmark.cluster=topic", f"tune.seed={seed}", cases=None)
        searched, held_out = (
            {int(name[1:]) % 10 for name in ids_in(ran.folder / job)} for job in ("1", "held-out-1")
        )
        assert (len(searched), len(held_out), searched & held_out) == (7, 3, set())
        topics.append(held_out)
    assert topics[0] != topics[1]


def test_a_repeated_question_stays_on_one_side(tuned):
    write_lines("questions.jsonl", ({"question": f"Question {n % 30}?", "answer": "A"} for n in range(120)))
    ran = tuned("system.kwargs.skill=2,4", cases=None)
    searched, held_out = (
        {int(name) % 30 for name in ids_in(ran.folder / job)} for job in ("1", "held-out-1")
    )
    assert (searched & held_out, ran.report["tune"]["held_out"]["clusters"]) == (set(), 9)


def test_a_space_too_large_to_list_is_sampled(tuned):
    space = [
        "system.kwargs.skill=interval(0,5)",
        "system.kwargs.noise=range(0,1000000000000)",
        "tune.max_settings=10",
    ]
    ran = tuned(*space, cases=100)
    skills = [
        row["values"]["system.kwargs.skill"]
        for job, row in ran.report["tune"]["settings"].items()
        if job != "10"
    ]
    assert sorted(int(2 * skill) for skill in skills) == list(range(10))
    assert (
        "10 were sampled" in ran.report["cautions"][0]
        and len(ran.report["tune"]["factors"][0]["levels"]) == 4
    )


@pytest.mark.parametrize(
    ("overrides", "cases", "message"),
    [
        ("system.kwargs.skill=1,2", 20, "20 cases are too few"),
        ("system.kwargs.skill=1,2 tune.held_out=0.01", 100, "too few cases on one side"),
        ("system.kwargs.skill=1", 100, "nothing to tune"),
        ("system.kwargs.skil=1,2", 100, "Did you mean 'skill'"),
        ("system.top_k=0,1,2,3", 100, "system.top_k: Input should be greater"),
        ("benchmark.limit=40,50", 100, "benchmark.limit cannot be tuned"),
        ("system.top_k=1,2", 100, "system.top_k would make no difference"),
        ("model.temperature=0,1", 100, "model.temperature would make no difference"),
        ("system.kwargs.skill=range(3,3)", 100, "has no values"),
        ("system.kwargs.skill=1,2 tune.aim=cheapest tune.margin=2", 100, "write tune.margin=0.02"),
        ("system.kwargs.skill=1,2 tune.aim=cheapest system.usage=null", 100, "system.usage.cost_usd"),
        ("system.kwargs.skill=1,2 tune.limit=3", 100, "Unknown key tune.limit"),
        ("system.kwargs.skill=1,2 run.stop_early=true", 100, "drop run.stop_early"),
    ],
)
def test_bad_input_is_refused_before_any_call(tuned, overrides, cases, message):
    ran = tuned(*overrides.split(), cases=cases, status=2)
    assert message in ran.err and not calls() and not ran.folder.exists()


def test_few_cases_are_named_before_any_call(tuned):
    ran = tuned("system.kwargs.skill=1,2", cases=40, command=("tune", "--plan"))
    assert "12 held-out cases are too few" in ran.err and not calls() and not ran.folder.exists()


def test_a_setting_that_crashes_is_dropped_and_named(tuned):
    ran = tuned("system.kwargs.skill=1,9,4", "run.retry.attempts=1", cases=100, status=3)
    assert ran.report["tune"]["best"] == {"system.kwargs.skill": 4}
    assert "Job 1: " in ran.out and "no such skill" in ran.out


def by_temperature(body):
    return completion("AB"[number_of(body) * 7 % 10 >= 10 * body["temperature"]], cost=0.001)


SPACE = ["model=small", "model.temperature=0.1,0.2,0.3,0.4,0.6,0.9", "model.max_tokens=5"]


@pytest.fixture
def small(router):
    write("conf/model/small.yaml", "_target_: evalkit.models.OpenRouter\nname: anthropic/claude-sonnet-4.5\n")
    router.reply = by_temperature
    return router


def test_the_plan_the_budget_and_a_resume(run, cli, small, monkeypatch):
    plan = run("plan", "tune", *questions(150), *SPACE).out
    planned = int(next(line for line in plan.splitlines() if line.startswith("total")).split()[1])
    assert not small.chats
    ran = run("tune", *questions(150), *SPACE, "run.budget_usd=0.4", status=3)
    assert (
        300 < len(small.chats) <= 400 and ran.report["tune"]["best"] is None and "evalkit resume" in ran.err
    )
    assert "only how a tuning runs" in cli("resume", ran.folder, "model.top_p=0.5", status=2).err
    cli("resume", ran.folder, "run.budget_usd=5", status=0)
    asked = Counter(json.dumps(body) for body in small.chats)
    assert (len(asked), set(asked.values())) == (planned, {1})
    assert ran.report["tune"]["best"] == {"model.temperature": 0.9}
    assert ran.report["spent_usd"] == pytest.approx(0.001 * planned)
    again = run("tune", *questions(150), *SPACE)
    assert (
        len(small.chats) == planned
        and again.report["tune"]["held_out"]["value"] == ran.report["tune"]["held_out"]["value"]
    )
    assert (
        "holds a different tuning"
        in run("tune", *questions(150), *SPACE, "tune.seed=1", folder=ran.folder, status=2).err
    )


def test_an_outage_stops_it_and_drops_nobody(run, cli, small):
    def down_for_the_best(body):
        is_late = sum(chat["temperature"] == 0.9 for chat in small.chats) > 60
        return Answer({"error": {"message": "No credit"}}, 402) if is_late else by_temperature(body)

    small.reply = down_for_the_best
    ran = run("tune", *questions(150), *SPACE, status=3)
    assert ran.report["tune"]["best"] is None and "No credit" in ran.err
    small.reply = by_temperature
    cli("resume", ran.folder, status=0)
    assert ran.report["tune"]["best"] == {"model.temperature": 0.9}


@pytest.mark.parametrize("launcher", ["joblib", *only_whole("submitit_local")])
def test_launchers(small, launcher):
    space = [*SPACE, "model.temperature=0,0.9"]
    arguments = [
        "tune",
        *questions(40),
        *space[:1],
        *space[2:],
        f"hydra/launcher={launcher}",
        "run.budget_usd=5",
    ]
    subprocess.run([*COMMAND, *arguments, "hydra.sweep.dir=t"], check=True)
    assert evalkit.load("t").report["tune"]["verdict"] == "better" and len(small.chats) == 80


def test_a_service_is_tuned_by_its_request(run, bot):
    server = bot(
        lambda request: {"answer": "AB"[request.json["depth"] != 3]}, body={"q": "{{ question }}", "depth": 1}
    )
    ran = run("tune", *questions(40), "scenario=single", "system=bot", "system.body.depth=2,3")
    assert (ran.report["tune"]["best"], ran.report["tune"]["current"]) == (
        {"system.body.depth": 3},
        {"system.body.depth": 1},
    )
    assert len(server.requests) == 3 * 28 + 2 * 12
    for overrides, message in (
        (["system.top_k=1,2"], "no difference"),
        (["system.body.depth=2,3", "tune.max_context_chars=9"], "shows none"),
    ):
        assert (
            message in run("tune", *questions(40), "scenario=single", "system=bot", *overrides, status=2).err
        )
    again = run(
        "tune",
        *questions(40),
        "scenario=single",
        "system=bot",
        "system.body.depth=2,3",
        folder=ran.folder,
        status=2,
    )
    assert "holds a finished tuning" in again.err


def test_the_embedded_system_shares_its_ingest_and_runs_one_arm(run, demo):
    space = [
        "system.chunk_size=100,400",
        "system.chunk_overlap=0,150",
        "system.top_k=1,3",
        "gate.arms=native",
    ]
    ran = run("tune", *demo, *space)
    assert "2 settings are not valid" in ran.report["cautions"][0]
    states = [json.loads(path.read_bytes()) for path in ran.folder.glob("*/state.json")]
    assert {arm for state in states for arm in state["arms"]} == {"rag"}
    assert sum(state["stages"]["ingest"].get("indexes_built", 0) for state in states) == 3
    assert list(run("run", ran.folder).report["arms"]) == ["native", "rag"]


def test_the_cost_of_a_sweep_counts_shared_calls_once(run, demo, router):
    space = [*demo, "scenario=single", "model=openai/gpt-5", "system.top_k=3,50,60"]
    estimate = run("tune", *space).report["tune"]["grid_cost_usd"]
    run("-m", *space)
    assert estimate == pytest.approx(0.001 * len(router.chats), rel=0.15) and len(router.chats) <= 64


def test_a_default_model_that_nobody_chose_is_not_paid_for(run, router):
    ran = run("tune", *questions(30), "model=openai/gpt-5,openai/gpt-6.1-sol")
    assert {body["model"] for body in router.chats} == {"openai/gpt-5", "openai/gpt-6.1-sol"}
    assert "taken to have model=openai/gpt-5" in ran.report["cautions"][0]


def test_an_experiment_can_declare_the_space_and_the_aim(run, tuned):
    space = {
        "hydra": {"sweeper": {"params": {"system.kwargs.skill": "1,3,5"}}},
        "tune": {"max_context_chars": 300},
    }
    write("conf/experiment/mine.yaml", f"# @package _global_\n{yaml.safe_dump(space)}")
    ran = tuned("experiment=mine", cases=100)
    assert ran.report["tune"]["best"] == {"system.kwargs.skill": 3}
    further = run("tune", ran.folder / "best.yaml", "system.kwargs.skill=4,5")
    assert further.report["tune"]["current"] == {"system.kwargs.skill": 3}
