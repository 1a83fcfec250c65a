"""A methods paragraph for a paper. It states only what the run recorded."""

from collections.abc import Iterator, Mapping, Sequence

from evalkit.analysis.comparisons import Comparison
from evalkit.analysis.stopping import SEQUENTIAL_TEST
from evalkit.analysis.summary import ArmSummary, Summary
from evalkit.store.state import Grading
from evalkit.text.figures import counted, setting


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _data(summary: Summary, arms: Mapping[str, ArmSummary]) -> Iterator[str]:
    provenance, cases = summary.provenance, next(iter(arms.values())).cases
    facts = [f"{key} {provenance.dataset[key]}" for key in ("revision", "seed") if key in provenance.dataset]
    facts.append(f"fingerprint {provenance.fingerprints['cases'][:12]}")
    tool = f"evalkit {provenance.versions.get('evalkit', '')}".strip()
    yield (
        f"We evaluated {counted(len(arms), 'arm')} on {counted(cases, 'case')} of the benchmark “{summary.benchmark}” "
        f"({', '.join(facts)}) with {tool}."
    )
    if provenance.started:
        commit = f", at commit {provenance.commit}" if provenance.commit else ""
        yield f"The results were recorded on {provenance.started[:10]}{commit}."
    if summary.repeats > 1:
        yield f"Each case was asked {summary.repeats} times, and its scores were averaged."
    if stop := summary.early_stop:
        yield f"A sequential rule could stop the run early; it saw {counted(stop.cases, 'case')}."


def _method_of(arm: ArmSummary) -> str:
    details = [f"served by {_listed(arm.models)}"] if arm.models else []
    if sent := arm.generation:
        details += [f"at most {sent.max_tokens:,} output tokens", f"temperature {setting(sent.temperature)}"]
        details += [f"reasoning effort {sent.reasoning_effort}"] if sent.reasoning_effort else []
    return f"{arm.description} ({_listed(details)})" if details else arm.description


def _arms(arms: Mapping[str, ArmSummary]) -> Iterator[str]:
    by_method: dict[str, list[str]] = {}
    for name, arm in arms.items():
        by_method.setdefault(_method_of(arm), []).append(name)
    for method, names in by_method.items():
        yield f"{'Arms' if len(names) > 1 else 'Arm'} {_listed(names)}: {method}."


def _scoring(summary: Summary, arms: Mapping[str, ArmSummary], grading: Grading | None) -> Iterator[str]:
    metric = summary.primary_metric
    figures = [arm.metrics[metric] for arm in arms.values()]
    mean = next(
        (f", as a mean of {figure.mean_of} that count equally" for figure in figures if figure.mean_of), ""
    )
    judge = f", as judged by {grading.judge}" if grading and grading.judge else ""
    yield f"The primary metric was {metric}{mean}{judge}."
    declared = summary.metrics[metric]
    if declared.lowest:
        yield f"A right answer scored 1, and a wrong one {declared.lowest:g}."
    if declared.undecided_in:
        yield "No judge was used, and replies that the rules could not decide scored 0."
    for name, arm in arms.items():
        if audit := arm.audit:
            outcomes = ", ".join(f"{outcome} ({share.rows:,})" for outcome, share in audit.outcomes.items())
            finder = "a judge" if audit.judged else "rules alone"
            yield f"Each logged answer was given, by {finder}, the first outcome that fits: {outcomes}."
        if found := arm.labels.get(metric):
            yield f"On {name}, the judge agreed with {found.agreement:.0%} of {counted(found.n, 'label')}."
    for what, consequence in (
        (
            "failed",
            "Failed replies ({}) are left out of the scores, and counted as wrong in a second figure.",
        ),
        ("truncated", "Replies that were cut off short of full marks ({}) keep what they scored."),
        (
            "unparsed",
            f"Replies with no readable answer ({{}}) {'cannot be right' if declared.lowest else 'score 0'}.",
        ),
    ):
        if counts := [f"{name} {getattr(arm, what):,}" for name, arm in arms.items() if getattr(arm, what)]:
            yield consequence.format(", ".join(counts))
    if clusters := max(figure.clusters or 0 for figure in figures):
        yield f"Intervals are at 95%, and allow for {clusters:,} clusters of cases by the jackknife."
    else:
        scope = next(
            (f", so they hold for {arm.limited_to} alone" for arm in arms.values() if arm.limited_to), ""
        )
        yield f"Intervals are at 95%, and treat the cases as independent{scope}."


def _tests(comparisons: Sequence[Comparison], family: int) -> Iterator[str]:
    if tests := sorted({found.test for found in comparisons if found.test}):
        method = "Bonferroni's" if tests == [SEQUENTIAL_TEST] else "Holm's"
        corrected = f", with {method} correction for {family:,} comparisons" if family > 1 else ""
        yield f"Arms were compared on paired cases ({_listed(tests)}){corrected}."
        yield "A winner needed a p-value below 0.05, both on the cases that both arms answered and with failures as wrong."


def methods_paragraph(
    summary: Summary,
    arms: Mapping[str, ArmSummary],
    grading: Grading | None,
    comparisons: Sequence[Comparison],
    family: int,
) -> str:
    """Of some arms on `summary`'s cases. `family` counts all the comparisons that theirs were corrected with."""
    return " ".join(
        [
            *_data(summary, arms),
            *_arms(arms),
            *_scoring(summary, arms, grading),
            *_tests(comparisons, family),
        ]
    )
