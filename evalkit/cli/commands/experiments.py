"""The commands that prepare, run or go on with an experiment."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from evalkit.cli.hydra_flags import Look, look_flags, overrides_argument
from evalkit.cli.program import (
    DEFAULT_COMMAND,
    evalkit,
    full_flag,
    path_argument,
    refused_sweep_flag,
    sweep_flag,
)
from evalkit.errors import DONE, INCOMPLETE
from evalkit.progress import printable, say


def _arguments(overrides: tuple[str, ...], sweep: bool) -> list[str]:
    return ["-m", *overrides] if sweep else list(overrides)


def _run_or_print(arguments: list[str], record: Path | None, look: Look, full: bool) -> int:
    if look.shell_completion:
        from evalkit.cli.completion import shell_completion

        shell_completion(arguments)
        return DONE
    if (text := look.text(arguments, record)) is not None:
        sys.stdout.write(text)
        return DONE
    from evalkit.workflows import run as workflow

    result = workflow.run([*arguments, *(["--run"] if look.only_run else [])], record)
    result.show(full)
    return result.status


def _print_plan(arguments: list[str]) -> int:
    from evalkit.views.plan import plan_blocks
    from evalkit.views.terminal import terminal
    from evalkit.workflows import prepare

    lines, sizes = prepare.plan(arguments)
    print(terminal(plan_blocks(lines, f"Plan for {' or '.join(f'{size:,}' for size in sizes)} cases")))
    return DONE


@evalkit.command(DEFAULT_COMMAND)
@overrides_argument
@sweep_flag
@look_flags
@full_flag
def start(overrides: tuple[str, ...], sweep: bool, look: Look, full: bool) -> int:
    """Run an experiment; with -m, a sweep."""
    return _run_or_print(_arguments(overrides, sweep), None, look, full)


_plan = click.option("--plan", "only_plan", is_flag=True, help="Estimate the cost, and spend nothing.")


@evalkit.command()
@path_argument("documents", "DOCUMENTS")
@path_argument("out", "OUT")
@overrides_argument
@click.option(
    "--n", type=click.IntRange(1), metavar="N", help="How many questions. Default: 50, or as before."
)
@_plan
def generate(documents: Path, out: Path, overrides: tuple[str, ...], n: int | None, only_plan: bool) -> int:
    """Write a golden set from a folder of documents.

    OUT ends in .xlsx, .csv or .jsonl. Running it again keeps your edits and deletions. Steer it with
    generate.kinds, generate.audience and generate.examples.

    \b
      evalkit generate documents golden.xlsx model=extractive    fill-the-gap questions, with no key
      evalkit generate documents golden.xlsx --n 100 run.budget_usd=3
    """
    from evalkit.workflows import generate as workflow

    if only_plan:
        from evalkit.views.plan import plan_blocks
        from evalkit.views.terminal import terminal

        lines, sentence = workflow.plan_generation(documents, out, n, overrides)
        print(f"{terminal(plan_blocks(lines, 'Plan'))}\n{sentence}")
        return DONE
    result = workflow.generate(documents, out, n, overrides)
    result.show()
    return result.status


@evalkit.command()
@path_argument("logs", "LOGS")
@overrides_argument
@click.option("--export", type=Path, metavar="FILE", help="Write the failures as the start of a golden set.")
@_plan
@full_flag
def audit(logs: Path, overrides: tuple[str, ...], export: Path | None, only_plan: bool, full: bool) -> int:
    """Sort logged answers by what went wrong, with no gold.

    LOGS is a table of questions, answers and contexts or, to export again, an audit's folder. Name unusual
    columns with benchmark.columns.question, .answer and .contexts. With no judge_model, only rules are used.

    \b
      evalkit audit logs.jsonl
      evalkit audit logs.jsonl judge_model=openai/gpt-5.4-mini --export failures.xlsx
    """
    from evalkit.workflows import audit as workflow
    from evalkit.workflows.opening import open_run
    from evalkit.workflows.run import run as run_workflow

    if export:
        workflow.check_export(export)
    if export and logs.is_dir() and not (overrides or only_plan):
        print(workflow.export_failures(open_run(logs), export))
        return DONE
    arguments = workflow.audit_arguments(logs, overrides)
    if only_plan:
        return _print_plan(arguments)
    result = run_workflow(arguments)
    exported = export and result.report and workflow.export_failures(open_run(result.directory), export)
    result.show(full)
    if exported:
        print(exported)
    return result.status


def _print_tuning_plan(arguments: Sequence[str]) -> int:
    from evalkit.views.plan import plan_blocks
    from evalkit.views.terminal import terminal
    from evalkit.workflows.tune import plan_tuning

    lines, sentences = plan_tuning(arguments)
    print(terminal(plan_blocks(lines, "Plan")), *map(printable, sentences), sep="\n")
    return DONE


@evalkit.command()
@overrides_argument
@refused_sweep_flag
@_plan
@full_flag
def tune(overrides: tuple[str, ...], sweep: bool, only_plan: bool, full: bool) -> int:
    """Find a sweep's best setting, and prove it on unseen cases.

    It takes a sweep's overrides, after an experiment record if you name one. Weak settings are dropped after a
    few cases. The winner is written to best.yaml, and held against what would run without the sweep.

    \b
      evalkit tune +experiment=my-eval system.chunk_size=400,800,1600 system.top_k=1,3,5
      evalkit tune +experiment=my-eval 'system.top_k=range(1,20)' tune.max_context_chars=3000
      evalkit tune +experiment=my-eval model=openai/gpt-5.4-mini,openai/gpt-6.1-sol tune.aim=cheapest
    """
    from evalkit.workflows import tune as workflow

    if only_plan:
        return _print_tuning_plan(overrides)
    result = workflow.tune(overrides)
    result.show(full)
    return result.status


@evalkit.command()
@path_argument("record", "FILE.yaml")
@overrides_argument
@sweep_flag
@look_flags
@full_flag
def run(record: Path, overrides: tuple[str, ...], sweep: bool, look: Look, full: bool) -> int:
    """Replay an experiment record in a new folder.

    FILE.yaml is the experiment.yaml of a run or of a sweep, or its folder. Model replies that are already paid for are
    reused. An override that picks a group's option replaces that whole section.

    \b
      evalkit run outputs/first/experiment.yaml run.label=again
    """
    return _run_or_print(_arguments(overrides, sweep), record, look, full)


@evalkit.command()
@overrides_argument
@sweep_flag
def plan(overrides: tuple[str, ...], sweep: bool) -> int:
    """Estimate calls, tokens and cost, and spend nothing.

    It takes the overrides of a run or a sweep, or `tune` and those of a tuning.
    It downloads the dataset and reads its files if need be.

    \b
      evalkit plan +benchmark=mmlongbench benchmark.limit=20
    """
    if overrides[:1] == ("tune",):
        return _print_tuning_plan(overrides[1:])
    return _print_plan(_arguments(overrides, sweep))


@evalkit.command()
@overrides_argument
@sweep_flag
def warm(overrides: tuple[str, ...], sweep: bool) -> int:
    """Download and ingest, and ask no question.

    It pays for picture descriptions, summaries and embeddings, within run.budget_usd, and runs then reuse them.

    \b
      evalkit warm +benchmark=mmlongbench ingest=vision run.budget_usd=5
    """
    from evalkit.views.readiness import warmed_blocks
    from evalkit.views.terminal import terminal
    from evalkit.workflows import prepare

    spending, unready = prepare.warm(_arguments(overrides, sweep))
    print(terminal(warmed_blocks(spending, unready)))
    return INCOMPLETE if unready else DONE


@evalkit.command()
@overrides_argument
@sweep_flag
def status(overrides: tuple[str, ...], sweep: bool) -> int:
    """Say whether the download and ingest are done.

    The exit status is 3 if `evalkit warm`, with the same overrides, has work left to do.

    \b
      evalkit status +benchmark=mmlongbench ingest=vision
    """
    from evalkit.views.readiness import status_blocks
    from evalkit.views.terminal import terminal
    from evalkit.workflows import prepare

    jobs = prepare.status(_arguments(overrides, sweep))
    for experiment, parts in jobs:
        print(terminal(status_blocks(experiment, parts)))
    if all(part.ready for _, parts in jobs for part in parts):
        return DONE
    print("\nTo get ready, run `evalkit warm` with the same overrides.")
    return INCOMPLETE


@evalkit.command()
@overrides_argument
@sweep_flag
@click.option("--all", "whole_suite", is_flag=True, help="Delete those of the whole suite.")
def teardown(overrides: tuple[str, ...], sweep: bool, whole_suite: bool) -> int:
    """Delete the spaces that an experiment made on a server.

    Run folders and the data store are left as they are.

    \b
      evalkit teardown suite=medical system=surfsense --all
    """
    from evalkit.workflows import prepare

    deleted = prepare.teardown(_arguments(overrides, sweep), whole_suite)
    lines = [f"Deleted {name}; the server confirms that it is gone." for name in deleted]
    say("\n".join(lines) or "Nothing that evalkit made for this experiment is on a server.")
    return DONE


@evalkit.command()
@path_argument("directory", "DIR")
@overrides_argument
@refused_sweep_flag
@full_flag
def resume(directory: Path, overrides: tuple[str, ...], sweep: bool, full: bool) -> int:
    """Finish a run, a sweep or a tuning, and retry its failures.

    Overrides may change only how it runs, such as the budget, the concurrency or the retries.

    \b
      evalkit resume outputs/first run.budget_usd=20
      evalkit resume outputs/first run.release_assumed=true
    """
    from evalkit.workflows import resume as workflow

    result = workflow.resume(directory, _arguments(overrides, sweep))
    result.show(full)
    return result.status


@evalkit.command()
@path_argument("directory", "DIR")
@overrides_argument
@refused_sweep_flag
@full_flag
def rescore(directory: Path, overrides: tuple[str, ...], sweep: bool, full: bool) -> int:
    """Score the saved replies again, and ask no system.

    Overrides may change the scorers, checks, judge and primary metric. Only a judge costs money.

    \b
      evalkit rescore outputs/first judge=correctness
    """
    from evalkit.workflows import resume as workflow

    result = workflow.rescore(directory, _arguments(overrides, sweep))
    result.show(full)
    return result.status
