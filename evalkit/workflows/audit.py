"""`evalkit audit`: a run over a service's logs, and its failures as the start of a golden set."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.config.invocation import compose_jobs, read_env_file
from evalkit.config.overrides import path_value, section_of, sections_set_by
from evalkit.errors import ConfigError
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run
from evalkit.text.matching import normalise
from evalkit.views.golden_sheet import check_suffix, write_golden_sheet

_COLUMNS = ("id", "question", "answer", "evidence", "outcome", "reason", "logged_answer", "times_failed")


def audit_arguments(logs: Path, overrides: Sequence[str]) -> list[str]:
    """The overrides of the run that audits these logs. It has a judge only if the user names a model."""
    if not logs.is_file():
        raise ConfigError(f"{logs} is not a file. Logs are a table of questions, answers and contexts.")
    read_env_file()
    chosen = sections_set_by(overrides)
    if "judge_model" not in chosen:  # nothing else here could use `model`
        overrides = [_for_the_judge(item) for item in overrides]
    arguments = ["benchmark=logs", f"benchmark.path={path_value(logs)}", *overrides]
    has_model = not chosen.isdisjoint(("model", "judge_model", "judge"))
    if has_model and compose_jobs(arguments).jobs[0].experiment.judge_model.generates:
        return ["benchmark.scorers.audit._target_=evalkit.scoring.JudgedAudit", *arguments]
    return arguments


def _for_the_judge(override: str) -> str:
    is_model = section_of(override).partition(".")[0] == "model"
    return override.replace("model", "judge_model", 1) if is_model else override


def check_export(path: Path) -> None:
    check_suffix(path)
    if path.exists():
        raise ConfigError(f"{path} exists, and may hold your work. Name a new file for --export.")


def export_failures(run: Run, path: Path) -> str:
    """Write each failed question once, the worst first, with its answer left to fill in. Returns what to do next."""
    from evalkit.analysis.audit import failed_rows, outcome_names

    if not outcome_names(run.state):
        raise ConfigError(f"{run.path} is no audit. Make one with: evalkit audit LOGS")
    arm, answers = next(iter(run.state.arms)), latest_answers(run.entries)
    rows: dict[str, dict[str, object]] = {}
    times: dict[str, int] = {}
    for failed in failed_rows(run, run.scores.filter(arm=arm)):
        reply, key = answers[arm, failed.case, 0].reply, normalise(failed.question)
        times[key] = times.get(key, 0) + 1
        cells = (failed.case, failed.question, "", "", failed.outcome, failed.reason, reply and reply.text)
        rows.setdefault(key, dict(zip(_COLUMNS, cells, strict=False)))["times_failed"] = times[key]
    if not rows:
        return f"No row failed, so {path} was not written."
    write_golden_sheet(path, _COLUMNS, list(rows.values()))
    return (
        f"Wrote {len(rows):,} failed questions to {path}. Fill in each `answer`, or write Not answerable, and any quote "
        f"under `evidence`. Then run it with +benchmark=table benchmark.path={path_value(path)} "
        "benchmark.columns.evidence=evidence and your system."
    )
