"""Commands that take an experiment's overrides, and ask no question."""

from evalkit.cli.launch import understand
from evalkit.cli.overrides import key_of
from evalkit.engine import upkeep
from evalkit.engine.plan import Plan, plan_only
from evalkit.engine.stages import run_async
from evalkit.errors import DONE, INCOMPLETE
from evalkit.progress import say
from evalkit.report.blocks import Heading, Lines, Table, money
from evalkit.report.plan import plan_blocks
from evalkit.report.text import terminal


def plan(arguments: list[str]) -> int:
    request = understand(arguments)
    lines: Plan = {}
    counted: set[str] = set()
    sizes = set()
    for number, (job, experiment) in enumerate(request.jobs):
        varied = [
            item.lstrip("+")
            for item in job.overrides
            if any(item not in other.overrides for other, _ in request.jobs)
        ]
        prefix = f"{number} {' '.join(sorted(varied, key=key_of))}: " if request.sweep_directory else ""
        cases, planned = run_async(plan_only(experiment, counted))
        sizes.add(cases)
        lines |= {prefix + name: line for name, line in planned.items()}
    print(
        terminal(plan_blocks(lines, f"Plan for {' or '.join(f'{size:,}' for size in sorted(sizes))} cases"))
    )
    return DONE


def warm(arguments: list[str]) -> int:
    spent, unready = 0.0, []
    for _, experiment in understand(arguments).jobs:
        cap = experiment.run.budget_usd
        left = None if cap is None else cap - spent
        cost, parts = run_async(
            upkeep.warm(experiment, lambda lines: say(terminal(plan_blocks(lines, "Plan"))), left)
        )
        spent += cost
        unready += [f"NOT READY: {part.part}: {part.detail}." for part in parts]
    print(terminal([Lines([*(unready or ["Ready."]), f"evalkit's own model calls cost {money(spent)}."])]))
    return INCOMPLETE if unready else DONE


def status(arguments: list[str]) -> int:
    ready = True
    for _, experiment in understand(arguments).jobs:
        parts = run_async(upkeep.status(experiment))
        rows = [[part.part, "ready" if part.ready else "NOT READY", part.detail] for part in parts]
        print(
            terminal(
                [
                    Heading(f"{experiment.benchmark.name} · {experiment.ingest.name}"),
                    Table(["part", "state", "detail"], rows),
                ]
            )
        )
        ready &= all(part.ready for part in parts)
    if not ready:
        print("\nTo get ready, run `evalkit warm` with the same overrides.")
    return DONE if ready else INCOMPLETE


def teardown(arguments: list[str]) -> int:
    jobs = understand([item for item in arguments if item != "--all"]).jobs
    deleted = [
        name
        for _, experiment in jobs
        for name in run_async(upkeep.teardown(experiment, "--all" in arguments))
    ]
    lines = [f"Deleted {name}; the server confirms that it is gone." for name in deleted]
    say("\n".join(lines) or "Nothing that evalkit made for this experiment is on a server.")
    return DONE
