"""The commands. Each one's docstring is its help page, and each returns its exit status.

A command imports its workflow only when it runs, so that help and config errors come at once.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from evalkit.errors import DONE, GATE_FAILED, INCOMPLETE
from evalkit.progress import say

DEFAULT_COMMAND = "OVERRIDES"  # the one that runs when no command is named
_EPILOG = """\b
An override picks an option (scenario=single) or sets a key (system.top_k=5).
With overrides and with `run`, -m sweeps them, and --cfg prints the resolved experiment without running it.
`evalkit COMMAND --help` explains one command.
Exit status: 0 done; 1 a gate failed; 2 bad config or input; 3 incomplete, and resumable.
"""


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Accept the start of a long flag in place of the flag, if no other flag starts so."""
        flags = [flag for parameter in self.get_params(ctx) for flag in parameter.opts]

        def spelled_out(argument: str) -> str:
            start, equals, value = argument.partition("=")
            matches = [flag for flag in flags if flag.startswith(start)]
            is_abbreviation = start.startswith("--") and start != "--" and len(matches) == 1
            return matches[0] + equals + value if is_abbreviation else argument

        return super().parse_args(ctx, list(map(spelled_out, args)))

    def get_usage(self, ctx: click.Context) -> str:
        return super().get_usage(ctx).replace(f"evalkit {DEFAULT_COMMAND} ", "evalkit ")


class _Commands(click.Group):
    command_class = _Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of this file, not by name


@click.group(
    cls=_Commands,
    epilog=_EPILOG,
    options_metavar="",
    subcommand_metavar="[COMMAND] [ARGUMENTS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="evalkit", message="evalkit %(version)s")
def evalkit() -> None:
    """Is this RAG system better than that alternative, by how much, and at what price?

    \b
    Start here:
      evalkit +benchmark=demo                                  no key and no network
      evalkit generate documents golden.xlsx model=extractive  questions from your own documents
      evalkit audit logs.jsonl                                 what went wrong in your service's logs?
      evalkit plan +benchmark=mmlongbench benchmark.limit=20   what would it cost?
      evalkit +benchmark=mmlongbench benchmark.limit=20        needs OPENROUTER_API_KEY
      evalkit -m +benchmark=demo ingest=text,ocr               a sweep, with one report
      evalkit init                                             a starter for your own service
    """
    from evalkit.config.invocation import read_env_file

    read_env_file()


def _path(name: str, metavar: str, **options: Any) -> Callable[[Any], Any]:
    return click.argument(name, metavar=metavar, type=Path, **options)


_overrides = click.argument("overrides", nargs=-1)
_sweep = click.option(
    "-m", "--multirun", "sweep", is_flag=True, help="Sweep every key that lists values: a,b,c."
)
# A folder cannot be swept. The flag is taken so that the error can say what to do instead.
_refused_sweep = click.option("-m", "--multirun", "sweep", is_flag=True, hidden=True)
_cfg = click.option("--cfg", is_flag=True, help="Print the resolved experiment, and do not run it.")


def _arguments(overrides: tuple[str, ...], sweep: bool) -> list[str]:
    return ["-m", *overrides] if sweep else list(overrides)


def _run_or_print(arguments: list[str], record: Path | None, cfg: bool) -> int:
    from evalkit.workflows import run as workflow

    if cfg:
        sys.stdout.write(workflow.resolved_config(arguments, record))
        return DONE
    result = workflow.run(arguments, record)
    result.show()
    return result.status


def _print_plan(arguments: list[str]) -> int:
    from evalkit.views.plan import plan_blocks
    from evalkit.views.text import terminal
    from evalkit.workflows import prepare

    lines, sizes = prepare.plan(arguments)
    print(terminal(plan_blocks(lines, f"Plan for {' or '.join(f'{size:,}' for size in sizes)} cases")))
    return DONE


@evalkit.command(DEFAULT_COMMAND)
@_overrides
@_sweep
@_cfg
def start(overrides: tuple[str, ...], sweep: bool, cfg: bool) -> int:
    """Run an experiment; with -m, a sweep."""
    return _run_or_print(_arguments(overrides, sweep), None, cfg)


_plan = click.option("--plan", "only_plan", is_flag=True, help="Estimate the cost, and spend nothing.")


@evalkit.command()
@_path("documents", "DOCUMENTS")
@_path("out", "OUT")
@_overrides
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
        from evalkit.views.text import terminal

        lines, sentence = workflow.plan_generation(documents, out, n, overrides)
        print(f"{terminal(plan_blocks(lines, 'Plan'))}\n{sentence}")
        return DONE
    result = workflow.generate(documents, out, n, overrides)
    result.show()
    return result.status


@evalkit.command()
@_path("logs", "LOGS")
@_overrides
@click.option("--export", type=Path, metavar="FILE", help="Write the failures as the start of a golden set.")
@_plan
def audit(logs: Path, overrides: tuple[str, ...], export: Path | None, only_plan: bool) -> int:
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
    result.show()
    if exported:
        print(exported)
    return result.status


@evalkit.command()
@_path("record", "FILE.yaml")
@_overrides
@_sweep
@_cfg
def run(record: Path, overrides: tuple[str, ...], sweep: bool, cfg: bool) -> int:
    """Replay an experiment record in a new folder.

    FILE.yaml is a run's experiment.yaml, or the run's folder. Model replies that are already paid for are
    reused. An override that picks a group's option replaces that whole section.

    \b
      evalkit run outputs/first/experiment.yaml run.label=again
    """
    return _run_or_print(_arguments(overrides, sweep), record, cfg)


@evalkit.command()
@_overrides
@_sweep
def plan(overrides: tuple[str, ...], sweep: bool) -> int:
    """Estimate calls, tokens and cost, and spend nothing.

    It takes the overrides of a run or a sweep. It downloads the dataset and reads its files if need be.

    \b
      evalkit plan +benchmark=mmlongbench benchmark.limit=20
    """
    return _print_plan(_arguments(overrides, sweep))


@evalkit.command()
@_overrides
@_sweep
def warm(overrides: tuple[str, ...], sweep: bool) -> int:
    """Download and ingest, and ask no question.

    It pays for picture descriptions, summaries and embeddings, within run.budget_usd, and runs then reuse them.

    \b
      evalkit warm +benchmark=mmlongbench ingest=vision run.budget_usd=5
    """
    from evalkit.views.readiness import warmed_blocks
    from evalkit.views.text import terminal
    from evalkit.workflows import prepare

    spending, unready = prepare.warm(_arguments(overrides, sweep))
    print(terminal(warmed_blocks(spending, unready)))
    return INCOMPLETE if unready else DONE


@evalkit.command()
@_overrides
@_sweep
def status(overrides: tuple[str, ...], sweep: bool) -> int:
    """Say whether the download and ingest are done.

    The exit status is 3 if `evalkit warm`, with the same overrides, has work left to do.

    \b
      evalkit status +benchmark=mmlongbench ingest=vision
    """
    from evalkit.views.readiness import status_blocks
    from evalkit.views.text import terminal
    from evalkit.workflows import prepare

    jobs = prepare.status(_arguments(overrides, sweep))
    for experiment, parts in jobs:
        print(terminal(status_blocks(experiment, parts)))
    if all(part.ready for _, parts in jobs for part in parts):
        return DONE
    print("\nTo get ready, run `evalkit warm` with the same overrides.")
    return INCOMPLETE


@evalkit.command()
@_overrides
@_sweep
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
@_path("directory", "DIR")
@_overrides
@_refused_sweep
def resume(directory: Path, overrides: tuple[str, ...], sweep: bool) -> int:
    """Finish a run or a sweep, and retry its failures.

    Overrides may change only how it runs, such as the budget, the concurrency or the retries.

    \b
      evalkit resume outputs/first run.budget_usd=20
      evalkit resume outputs/first run.release_assumed=true
    """
    from evalkit.workflows import resume as workflow

    result = workflow.resume(directory, _arguments(overrides, sweep))
    result.show()
    return result.status


@evalkit.command()
@_path("directory", "DIR")
@_overrides
@_refused_sweep
def rescore(directory: Path, overrides: tuple[str, ...], sweep: bool) -> int:
    """Score the saved replies again, and ask no system.

    Overrides may change the scorers, checks, judge and primary metric. Only a judge costs money.

    \b
      evalkit rescore outputs/first judge=correctness
    """
    from evalkit.workflows import resume as workflow

    result = workflow.rescore(directory, _arguments(overrides, sweep))
    result.show()
    return result.status


@evalkit.command()
@_path("directories", "DIR...", nargs=-1, required=True)
@click.option("--out", type=Path, metavar="DIR", help="Where to write a report over several runs.")
@click.option("--baseline", metavar="JOB/ARM", help="Compare each row with this one alone, not in all pairs.")
def report(directories: tuple[Path, ...], out: Path | None, baseline: str | None) -> int:
    """Write the report of a run, or one over several.

    Each DIR is a run, a sweep, or a folder with runs under it. The shards of a run are merged.

    \b
      evalkit report outputs/first outputs/second --out outputs/both
    """
    from evalkit.workflows import report as workflow

    result = workflow.report(directories, out, baseline)
    print(result.report)
    return result.status


@evalkit.command()
@_path("directory", "DIR")
@_path("file", "FILE.json")
def baseline(directory: Path, file: Path) -> int:
    """Save a run's scores as a baseline, to commit.

    The file has a score for each case and arm, and no replies.

    \b
      evalkit baseline outputs/first baseline.json
    """
    from evalkit.workflows.gate import save_baseline

    save_baseline(directory, file)
    print(f"Wrote {file}. Commit it, and gate with: evalkit compare {file} DIR")
    return DONE


@evalkit.command()
@_path("baseline", "BASELINE")
@_path("directory", "DIR")
@click.argument("overrides", nargs=-1, metavar="[gate.KEY=VALUE]...")
@click.option(
    "--markdown", type=Path, metavar="FILE", help="Where to write the result. Default: DIR/gate.md."
)
@click.option("--junit", type=Path, metavar="FILE", help="The same, as JUnit XML. Default: DIR/gate.xml.")
def compare(
    baseline: Path, directory: Path, overrides: tuple[str, ...], markdown: Path | None, junit: Path | None
) -> int:
    """Gate a run against a baseline.

    BASELINE is a file from `evalkit baseline`, or a run's folder. The exit status is 1 if the gate fails.

    \b
      evalkit compare baseline.json outputs/second gate.tolerance=0.03
    """
    from evalkit.views.gate import gate_blocks
    from evalkit.views.text import terminal
    from evalkit.workflows import gate

    result = gate.compare(baseline, directory, overrides, markdown, junit)
    print(terminal(gate_blocks(result)))
    return DONE if result.passed else GATE_FAILED


@evalkit.command()
@_path("directory", "DIR")
@_path("sheet", "[FILLED_SHEET]", required=False)
@click.option(
    "--n", "per_arm", default=100, metavar="N", show_default=True, help="Replies to export for each arm."
)
def label(directory: Path, sheet: Path | None, per_arm: int) -> int:
    """Check a run's judge against your own labels.

    Without a sheet, it writes one with a random sample of replies. With the sheet filled in, it adds the
    labels to the run, and reports how far the judge agrees.

    \b
      evalkit label outputs/first
      evalkit label outputs/first outputs/first/labels.xlsx
    """
    from evalkit.workflows import label as workflow
    from evalkit.workflows.opening import open_run
    from evalkit.workflows.report import report_run

    run = open_run(directory)
    if sheet is None:
        print(workflow.export_sheet(run, max(1, per_arm)))
        return DONE
    say(workflow.import_sheet(run, sheet))
    result = report_run(run)
    print(result.report)
    return result.status


@evalkit.command("import")
@_path("file", "FILE")
@_path("directory", "DIR")
def import_(file: Path, directory: Path) -> int:
    """Turn a raw.jsonl of surfsense_evals into a run folder.

    Its arms and grades are kept. The run can be reported and compared, but not resumed or rescored.

    \b
      evalkit import raw.jsonl outputs/imported
    """
    from evalkit.workflows.import_run import import_run
    from evalkit.workflows.report import report_run

    result = report_run(import_run(file, directory))
    print(result.report)
    return result.status


@evalkit.command()
@_path("directory", "[DIR]", default=".")
def init(directory: Path) -> int:
    """Write a starter project for your own service.

    It has a small golden set, two documents, an experiment and a service's config. It overwrites nothing.

    \b
      evalkit init my-eval
    """
    from evalkit.workflows.starter import write_starter

    for path in write_starter(directory):
        print(f"Wrote {path}")
    place = f"In {directory}, run" if directory != Path() else "Run"
    print(f"\n{place} it as it is:  evalkit +experiment=my-eval")
    print("Then describe your service in conf/system/my-bot.yaml, and add system=my-bot.")
    return DONE


@evalkit.command("list")
@click.argument("group", required=False)
def list_(group: str | None) -> int:
    """Show the options of one config group, or of all.

    Those in your project's conf/ folder are included.

    \b
      evalkit list scenario
    """
    from evalkit.views.listings import option_blocks
    from evalkit.views.text import terminal
    from evalkit.workflows.listing import list_options

    print(terminal(option_blocks(list_options(group))))
    return DONE


@evalkit.command()
@_overrides
@click.option("--grep", default="", metavar="TEXT", help="Show only the models with this in their names.")
def models(overrides: tuple[str, ...], grep: str) -> int:
    """Show a provider's models, with their prices.

    The provider is OpenRouter, unless an override chooses another.

    \b
      evalkit models --grep sonnet
    """
    from evalkit.views.listings import model_table
    from evalkit.views.text import terminal
    from evalkit.workflows.listing import list_models

    url, found = list_models(overrides, grep)
    if found:
        print(terminal([model_table(found)]))
    else:
        print(f"{url} lists no model with '{grep}' in its name." if grep else f"{url} lists no models.")
    return DONE
