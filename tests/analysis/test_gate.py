import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from evalkit.analysis.baseline import baseline_of
from evalkit.analysis.gate import evaluate_gate
from evalkit.engine.settings import Gate
from evalkit.records import Case, Gold, Metric, Question, Score
from evalkit.store.run_folder import Run
from evalkit.store.scores import Outcome, score_table
from evalkit.store.state import ArmState, State
from tests.support.product import questions, write_lines
from tests.support.recordings import single
from tests.support.router import text_of
from tests.support.servers import Answer

GOOD = ["A"] * 36 + ["B"] * 4


@pytest.fixture
def gate(run, cli):
    cli("baseline", run(*single(GOOD)).folder, "baseline.json", status=0)

    def call(replies, *limits, **columns):
        folder = run(*single(replies, **columns)).folder
        ran = cli("compare", "baseline.json", folder, *limits, folder=folder)
        cases = ElementTree.parse(folder / "gate.xml").iter("testcase")
        failed = [case.get("name") for case in cases if case.find("failure") is not None]
        assert ran.status == bool(failed)
        return failed

    return call


@pytest.mark.parametrize(
    ("replies", "limits", "failed"),
    [
        (GOOD, [], []),
        (["B", *GOOD[1:]], [], []),
        ([*GOOD, "B"], [], []),
        (["B"] * 12 + GOOD[12:], [], ["rag: no significant drop"]),
        (["B", *GOOD[1:]], ["gate.tolerance=0.02"], ["rag: within tolerance"]),
        (GOOD, ["gate.floors.accuracy=0.95"], ["rag: floor on accuracy"]),
        ([*GOOD[:-1], None], [], ["rag: no rise in failures"]),
        ([None] * 12 + GOOD[12:], ["gate.failure_tolerance=0.5"], ["rag: no significant drop"]),
        ([None, *GOOD[1:]], ["gate.failure_tolerance=0.5", "gate.tolerance=0.02"], ["rag: within tolerance"]),
        (
            [None, *GOOD[1:]],
            ["gate.failure_tolerance=0.5", "gate.floors.accuracy=0.89"],
            ["rag: floor on accuracy"],
        ),
        ([None, *GOOD[1:]], ["gate.failure_tolerance=0.5", "gate.must_pass=[q0]"], ["rag: must-pass cases"]),
        (["B", *GOOD[1:]], ["gate.must_pass=[q0,q1]"], ["rag: must-pass cases"]),
        (GOOD, ["gate.max_cost_per_question_usd=0.01", "gate.max_latency_p95_s=3"], ["rag: cost"]),
        (GOOD, ["gate.max_cost_per_question_usd=0.03", "gate.max_latency_p95_s=1"], ["rag: latency"]),
    ],
)
def test_rules(gate, replies, limits, failed):
    assert gate(replies, *limits, cost_usd=0.02, latency_s=2) == failed


def test_flips_are_listed_and_the_baseline_holds_no_reply(gate):
    gate(["B", *GOOD[1:-1], "A"])
    assert "| rag | q0 | 1 | 0 |" in Path("outputs/run1/gate.md").read_text(encoding="utf-8")
    assert "Question" not in Path("baseline.json").read_text(encoding="utf-8")


def test_an_incomplete_run_never_passes(run, cli, router):
    good = run(*questions(3)).folder
    router.reply = lambda body: Answer("down", 500)
    incomplete = run(*questions(4), status=3).folder
    assert "the run is complete" in cli("compare", good, incomplete, status=1).out
    assert "no baseline" in cli("compare", incomplete, good, status=2).err


def rankings(rank):
    """50 queries, whose one relevant document stands at `rank(query)`."""
    write_lines(
        "queries.jsonl", ({"id": f"q{n}", "question": f"Query {n}?", "relevant": "good"} for n in range(50))
    )
    passages = ([*(f"other{k}" for k in range(1, rank(n))), "good"] for n in range(50))
    write_lines("found.jsonl", ({"id": f"q{n}", "passages": found} for n, found in enumerate(passages)))
    return [
        *("+benchmark=table", "benchmark.path=queries.jsonl", "benchmark.columns.documents=relevant"),
        *(
            "scenario=retrieval",
            "system=recorded",
            "system.path=found.jsonl",
            "benchmark.retrieval_metric=mrr@10",
        ),
    ]


def test_a_small_drop_on_every_case_fails_and_rounding_does_not(run, cli):
    first = run(*rankings(lambda n: 6 + n % 2)).folder
    cli("baseline", first, "baseline.json", status=0)
    assert "+0.0 (p 1.000)" in cli("compare", "baseline.json", first, status=0).out.replace(" points", "")
    assert "FAIL" in cli("compare", "baseline.json", run(*rankings(lambda n: 7 + n % 2)).folder, status=1).out


DECLINED = "I do not know."


@pytest.fixture
def judged(run, router):
    """Runs recorded repeats under the faithfulness judge, for whom an invented reply is unfaithful."""

    def verdict(body):
        claims = [{"claim": "A", "supported": "Invented" not in text_of(body)}]
        return json.dumps({"claims": [] if DECLINED in text_of(body) else claims})

    def judged(*repeats):
        arguments = single(repeats[0])
        rows = (
            {"id": f"q{n}", "repeat": repeat, "reply": reply, "passages": [{"document": "a", "text": "A."}]}
            for repeat, replies in enumerate(repeats)
            for n, reply in enumerate(replies)
        )
        write_lines("replies.jsonl", rows)
        scoring = ["judge=faithfulness", "benchmark.metric=faithfulness"]
        return run(*arguments, *scoring, f"run.repeats={len(repeats)}").folder

    router.reply = verdict
    return judged


def test_a_fall_in_the_cases_measured_fails(cli, judged):
    cli("baseline", judged(["A"] * 40), "baseline.json", status=0)
    declining = judged(["A"] * 2 + [DECLINED] * 38)
    assert "applies to 2 cases, against 40" in cli("compare", "baseline.json", declining, status=1).out
    tolerated = cli("compare", "baseline.json", declining, "gate.coverage_tolerance=0.95", status=0)
    assert "faithfulness applies to only 2 of its 40 cases" in tolerated.out


def test_so_does_a_fall_in_the_repeats_measured(cli, judged):
    steady, flaky = judged(*[["A"] * 9 + ["Invented"]] * 3), judged(["A"] * 10, *[[DECLINED] * 10] * 2)
    assert "applies to 3.33333 cases, against 10" in cli("compare", steady, flaky, status=1).out
    cli("baseline", flaky, "baseline.json", status=0)
    cli("compare", "baseline.json", flaky, status=0)
    earlier = json.loads(Path("baseline.json").read_bytes())
    del earlier["grading"]
    earlier["cases"] = {name: [mark, [cells[0][:2]]] for name, (mark, cells) in earlier["cases"].items()}
    cli("compare", write_lines("earlier.json", [earlier]), flaky, status=0)
    ranked = cli("report", steady, flaky, "--out", "both", folder="both", status=0)
    assert next(iter(ranked.report["leaderboards"][0]["rows"])) == f"{steady.name}/rag"
    assert "is ranked at 33.3%" in ranked.out


def test_newly_measured_cases_hide_no_fall(cli, judged):
    first = judged(["A"] * 11 + [DECLINED] * 9)
    cli("compare", first, judged([DECLINED] + ["A"] * 11 + [DECLINED] * 8), status=0)
    cli("compare", first, judged([DECLINED] * 9 + ["A"] * 11), status=1)
    inventing = judged(["A"] * 11 + ["Invented"] * 9)
    ran = cli("compare", first, inventing, "gate.tolerance=0.05", status=1)
    assert "by -45.0 over all that each measured" in ran.out


def test_scores_from_another_judge_rubric_or_set_of_checks(run, cli, router):
    router.reply = lambda body: json.dumps({"coverage": 2, "readability": 2})
    arguments = [*single(["A"] * 3), "judge=rubric", "benchmark.metric=coverage"]
    cli("baseline", run(*arguments).folder, "baseline.json", status=0)

    def gated(*changes, status):
        return cli("compare", "baseline.json", run(*arguments, *changes).folder, status=status)

    gated("judge_model.max_tokens=900", status=0)
    assert "and the run's is openai/gpt-5" in gated("judge_model=openai/gpt-5", status=2).err
    assert "different rubrics" in gated("judge.rubric.criteria.coverage=2 is anything", status=2).err
    earlier = json.loads(Path("baseline.json").read_bytes())
    del earlier["grading"]
    write_lines("baseline.json", [earlier])
    assert "The baseline does not record its judge" in gated(status=0).out
    checked = [
        run(*single(["A"] * 3), f"benchmark.checks.short={{check: matches, value: {text}}}").folder
        for text in ("A", ".")
    ]
    assert "checks or scorer settings behind pass differ" in cli("compare", *checked, status=0).out


def simulated(random, chance, errors=0.0):
    cases = [Case(Question(f"q{n}", "?"), Gold(), cluster=str(n // 10)) for n in range(len(chance))]
    state = State(primary="accuracy", metrics={"accuracy": Metric()}, arms={"rag": ArmState()})
    failure = Outcome("failed", {"accuracy": Score(None)}, "error")
    by_case = {
        case.id: failure if random.random() < errors else Outcome("ok", {"accuracy": Score(float(right))})
        for case, right in zip(cases, random.random(len(chance)) < chance, strict=True)
    }
    return Run(Path(), state, cases, [], score_table(state, cases, {("rag", 0): by_case}))


def test_false_alarms_and_power_over_many_seeds():
    """300 cases in 30 clusters, with their own difficulties; a fresh baseline for every seed."""
    alarms = {"unchanged": [], "lost 15 points": [], "errors on a tenth": []}
    for seed in range(400):
        random = np.random.default_rng(seed)
        chance = random.beta(1.6, 0.4, 300)
        baseline = baseline_of(simulated(random, chance))
        runs = [simulated(random, chance)]
        if seed < 100:
            runs += [
                simulated(random, chance * (1 - 0.15 / chance.mean())),
                simulated(random, chance, errors=0.1),
            ]
        for found, fresh in zip(alarms.values(), runs, strict=False):
            found.append(not evaluate_gate(baseline, fresh, Gate()).passed)
    rates = {name: np.mean(found) for name, found in alarms.items()}
    print(rates)
    assert rates["unchanged"] <= 0.05
    assert rates["lost 15 points"] >= 0.95
    assert rates["errors on a tenth"] == 1


@pytest.mark.parametrize(
    ("limit", "status", "ending"),
    [
        ("gate.floors.accuracy=0.5", 0, "Gate passed on 1 rule. accuracy is 0.5"),
        ("gate.floors.accuracy=50", 1, "Gate FAILED on 1 of 1 rule: rag: floor on accuracy."),
        ("gate.ceilings.refusal_rate=5", 0, "for 5%, write 0.05."),
        ("gate.tolerance=0.05", 0, "Not applied, for want of a baseline: gate.tolerance."),
    ],
)
def test_a_run_ends_with_its_gates_verdict(run, limit, status, ending):
    assert ending in run(*single(["A", "B"]), limit, status=status, brief=True).out.splitlines()[-1]
