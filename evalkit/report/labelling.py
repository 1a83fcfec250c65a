"""A random sheet of replies for a person to label, and reading it back."""

from pathlib import Path

import polars as pl

from evalkit.benchmarks.rows import Row
from evalkit.benchmarks.sheets import SheetReader
from evalkit.cells import YES_OR_NO, as_flag, as_text
from evalkit.errors import ConfigError
from evalkit.records import Entry
from evalkit.report.judging import judge_and_rule
from evalkit.report.sheet import write_workbook
from evalkit.scoring.answers import visible_text
from evalkit.store.files import digest, write_json
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run, RunFolder


def _judged_replies(run: Run) -> dict[str, Entry]:
    """By an id that hides the arm, and whose order is a random one."""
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


def export_sheet(run: Run, path: Path, per_arm: int) -> int:
    """It shows neither the arm nor the judge's verdict. Returns the number of rows."""
    replies, cases = _judged_replies(run), {case.id: case for case in run.cases}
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
    return len(rows)


def import_sheet(run: Run, path: Path) -> None:
    replies = _judged_replies(run)
    labels: dict[str, dict[str | None, bool | None]] = {}
    for number, cells in SheetReader(["correct", "id"], None).rows(path):
        row = Row(cells)
        if label := as_text(row.raw("correct")):
            entry, flag = (
                replies.get(as_text(row.raw("id"))),
                {"correct": True, "incorrect": False}.get(label.lower(), as_flag(label)),
            )
            if entry is None or flag is None:
                problem = (
                    f"in column 'correct', '{label}' is not {YES_OR_NO}"
                    if entry
                    else "its id is not one of this run's"
                )
                raise ConfigError(f"{path}, row {number}: {problem}.")
            labels.setdefault(entry.arm, {})[entry.case] = flag
    if not labels:
        raise ConfigError(f"{path} has no labels. Write yes or no in its `correct` column.")
    write_json(RunFolder(run.path).labels, labels)
