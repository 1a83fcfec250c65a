from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from evalkit.engine.settings import Gate
from evalkit.records import Case, Gold, Metric, Question, Score
from evalkit.report.baseline import baseline_of
from evalkit.report.gate import rule_on
from evalkit.store.run_folder import ArmState, Run, State
from evalkit.store.scores import Outcome, score_table
from tests.support.product import questions
from tests.support.recordings import single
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


def simulated(random, chance, errors=0.0):
    cases = [Case(Question(f"q{n}", "?"), Gold(), cluster=str(n // 10)) for n in range(len(chance))]
    state = State(primary="accuracy", metrics={"accuracy": Metric()}, arms={"rag": ArmState()})
    failure = Outcome("failed", {"accuracy": Score(None)}, "error")
    outcomes = {
        (case.id, 0): {
            "rag": failure if random.random() < errors else Outcome("ok", {"accuracy": Score(float(right))})
        }
        for case, right in zip(cases, random.random(len(chance)) < chance, strict=True)
    }
    return Run(Path(), state, cases, [], score_table(state, cases, outcomes))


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
            found.append(not rule_on(baseline, fresh, Gate()).passed)
    rates = {name: np.mean(found) for name, found in alarms.items()}
    print(rates)
    assert rates["unchanged"] <= 0.05
    assert rates["lost 15 points"] >= 0.95
    assert rates["errors on a tenth"] == 1
