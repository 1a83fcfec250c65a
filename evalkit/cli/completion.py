"""`evalkit -sc`: tab completion, by Hydra's protocol."""

import os
import shlex
from collections.abc import Sequence

import click

from evalkit.cli.hydra_flags import CONFIG_FLAG_NAMES
from evalkit.cli.program import DEFAULT_COMMAND, evalkit
from evalkit.config.completion import completions, print_script
from evalkit.errors import ConfigError


def shell_completion(arguments: Sequence[str]) -> None:
    """Print a shell's script for `install=SHELL` or `uninstall=SHELL`, or the candidates for `query=SHELL`."""
    action, _, shell = arguments[0].partition("=") if len(arguments) == 1 else ("", "", "")
    if action in ("install", "uninstall"):
        print_script(action, shell)
    elif action == "query":
        line = os.environ.get("COMP_LINE", "")
        point = os.environ.get("COMP_POINT", "")
        candidates = _candidates(line[: int(point)] if point.isdigit() else line)
        print(*candidates, sep="\n" if shell == "fish" else " ")
    else:
        raise ConfigError('--shell-completion takes install=SHELL, as in: eval "$(evalkit -sc install=bash)"')


def _candidates(line: str) -> list[str]:
    """What can stand in place of the line's last word. Where there is nothing, the shell offers file names."""
    try:
        _, *earlier, word = [*shlex.split(line), *([""] if line.endswith(" ") else [])]
    except ValueError:  # an open quote, or only the program's name
        return []
    verb = earlier[0] if earlier and earlier[0] in evalkit.commands else DEFAULT_COMMAND
    parameters = evalkit.commands[verb].params
    options = {name: p for p in parameters if isinstance(p, click.Option) and not p.hidden for name in p.opts}
    if word.startswith("-"):
        return sorted(name for name in (*options, "--help") if name.startswith(word))
    if earlier and (option := options.get(earlier[-1])) and not option.is_flag:
        return [choice for choice in getattr(option.type, "choices", ()) if choice.startswith(word)]
    paths = [p for p in parameters if isinstance(p, click.Argument) and p.name != "overrides"]
    typed_paths = [item for item in earlier[1:] if "=" not in item and not item.startswith("-")]
    if len(typed_paths) < len(paths) or not any(p.name == "overrides" for p in parameters):
        return []
    verbs = [] if earlier else [name for name in evalkit.commands if name != DEFAULT_COMMAND]
    for_hydra = [
        item
        for before, item in zip(["", *earlier], earlier, strict=False)
        if "=" in item or item in CONFIG_FLAG_NAMES or before in CONFIG_FLAG_NAMES
    ]
    return [*sorted(name for name in verbs if name.startswith(word)), *completions(for_hydra, word)]
