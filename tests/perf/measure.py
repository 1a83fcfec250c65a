"""Whole-process measurements. POSIX only."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from statistics import median

BUDGET = "run.budget_usd=1000"  # more than any benchmark spends


def free_within_a_budget(section):
    """Overrides for a local model under a budget, which needs a price."""
    return [f"{section}.price.input=0", f"{section}.price.output=0", BUDGET]


@dataclass
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float


def measure(command, cwd):
    env = {name: value for name, value in os.environ.items() if not name.startswith("EVAL_")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        started = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], cwd=cwd, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        if status:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read()[-2000:]}")
    return Cost(
        usage.ru_utime + usage.ru_stime,
        wall,
        usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    )


def in_turn(rounds, *commands):
    """Median costs. The commands alternate, so that all meet the same noise; each starts in an empty folder."""
    costs = [[] for _ in commands]
    for _ in range(rounds):
        for command, found in zip(commands, costs, strict=True):
            with tempfile.TemporaryDirectory() as folder:
                found.append(measure(command, folder))
    return [
        Cost(*(median(getattr(c, name) for c in found) for name in ("cpu_s", "wall_s", "peak_mb")))
        for found in costs
    ]


def show(work, measured, target, unit, detail=""):
    """Print a row of a Markdown table. `target` is None for a figure that has none."""
    held = " | " if target is None else f"{target}{unit} | {'met' if measured <= target else 'MISSED'}"
    print(f"| {work} | {measured:.{2 if unit == '×' else 0}f}{unit} | {held} | {detail} |", flush=True)


def show_ratio(work, seconds, floor_seconds, target, floor="floor"):
    show(work, seconds / floor_seconds, target, "×", f"{seconds:.2f} s, {floor} {floor_seconds:.2f} s")
