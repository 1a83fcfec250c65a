import json
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from evalkit.analysis.builds import Build, ScoredBuild, _median
from evalkit.analysis.history import history_of
from evalkit.analysis.samples import Bounded, Sample
from evalkit.records import Metric
from evalkit.store.state import ArmState, State
from tests.support.page import expect_count, first_screen, opened
from tests.support.product import ROOT, write, write_lines
from tests.support.recordings import recording, single


def history(folder):
    return json.loads(Path(folder, "history.json").read_bytes())


def test_ten_builds_that_slid_ten_points(run, cli, browse):
    for build in range(10):
        replies = ["B" if n < 20 + round(build * 10 / 9) else "A" for n in range(100)]
        replies[98], replies[99] = "AB"[build % 2], "BA"[build % 2]
        run(
            *single(replies, f"b{build}", cost_usd=0.01 + build / 1000, latency_s=2),
            folder=f"runs/{9 - build}",
        )
    out = cli("history", "runs", brief=True, status=0).out
    assert "rag's accuracy fell by 10.0 points over 10 runs" in out and len(out.splitlines()) <= 30
    (series,) = history("runs")["series"]
    builds = series["builds"]
    assert [b["run"] for b in builds] == list("9876543210")  # by time, not by name
    assert builds[-1]["against_first"]["p"] == pytest.approx(stats.binomtest(1, 12).pvalue)
    assert {b["against_previous"]["verdict"] for b in builds[1:]} == {"undecided"}
    assert (builds[3]["changes"], builds[3]["cost_per_question_usd"]["value"]) == (
        ["system.path=b3.jsonl"],
        pytest.approx(0.013),
    )
    assert [(found["case"], found["flips"]) for found in series["flipping"]] == [("q98", 9), ("q99", 9)]
    page = browse("runs/history.html")
    assert all(
        text in first_screen(page) for text in ("fell by 10.0 points", "cost per question", "median latency")
    )
    page.click("text=11 cases worse than at first")
    expect_count(page, 11, 100)
    page.click("#figures a:has-text('q98')")
    assert opened(page).locator(".reply").count() == 6


def test_a_run_records_its_commit_and_overrides_and_a_resume_keeps_them(run, cli):
    arguments = single(["A", "B"])
    assert run(*arguments).state["commit"] is None
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (
        ["init", "-q"],
        ["add", "questions.jsonl"],
        ["commit", "-qm", "First"],
        ["tag", "-am", "One", "v1"],
    ):
        subprocess.run([*git, *words], check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    ran = run(*arguments, "run.label=old", "run.label=new")
    single(["A", "B", "A"], "longer")
    assert run(*arguments).state["commit"] == f"{commit}-dirty"
    single(["A", "B"])
    subprocess.run([*git, "commit", "--allow-empty", "-qm", "Second"], check=True)
    cli("resume", ran.folder, "run.concurrency=2", status=0)
    provenance = ran.report["provenance"]
    assert provenance["commit"] == commit
    assert [
        item
        for item in provenance["overrides"]
        if item.startswith(("run.label", "run.conc", "hydra", "system="))
    ] == [
        "system=recorded",
        "run.label=new",
    ]


def test_what_cannot_be_paired_is_kept_apart_or_named(run, cli):
    table = [{"question": f"Question {n}?", "answer": "A"} for n in range(8)]
    arguments = [*single(["A"]), "system.path=by-question.jsonl"]
    write_lines("by-question.jsonl", ({"question": f"Question {n}?", "reply": "AB"[n % 2]} for n in range(9)))
    write_lines("questions.jsonl", table)
    run(*arguments, folder="runs/a")
    run(*arguments, "benchmark.limit=1", folder="runs/smoke")
    write_lines(
        "questions.jsonl", [{"question": "Question 8?", "answer": "A"}, *table]
    )  # every id moves on by one
    run(*arguments, folder="runs/b")
    shutil.copytree("runs/b", "runs/broken")
    write("runs/broken/scores.parquet", "cut")
    shutil.copytree(ROOT / "tests/fixtures/format-1", "runs/released")
    out = cli("history", "runs", status=0).out
    assert "broken is left out" in out and "b had other cases than the run before" in out
    found = history("runs")["series"]
    main = next(series for series in found if series["builds"][0]["run"] == "a")
    step = main["builds"][1]["against_previous"]
    assert (step["n"], step["a_only"], step["b_only"]) == (8, 0, 0)
    assert [runs for s in found if "smoke" in (runs := [b["run"] for b in s["builds"]])] == [["smoke"]]
    assert any(build["run"].startswith("released/") for series in found for build in series["builds"])
    assert "no scored run" in cli("history", "nowhere", status=2).err


def test_repeated_sweeps_give_a_series_for_each_setting(run, cli):
    recording("other", ["B", "B"])
    for night, order in enumerate(("replies.jsonl,other.jsonl", "other.jsonl,replies.jsonl")):
        run("-m", *single(["A", "A"]), f"system.path={order}", folder=f"runs/{night}")
    cli("history", "runs", status=0)
    found = {s["variant"]: [b["score"]["value"] for b in s["builds"]] for s in history("runs")["series"]}
    assert found == {"system.path=replies.jsonl": [1, 1], "system.path=other.jsonl": [0, 0]}


def series_of(scores):
    ids, ones = [str(n) for n in range(scores.shape[1])], np.ones(scores.shape[1])
    state, unknown = State(primary="m", arms={"rag": ArmState()}), Bounded(value=None, low=None, high=None)
    builds = []
    for number, values in enumerate(scores):
        sample = Sample(ids, values, ones, values, ones, None, None, Metric())
        build = Build(
            run=str(number),
            started=datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number),
            **{"commit": None, "label": "", "overrides": [], "complete": True, "failed": 0, "cautions": []},
            **{"cost_per_question_usd": unknown, "latency_p50_s": unknown, "latency_p95_s": None},
            score=sample.figure(),
        )
        builds.append(ScoredBuild(build, "rag", state, sample, dict(zip(ids, ids, strict=True))))
    return history_of(builds, {}, {}).series[0]


def noisy(chance, slide, cases=200, runs=10):
    """Cases of mixed difficulty, of which about one in eight flips between two runs."""
    levels = 0.75 - slide * np.linspace(0, 1, runs)[:, None]
    return (chance.random(cases) + chance.normal(0, 0.12, (runs, cases)) < levels).astype(float)


def test_the_trend_is_that_of_least_squares():
    scores = noisy(np.random.default_rng(0), 0.1)
    changes = 9 * np.polyfit(np.arange(10), scores, 1)[0]
    trend, reference = series_of(scores).trend, stats.ttest_1samp(changes, 0).confidence_interval()
    assert trend.delta == pytest.approx(changes.mean())
    assert (trend.low, trend.high) == pytest.approx(tuple(reference), abs=0.001)


def test_false_alarms_and_power():
    chance = np.random.default_rng(1)

    def share_called(slide, trials):
        found = (series_of(noisy(chance, slide)) for _ in range(trials))
        return np.mean([bool(series.overall.winner or series.trend.winner) for series in found])

    alarms, caught = share_called(0, 200), share_called(0.1, 50)
    print(f"false alarms {alarms:.1%}; slides of 10 points caught {caught:.0%}")
    assert alarms <= 0.05 and caught >= 0.9


@pytest.mark.parametrize("count", [6, 7, 20, 301])
def test_the_interval_of_a_median(count):
    values = np.random.default_rng(count).exponential(size=count)
    found = _median(values.tolist())
    assert (found.low, found.high) == pytest.approx(tuple(stats.quantile_test(values).confidence_interval()))


def build(right, answered=100):
    """The replies of a build to 100 cases, of which it answers the first ones."""
    return [("A" if n % 10 < right / 10 else "B") if n < answered else None for n in range(100)]


def history_of_builds(run, cli, *builds):
    for number, replies in enumerate(builds):
        run(*single(replies, f"b{number}"), folder=f"runs/b{number}", status=None)
    return " ".join(cli("history", "runs", brief=True, status=0).out.split())


def test_an_outage_at_either_end_is_named_and_does_not_hide_a_fall(run, cli):
    out = history_of_builds(run, cli, build(80, answered=1), build(80), build(60), build(80, answered=40))
    assert "fell by 20.0 points over 2 tested runs. The latest run, b3, is not tested." in out
    assert "b0: It is not tested, since it has a score on 1 of its 100 cases." in out
    (series,) = history("runs")["series"]
    assert [bool(found["against_first"]) for found in series["builds"]] == [False, False, True, False]


def test_a_build_that_fails_its_cases_has_got_worse(run, cli, browse):
    out = history_of_builds(run, cli, build(80), build(80), build(80, answered=70))
    assert "fell by 24.0 points over 3 runs, with failures as wrong" in out
    assert " 30 +0.0 †▼" in out and "Clear steps: b2 †▼." in out
    assert browse("runs/history.html").locator(".plot .hollow").count() == 1
