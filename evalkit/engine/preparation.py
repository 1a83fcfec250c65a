"""The steps between opening a job and asking its first question."""

from itertools import product

from evalkit import progress
from evalkit.calls.batch_resuming import collect_earlier_batches
from evalkit.documents.evidence import gold_evidence
from evalkit.engine.arms import RunningArm
from evalkit.engine.job import Job
from evalkit.errors import some


async def prepare_scoring(job: Job) -> None:
    """Read the gold evidence, if an arm is given it, and let each scorer check the cases."""
    if oracles := [arm for arm in job.arms if arm.settings.context == "evidence"]:
        await _find_evidence(job, oracles)
    for scorer in job.scorers:
        await scorer.prepare()


async def _find_evidence(job: Job, oracles: list[RunningArm]) -> None:
    """An oracle arm skips the cases that have no evidence: with no context it would be no oracle."""
    cases, corpus = job.dataset.cases, job.dataset.corpus
    job.evidence.update(await gold_evidence(cases, corpus, job.reader))
    has_documents = next(iter(corpus.documents()), None) is not None
    for arm in oracles:
        if has_documents or job.dataset.has_quotes:  # otherwise they are gone, and the saved list stands
            arm.state.inapplicable = [case.id for case in cases if not job.evidence[case.id]]
        arm.skipped.update(arm.state.inapplicable)
        if skipped := arm.state.inapplicable:
            job.notes.warn_while_true(
                f"{arm.name} is not scored on {len(skipped):,} cases, which are unanswerable or name no "
                f"evidence that their documents hold: {some(skipped)}."
            )


async def connect_models(job: Job, asking: bool = True) -> None:
    """Check that each model takes what it will be sent, and record the settings that each arm's is given."""
    job.experiment.check_batching(asking)
    for model, sends in job.experiment.models(asking):
        for warning in await model.connect(job.session, sends):
            job.notes.warn(warning)
    if job.session.batch and not any(model.generates for model, _ in job.experiment.models(asking)):
        job.notes.warn(
            "run.batch is set, but evalkit calls no language model in this run, so nothing is batched."
        )
    record_model_settings(job, asking)


def record_model_settings(job: Job, asking: bool = True) -> None:
    """Note what each model is sent, and what it is not. A model's refusal can change that during the run."""
    for model, _ in job.experiment.models(asking):
        for warning in model.unsent_settings():
            job.notes.warn(warning)
    for arm in job.arms if asking else ():
        model = arm.system.role.model
        if any(used is model for used, _ in arm.system.models()):
            arm.state.generation = model.generation()


async def collect_batches(job: Job, asking: bool = True) -> None:
    """Wait for what an earlier command left in batches. A rescore waits only for its judge's."""
    experiment = job.experiment
    if job.session.attempts.awaited:
        models = [model for model, _ in experiment.models(asking)]
        if asking:  # a user's system may call one without declaring it
            models = [*experiment.all_models().values(), *models]
        apis = [api for model in models if (api := model.batch_api())]
        await collect_earlier_batches(job.session, {api.fingerprint: api for api in apis})


async def ingest(job: Job) -> None:
    """Have each arm's system ingest the corpus."""
    for arm in job.arms:
        await arm.prepare()
        for problem in arm.state.ingest_problems:
            progress.say(f"Warning: {arm.name}: {problem}")
        if len(job.answers):
            _forget_mended_failures(job, arm)
        arm.state.partial_documents = arm.retriever.state.partial_documents
    job.reader.close()


def _forget_mended_failures(job: Job, arm: RunningArm) -> None:
    """Forget the permanent failures whose cause this ingest has removed, so that they are asked again."""
    for case, repeat in product(job.dataset.cases, range(job.state.repeats)):
        entry = job.answers.get(arm.name, case.id, repeat)
        if entry and entry.failure and arm.retriever.system.has_mended(case.question, entry.failure):
            job.answers.forget(arm.name, case.id, repeat)
