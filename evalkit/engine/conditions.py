"""Warnings about the conditions of a run: unused settings, changed data and unfair prompts."""

from evalkit.engine.experiment import MODEL_SECTIONS, SYSTEM_SECTIONS, Experiment
from evalkit.engine.job import Job
from evalkit.errors import some
from evalkit.plugins import GIVEN, has_given_objects
from evalkit.secrets.masking import MARK, value_of
from evalkit.settings import flatten
from evalkit.store.state import NO_CORPUS, State
from evalkit.systems.reranking import Rerankable

_SCENARIO_FOR = {"reranker": "rerank", "baseline_system": "versus", "native_model": "cost-arbitrage"}
_DATA = {
    "cases": "questions or gold answers",
    "questions": "prompts",
    "corpus": "documents",
    "quotes": "quotes",
}


def _used_sections(experiment: Experiment) -> set[str]:
    called = [model for model, _ in experiment.models()]
    used = {
        name
        for name, section in experiment.sections.items()
        if any(section.settings is model for model in called)
    }
    for arm in experiment.arms:
        system = arm.system
        if arm.settings.system:
            used.add(arm.settings.system)
        if system.uses_model and arm.settings.task == "answer":
            used.add(arm.settings.model)
        if isinstance(system, Rerankable) and system.rerank is not None:  # `false` leaves it out on purpose
            used.add("reranker")
        if system.needs_corpus():
            used.add("ingest")
        if system.reads_corpus and experiment.ingest.vision:
            used.add("vision_model")
        if system.reads_corpus and experiment.ingest.summarize:
            used.add(experiment.ingest.text_model)
    return used


def unused_sections(experiment: Experiment) -> list[str]:
    """The sections that the user chose, and that no arm uses."""
    # These two have no default, so they are there only if the user chose them.
    chosen = {*experiment.chosen, "baseline_system", "reranker"} & experiment.sections.keys()
    unused = chosen - _used_sections(experiment)
    return [name for name in ("ingest", *MODEL_SECTIONS, *SYSTEM_SECTIONS) if name in unused]


def warn_of_unused_sections(job: Job) -> None:
    """Warn of each section that the user chose, and that no arm uses."""
    scenario = job.experiment.scenario.name
    # A tuning warns itself, since a section may be there for only some of its settings.
    for name in [] if job.experiment.trial else unused_sections(job.experiment):
        text = f"{name} is set, but nothing in this run uses it (scenario {scenario})."
        if name in _SCENARIO_FOR:
            other_way = " To use it in this one, add system.rerank=true." if name == "reranker" else ""
            job.notes.caution(f"{text} To test it, add scenario={_SCENARIO_FOR[name]}.{other_way}")
        else:
            job.notes.warn(text)


def record_fingerprints(state: State) -> dict[str, str]:
    """The fingerprints that a record keeps: of the run's data, and of each arm's recording or address."""
    origins = {f"arm {name}": arm.origin for name, arm in state.arms.items() if arm.origin}
    return state.fingerprints | origins


def warn_of_changed_data(job: Job) -> None:
    """For a replay: say where the data differs from that of the run which wrote the record."""
    recorded, now = job.experiment.recorded_fingerprints, record_fingerprints(job.state)
    for arm in sorted((recorded.keys() & now.keys()) - _DATA.keys()):
        if recorded[arm] != now[arm]:
            job.notes.caution(
                f"The prompt file, recording or address behind {arm} is not the one that the record's run had."
            )
    changed = [part for part in _DATA if part in recorded and recorded[part] != now.get(part)]
    if NO_CORPUS in (recorded.get("corpus"), now["corpus"]):  # one of the two read none
        changed = [part for part in changed if part != "corpus"]
    if "cases" in changed:
        changed = [part for part in changed if part != "questions"]
    if changed:
        job.notes.caution(
            f"The {' and the '.join(_DATA[part] for part in changed)} differ from those that the record's run had "
            f"(its fingerprints: {', '.join(changed)}), so the figures of the two are not comparable."
        )


def warn_of_unfair_prompts(job: Job) -> None:
    """Mark each closed-book arm whose prompt speaks of a context, which is a handicap."""
    question = job.dataset.cases[0].question
    if question.inputs and all(arm.settings.is_closed_book for arm in job.arms):
        return  # the table's inputs may well be the context that the prompt speaks of
    for arm in (arm for arm in job.arms if arm.settings.is_closed_book and arm.system.role.model.generates):
        if words := job.experiment.benchmark.presumed_context(question):
            problem = (
                f"Its prompt says '{words}', and it is given no context. Word benchmark.prompt for it too, "
                "under {% if closed_book %}."
            )
            arm.state.unfair_prompt = problem
            arm.state.cautions.append(f"{arm.name} may know more than it says. {problem}")


def warn_of_uncounted_spending(job: Job) -> None:
    """Under a budget: say if earlier calls had no price, and so count for nothing against it."""
    spent = job.session.attempts.total()
    if job.session.budget and spent.unknown_costs and not (spent.assumed_attempts or spent.released_usd):
        job.notes.warn("Some of this run's calls have no known cost, so the budget does not count them.")


def warn_of_awaited_batches(job: Job) -> None:
    """Say if requests are still in batches."""
    if count := len(job.session.attempts.awaited):
        job.notes.warn_while_true(
            f"{count:,} requests are in batches that have not been collected, and their cost is assumed. "
            "A resume with the same models collects them, for 29 days."
        )


def warn_of_python_objects(job: Job) -> None:
    """Say if the record names objects that only the Python call which made it has."""
    values = flatten(job.experiment.record()) if has_given_objects() else ()
    if names := [value.removeprefix(GIVEN) for _, value in values if str(value).startswith(GIVEN)]:
        job.notes.caution(
            f"Its record cannot be replayed, since code was given from Python: {some(dict.fromkeys(names), 5)}."
        )
    stored = job.session.store.path("cases")
    if any(source.is_relative_to(stored) for source in job.experiment.benchmark.sources()):
        job.notes.warn(
            "The cases were given from Python, so its record cannot be replayed without the data store."
        )


def warn_of_lost_secrets(job: Job) -> None:
    """Name each variable that saved answers were masked for, and that is not set now to put them right."""
    replies = (entry.reply for entry in job.answers if entry.reply and entry.reply.masked)
    scored = [r for r in replies if MARK in str((r.text, r.passages, r.citations, r.fields))]
    for variable in sorted(
        {name for reply in scored for name in reply.masked if name and not value_of(name)}
    ):
        job.notes.warn_while_true(
            f"Some saved replies held the secret in {variable}, which is not set now, so they are scored with "
            f"{MARK} in its place. If a score depends on it, set it and rescore."
        )
