"""Checking a pairwise judge: a sheet of pairs of replies, each in a random order, and reading it back."""

from itertools import count
from pathlib import Path
from typing import NamedTuple

from evalkit.analysis.preferences import rivals_of
from evalkit.benchmarks.tables.rows import Row
from evalkit.benchmarks.tables.sheets import SheetReader
from evalkit.errors import ConfigError
from evalkit.scoring.answers import visible_text
from evalkit.scoring.pairwise import PREFERENCE, read_pick
from evalkit.store.files import digest
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run, RunFolder
from evalkit.text.cells import as_text
from evalkit.views.workbook import write_workbook
from evalkit.workflows.label_saving import save_labels

_COLUMN = "better"
_ID_START = "p-"
_INSTRUCTION = f"Write A, B or tie in its `{_COLUMN}` column"


class _Pair(NamedTuple):
    case: str
    arms: tuple[str, str]  # in the order in which they are shown


def _judged_pairs(run: Run) -> dict[str, _Pair]:
    """The cases that have a verdict, in random order, each under an id of its own."""
    rivals = rivals_of(run.state)
    assert rivals
    judged = run.scores.filter(repeat=0).drop_nulls(PREFERENCE)
    pairs = {}
    for case in judged.filter(judged["case"].is_duplicated())["case"]:
        mark = digest(run.state.started, case)
        pairs[f"{_ID_START}{mark[:10]}"] = _Pair(case, rivals if mark[-1] < "8" else (rivals[1], rivals[0]))
    return dict(sorted(pairs.items()))


def export_pairs(run: Run, size: int, stem: str) -> str:
    """Write a sheet of unlabelled pairs, without their arms or the judge's verdict. Returns what to do next."""
    labels = RunFolder(run.path).read_metric_labels(run.state).get(PREFERENCE, {})
    numbered = (run.path / f"{stem}-{n}.xlsx" for n in count(2))
    path = next(path for path in numbered if not path.exists()) if labels else run.path / f"{stem}.xlsx"
    advice = f"{_INSTRUCTION}, from the top, then run: evalkit label {run.path} {path}"
    if path.exists():
        raise ConfigError(f"{path} exists, and may hold your work. {advice}")
    pairs = [
        item for item in _judged_pairs(run).items() if item[1].case not in labels.get(item[1].arms[0], ())
    ]
    if not pairs:
        raise ConfigError(
            f"No judged pair of {run.path} lacks a label. To change one, edit its sheet and import it."
        )
    answers, cases, rows = latest_answers(run.entries), {case.id: case for case in run.cases}, []
    for name, pair in pairs[:size]:
        case, replies = cases[pair.case], (answers[arm, pair.case, 0].reply for arm in pair.arms)
        texts = [visible_text(reply, case.gold.answers) if reply else "" for reply in replies]
        rows.append([name, case.question.text, " | ".join(case.gold.answers), *texts, ""])
    header = ["id", "question", "accepted answers", "reply A", "reply B", _COLUMN]
    write_workbook(path, {"labels": (header, rows)}, {"id": 14, "question": 40, "reply A": 60, "reply B": 60})
    return f"Wrote {len(rows)} pairs to {path}. {advice}"


def is_sheet_of_pairs(path: Path) -> bool:
    rows = SheetReader(["id"], None).rows(path)
    return any(as_text(Row(cells).raw("id")).startswith(_ID_START) for _, cells in rows)


def _read_picks(path: Path, pairs: dict[str, _Pair]) -> dict[str, float]:
    """By the id of a pair: 1 if its reply A is better, 0 if B is, and ½ for a tie."""
    picks: dict[str, float] = {}
    for number, cells in SheetReader([_COLUMN, "id"], None).rows(path):
        name, label = (as_text(Row(cells).raw(column)) for column in ("id", _COLUMN))
        if not label:
            continue
        if name not in pairs:
            raise ConfigError(f"{path}, row {number}: its id is not one of this run's.")
        if (pick := read_pick(label)) is None:
            raise ConfigError(f"{path}, row {number}: in column '{_COLUMN}', '{label}' is not A, B or tie.")
        value = {"a": 1.0, "b": 0.0, "tie": 0.5}[pick]
        if picks.setdefault(name, value) != value:
            raise ConfigError(f"{path}, row {number}: an earlier row gives {name} another label. Keep one.")
    if not picks:
        raise ConfigError(f"{path} has no labels. {_INSTRUCTION}.")
    return picks


def import_pairs(run: Run, path: Path) -> str:
    """Add a sheet's labels to the run's, and say what changed. In a conflict the sheet wins, and the report says so."""
    folder, pairs = RunFolder(run.path), _judged_pairs(run)
    labels = folder.read_metric_labels(run.state)
    by_arm, added, conflicts = labels.setdefault(PREFERENCE, {}), 0, []
    for name, value in _read_picks(path, pairs).items():
        case, arms = pairs[name]
        first, second = (by_arm.setdefault(arm, {}) for arm in arms)
        added += case not in first
        if first.get(case, value) != value:
            conflicts.append(f"{name} (case {case})")
        first[case], second[case] = value, 1 - value
    save_labels(run, labels, path, conflicts)
    return f"{path.name} added {added} labels and changed {len(conflicts)}. The run now has {len(first)}."
