"""Verbs and composition: the only place that knows Hydra's runtime."""

import io
import sys
from collections.abc import Sequence

from evalkit.errors import BAD_INPUT, DONE, INCOMPLETE, ConfigError, EvalkitError, suggest

HELP = """\
evalkit: is this RAG system better than that alternative, by how much, and at what price?

Start here
  evalkit +benchmark=demo                                   no key and no network
  evalkit plan +benchmark=mmlongbench benchmark.limit=20    what would it cost?
  evalkit +benchmark=mmlongbench benchmark.limit=20         needs OPENROUTER_API_KEY
  evalkit -m +benchmark=demo ingest=text,ocr                a sweep, with one report
  evalkit init [DIR]                                        a starter for your own service and questions

Commands
  evalkit OVERRIDES                   run an experiment; with -m, a sweep
  evalkit run FILE.yaml [OVERRIDES]   replay an experiment record
  evalkit plan OVERRIDES              calls, tokens and cost; spends nothing
  evalkit warm OVERRIDES              download and ingest only
  evalkit status OVERRIDES            whether that is done
  evalkit teardown OVERRIDES [--all]  delete this experiment's spaces on a server, or its whole suite's
  evalkit resume DIR [OVERRIDES]      finish a run or a sweep, retrying its failures
  evalkit rescore DIR [OVERRIDES]     score the saved replies again
  evalkit report DIR... [--out DIR]   one report over runs; --baseline ROW compares each with that row alone
  evalkit baseline DIR FILE.json      save a run's scores, to commit
  evalkit compare BASELINE DIR        the regression gate; takes gate.KEY=VALUE, --markdown, --junit
  evalkit label DIR [SHEET] [--n N]   export replies to label; given the filled sheet, check the judge
  evalkit import FILE DIR             a surfsense_evals raw.jsonl as a run folder
  evalkit list [GROUP]                the options of each config group
  evalkit models [--grep TEXT]        a provider's models, modalities and prices

An override picks an option (scenario=single) or sets a key (system.top_k=5).
Add --cfg to see the resolved experiment without running it.
Exit status: 0 done; 1 a gate failed; 2 bad config or input; 3 incomplete, and resumable.
"""


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a legacy console cannot show every character
    if not arguments or arguments == ["help"] or {"-h", "--help"} & set(arguments):
        print(HELP, end="")
        return DONE
    from evalkit.progress import say
    from evalkit.secrets import redact

    try:
        return _dispatch(arguments)
    except EvalkitError as error:
        say(f"Error: {redact(str(error))}")
        return error.status
    except KeyboardInterrupt:
        say("Interrupted.")
        return INCOMPLETE
    except BrokenPipeError:
        return INCOMPLETE
    except OSError as error:
        say(f"Error: {error}")
        return BAD_INPUT


def _dispatch(arguments: list[str]) -> int:
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(f"evalkit {version('evalkit')}")
        return DONE
    from evalkit.cli import launch
    from evalkit.cli.verbs import VERBS, command

    launch.read_env_file()
    verb = next((item for item in arguments if item not in launch.SWEEP_FLAGS), "")
    if verb in VERBS:
        arguments.remove(verb)
        return command(verb)(arguments)
    if verb.isalpha():
        raise ConfigError(f"There is no command '{verb}'. {suggest(verb, VERBS)}")
    return launch.start(arguments).status
