"""The commands, by name. Each one's module is imported only when it is used."""

from collections.abc import Callable
from importlib import import_module

VERBS = {
    "run": "rerunning.replay",
    "resume": "rerunning.resume",
    "rescore": "rerunning.rescore",
    "plan": "preparing.plan",
    "warm": "preparing.warm",
    "status": "preparing.status",
    "teardown": "preparing.teardown",
    "report": "reporting.report",
    "baseline": "reporting.baseline",
    "compare": "reporting.compare",
    "label": "reporting.label",
    "import": "reporting.import_raw",
    "init": "starter.init",
    "list": "listing.list_options",
    "models": "listing.list_models",
}


def command(verb: str) -> Callable[[list[str]], int]:
    module, _, function = VERBS[verb].partition(".")
    return getattr(import_module(f"evalkit.cli.{module}"), function)
