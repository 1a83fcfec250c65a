"""What a reader must be told of the conditions that a job's arms ran under."""

from evalkit.benchmarks.base import corpus_of
from evalkit.engine.job import Job

_SCENARIO_FOR = {"reranker": "rerank", "baseline_system": "versus", "native_model": "cost-arbitrage"}
_DATA = {"cases": "questions or gold answers", "questions": "prompts", "corpus": "documents"}


def name_unused_sections(job: Job) -> None:
    scenario = job.experiment.scenario.name
    for name in job.experiment.unused_sections():
        text = f"{name} is set, but nothing in this run uses it (scenario {scenario})."
        if name in _SCENARIO_FOR:
            job.caution(f"{text} To test it, add scenario={_SCENARIO_FOR[name]}.")
        else:
            job.warn(text)


def name_changed_data(job: Job) -> None:
    """For a replay: say where the data differs from that of the run which wrote the record."""
    recorded, now = job.experiment.recorded_fingerprints, job.state.fingerprints
    changed = [part for part in _DATA if part in recorded and recorded[part] != now[part]]
    if corpus_of([]).fingerprint in (recorded.get("corpus"), now["corpus"]):  # one of the two read none
        changed = [part for part in changed if part != "corpus"]
    if "cases" in changed:
        changed = [part for part in changed if part != "questions"]
    if changed:
        job.caution(
            f"The {' and the '.join(_DATA[part] for part in changed)} differ from those that the record's run had "
            f"(its fingerprints: {', '.join(changed)}), so the figures of the two are not comparable."
        )


def name_unfair_prompts(job: Job) -> None:
    for arm in (arm for arm in job.arms if arm.settings.is_closed_book and arm.system.role.model.generates):
        if words := job.experiment.benchmark.presumed_context():
            problem = (
                f"Its prompt speaks of '{words}', and it is given none. Word benchmark.prompt for it too, "
                "under {% if closed_book %}."
            )
            job.state.arms[arm.name].unfair_prompt = problem
            job.state.arms[arm.name].cautions.append(f"{arm.name} may know more than it says. {problem}")
