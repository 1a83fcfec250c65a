import numpy as np
import openpyxl
import pytest
from statsmodels.stats.inter_rater import cohens_kappa

from evalkit.stats.intervals import wilson
from evalkit.stats.labels import corrected_mean, kappa
from tests.support.product import read_lines, write, write_lines
from tests.support.recordings import single
from tests.support.router import text_of


def generous(body):
    return f"VERDICT: {'INCORRECT' if 'B' in text_of(body).split() else 'CORRECT'}"


def test_labels_correct_a_generous_judge(run, cli, router):
    router.reply = generous
    ran = run(*single(["A"] * 120 + ["nearly"] * 20 + ["B"] * 60), "judge=correctness")
    cli("label", ran.folder, status=0)
    book = openpyxl.load_workbook(ran.folder / "labels.xlsx")
    for row in list(book.active)[1:]:
        row[4].value = "Yes" if row[3].value == "A" else "no"
    book.save(ran.folder / "labels.xlsx")
    cli("label", ran.folder, status=2)
    cli("label", ran.folder, ran.folder / "labels.xlsx", status=0)
    labels = ran.arm()["judge"]["labels"]
    assert (ran.value("judge_accuracy"), labels["n"]) == (pytest.approx(0.7), 100)
    assert (
        labels["corrected"]["value"] == pytest.approx(0.7 * 6 / 7, abs=0.09)
        and labels["corrected"]["value"] < 0.69
    )
    assert 0.5 < labels["kappa"] < labels["agreement"] < 1


def test_kappa_against_statsmodels():
    a, b = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [20, 5, 9, 66], axis=1)
    assert kappa(a, b) == pytest.approx(cohens_kappa([[20, 5], [9, 66]]).kappa)


@pytest.mark.parametrize(("truth", "misses"), [(0.6, 0), (0.8, 0), (0.6, 0.05)])
def test_corrected_intervals_cover_and_beat_the_labels_alone(truth, misses):
    """1,000 cases, 100 labels, and a judge that is 10 points too generous."""
    random, rows = np.random.default_rng(0), []
    for _ in range(3000):
        right = random.random(1000) < truth
        judged = (
            random.random(1000) < np.where(right, 1 - misses, (0.1 + misses * truth) / (1 - truth))
        ).astype(float)
        _, (low, high) = corrected_mean(judged, np.arange(100), right[:100].astype(float), None)
        rows.append((low <= truth <= high, (high - low) / np.diff(wilson(right[:100].mean(), 100, 1.96))[0]))
    covered, width = np.mean(rows, axis=0)
    print(f"truth {truth}, misses {misses}: covered {covered:.3f}, width {width:.2f}")
    assert covered >= 0.93 and width < 1


@pytest.mark.parametrize("count", [20, 30])
@pytest.mark.parametrize(
    ("truth", "misses", "lets_pass"),
    [(0.6, 0, 0.25), (0.8, 0, 0.5), (0.7, 0, 0.33), (0.5, 0.1, 0.1), (0.3, 0.2, 0.05)],
)
def test_corrected_intervals_cover_with_few_labels(count, truth, misses, lets_pass):
    random, covered = np.random.default_rng(0), []
    for _ in range(2000):
        right = random.random(500) < truth
        judged = (random.random(500) < np.where(right, 1 - misses, lets_pass)).astype(float)
        _, (low, high) = corrected_mean(judged, np.arange(count), right[:count].astype(float), None)
        covered.append(low <= truth <= high)
    print(f"{count} labels, truth {truth}: covered {np.mean(covered):.3f}")
    assert np.mean(covered) >= 0.945


def sheet_rows(path):
    return [(row[0].value, row[3].value) for row in list(openpyxl.load_workbook(path).active)[1:]]


def filled(name, labels):
    return write(name, "id,correct\n" + "".join(f"{reply},{label}\n" for reply, label in labels))


def test_the_correction_allows_for_clusters(run, cli, router):
    router.reply = generous
    arguments = [*single(["A"] * 100 + ["B"] * 100), "judge=correctness"]
    write_lines(
        "questions.jsonl", (row | {"file": n // 20} for n, row in enumerate(read_lines("questions.jsonl")))
    )
    widths = []
    for cluster in ("none", "file"):
        ran = run(*arguments, f"benchmark.cluster={cluster}")
        cli("label", ran.folder, "--n", 200, status=0)
        labels = [(name, reply == "A") for name, reply in sheet_rows(ran.folder / "labels.xlsx")]
        cli("label", ran.folder, filled("all.csv", labels), status=0)
        corrected = ran.arm()["judge"]["labels"]["corrected"]
        widths.append(corrected["high"] - corrected["low"])
    assert widths[1] > 3 * widths[0]


def test_labels_add_up_and_conflicts_are_named(run, cli, router):
    router.reply = generous
    ran = run(*single(["A"] * 40), "judge=correctness")
    cli("label", ran.folder, "--n", 12, status=0)
    first = [name for name, _ in sheet_rows(ran.folder / "labels.xlsx")]
    cli("label", ran.folder, filled("one.csv", [(name, "yes") for name in first]), status=0)
    cli("label", ran.folder, "--n", 15, status=0)
    second = [name for name, _ in sheet_rows(ran.folder / "labels-2.xlsx")]
    labels = [(first[0], "no"), (first[1], "yes"), *((name, "yes") for name in second)]
    imported = cli("label", ran.folder, filled("two.csv", labels), status=0)
    assert "added 15 labels and changed 1" in imported.err
    assert (ran.arm()["judge"]["labels"]["n"], ran.arm()["judge"]["labels"]["agreement"]) == (27, 26 / 27)
    conflict = next(
        line for line in cli("report", ran.folder, status=0).out.splitlines() if "conflict" in line
    )
    assert first[0] in conflict and first[1] not in conflict
    torn = filled("three.csv", [(first[2], "no"), (first[2], "yes")])
    assert "rows 2 and 3" in cli("label", ran.folder, torn, status=2).err
