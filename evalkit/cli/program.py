"""The `evalkit` program, and the arguments that its commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from evalkit.cli.hydra_flags import HydraOption, with_bare_values

DEFAULT_COMMAND = "OVERRIDES"  # the one that runs when no command is named
_EPILOG = """\b
An override picks an option (scenario=single) or sets a key (system.top_k=5).
With overrides and with `run`, -m sweeps them, and --cfg prints the resolved experiment without running it.
Hydra's other flags work too, such as --cfg job, --info and -cd; --hydra-help lists them.
A report is printed in brief; --full prints all of it. `evalkit COMMAND --help` explains one command.
Exit status: 0 done; 1 a gate failed; 2 bad config or input; 3 incomplete, and resumable.
"""


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Accept the start of a long flag in place of the flag, if no other flag starts so."""
        flags = [flag for p in self.get_params(ctx) if not isinstance(p, HydraOption) for flag in p.opts]

        def spelled_out(argument: str) -> str:
            start, equals, value = argument.partition("=")
            matches = [flag for flag in flags if flag.startswith(start)]
            is_abbreviation = start.startswith("--") and start != "--" and len(matches) == 1
            return matches[0] + equals + value if is_abbreviation else argument

        return super().parse_args(ctx, with_bare_values(list(map(spelled_out, args))))

    def get_usage(self, ctx: click.Context) -> str:
        return super().get_usage(ctx).replace(f"evalkit {DEFAULT_COMMAND} ", "evalkit ")


class _Commands(click.Group):
    command_class = _Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # as they were declared, not by name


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
      evalkit tune +benchmark=demo system.top_k=1,2,3,5        the best setting, proved on unseen cases
      evalkit init                                             a starter for your own service
    """
    from evalkit.config.invocation import read_env_file

    read_env_file()


def path_argument(name: str, metavar: str, **options: Any) -> Callable[[Any], Any]:
    return click.argument(name, metavar=metavar, type=Path, **options)


sweep_flag = click.option(
    "-m", "--multirun", "sweep", is_flag=True, help="Sweep every key that lists values: a,b,c."
)
# A folder cannot be swept. The flag is taken so that the error can say what to do instead.
refused_sweep_flag = click.option("-m", "--multirun", "sweep", is_flag=True, hidden=True)
full_flag = click.option("--full", is_flag=True, help="Print all of the report, and not only its summary.")
