"""A row for each case, arm and repeat, with its question, reply, passages, scores and reasons."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from evalkit.errors import ConfigError
from evalkit.records import Case, Passage, Reply
from evalkit.store.files import staged
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run
from evalkit.store.scores import weight_column
from evalkit.views.workbook import LONGEST_CELL, write_workbook

SUFFIXES = (".csv", ".xlsx", ".parquet", ".jsonl")
_MOST_SHEET_ROWS = 1_048_575  # Excel's limit, less the header
_TEXTS = pl.List(pl.String)
_PASSAGES = pl.List(
    pl.Struct({"document": pl.String, "page": pl.Int64, "score": pl.Float64, "text": pl.String})
)
_OF_A_CASE = {
    "question": pl.String,
    "options": _TEXTS,
    "conversation": pl.String,
    "gold": _TEXTS,
    "gold_documents": _TEXTS,
    "gold_pages": pl.List(pl.Int64),
    "gold_quotes": _TEXTS,
}
_OF_A_REPLY = {
    "reply": pl.String,
    "passages": _PASSAGES,
    "citations": _PASSAGES,
    "cost_usd": pl.Float64,
    "latency_s": pl.Float64,
    "input_tokens": pl.Int64,
    "output_tokens": pl.Int64,
    "model": pl.String,
}


def _of_a_case(case: Case) -> tuple[Any, ...]:
    question, gold = case.question, case.gold
    options = [f"{letter}. {text}" for letter, text in (question.options or {}).items()]
    lists = (options, gold.answers, case.evidence_documents, gold.pages, gold.quotes)
    listed_options, *of_gold = (list(items) or None for items in lists)
    return question.text, listed_options, question.conversation, *of_gold


def _listed(passages: list[Passage] | None) -> list[dict[str, Any]] | None:
    if passages is None:
        return None
    return [{"document": p.document, "page": p.page, "score": p.score, "text": p.text} for p in passages]


def _of_a_reply(reply: Reply | None) -> tuple[Any, ...]:
    if reply is None:
        return (None,) * len(_OF_A_REPLY)
    usage, sources = reply.usage, (_listed(reply.passages), _listed(reply.citations))
    return (
        reply.text,
        *sources,
        usage.cost_usd,
        reply.latency_s,
        usage.input_tokens,
        usage.output_tokens,
        reply.model,
    )


def _frame(schema: Mapping[str, Any], rows: list[tuple[Any, ...]]) -> pl.DataFrame:
    return pl.DataFrame(
        [pl.Series(name, [row[n] for row in rows], kind) for n, (name, kind) in enumerate(schema.items())]
    )


def _run_frame(run: Run) -> pl.DataFrame:
    metrics, keys = run.state.metrics, ["case", "arm", "repeat"]
    cases, answers = {case.id: _of_a_case(case) for case in run.cases}, latest_answers(run.entries)
    entries = (answers.get(key) for key in run.scores.select("arm", "case", "repeat").iter_rows())
    of_cases = _frame(_OF_A_CASE, [cases[name] for name in run.scores["case"]])
    of_replies = _frame(_OF_A_REPLY, [_of_a_reply(entry.reply if entry else None) for entry in entries])
    scores = run.scores.drop(
        *keys, *(weight_column(name) for name, metric in metrics.items() if not metric.ratio)
    )
    taken = {"job", *_OF_A_CASE, *_OF_A_REPLY}.intersection(scores.columns)
    scores = scores.rename({name: f"{'metric' if name in metrics else 'slice'}:{name}" for name in taken})
    parts = (run.scores.select(keys), of_cases, of_replies.select("reply"), scores, of_replies.drop("reply"))
    return pl.DataFrame([column for part in parts for column in part])


def case_frame(runs: Run | Mapping[str, Run]) -> pl.DataFrame:
    """The rows of a run or, with a `job` column, of several. A column with no value at all is left out."""
    if isinstance(runs, Run):
        frame = _run_frame(runs)
    else:
        frames = [_run_frame(run).select(pl.lit(job).alias("job"), pl.all()) for job, run in runs.items()]
        frame = pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()
    return pl.DataFrame([column for column in frame if column.count()])


def _as_cell(items: list[Any] | None) -> str | None:
    if items is None:
        return None
    return items[0] if len(items) == 1 and isinstance(items[0], str) else msgspec.json.encode(items).decode()


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """With each list as JSON, or as its only text."""
    return pl.DataFrame(
        [
            pl.Series(column.name, list(map(_as_cell, column.to_list())), pl.String)
            if column.dtype == pl.List
            else column
            for column in frame
        ]
    )


def _without_formulas(texts: pl.Series) -> pl.Series:
    """A space keeps a spreadsheet from running a cell as a formula. A plain number is none."""
    is_formula = texts.str.contains(r"^[=+@\t\r-]") & ~texts.str.contains(r"^[+-]?[0-9]+(\.[0-9]+)?$")
    return (" " + texts).zip_with(is_formula.fill_null(False), texts).alias(texts.name)


def write_cases(frame: pl.DataFrame, path: Path) -> list[str]:
    """Write the frame in the format of the path's suffix. Returns a note on whatever did not fit."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        return _write_workbook(_flat(frame), path)
    with staged(path) as draft, draft.open("wb") as file:
        if suffix == ".parquet":
            frame.write_parquet(file)
        elif suffix == ".jsonl":
            frame.write_ndjson(file)
        else:
            flat = pl.DataFrame([_without_formulas(c) if c.dtype == pl.String else c for c in _flat(frame)])
            flat.columns = _without_formulas(pl.Series(flat.columns)).to_list()
            flat.write_csv(file, include_bom=True)  # without the mark, Excel garbles accents
    return []


def _write_workbook(flat: pl.DataFrame, path: Path) -> list[str]:
    if len(flat) > _MOST_SHEET_ROWS:
        raise ConfigError(f"{len(flat):,} rows are more than a sheet holds. Export to .csv or .parquet.")
    numbers = pl.DataFrame(
        [column.cast(pl.Float64) if column.dtype.is_numeric() else column for column in flat]
    )
    write_workbook(path, {"cases": (flat.columns, numbers.iter_rows())})
    too_long = sum(int((c.str.len_chars() > LONGEST_CELL).sum()) for c in flat if c.dtype == pl.String)
    if not too_long:
        return []
    return [
        f"{too_long:,} cells were cut to Excel's {LONGEST_CELL:,} characters. The other formats hold them whole."
    ]
