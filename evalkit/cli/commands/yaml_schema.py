"""The command that helps an editor to complete and check config files."""

import json
from pathlib import Path

import click

from evalkit.cli.program import evalkit
from evalkit.errors import DONE


@evalkit.command()
@click.argument("group", default="experiment", metavar="[GROUP]")
def schema(group: str) -> int:
    """Print a JSON Schema of config files, for your editor.

    It fits an experiment's file and a run's experiment.yaml. With GROUP, it fits the files in conf/GROUP.

    \b
      evalkit schema > experiment.schema.json
      evalkit schema system > system.schema.json
    """
    from evalkit.config.schema import config_schema

    print(json.dumps(config_schema(Path.cwd(), group), indent=1))
    return DONE
