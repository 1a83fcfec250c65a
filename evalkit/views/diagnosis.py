"""The sections of a report on why an arm loses points, and on how far its judge can be trusted."""

from collections.abc import Iterator

from evalkit.analysis.judging import FEWEST_LABELS
from evalkit.analysis.summary import Summary
from evalkit.errors import some
from evalkit.records import Metric
from evalkit.text.figures import count, score
from evalkit.views.blocks import Block, Heading, Lines, Table, link_to_cases
from evalkit.views.verdicts import with_interval


def cause_blocks(summary: Summary) -> Iterator[Block]:
    """For each diagnosed arm, the points lost to each cause."""
    for name, arm in summary.arms.items():
        found = arm.diagnosis
        if found is None:
            continue
        yield Heading(f"Why {name} loses points")
        yield Table(
            ["cause", "wrong answers", "points lost"],
            [
                [cause, count(loss.replies), score(loss.lost).rstrip("%")]
                for cause, loss in found.causes.items()
            ],
            links=[link_to_cases(arm=name, cause=cause) for cause in found.causes],
        )
        yield Lines(
            [f"{found.right_without_retrieval} of its {found.right} right answers did not need retrieval."]
        )


def judge_blocks(summary: Summary) -> Iterator[Block]:
    """The judge against the rules, and against labels."""
    checks = {name: arm.judge for name, arm in summary.arms.items() if arm.judge}
    judged = {
        name: [m for m in arm.metrics if summary.metrics[m].judged or summary.metrics[m].judges_correctness]
        for name, arm in summary.arms.items()
    }
    if not (checks or any(judged.values())):
        return
    yield Heading("The judge, checked")
    against_rules = [
        [
            name,
            count(check.compared),
            _some_cases(check.only_judge_accepts),
            _some_cases(check.only_rule_accepts),
        ]
        for name, check in checks.items()
        if check.rule
    ]
    if against_rules:
        yield Table(["arm", "replies", "only the judge accepts", "only the rules accept"], against_rules)
    against_labels = [
        [
            name,
            _labelled_metric(metric, summary.metrics[metric]),
            count(found.n),
            score(found.agreement),
            score(found.kappa, share=False),
            with_interval(found.corrected, summary.metrics[metric].share),
        ]
        for name, arm in summary.arms.items()
        for metric, found in arm.labels.items()
    ]
    if against_labels:
        header = [
            "arm",
            "metric",
            "your labels",
            "judge agrees",
            "kappa",
            "score, corrected for the judge's bias",
        ]
        yield Table(header, against_labels)
    unchecked = []
    for name, arm in summary.arms.items():
        if lacking := [metric for metric in judged[name] if metric not in arm.labels]:
            unchecked.append(f"{name}'s {some(lacking)}" if arm.labels else name)
    if unchecked:
        advice = f"there are under {FEWEST_LABELS} labels to check it by. See `evalkit label DIR`."
        yield Lines([f"For {', '.join(unchecked)}, {advice}"])


def _labelled_metric(name: str, metric: Metric) -> str:
    is_partial = metric.share and not (
        metric.judges_correctness or metric.outcome or metric.top_grade or metric.rivals
    )
    return f"{name}: full marks" if is_partial else name


def _some_cases(cases: list[str] | None) -> str:
    if not cases:
        return "0"
    return f"{len(cases)}: {', '.join(cases[:3])}{', …' if len(cases) > 3 else ''}"
