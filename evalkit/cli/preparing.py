"""Commands that take an experiment's overrides, and ask no question."""

from evalkit.cli.launch import understand
from evalkit.cli.overrides import key_of
from evalkit.engine.plan import Plan, plan_only
from evalkit.engine.stages import run_async
from evalkit.errors import DONE
from evalkit.report.layout import plan_blocks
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
