"""What a reader must be told of the conditions that a job's arms ran under."""

from evalkit.engine.job import Job
from evalkit.store.run_folder import NO_CORPUS, State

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


def record_fingerprints(state: State) -> dict[str, str]:
    """Those of the run's data, and of the recording or address behind each arm that has one."""
    origins = {f"arm {name}": arm.origin for name, arm in state.arms.items() if arm.origin}
    return state.fingerprints | origins


def name_changed_data(job: Job) -> None:
    """For a replay: say where the data differs from that of the run which wrote the record."""
    recorded, now = job.experiment.recorded_fingerprints, record_fingerprints(job.state)
    for arm in sorted((recorded.keys() & now.keys()) - _DATA.keys()):
        if recorded[arm] != now[arm]:
            job.caution(f"The recording or address behind {arm} is not the one that the record's run had.")
    changed = [part for part in _DATA if part in recorded and recorded[part] != now[part]]
    if NO_CORPUS in (recorded.get("corpus"), now["corpus"]):  # one of the two read none
        changed = [part for part in changed if part != "corpus"]
    if "cases" in changed:
        changed = [part for part in changed if part != "questions"]
    if changed:
        job.caution(
            f"The {' and the '.join(_DATA[part] for part in changed)} differ from those that the record's run had "
            f"(its fingerprints: {', '.join(changed)}), so the figures of the two are not comparable."
        )


def name_unfair_prompts(job: Job) -> None:
    question = job.cases[0].question
    if question.inputs and all(arm.settings.is_closed_book for arm in job.arms):
        return  # the table's inputs may well be the context that the prompt speaks of
    for arm in (arm for arm in job.arms if arm.settings.is_closed_book and arm.system.role.model.generates):
        if words := job.experiment.benchmark.presumed_context(question):
            problem = (
                f"Its prompt says '{words}', and it is given no context. Word benchmark.prompt for it too, "
                "under {% if closed_book %}."
            )
            job.state.arms[arm.name].unfair_prompt = problem
            job.state.arms[arm.name].cautions.append(f"{arm.name} may know more than it says. {problem}")
