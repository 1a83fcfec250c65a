"""The command line: it parses arguments, prints, and sets the exit status. The work is in `workflows`."""

import io
import sys
import traceback
from collections.abc import Sequence

import click

from evalkit.cli.commands import DEFAULT_COMMAND, evalkit
from evalkit.cli.hydra_flags import CONFIG_FLAG_NAMES
from evalkit.errors import BAD_INPUT, DONE, INCOMPLETE, ConfigError, EvalkitError, file_problem, suggest
from evalkit.plugins import blaming_plugins
from evalkit.progress import say
from evalkit.secrets import redact

_BEFORE_A_COMMAND = ("-m", "--multirun", "--full", "-h", "--help")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status. Bad input gives a message, never a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a legacy console cannot show every character
    try:
        arguments = _command_first(list(sys.argv[1:] if argv is None else argv))
        # Not click's own `main`, which would turn Ctrl-C and a closed pipe into exit status 1.
        with blaming_plugins(), evalkit.make_context("evalkit", arguments) as context:
            return evalkit.invoke(context) or DONE
    except click.exceptions.Exit as done:  # after --help or --version
        return done.exit_code
    except click.UsageError as error:
        usage = error.ctx.get_usage() if error.ctx else "See evalkit --help."
        say(f"Error: {error.format_message()}\n{usage}")
        return BAD_INPUT
    except EvalkitError as error:
        say(f"Error: {error}")
        return error.status
    except KeyboardInterrupt:
        say("Interrupted.")
        return INCOMPLETE
    except BrokenPipeError:
        return INCOMPLETE
    except OSError as error:
        say(f"Error: {file_problem(error)}")
        return BAD_INPUT
    except Exception:  # Python would exit with 1, which is a failed gate's status
        # It may quote a secret, and standard error is often a saved log.
        sys.stderr.write(redact(traceback.format_exc()))
        say(
            "Error: that was unexpected. If the config names a class of your own, check it against docs/extending.md."
        )
        return BAD_INPUT


def _command_first(arguments: list[str]) -> list[str]:
    """Put the command's name first. Overrides with no command are a run, and `help` is `--help`."""
    if arguments == ["--version"]:
        return arguments
    if not arguments or arguments[0] == "help":
        arguments = [*arguments[1:], "--help"]
    position = 0
    while position < len(arguments) and arguments[position] in (*_BEFORE_A_COMMAND, *CONFIG_FLAG_NAMES):
        position += 2 if arguments[position] in CONFIG_FLAG_NAMES else 1
    word = arguments[position] if position < len(arguments) else ""
    if word in evalkit.commands:
        return [arguments.pop(position), *arguments]
    if word.isalpha():
        verbs = evalkit.commands.keys() - {DEFAULT_COMMAND}
        raise ConfigError(f"There is no command '{word}'. {suggest(word, verbs)}")
    return ["--help"] if {"-h", "--help"} & set(arguments) else [DEFAULT_COMMAND, *arguments]
