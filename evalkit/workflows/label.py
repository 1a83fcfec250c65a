"""Checking a judge: writing a random sheet of replies for a person to label, and reading it back."""

from itertools import count
from pathlib import Path

import polars as pl

from evalkit.analysis.judging import judge_and_rule
from evalkit.benchmarks.tables.rows import Row
from evalkit.benchmarks.tables.sheets import SheetReader
from evalkit.errors import ConfigError, some
from evalkit.records import Entry
from evalkit.scoring.answers import visible_text
from evalkit.store.files import digest, write_json
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run, RunFolder
from evalkit.text.cells import YES_OR_NO, as_flag, as_text
from evalkit.views.sheets import write_workbook


def _judged_replies(run: Run) -> dict[str, Entry]:
    """The replies that have a verdict, in random order, each under an id that hides its arm."""
    judge, _ = judge_and_rule(run.state)
    if judge is None:
        raise ConfigError(
            f"Labels check a judge, and this run has none. Add it: evalkit rescore {run.path} judge=correctness"
        )
    answers = latest_answers(run.entries)
    entries = (
        answers[key]
        for key in run.scores.filter(pl.col("repeat") == 0)
        .drop_nulls(judge)
        .select("arm", "case", "repeat")
        .rows()
    )
    return dict(
        sorted((f"r-{digest(run.state.started, entry.arm, entry.case)[:10]}", entry) for entry in entries)
    )


def _next_sheet(run: Run) -> Path:
    """`labels.xlsx` until some labels are in; after that, the first numbered name that is free."""
    if not RunFolder(run.path).labels.exists():
        return run.path / "labels.xlsx"
    return next(path for n in count(2) if not (path := run.path / f"labels-{n}.xlsx").exists())


def export_sheet(run: Run, per_arm: int) -> str:
    """Write a sheet of unlabelled replies, without their arm or the judge's verdict. Returns what to do next."""
    path = _next_sheet(run)
    advice = (
        f"Write yes or no in its `correct` column, from the top, then run: evalkit label {run.path} {path}"
    )
    if path.exists():
        raise ConfigError(f"{path} exists, and may hold your work. {advice}")
    labels, cases = RunFolder(run.path).read_labels(), {case.id: case for case in run.cases}
    replies = {name: e for name, e in _judged_replies(run).items() if e.case not in labels.get(e.arm, ())}
    if not replies:
        raise ConfigError(
            f"Every judged reply of {run.path} has a label. To change one, edit its sheet and import it."
        )
    chosen = sorted(
        name for arm in run.state.arms for name in [n for n, e in replies.items() if e.arm == arm][:per_arm]
    )
    rows = []
    for name in chosen:
        case, reply = cases[str(replies[name].case)], replies[name].reply
        options = "".join(f"\n{letter}. {text}" for letter, text in (case.question.options or {}).items())
        rows.append(
            [
                name,
                case.question.text + options,
                " | ".join(case.gold.answers),
                reply and visible_text(reply, case.gold.answers),
                "",
            ]
        )
    write_workbook(path, {"labels": (["id", "question", "accepted answers", "reply", "correct"], rows)})
    return f"Wrote {len(rows)} replies to {path}. {advice}"


def _read_sheet(path: Path, replies: dict[str, Entry]) -> dict[str, bool]:
    """The labels, by the id of the reply."""
    labels: dict[str, bool] = {}
    rows: dict[str, int] = {}
    for number, cells in SheetReader(["correct", "id"], None).rows(path):
        row = Row(cells)
        name, label = as_text(row.raw("id")), as_text(row.raw("correct"))
        if not label:
            continue
        flag = {"correct": True, "incorrect": False}.get(label.lower(), as_flag(label))
        if name not in replies:
            raise ConfigError(f"{path}, row {number}: its id is not one of this run's.")
        if flag is None:
            raise ConfigError(f"{path}, row {number}: in column 'correct', '{label}' is not {YES_OR_NO}.")
        if labels.setdefault(name, flag) != flag:
            raise ConfigError(
                f"{path}: rows {rows[name]} and {number} give {name} conflicting labels. Keep one."
            )
        rows[name] = number
    if not labels:
        raise ConfigError(f"{path} has no labels. Write yes or no in its `correct` column.")
    return labels


def import_sheet(run: Run, path: Path) -> str:
    """Add a sheet's labels to the run's, and say what changed. In a conflict the sheet wins, and the report says so."""
    folder, replies = RunFolder(run.path), _judged_replies(run)
    labels, added, conflicts = folder.read_labels(), 0, []
    for name, flag in _read_sheet(path, replies).items():
        own, case = labels.setdefault(replies[name].arm, {}), str(replies[name].case)
        added += case not in own
        if own.get(case, flag) != flag:
            conflicts.append(f"{name} (case {case}, now {'yes' if flag else 'no'})")
        own[case] = flag
    write_json(folder.labels, labels)
    if conflicts:
        run.state.notes.append(
            f"{len(conflicts)} labels of {path.name} conflict with earlier ones, and replace them: {some(conflicts, 20)}."
        )
        folder.write_state(run.state)
    total = sum(map(len, labels.values()))
    return f"{path.name} added {added} labels and changed {len(conflicts)}. The run now has {total}."
