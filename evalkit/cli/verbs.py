"""The commands, by name."""

from collections.abc import Callable
from pathlib import Path

from evalkit.cli import launch, listing
from evalkit.cli.arguments import Parser


def replay(arguments: list[str]) -> int:
    parser = Parser("run")
    parser.add_argument("record", type=Path, metavar="FILE.yaml")
    options, overrides = parser.parse_known_args(arguments)
    record = options.record / "experiment.yaml" if options.record.is_dir() else options.record
    return launch.start(overrides, record).status


VERBS: dict[str, Callable[[list[str]], int]] = {
    "run": replay,
    "list": listing.list_options,
    "models": listing.list_models,
}
