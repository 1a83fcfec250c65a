"""Refusing a YAML file that would take Hydra forever, or fail it without naming the file."""

from contextlib import suppress
from pathlib import Path

import yaml

from evalkit.errors import ConfigError
from evalkit.text.cells import MAX_DEPTH

_MOST_BYTES = 2**20
_MOST_VALUES = 50_000


def check_limits(path: Path) -> None:
    """Raise `ConfigError` if the file is too large, too deep, or expands too far through its aliases."""
    if path.stat().st_size > _MOST_BYTES:
        raise ConfigError(
            f"{path} is over 1 MB, which no config is. Keep cases in a table, under benchmark.path."
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    values = 0
    sizes: dict[str | None, int] = {}  # of what each anchor stands for
    open_collections: list[tuple[str | None, int]] = []
    with suppress(yaml.YAMLError):  # whoever loads the file reports its syntax
        for event in yaml.parse(text):
            values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if isinstance(event, yaml.CollectionStartEvent):
                open_collections.append((event.anchor, values))
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = open_collections.pop()
                sizes[anchor] = values - before
            if len(open_collections) > MAX_DEPTH or values > _MOST_VALUES:
                raise ConfigError(
                    f"{path} is past a config's limits: {MAX_DEPTH} levels, and {_MOST_VALUES:,} values."
                )
