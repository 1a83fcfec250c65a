"""`results.xlsx`: the user's table with the results filled in. No cell of it is a formula."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from evalkit.progress import say
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run
from evalkit.store.scores import reason_column
from evalkit.text.cells import header_key
from evalkit.views.workbook import write_workbook

_MOST_ROWS = 100_000


def _result_columns(run: Run) -> dict[str, str]:
    """The title of each column to fill in, by the name of its value."""
    state = run.state
    titles = {
        "answer": "actual result",
        state.primary: "score",
        "reason": "score reason",
        "status": "run status",
    }
    for name, metric in state.metrics.items():
        if name != state.primary and not (metric.descriptive or metric.outcome) and run.scores[name].count():
            titles[name] = f"{name} score"
    if state.metrics[state.primary].outcome:
        titles["cause"] = "audit outcome"
    if state.repeats > 1:
        titles["repeat"] = "repeat"
    return titles | {
        state.primary if key == "score" else key: title for key, title in state.write_back.items()
    }


def write_results_sheet(run: Run) -> None:
    """If the cases came from a table, write it out with a sheet for each arm and the results beside each row."""
    state = run.state
    if not run.cases[0].row or len(run.cases) * state.repeats > _MOST_ROWS:
        return
    own = list(dict.fromkeys(name for case in run.cases for name in case.row or ()))
    answers, results = latest_answers(run.entries), _result_columns(run)
    header = list({header_key(name): name for name in [*results.values(), *own]}.values())
    header.sort(key=lambda name: own.index(name) if name in own else len(own))
    places = {key: list(map(header_key, header)).index(header_key(title)) for key, title in results.items()}
    originals = {case.id: case.row or {} for case in run.cases}
    needed = {"case", "arm", "repeat", "failure", reason_column(state.primary), *places}
    scores = pl.DataFrame([column for column in run.scores if column.name in needed])

    def rows(arm: str) -> Iterable[list[Any]]:
        for row in scores.filter(pl.col("arm") == arm).iter_rows(named=True):
            entry = answers.get((arm, row["case"], row["repeat"]))
            reply = entry.reply if entry else None
            found = {**((reply and reply.fields) or {}), **row, "answer": reply and reply.text}
            found["reason"] = row["failure"] or row[reason_column(state.primary)]
            cells = list(map(originals[row["case"]].get, header))
            for key, place in places.items():
                cells[place] = found.get(key)
            yield cells

    try:
        write_workbook(run.path / "results.xlsx", {arm: (header, rows(arm)) for arm in state.arms})
    except PermissionError:
        say(
            "results.xlsx is open in another program, and was not updated. Close it, then run `evalkit report`."
        )
