"""The ways in which people and systems name one document."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote

from evalkit.text.words import fold

_EXTENSION = re.compile(r"(?<=.)\.[a-z][a-z0-9]{1,7}\Z")
# As in a.pdf#page=2, or the chunk d1#0.
_AFTER_THE_FILE = re.compile(r"(?<=[^/]\.)([a-z][a-z0-9]{1,7})(?:[#?].*|:\d+)\Z|(?<=\w)#(?:chunk[-_]?)?\d+\Z")
_WHOLE_NUMBER = re.compile(r"0*(\d+?)(?:\.0+)?")


def loose_id(name: str) -> str:
    """An id without what spreadsheets change: letter case, leading zeros, and a final `.0`."""
    name = fold(name).strip()
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(name)) else name


@lru_cache(maxsize=2**16)
def _parts(name: str) -> tuple[tuple[str, ...], str]:
    """A name's folders and stem, innermost first, and its extension."""
    path = _AFTER_THE_FILE.sub(r"\1", fold(unquote(name)).strip().replace("\\", "/"))
    extension = found[0] if (found := _EXTENSION.search(path)) else ""
    steps = [step for step in path.removesuffix(extension).split("/") if step not in ("", ".")]
    return tuple(reversed(steps)) or ("",), extension


class DocumentNames:
    """Finds documents by name: with more or fewer folders, as a URL, without the extension, in any case."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = dict.fromkeys(names)
        self._by_stem: dict[str, list[str]] = {}
        for name in self.names:
            self._by_stem.setdefault(loose_id(_parts(name)[0][0]), []).append(name)

    def matches(self, name: str) -> list[str]:
        """The documents that a name fits best. More than one means that it is ambiguous."""
        if name in self.names:
            return [name]
        steps, extension = _parts(name)
        # In "notes.v2", what looks like an extension may be part of the stem.
        whole = (steps[0] + extension, *steps[1:])
        return self._best(steps, extension) or (self._best(whole, "") if extension else [])

    def _best(self, steps: tuple[str, ...], extension: str) -> list[str]:
        fits: dict[tuple[int, bool, bool], list[str]] = {}
        for known in self._by_stem.get(loose_id(steps[0]), ()):
            known_steps, known_extension = _parts(known)
            shared = min(len(steps), len(known_steps))
            extensions_agree = extension == known_extension or not (extension and known_extension)
            if extensions_agree and steps[1:shared] == known_steps[1:shared]:
                fits.setdefault(
                    (shared, steps[0] == known_steps[0], extension == known_extension), []
                ).append(known)
        return fits[max(fits)] if fits else []

    def resolve(self, name: str) -> str:
        """The one document that a name fits, or else the name as it is."""
        found = self.matches(name)
        return found[0] if len(found) == 1 else name
