"""The commands, by name."""

from collections.abc import Callable

from evalkit.cli import listing, preparing, rerunning

VERBS: dict[str, Callable[[list[str]], int]] = {
    "run": rerunning.replay,
    "resume": rerunning.resume,
    "rescore": rerunning.rescore,
    "plan": preparing.plan,
    "list": listing.list_options,
    "models": listing.list_models,
}
