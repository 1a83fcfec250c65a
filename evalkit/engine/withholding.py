"""Once a run is scored: withholding the figures that a fault in the set-up made, and saying why."""

from collections.abc import Iterator

from evalkit.engine.arms import RunningArm
from evalkit.engine.job import Job
from evalkit.errors import some
from evalkit.scoring.base import Locator
from evalkit.scoring.diagnosis import CANNOT_TELL, NOT_RETRIEVED
from evalkit.scoring.mismatches import Mismatch, Retrieved, document_mismatch, page_mismatch
from evalkit.store.masked import unmasked
from evalkit.store.scores import Outcome, Outcomes
from evalkit.text.figures import counted


def withhold_unearned(job: Job, outcomes: Outcomes) -> None:
    """Remove each arm's scores that rest on ids or pages which cannot match the gold's."""
    for arm in job.arms:
        state = arm.state
        state.page_offset = arm.retriever.system.page_offset or 0
        own = [
            outcome for repeat in range(job.state.repeats) for outcome in outcomes[arm.name, repeat].values()
        ]
        for locator, mismatch in _mismatches(job, arm):
            metrics = [
                name
                for name in _metrics_using(job, locator)
                if any(name in outcome.scores for outcome in own)
            ]
            if mismatch.is_certain:
                state.unmatched.append(locator)
            if metrics and mismatch.is_certain:
                _remove(metrics, own)
                _withdraw_not_retrieved(own)
                state.withheld += metrics
                state.cautions.append(f"{arm.name} has no {some(metrics, 8)}. {mismatch.message}")
            elif metrics:
                state.cautions.append(
                    f"{arm.name} may be scored too low on {some(metrics, 8)}. {mismatch.message}"
                )
        _withhold_without_pages(job, arm, outcomes)
        _withhold_past_depth(job, arm, own)
    job.state.renamed_documents = job.alignment.renamed
    if renamed := job.alignment.renamed:
        theirs, ours = min(renamed.items())
        job.notes.warn_while_true(
            f"Document ids were matched to the gold's by name, such as '{theirs}' to '{ours}'."
        )


def _metrics_using(job: Job, locator: Locator) -> list[str]:
    return [
        name for scorer in job.scorers for name, locators in scorer.locators().items() if locator in locators
    ]


def _mismatches(job: Job, arm: RunningArm) -> Iterator[tuple[Locator, Mismatch]]:
    passages: Retrieved = []
    citations: Retrieved = []
    for case in (case for case in job.dataset.cases if case.evidence_documents or case.gold.pages):
        for repeat in range(job.state.repeats):
            if (entry := job.answers.get(arm.name, case.id, repeat)) and entry.reply:
                reply = job.aligned(arm, unmasked(entry.reply))
                passages.append((case, reply.passages or []))
                citations.append((case, reply.citations or []))
    source = arm.retriever.system
    if not source.reads_corpus:  # otherwise its ids are the corpus's own
        if mismatch := document_mismatch(passages, job.alignment):
            yield "passage documents", mismatch
        if mismatch := document_mismatch(citations, job.alignment):
            yield "cited documents", mismatch
    if mismatch := page_mismatch(
        passages, source.role.section, source.page_offset is not None, source.reads_corpus
    ):
        yield "passage pages", mismatch


def _withhold_without_pages(job: Job, arm: RunningArm, outcomes: Outcomes) -> None:
    """Remove the page metrics of each reply whose passages have no page numbers."""
    if arm.retriever.system.reads_corpus:  # it numbers every page, so these are from other files
        return
    metrics = _metrics_using(job, "passage pages")
    cases = []
    for repeat in range(job.state.repeats) if metrics else ():
        for case, outcome in outcomes[arm.name, repeat].items():
            entry = job.answers.get(arm.name, case, repeat)
            passages = entry.reply.passages if entry and entry.reply else None
            lacks_pages = passages and all(passage.page is None for passage in passages)
            if lacks_pages and not outcome.scores.keys().isdisjoint(metrics):
                _remove(metrics, [outcome])
                cases.append(case)
    if cases:
        arm.state.cautions.append(
            f"{arm.name} has no {some(metrics, 8)} on {len(cases):,} replies, whose passages have no page numbers: "
            f"{some(sorted(set(cases)))}."
        )


def _withhold_past_depth(job: Job, arm: RunningArm, outcomes: list[Outcome]) -> None:
    """Remove metrics that look past `top_k`: at 5, recall@100 would be recall@5 under another name."""
    source, state = arm.retriever.system, job.state
    reranking = source.role.reranking
    limit = reranking.kept if reranking else source.ranking_limit()
    deeper = [
        name
        for scorer in job.scorers
        for name, cutoff in scorer.cutoffs().items()
        if limit and cutoff > limit and any(name in outcome.scores for outcome in outcomes)
    ]
    replies = (entry.reply for entry in job.answers if entry.arm == arm.name and entry.reply)
    if not deeper or max((len(reply.passages or ()) for reply in replies), default=0) != limit:
        return
    cause = f"It returns only {counted(limit, 'result')}"
    if reranking or source.depth == limit:
        cause += f"; raise {source.role.section}.top_k to see further"
    gate = job.experiment.gate
    needed = [name for name in deeper if name in (state.primary, *gate.floors, *gate.ceilings)]
    if needed:
        arm.state.cautions.append(f"{arm.name} is measured short on {some(needed, 8)}. {cause}.")
    if others := [name for name in deeper if name not in needed]:
        _remove(others, outcomes)
        arm.state.withheld += others
        job.notes.warn_while_true(f"{arm.name} has no {some(others, 8)}. {cause}.")


def _remove(metrics: list[str], outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        outcome.scores = {name: score for name, score in outcome.scores.items() if name not in metrics}


def _withdraw_not_retrieved(outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.cause == NOT_RETRIEVED:
            outcome.cause = CANNOT_TELL
