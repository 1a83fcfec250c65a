"""Taking up a run that already has replies."""

from evalkit.benchmarks.dataset import Dataset
from evalkit.engine.job import Job
from evalkit.errors import Caution, ConfigError
from evalkit.store.files import digest
from evalkit.store.run_folder import RunFolder
from evalkit.store.source_code import source_fingerprint
from evalkit.store.state import State

# The fields of an arm's state that a rescore could not work out again.
_FOUND_WHILE_ASKING = (
    "facts",
    "description",
    "generation",
    "inapplicable",
    "ingest_problems",
    "partial_documents",
    "corpus_changes",
)
_ORIGINS = {
    "origin": "prompt file, recording or address",
    "source_code": "code",
    "addresses": "address (as in OPENROUTER_BASE_URL) or environment",
}


def saved_dataset(folder: RunFolder, earlier: State) -> Dataset:
    """The cases that a run saved, without their documents, for a rescore after the source files are gone."""
    cases = folder.read_cases()
    return Dataset(
        cases=tuple(cases),
        facts=earlier.dataset,
        # Without the files, they cannot be worked out again.
        notes=[Caution(note) if note in earlier.cautions else note for note in earlier.renewed_notes],
        omitted=earlier.omitted,
        all_questions={case.id: case.question.text for case in cases},
    )


def carry_over(job: Job, earlier: State, folder: RunFolder) -> None:
    """Copy what the run found out before into the job's state. Refuses if its replies no longer fit."""
    state = job.state
    for part in ("questions", "corpus"):
        if earlier.fingerprints[part] != state.fingerprints[part]:
            raise ConfigError(
                f"The {part} changed after {folder.path} was started, so its replies no longer fit. "
                f"Restore the files, or start afresh: evalkit run {folder.experiment}"
            )
    superseded = {*state.notes, *earlier.renewed_notes}
    state.notes[:0] = [note for note in earlier.notes if note not in superseded]
    state.cautions[:0] = [
        note for note in earlier.cautions if note not in {*state.cautions, *earlier.renewed_notes}
    ]
    gold = earlier.fingerprints.keys() & {"cases", "quotes"}
    if any(earlier.fingerprints[part] != state.fingerprints.get(part) for part in gold):
        job.notes.warn(
            Caution(
                "The gold changed after this run was started. Its replies are scored against the new gold."
            )
        )
    answered = {entry.arm for entry in job.answers if entry.reply}
    for name in state.arms.keys() & earlier.arms.keys():
        now, before = state.arms[name], earlier.arms[name]
        for field in _FOUND_WHILE_ASKING:
            setattr(now, field, getattr(before, field))
        for field, what in _ORIGINS.items():
            was = getattr(before, field)
            setattr(now, field, getattr(now, field) or was)
            if was not in (None, getattr(now, field)):
                _meet_a_change(job, name, what, name in answered, folder)


def _meet_a_change(job: Job, arm: str, what: str, has_answers: bool, folder: RunFolder) -> None:
    """Refuse to mix an arm's old answers with new ones, unless told to. Its failures are asked again."""
    if has_answers and not job.experiment.run.accept_changes:
        raise ConfigError(
            f"The {what} behind {arm} changed after {folder.path} was started, and one arm cannot mix two. "
            f"Restore it, or start afresh: evalkit run {folder.experiment}\n"
            "If the change cannot alter an answer, keep the saved ones with run.accept_changes=true."
        )
    if has_answers:
        job.notes.caution(
            f"The {what} behind {arm} changed during this run, and its earlier answers were kept."
        )
    for entry in [entry for entry in job.answers if entry.arm == arm and entry.failure]:
        job.answers.forget(arm, str(entry.case), entry.repeat)


def record_origins(job: Job) -> None:
    """Note what is behind each arm now, for `carry_over` and for later resumes."""
    for arm in job.arms:
        state, system = arm.state, arm.system
        models = [type(model) for model, _ in system.ingest_models() + system.models()]
        code = [system.source_code(), *(source_fingerprint(cls, cls.__module__) for cls in models)]
        state.origin, state.source_code = system.origin(), digest(code) if any(code) else None
        state.addresses = digest(system.addresses())
