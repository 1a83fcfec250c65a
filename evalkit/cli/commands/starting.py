"""The commands that help to start: a starter project, and what there is to choose from."""

from pathlib import Path

import click

from evalkit.cli.hydra_flags import overrides_argument
from evalkit.cli.program import (
    evalkit,
    path_argument,
)
from evalkit.errors import DONE


@evalkit.command()
@path_argument("directory", "[DIR]", default=".")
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
    from evalkit.views.terminal import terminal
    from evalkit.workflows.listing import list_options

    print(terminal(option_blocks(list_options(group))))
    return DONE


@evalkit.command()
@overrides_argument
@click.option("--grep", default="", metavar="TEXT", help="Show only the models with this in their names.")
def models(overrides: tuple[str, ...], grep: str) -> int:
    """Show a provider's models, with their prices.

    The provider is OpenRouter, unless an override chooses another.

    \b
      evalkit models --grep sonnet
    """
    from evalkit.views.listings import model_table
    from evalkit.views.terminal import terminal
    from evalkit.workflows.listing import list_models

    url, found = list_models(overrides, grep)
    if found:
        print(terminal([model_table(found)]))
    else:
        print(f"{url} lists no model with '{grep}' in its name." if grep else f"{url} lists no models.")
    return DONE
