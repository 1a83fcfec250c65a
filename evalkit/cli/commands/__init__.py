"""The commands. Each one's docstring is its help page, and each returns its exit status.

A command imports its workflow only when it runs, so that help and config errors come at once.
"""

# `evalkit --help` lists them in the order of these imports.
from evalkit.cli.commands import experiments, results, starting, yaml_schema
from evalkit.cli.program import DEFAULT_COMMAND, evalkit

__all__ = ["DEFAULT_COMMAND", "evalkit", "experiments", "results", "starting", "yaml_schema"]
