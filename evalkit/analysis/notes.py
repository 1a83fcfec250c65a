"""What a summary says beside its figures: cautions, which change their meaning, and warnings."""

from collections import Counter
from collections.abc import Iterator

from evalkit.analysis.fairness import truncation_advice, truncation_remedy
from evalkit.analysis.samples import MOST_SLICE_VALUES, cluster_codes, slice_members
from evalkit.analysis.summary import ArmSummary
from evalkit.calls.rejections import doubtful_failures
from evalkit.errors import some
from evalkit.records import MIN_CLUSTERS, Case, Entry
from evalkit.scoring.exact import CONTAINS_ANSWER
from evalkit.store.attempts import total
from evalkit.store.run_folder import Run
from evalkit.text.figures import money, score, setting

_FAR_APART = 0.15
_CALLS = {"answer": "replies", "judge": "verdicts", "ingest": "ingest texts"}


def cautions(run: Run, arms: dict[str, ArmSummary], answers: list[Entry]) -> list[str]:
    """Faults in the set-up that change what a figure means. They stand beside the verdict."""
    found = list(run.state.cautions)
    if (shards := run.state.shards) and not shards.merged:
        found.append(
            f"This is only shard {shards.present[0]} of {shards.count}. `evalkit report` merges them."
        )
    for name, arm in run.state.arms.items():
        feeds_another = any(other.settings.get("context") == name for other in run.state.arms.values())
        may_lack_it = run.state.primary in arm.withheld or (feeds_another and not run.state.pairs)
        found += _doubts_of_arm(name, arms[name], run.state.primary, may_lack_it)
        found += [*arm.cautions, *(f"{name}: {problem}" for problem in arm.ingest_problems)]
        measured = arms[name].measured
        replied = (arms[name].answered + arms[name].failed) / run.state.repeats
        if 0 < 2 * measured < replied:
            found.append(
                f"{name}: {run.state.primary} applies to only {measured:,g} of its {replied:,g} cases, and says nothing "
                "of the rest."
            )
    other_calls = [entry for entry in run.entries if entry.kind in ("judge", "ingest")]
    return [*found, *_truncations(run, arms), *_caveats([*answers, *other_calls]), *_sentence_answers(run)]


def _truncations(run: Run, arms: dict[str, ArmSummary]) -> Iterator[str]:
    """A caution for each arm with replies that were cut off, or one for several that have the same remedy."""
    by_remedy: dict[str, list[str]] = {}
    for name in (name for name, arm in arms.items() if arm.truncated):
        by_remedy.setdefault(truncation_remedy(run.state.arms[name]), []).append(name)
    for remedy, names in by_remedy.items():
        if len(names) > 2:
            counts = ", ".join(f"{name} {arms[name].truncated:,}" for name in names)
            yield f"In {len(names)} arms ({counts}), replies were cut off {remedy}"
        else:
            yield from (f"{n}: {truncation_advice(run.state.arms[n], arms[n].truncated)}" for n in names)


def _doubts_of_arm(name: str, arm: ArmSummary, primary: str, may_lack_it: bool) -> Iterator[str]:
    if arm.context_cut:
        yield f"{name}: the context of {arm.context_cut} replies was cut, as asked."
    if arm.retrieval and arm.retrieval.same_for_nearly_all:
        yield f"{name} returns the same documents for nearly every query. Does its search get the query?"
    if not arm.metrics[primary].n_with_failures and arm.answered and not may_lack_it:
        yield (
            f"{name}: {primary} applies to none of its replies. Choose another benchmark.metric; checks, a function "
            "of yours and judge=faithfulness need no gold answers. To read the replies, open results.xlsx."
        )


def _caveats(entries: list[Entry]) -> Iterator[str]:
    cases: dict[tuple[str, str, str], list[str | None]] = {}
    for entry in entries:
        for caveat in entry.reply.caveats if entry.reply else ():
            cases.setdefault((entry.arm, _CALLS[entry.kind], caveat), []).append(entry.case)
    for (arm, calls, caveat), names in sorted(cases.items()):
        examples = some(sorted(set(filter(None, names))), 10)
        yield f"{arm}: {len(names):,} of its {calls} {caveat}{f': {examples}' if examples else ''}."


def _sentence_answers(run: Run) -> Iterator[str]:
    """Point out an arm whose replies often contain the answer, but fail the exact match."""
    is_ours = CONTAINS_ANSWER in run.state.metrics and run.state.metrics[CONTAINS_ANSWER].descriptive
    for name in run.state.arms if is_ours and run.state.primary == "accuracy" else ():
        both = run.scores.filter(arm=name).drop_nulls(["accuracy", CONTAINS_ANSWER])
        if both.is_empty():
            continue
        exact, held = both.select("accuracy", CONTAINS_ANSWER).mean().row(0)
        if held - exact >= _FAR_APART:
            yield (
                f"{name}: {score(held)} of its replies contain an accepted answer, but only {score(exact)} are one, "
                "as accuracy requires. If it answers in sentences, set benchmark.metric=contains_answer, which a "
                "reply that also says something wrong still passes, or add judge=correctness."
            )


def _unequal_generation(run: Run) -> Iterator[str]:
    sent = {name: arm.generation for name, arm in run.state.arms.items() if arm.generation}
    for key in ("max_tokens", "temperature", "reasoning_effort"):
        values = {name: getattr(generation, key) for name, generation in sent.items()}
        if len(set(values.values())) > 1:
            listed = ", ".join(f"{name} {setting(value)}" for name, value in values.items())
            yield f"The arms differ in {key}: {listed}."


def _unequal_rates(run: Run, arms: dict[str, ArmSummary]) -> Iterator[str]:
    modelled = {name: arm for name, arm in arms.items() if run.state.arms[name].generation or arm.batched}
    if 0 < sum(arm.batched for arm in modelled.values()) < sum(arm.answered for arm in modelled.values()):
        listed = ", ".join(f"{name} {arm.batched:,} of {arm.answered:,}" for name, arm in modelled.items())
        yield f"Only some replies were bought at batch prices, so the costs are not like for like: {listed}."


def _too_few_clusters(cases: list[Case]) -> Iterator[str]:
    consequence = "are treated as independent: the result holds for these documents only."
    codes = cluster_codes(cases)
    if codes is None:
        if 0 < len({case.question.scope for case in cases if case.question.scope}) < len(cases):
            yield f"Cases {consequence}"
    elif (clusters := int(codes.max()) + 1) < min(MIN_CLUSTERS, len(cases)):
        yield f"There are only {clusters} clusters, so cases {consequence}"


def _slices_left_out(cases: list[Case]) -> Iterator[str]:
    for field, labels in slice_members(cases).items():
        if len(labels) > MOST_SLICE_VALUES:
            yield (
                f"The slice {field} has {len(labels):,} values, and a report shows those with at most "
                f"{MOST_SLICE_VALUES}. `evalkit export` has it for each case."
            )


def warnings(run: Run, arms: dict[str, ArmSummary]) -> list[str]:
    """Notes on how the run went, which a reader should know but which leave its figures standing."""
    found = [*_unequal_generation(run), *_unequal_rates(run, arms), *_too_few_clusters(run.cases)]
    found += _slices_left_out(run.cases)
    if released := total(run.spending).released_usd:
        found.append(
            f"{money(released)} that was assumed spent is no longer counted, by run.release_assumed."
        )
    doubtful = Counter(entry.arm for entry in doubtful_failures(run.entries))
    for name, arm in arms.items():
        if doubtful[name]:
            found.append(
                f"{name}: its last {doubtful[name]} rejections may be the run's fault, so a resume retries them."
            )
        if arm.unjudged:
            found.append(f"{name}: the judge has yet to give a verdict on {arm.unjudged} replies.")
        if (permanent := arm.failed - arm.retryable - doubtful[name]) > 0:
            found.append(f"{name}: a resume does not retry its permanent failures ({permanent}).")
        for kind, served in (("providers", arm.providers), ("models", arm.models)):
            if len(served) > 1:
                found.append(
                    f"{name} was served by several {kind}: {', '.join(served)}. Pin one with model.provider."
                )
    return found
