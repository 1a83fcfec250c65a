"""Importing surfsense_evals' `raw.jsonl` as a run folder, with its arm names and grades."""

from itertools import combinations
from pathlib import Path
from typing import Any

from evalkit.benchmarks.files import expecting, json_lines
from evalkit.errors import ConfigError
from evalkit.records import Case, Entry, Failure, Gold, Metric, Question, Reply, Score, Usage
from evalkit.scoring.refusals import Refusals
from evalkit.store.attempts import spending_in
from evalkit.store.files import digest, file_sha256
from evalkit.store.origin import time_now
from evalkit.store.run_folder import Run, RunFolder
from evalkit.store.scores import Outcome, Outcomes, score_table
from evalkit.store.state import ArmState, State

_SLICES = ("answer_format", "task", "medical_task", "body_system", "question_type")


def _reply(row: dict[str, Any]) -> Reply:
    # That tool writes 0 for whatever it did not learn.
    sent, received, cost, latency = (
        float(row.get(key) or 0) for key in ("input_tokens", "output_tokens", "cost_micros", "latency_ms")
    )
    extra = row.get("extra") or {}
    return Reply(
        row["raw_text"],
        usage=Usage(int(sent) or None, int(received) or None, cost_usd=cost / 1e6 if cost else None),
        latency_s=latency / 1000 if latency else None,
        truncated=extra.get("finish_reason") == "length",
        model=extra.get("model"),
        reused=True,
    )


def _read(row: dict[str, Any]) -> tuple[Case, Entry, Outcome]:
    name, arm, document = str(row.get("qid") or row["question_id"]), str(row["arm"]), row.get("doc_id")
    question = Question(name, row.get("question") or name, scope=(str(document),) if document else ())
    slices: dict[str, Any] = {key: str(row[key]) for key in _SLICES if row.get(key)}
    gold = Gold((str(row["gold"]),) if "gold" in row else ())
    case = Case(question, gold, slices, str(document) if document else None)
    if row.get("error") or not (row["raw_text"] or "").strip():
        failure = Failure(
            " ".join(str(row.get("error") or "The reply is empty.").split())[:300], permanent=True
        )
        return (
            case,
            Entry("answer", arm, name, failure=failure),
            Outcome("failed", {"accuracy": Score(None)}, failure.reason),
        )
    reply, graded = _reply(row), row["graded"]
    method = graded.get("method")
    reason = f"Graded by surfsense_evals ({method})." if method else "Graded by surfsense_evals."
    scores = {"accuracy": Score(float(graded["correct"]), reason, answer=graded.get("normalised_pred"))}
    scores |= Refusals().score(case, reply)
    return (
        case,
        Entry("answer", arm, name, reply=reply),
        Outcome("truncated" if reply.truncated else "ok", scores),
    )


def import_run(source: Path, directory: Path) -> Run:
    """Read a graded `raw.jsonl`, and write it as a run into a folder that is new or empty."""
    if directory.exists() and any(directory.iterdir()):
        raise ConfigError(f"{directory} is not empty. Name a new folder.")
    with expecting(source, "a graded raw.jsonl of surfsense_evals"):
        rows = [_read(row) for row in json_lines(source)]
    if not rows:
        raise ConfigError(f"{source} has no rows.")
    cases = list({case.id: case for case, _, _ in rows}.values())
    arms = {entry.arm: ArmState("answered and graded by surfsense_evals", False) for _, entry, _ in rows}
    outcomes: Outcomes = {}
    for case, entry, outcome in rows:
        if outcomes.setdefault((entry.arm, 0), {}).setdefault(case.id, outcome) is not outcome:
            raise ConfigError(f"{source} has two rows for {case.id} in arm {entry.arm}. Keep one.")
    state = State(
        started=time_now(),
        benchmark="imported",
        label=source.name,
        primary="accuracy",
        metrics={"accuracy": Metric()} | Refusals().metrics(),
        arms=arms,
        pairs=list(combinations(sorted(arms), 2)),
        fingerprints={"cases": digest(sorted((case.id, case.gold.answers) for case in cases))},
        dataset={"cases": len(cases), "source_sha256": file_sha256(source)},
        notes=["The grades are the imported ones, those of truncated replies included."],
    )
    entries = [entry for _, entry, _ in rows]
    return RunFolder(directory).write_copy(
        Run(directory, state, cases, entries, score_table(state, cases, outcomes), list(spending_in(entries)))
    )
