"""Checking what a scorer gave against what it declared."""

import math
from numbers import Real

from msgspec.structs import replace

from evalkit.engine.job import Job
from evalkit.errors import ConfigError, some
from evalkit.plugins import wrong_result
from evalkit.records import Score
from evalkit.scoring import Scorer
from evalkit.scoring.base import Scores

_ROUNDING = 1e-9


def checked_scores(job: Job, scorer: Scorer, scores: Scores) -> Scores:
    """The scores with plain, finite values. A metric with a value outside 0 to 1 stops being a share."""
    if type(scorer).__module__.startswith("evalkit.") and not scorer.is_users_function:
        return scores
    if not (isinstance(scores, dict) and all(isinstance(score, Score) for score in scores.values())):
        raise wrong_result(scorer, "score", scores, 'a dict such as {"NAME": Score(1.0)}')
    metrics, checked = job.state.metrics, {}
    if undeclared := sorted(map(str, scores.keys() - metrics.keys())):
        problem = f"{type(scorer).__name__} scores {some(undeclared)}, which its `metrics` does not declare"
        if len(undeclared) == len(scores):
            raise ConfigError(f"{problem}. Give the metric one name in both.")
        job.notes.warn_while_true(f"{problem}, so that is not reported.")
    for name, score in ((name, score) for name, score in scores.items() if name in metrics):
        value = score.value
        if value is not None and not (isinstance(value, Real) or hasattr(value, "dtype")):
            raise wrong_result(scorer, "score", score, "a number or None as each Score's value")
        if value is not None and not math.isfinite(value):
            score = replace(score, value=None, reason=f"{name} is {value}, which is no score.")
        elif value is not None:
            score = replace(score, value=float(value))
            if metrics[name].share and not metrics[name].lowest - _ROUNDING <= value <= 1 + _ROUNDING:
                _declare_no_share(job, scorer, name)
        checked[name] = score
    return checked


def _declare_no_share(job: Job, scorer: Scorer, name: str) -> None:
    if name == job.state.primary and job.experiment.run.stop_early:
        raise ConfigError(f"run.stop_early needs a metric from 0 to 1, and {name} has other values. Drop it.")
    job.state.metrics[name] = replace(job.state.metrics[name], share=False)
    if not scorer.is_users_function:
        job.notes.warn_while_true(
            f"{name} has values outside 0 to 1, so it is shown as a number. Declare it as Metric(share=False)."
        )
