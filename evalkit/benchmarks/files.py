"""Reading a dataset's files, with errors that name the file and line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec

from evalkit.errors import ConfigError

_BOM = b"\xef\xbb\xbf"


def first_existing(root: Path, *names: str) -> Path:
    """`root` if it is a file, else the first of `names` inside it."""
    found = root if root.is_file() else next((root / name for name in names if (root / name).exists()), None)
    if found is None:
        raise ConfigError(
            f"{root} holds no {' or '.join(names)}. Point benchmark.path at the dataset's folder."
        )
    return found


@contextmanager
def expecting(path: Path, layout: str) -> Iterator[None]:
    """Explain a file that is not laid out as a loader expects."""
    try:
        yield
    except (
        KeyError,
        TypeError,
        AttributeError,
        ValueError,
        SyntaxError,
        IndexError,
        OverflowError,
        RecursionError,
    ) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ConfigError(f"{path} is not {layout}: {problem}.") from None


def text_at(row: dict[str, Any], key: str) -> str:
    """A field that must be text, for use inside `expecting`."""
    if not isinstance(row[key], str):
        raise ValueError(f"a '{key}' is {msgspec.json.encode(row[key]).decode()[:40]}, and not text")
    return row[key]


def load_json(path: Path) -> Any:
    """Read a JSON file, or raise `ConfigError`."""
    with expecting(path, "UTF-8 JSON"):
        return msgspec.json.decode(path.read_bytes().removeprefix(_BOM))


def json_lines(path: Path, opened: IO[bytes] | None = None) -> Iterator[dict[str, Any]]:
    """Stream the objects of a JSON Lines file. A bad line raises `ConfigError`."""
    decode = msgspec.json.Decoder(dict).decode
    with opened or path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line := line.removeprefix(_BOM).strip():
                try:
                    yield decode(line)
                except (ValueError, RecursionError) as error:
                    raise ConfigError(
                        f"{path}, line {number} is not a JSON object in UTF-8: {error}."
                    ) from None
