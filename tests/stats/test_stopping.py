"""Run with -s to see the figures in docs/statistics.md."""

import time
from statistics import median

import numpy as np
import pytest

from evalkit.stats.sequential import ConfidenceSequence
from evalkit.stats.stopping import StoppingRule
from tests.support.product import questions, shared
from tests.support.recordings import versus


@pytest.fixture
def coarse(monkeypatch):
    """A winner depends on the candidate mean 0 alone, so the simulations can spare the others."""
    monkeypatch.setattr("evalkit.stats.sequential._POINTS", 3)


def decided_after(totals, sizes):
    sequence = ConfidenceSequence(-1, 1, max(sizes), 0.05)
    for number, cluster in enumerate(zip(totals, sizes, strict=True), 1):
        sequence.add(*cluster)
        if number % 10 == 0 and sequence.side_of_middle():  # it remembers its peak, so no crossing is missed
            return number
    return None


def independent(random, gap):
    return decided_after(
        random.choice([1, -1, 0], 2000, p=[0.125 + gap / 2, 0.125 - gap / 2, 0.75]), [1] * 2000
    )


def test_independent_cases(coarse):
    random = np.random.default_rng(0)
    false_winners = np.mean([independent(random, 0) is not None for _ in range(300)])
    share = median(independent(random, 0.1) or 2000 for _ in range(200)) / 2000
    print(f"false winners {false_winners:.3f}; a 10-point gap decided on {share:.3f} of the cases")
    assert false_winners <= 0.05 and share <= 0.25


def test_skewed_unequal_clusters_with_equal_means(coarse):
    """Most clusters are small and lean one way, so a sign test would name a winner; a few large ones cancel them."""
    random, winners = np.random.default_rng(0), []
    for _ in range(400):
        large = random.random(400) < 0.1
        winners.append(decided_after(np.where(large, -9, 1), np.where(large, 18, 2)) is not None)
    print(f"false winners {np.mean(winners):.3f}")
    assert np.mean(winners) <= 0.05


def test_pubmedqa_is_decided_on_a_quarter_of_its_cases(run, whole):
    replies = shared("mirage/predictions")
    arguments = [
        "+benchmark=mirage",
        f"benchmark.path={shared('mirage')}",
        "benchmark.tasks=pubmedqa",
        "scenario=versus",
    ]
    for section, name in (("baseline_system", "cot"), ("system", "rag_32")):
        arguments += [f"{section}=recorded", f"{section}.path={replies}/gpt-4-32k.{name}.jsonl"]
    verdict = run(*arguments).report["comparisons"][0]["verdict"]
    seeds = range(20 if whole else 5)
    reports = [run(*arguments, "run.stop_early=true", f"benchmark.seed={seed}").report for seed in seeds]
    assert {verdict} == {report["comparisons"][0]["verdict"] for report in reports} == {"b_better"}
    used = median(report["early_stop"]["cases"] for report in reports)
    print(f"median cases: {used}")
    assert used <= 125 and all(report["complete"] for report in reports)


def test_the_stop_does_not_depend_on_which_replies_are_fast(run, cli, router):
    def reply(body):
        right = body["model"] != "openai/gpt-5" and "1" not in body["messages"][0]["content"]
        time.sleep(0 if right else 0.02)
        return "AB"[not right]

    router.reply = reply
    arguments = [
        *questions(400),
        "scenario.arms.other.model=native_model",
        "native_model=openai/gpt-5",
        "run.stop_early=true",
    ]
    serial = run(*arguments, "run.concurrency=1")
    assert serial.report["early_stop"]["calls_saved"] == 800 - len(router.chats) > 700
    assert serial.report["early_stop"]["usd_saved"] == pytest.approx(0.001 * (800 - len(router.chats)))
    parallel = run(*arguments, "run.concurrency=32", "run.reuse=false")
    assert (
        parallel.scores.equals(serial.scores)
        and parallel.report["comparisons"] == serial.report["comparisons"]
    )
    asked = len(router.chats)
    cli("resume", serial.folder, "run.concurrency=32", status=0)
    assert len(router.chats) == asked


def test_a_gap_inside_the_margin_stops_too(run):
    ran = run(*versus(["A"] * 500, ["A"] * 500), "run.stop_early=true", "run.stop_margin=0.05")
    assert ran.report["early_stop"]["cases"] < 200 and "inside the margin of 5 points" in ran.out


def test_the_error_is_split_between_the_comparisons():
    def cases_until_settled(pairs):
        rule, count = StoppingRule(pairs, 1, None), 0
        while not rule.is_settled:
            rule.add([(1, {"a": (1, 1)} | dict.fromkeys("bcdef", (0, 0)))])
            count += 1
        return count, rule.results().pairs[0].views[0].p

    (alone, _), (among_five, p) = (
        cases_until_settled([("a", other) for other in others]) for others in ("b", "bcdef")
    )
    assert among_five > alone and p <= 0.05 / 5


@pytest.mark.parametrize(
    ("baseline", "rag"),
    [(["A", None] * 100, ["A"] * 200), (["B", "A"] * 100, ["A", None] * 100)],
    ids=["only with failures as wrong", "only on the answered"],
)
def test_a_gap_in_one_view_alone_does_not_stop_the_run(run, baseline, rag):
    report = run(*versus(baseline, rag), "run.stop_early=true").report
    assert (report["early_stop"]["cases"], report["comparisons"][0]["verdict"]) == (200, "undecided")


def test_a_run_that_may_stop_reports_wider_intervals_than_a_fixed_one(run):
    arguments = versus(list("AB" * 50), list("AABB" * 25))
    fixed, watched = run(*arguments).report, run(*arguments, "run.stop_early=true").report
    assert watched["early_stop"]["cases"] == 100

    def widths(report):
        (comparison,) = report["comparisons"]
        figures = [
            comparison,
            comparison["failures_as_wrong"],
            *(a["metrics"]["accuracy"] for a in report["arms"].values()),
        ]
        return np.array([figure["high"] - figure["low"] for figure in figures])

    assert (widths(watched) > 1.05 * widths(fixed)).all()
