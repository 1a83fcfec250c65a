from argparse import ArgumentParser
from typing import NoReturn

from evalkit.errors import ConfigError


class Parser(ArgumentParser):
    def __init__(self, verb: str) -> None:
        super().__init__(prog=f"evalkit {verb}", add_help=False)

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}\n{self.format_usage().strip()}")
