"""Checking a judge: writing a random sheet of replies for a person to label, and reading it back."""

from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import polars as pl

from evalkit.analysis.preferences import rivals_of
from evalkit.benchmarks.tables.rows import Row
from evalkit.benchmarks.tables.sheets import SheetReader
from evalkit.errors import ConfigError
from evalkit.records import Entry
from evalkit.scoring.answers import visible_text
from evalkit.scoring.judge import passage_texts
from evalkit.store.files import digest
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run, RunFolder
from evalkit.text.cells import as_text
from evalkit.views.workbook import write_workbook
from evalkit.workflows.label_columns import SHOWN, LabelColumn, label_columns
from evalkit.workflows.label_pairs import export_pairs, import_pairs, is_sheet_of_pairs
from evalkit.workflows.label_saving import save_labels

_NO_VERDICT = "–"  # fills a cell that needs no label
_WIDTHS = {"id": 14, "question": 40, "reply": 50, "passages": 80}


class _Judged(NamedTuple):
    entry: Entry
    columns: list[LabelColumn]  # those that it has a verdict for


def _judged_replies(run: Run) -> dict[str, _Judged]:
    """The replies that have a verdict, in random order, each under an id that hides its arm."""
    if not (columns := label_columns(run.state)):
        raise ConfigError(
            f"Labels check a judge, and this run has none. Add it: evalkit rescore {run.path} judge=correctness\n"
            "If an earlier release judged it, rescore it as it is, which is free."
        )
    answers, replies = latest_answers(run.entries), {}
    for row in run.scores.filter(pl.col("repeat") == 0).iter_rows(named=True):
        if judged := [column for column in columns if all(row[name] is not None for name in column.metrics)]:
            name = f"r-{digest(run.state.started, row['arm'], row['case'])[:10]}"
            replies[name] = _Judged(answers[row["arm"], row["case"], 0], judged)
    return dict(sorted(replies.items()))


def _next_sheet(run: Run) -> Path:
    """`labels.xlsx` until some labels are in; after that, the first numbered name that is free."""
    folder = RunFolder(run.path)
    if not (folder.labels.exists() or folder.metric_labels.exists()):
        return run.path / "labels.xlsx"
    return next(path for n in count(2) if not (path := run.path / f"labels-{n}.xlsx").exists())


def _instructions(columns: list[LabelColumn]) -> str:
    return "Write " + ", and ".join(f"{column.form} in its `{column.header}` column" for column in columns)


def export_sheet(run: Run, per_arm: int) -> str:
    """Write the sheets that the run's judges need: of replies, of pairs, or one of each. Returns what to do next."""
    if not rivals_of(run.state):
        return _export_replies(run, per_arm)
    if not label_columns(run.state):
        return export_pairs(run, per_arm, "labels")
    messages, refusals = [], []
    for export in (_export_replies, partial(export_pairs, stem="pair-labels")):
        try:
            messages.append(export(run, per_arm))
        except ConfigError as refusal:
            refusals.append(str(refusal))
    if not messages:
        raise ConfigError("\n".join(refusals))
    return "\n".join([*messages, *refusals])


def _export_replies(run: Run, per_arm: int) -> str:
    """Write a sheet of unlabelled replies, without their arm or the judge's verdict. Returns what to do next."""
    path, columns, judged = _next_sheet(run), label_columns(run.state), _judged_replies(run)
    advice = f"{_instructions(columns)}, from the top, then run: evalkit label {run.path} {path}"
    if path.exists():
        raise ConfigError(f"{path} exists, and may hold your work. {advice}")
    labels, cases = RunFolder(run.path).read_metric_labels(run.state), {case.id: case for case in run.cases}

    def unlabelled(reply: _Judged) -> list[LabelColumn]:
        entry = reply.entry
        return [
            c
            for c in reply.columns
            if entry.case not in labels.get(next(iter(c.metrics)), {}).get(entry.arm, ())
        ]

    replies = {name: reply for name, reply in judged.items() if unlabelled(reply)}
    if not replies:
        raise ConfigError(
            f"Every judged reply of {run.path} has a label. To change one, edit its sheet and import it."
        )
    chosen = sorted(
        name
        for arm in run.state.arms
        for name in [n for n, r in replies.items() if r.entry.arm == arm][:per_arm]
    )
    # Passages would give the arm away, so they are left out where only correctness is labelled.
    shown = SHOWN[:-1] if [column.header for column in columns] == ["correct"] else SHOWN
    rows = []
    for name in chosen:
        entry, wanted = replies[name].entry, unlabelled(replies[name])
        case, reply = cases[str(entry.case)], entry.reply
        options = "".join(f"\n{letter}. {text}" for letter, text in (case.question.options or {}).items())
        cells = [name, case.question.text + options, " | ".join(case.gold.answers)]
        cells += [visible_text(reply, case.gold.answers), passage_texts(reply) or ""] if reply else ["", ""]
        rows.append([*cells[: len(shown)], *("" if column in wanted else _NO_VERDICT for column in columns)])
    write_workbook(path, {"labels": ([*shown, *(column.header for column in columns)], rows)}, _WIDTHS)
    return f"Wrote {len(rows)} replies to {path}. {advice}"


def _read_sheet(
    path: Path, columns: list[LabelColumn], replies: dict[str, _Judged]
) -> dict[tuple[str, str], dict[str, float]]:
    """The values that the labels give, by the id of the reply and the header of the column."""
    labels: dict[tuple[str, str], dict[str, float]] = {}
    rows: dict[tuple[str, str], int] = {}
    headers = [column.header for column in columns]
    for number, cells in SheetReader([*headers, "id"], None, alternatives=headers).rows(path):
        row = Row(cells)
        name = as_text(row.raw("id"))
        for column in columns:
            if (label := as_text(row.raw(column.header))) in ("", _NO_VERDICT):
                continue
            if name not in replies:
                raise ConfigError(f"{path}, row {number}: its id is not one of this run's.")
            try:
                values, key = column.read(label), (name, column.header)
            except ValueError as problem:
                raise ConfigError(f"{path}, row {number}: in column '{column.header}', {problem}.") from None
            if labels.setdefault(key, values) != values:
                raise ConfigError(
                    f"{path}: rows {rows[key]} and {number} give {name} conflicting labels. Keep one."
                )
            rows[key] = number
    if not labels:
        raise ConfigError(f"{path} has no labels. {_instructions(columns)}.")
    return labels


def import_sheet(run: Run, path: Path) -> str:
    """Add a sheet's labels to the run's, and say what changed. In a conflict the sheet wins, and the report says so."""
    if rivals_of(run.state) and (not label_columns(run.state) or is_sheet_of_pairs(path)):
        return import_pairs(run, path)
    folder, replies, columns = RunFolder(run.path), _judged_replies(run), label_columns(run.state)
    labels, added, conflicts = folder.read_metric_labels(run.state), 0, []
    for (name, header), values in _read_sheet(path, columns, replies).items():
        arm, case = replies[name].entry.arm, str(replies[name].entry.case)
        own = {metric: labels.setdefault(metric, {}).setdefault(arm, {}) for metric in values}
        added += all(case not in cases for cases in own.values())
        if any(own[metric].get(case, value) != value for metric, value in values.items()):
            now = f"now {'yes' if any(values.values()) else 'no'}" if header == "correct" else header
            conflicts.append(f"{name} (case {case}, {now})")
        for metric, value in values.items():
            own[metric][case] = value
    save_labels(run, labels, path, conflicts)
    total = sum(
        len(cases) for column in columns for cases in labels.get(next(iter(column.metrics)), {}).values()
    )
    return f"{path.name} added {added} labels and changed {len(conflicts)}. The run now has {total}."
