"""The judge, held against the rules and against a person's labels."""

import numpy as np
import polars as pl
from msgspec import Struct

from evalkit.analysis.samples import Bounded, cluster_codes
from evalkit.stats.labels import corrected_mean, kappa
from evalkit.store.run_folder import Run, RunFolder
from evalkit.store.state import State

FEWEST_LABELS = 10


class LabelCheck(Struct):
    """How far the judge agrees with the labels, and the arm's score once its bias is taken out."""

    n: int
    agreement: float
    kappa: float | None
    corrected: Bounded


class JudgeCheck(Struct, omit_defaults=True):
    """Where the judge and a rule disagree on one arm, if there is a rule; and its labels, if there are enough."""

    rule: str | None
    compared: int | None = None
    only_judge_accepts: list[str] | None = None
    only_rule_accepts: list[str] | None = None
    labels: LabelCheck | None = None


def judge_and_rule(state: State) -> tuple[str | None, str | None]:
    """The names of the judge's metric of correctness, and of the rule's that it can be held against."""
    judge = next((name for name, metric in state.metrics.items() if metric.judges_correctness), None)
    rule = next(
        (name for name in ("accuracy", state.primary) if name in state.metrics and name != judge), None
    )
    return judge, rule


def judge_check(run: Run, table: pl.DataFrame, labels: dict[str, LabelCheck]) -> JudgeCheck | None:
    """Check the judge on one arm's rows of the score table. None if the run has no judge of correctness."""
    judge, rule = judge_and_rule(run.state)
    if judge is None:
        return None
    check = JudgeCheck(rule, labels=labels.get(judge))
    if rule:
        both = table.drop_nulls([judge, rule])
        by_rule, by_judge = pl.col(rule) >= 1, pl.col(judge) >= 1
        check.compared = len(both)
        check.only_judge_accepts = both.filter(by_judge & ~by_rule)["case"].to_list()
        check.only_rule_accepts = both.filter(by_rule & ~by_judge)["case"].to_list()
    return check


def judged_metrics(state: State) -> list[str]:
    """The metrics that a model gave. A run of the first release marks only that of correctness."""
    return [name for name, metric in state.metrics.items() if metric.judged or metric.judges_correctness]


def label_checks(run: Run, arm: str, table: pl.DataFrame) -> dict[str, LabelCheck]:
    """Hold each judged metric that has enough labels against them, on one arm's rows of the score table."""
    if not (metrics := judged_metrics(run.state)):
        return {}
    labels = RunFolder(run.path).read_metric_labels(run.state)
    first_repeat = table.filter(pl.col("repeat") == 0)
    checks = {
        name: _label_check(run, labels.get(name, {}).get(arm, {}), first_repeat, name) for name in metrics
    }
    return {name: check for name, check in checks.items() if check}


def _label_check(run: Run, labels: dict[str, float], table: pl.DataFrame, metric: str) -> LabelCheck | None:
    verdicts, top = table[metric].to_numpy(), run.state.metrics[metric].top_grade
    is_judged = ~np.isnan(verdicts)
    for rival in run.state.metrics[metric].rivals or ():  # a win over a failure is no verdict
        is_judged &= run.scores.filter(arm=rival, repeat=0)[metric].is_not_null().to_numpy()
    verdicts, names = verdicts[is_judged], table["case"].filter(is_judged).to_list()
    labelled = np.array([position for position, name in enumerate(names) if name in labels], dtype=int)
    if len(labelled) < FEWEST_LABELS:
        return None
    if top is None and run.state.metrics[metric].share and not run.state.metrics[metric].rivals:
        # A yes or no can only say whether it has full marks
        verdicts = (verdicts >= 1).astype(float)
    truth = np.array([labels[names[position]] for position in labelled], dtype=float)
    lowest = min(0.0, verdicts.min(), truth.min())
    span = max(top or 1.0, verdicts.max(), truth.max()) - lowest
    clusters = cluster_codes(run.cases)
    value, interval = corrected_mean(
        (verdicts - lowest) / span,
        labelled,
        (truth - lowest) / span,
        None if clusters is None else clusters[is_judged],
    )
    value, low, high = (float(lowest + span * figure) for figure in (value, *interval))
    return LabelCheck(
        n=len(labelled),
        agreement=float((truth == verdicts[labelled]).mean()),
        kappa=kappa(truth, verdicts[labelled]),
        corrected=Bounded(value=value, low=low, high=high),
    )
