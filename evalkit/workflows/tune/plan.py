"""What a tuning would cost. Its first round is planned in full, and the later ones from a sample of cases."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from evalkit.benchmarks.dataset import Dataset
from evalkit.calls import Estimate
from evalkit.calls.pool import run_async
from evalkit.engine.experiment import Experiment
from evalkit.engine.job import dataset_for, open_job, session_for
from evalkit.engine.plan import Plan, make_plan, plan_ingest
from evalkit.engine.preparation import connect_models, prepare_scoring
from evalkit.errors import ConfigError
from evalkit.progress import say
from evalkit.stats.racing import Round, questions_in
from evalkit.text.figures import counted, money
from evalkit.views.tuning import aim_text, setting_text
from evalkit.workflows.prepare import show_plan as show_lines
from evalkit.workflows.tune.setup import Setup

_SAMPLED_CASES = 20
_FIGURES = ("calls", "paid", "unpriced", "input_tokens", "output_tokens", "likely_usd", "bound_usd")


class _Costs(NamedTuple):
    """One setting's estimates."""

    ingest: Estimate
    first_round: Estimate
    sample: Estimate  # of some held-out cases, whatever other settings share
    sampled: int


def _total(lines: Plan) -> Estimate:
    total = Estimate()
    for line in lines.values():
        total.add(line)
    return total


async def _costs(setup: Setup, experiment: Experiment, counted_keys: set[str]) -> _Costs:
    keys = counted_keys if experiment.run.reuse else set()
    async with (
        session_for(experiment, known=setup.known, planned_keys=keys) as session,
        open_job(replace(experiment, trial=None), dataset_for(experiment), session) as job,
    ):

        async def estimate(part: Dataset) -> Estimate:
            own = job.dataset.only(part.clusters(0))  # with this setting's prompts
            return _total(await make_plan(replace(job, clusters=own.clusters(0)), with_ingest=False))

        if any(arm.settings.context == "evidence" for arm in job.arms):
            await prepare_scoring(job)
        await connect_models(job)
        ingest = _total(await plan_ingest(job))
        first_round = await estimate(setup.cases(cases=setup.state.design.schedule[0][1]))
        session.planned_keys = set()
        sample = setup.cases(part="held_out", cases=_SAMPLED_CASES)
        return _Costs(ingest, first_round, await estimate(sample), len(sample.cases))


def _of_unknown_settings(costs: list[_Costs], settings: int, cases: int) -> Estimate:
    """The estimate for some of the settings: likely as the mean is, at least the cheapest and at most the dearest."""

    def per_case(figure: str) -> list[float]:
        return sorted(getattr(own.sample, figure) / own.sampled for own in costs)

    means = {figure: sum(per_case(figure)) / len(costs) * settings * cases for figure in _FIGURES}
    return Estimate(
        **{figure: value if figure.endswith("usd") else round(value) for figure, value in means.items()},  # type: ignore[arg-type]
        low_usd=sum(per_case("low_usd")[:settings]) * cases,
        high_usd=sum(per_case("high_usd")[-settings:]) * cases,
    )


def plan(setup: Setup) -> tuple[Plan, list[str]]:
    """A line for each round, and sentences on the aim and on what a sweep would take. It checks every setting."""
    design, keys = setup.state.design, set[str]()
    costs = {}
    for name, experiment in setup.trials.items():
        try:
            costs[name] = run_async(_costs(setup, experiment, keys))
        except ConfigError as error:
            raise ConfigError(f"With {setting_text(design.settings[name])}: {error}") from None
    every, rounds = list(costs.values()), [Round(*found) for found in design.schedule]
    lines = {"ingest": _total({name: own.ingest for name, own in costs.items()})}
    lines = {name: line for name, line in lines.items() if line != Estimate()}
    for number, (before, now) in enumerate(pairwise([None, *rounds]), 1):
        assert now
        lines[f"round {number}: {now.settings:,} on {now.cases:,} cases"] = (
            _of_unknown_settings(every, now.settings, now.cases - before.cases)
            if before
            else _total({name: own.first_round for name, own in costs.items()})
        )
    lines[f"held out: 2 on {design.held_out_cases:,} cases"] = _of_unknown_settings(
        every, 1, design.held_out_cases
    ).add(_of_unknown_settings([costs[design.current]], 1, design.held_out_cases))
    cases, current = design.search_cases + design.held_out_cases, setup.current
    grid = _total({name: own.first_round for name, own in list(costs.items())[: design.listed]})
    grid_usd = grid.likely_usd * cases / rounds[0].cases + lines.get("ingest", Estimate()).likely_usd
    asked = (questions_in(rounds) + 2 * design.held_out_cases) * current.run.repeats
    whole = design.listed * cases * current.run.repeats
    price = f", for about {money(grid_usd)}" if grid.likely_usd and not (grid.unpriced or grid.paid) else ""
    aim = aim_text(setup.options, current.primary, current.metrics[current.primary].share)
    sentences = [
        f"Tuning for {aim}. Your current setting is {setting_text(design.settings[design.current])}.",
        f"It will ask about {counted(asked, 'question')}. A sweep of the {design.listed:,} settings would ask "
        f"{whole:,}{price}.",
    ]
    if (cap := current.run.budget_usd) is not None and _total(lines).likely_usd > cap:
        sentences.append(
            f"Warning: run.budget_usd={cap:g} is less than the likely cost, so it may stop before it has chosen. "
            "A resume goes on from there; fewer settings, or benchmark.limit, cost less."
        )
    return lines, sentences


def show_plan(setup: Setup) -> None:
    """Show the plan on standard error, just before the first round."""
    lines, sentences = plan(setup)
    say("\n".join(sentences))
    show_lines(lines)
