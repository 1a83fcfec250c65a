"""Logging a run to MLflow, at `MLFLOW_TRACKING_URI` or else in MLflow's default local store."""

import math
import os
import re
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from evalkit.analysis.summary import Summary
from evalkit.errors import ConfigError, missing_extra
from evalkit.store.files import digest
from evalkit.store.run_folder import Run
from evalkit.views.viewer.packing import folder_beside

_IDENTITY = "evalkit.run"  # the tag by which a second export finds the first
_LONGEST_NAME, _LONGEST_VALUE = 240, 5000
_FIGURE_PARTS = {
    "value": "",
    "low": "_low",
    "high": "_high",
    "n": "_n",
    "failures_as_wrong": "_failures_as_wrong",
}
_ARTIFACTS = ("report.html", "report.json", "report.md", "experiment.yaml", "scores.parquet")


def _name(*parts: str) -> str:
    """A name that MLflow takes: `ndcg@10` becomes `ndcg_at_10`. It must not read as a path that climbs, either."""
    plain = (re.sub(r"[^\w. -]|^\.|\.$", "_", part.replace("@", "_at_")) for part in parts)
    return "/".join(plain)[:_LONGEST_NAME]


def _by_name(values: Iterator[tuple[tuple[str, ...], Any]]) -> dict[str, Any]:
    """The known values, by names that MLflow takes. Two that would get the same name are kept apart."""
    named: dict[str, Any] = {}
    for parts, value in values:
        if value is not None:
            name = _name(*parts)
            named[f"{name}_{digest(parts)[:6]}" if name in named else name] = value
    return named


def _metrics(summary: Summary) -> Iterator[tuple[tuple[str, ...], float | None]]:
    for name, arm in summary.arms.items():
        for metric, figure in arm.metrics.items():
            yield from (
                ((name, metric + suffix), getattr(figure, part)) for part, suffix in _FIGURE_PARTS.items()
            )
        for key in ("cost_per_question_usd", "ingest_cost_usd", "failed", "truncated", "unparsed"):
            yield (name, key), getattr(arm, key)
        if arm.latency_s:
            yield from (
                ((name, "latency_p50_s"), arm.latency_s.p50),
                ((name, "latency_p95_s"), arm.latency_s.p95),
            )
    for found in summary.comparisons:
        for part in ("delta", "low", "high", "p_adjusted"):
            yield (f"{found.a} vs {found.b}", part), getattr(found, part)
    yield ("spent_usd",), summary.spent_usd


def _parameters(run: Run) -> Iterator[tuple[tuple[str, ...], Any]]:
    state = run.state
    yield from (
        ((key,), getattr(state, key)) for key in ("benchmark", "scenario", "primary", "repeats", "prompt")
    )
    for name, arm in state.arms.items():
        yield from (((name, key), value) for key, value in arm.settings.items())


def log_run(summary: Summary, run: Run, name: str, description: str) -> str:
    """Log one MLflow run, in place of any that an earlier export of this run made. Returns where it went."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    try:
        import mlflow
    except ImportError:
        raise missing_extra("mlflow", "--mlflow") from None
    try:
        experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or f"evalkit-{summary.benchmark}"
        run_id = _log(mlflow.MlflowClient(), experiment, summary, run, name, description)
    except Exception as error:  # a store's own errors come through, such as its database driver's
        raise ConfigError(f"MLflow did not take the run: {error} Check MLFLOW_TRACKING_URI.") from None
    return f"Logged {name} to MLflow, as run {run_id} of the experiment {experiment}."


def _log(client: Any, experiment: str, summary: Summary, run: Run, name: str, description: str) -> str:
    from mlflow.entities import Metric, Param

    state, now = run.state, round(1000 * time.time())
    found = client.get_experiment_by_name(experiment)
    experiment_id = found.experiment_id if found else client.create_experiment(experiment)
    identity = digest(state.started, state.fingerprints, state.overrides, list(state.arms))
    earlier = client.search_runs([experiment_id], f"tags.`{_IDENTITY}` = '{identity}'")
    tags = {
        _IDENTITY: identity,
        "evalkit.complete": str(summary.complete).lower(),
        "evalkit.overrides": " ".join(state.overrides),
        "mlflow.note.content": description,
        "mlflow.source.git.commit": state.commit,
    }
    started = round(1000 * datetime.fromisoformat(state.started).timestamp()) if state.started else now
    kept = {key: value[:_LONGEST_VALUE] for key, value in tags.items() if value}
    run_id = client.create_run(experiment_id, started, kept, name).info.run_id
    client.log_batch(
        run_id,
        [
            Metric(key, value, now, 0)
            for key, value in _by_name(_metrics(summary)).items()
            if math.isfinite(value)
        ],
        [Param(key, str(value)[:_LONGEST_VALUE]) for key, value in _by_name(_parameters(run)).items()],
    )
    for file in (run.path / file for file in _ARTIFACTS):
        if file.exists():
            client.log_artifact(run_id, str(file))
    if (cases := folder_beside(run.path / "report.html")).is_dir():
        client.log_artifacts(run_id, str(cases), cases.name)
    client.set_terminated(run_id)
    for stale in earlier:
        client.delete_run(stale.info.run_id)
    return run_id
