"""The files of a user's folder: those that are read, and why each other one is not."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from evalkit.benchmarks.tables.layouts import HISTORY_SUFFIX
from evalkit.documents import formats
from evalkit.errors import ConfigError, some
from evalkit.store.files import readable_name

HIDDEN = "it is hidden"


def is_hidden(name: str) -> bool:
    """True for a hidden file, an Office lock file, or what archives and desktops leave behind."""
    return name.startswith((".", "~$")) or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


@dataclass
class Listing:
    """The files to read, and the reason for leaving out each other one, both by path below the folder."""

    files: dict[str, Path] = field(default_factory=dict)
    omitted: dict[str, str] = field(default_factory=dict)  # with the reason

    def leave_out(self, name: str, reason: str) -> None:
        del self.files[name]
        self.omitted[name] = reason


def list_documents(source: Path, suffixes: Collection[str], golden_sets: Collection[Path]) -> Listing:
    """The documents of `benchmark.documents`: those with one of `suffixes`, if any are given."""
    if source.is_file():
        return Listing({readable_name(source.name): source})
    listing = list_folder(source, formats.SUFFIXES) if source.is_dir() else Listing()
    wanted = {f".{suffix.lower().lstrip('.')}" for suffix in suffixes}
    tables = {path.resolve() for path in golden_sets}
    for name, path in list(listing.files.items()):
        if path.resolve() in tables or path.with_name(path.name + HISTORY_SUFFIX).exists():
            listing.leave_out(name, "it is a golden set, whose answers no system may see")
        elif wanted and path.suffix.lower() not in wanted:
            listing.leave_out(name, "it has none of benchmark.suffixes; an empty list reads every format")
    if not listing.files:
        others = f" It has {some(listing.omitted)}." if listing.omitted else ""
        kinds = ", ".join(found.name for found in formats.FORMATS)
        raise ConfigError(f"benchmark.documents: {source} holds no {kinds} file.{others}")
    return listing


def list_folder(root: Path, suffixes: Collection[str]) -> Listing:
    """The files under `root` that have one of `suffixes`. Linked folders are followed, each once."""
    listing, top = Listing(), root.resolve()
    visited = {top, *top.parents}
    folders = [root]
    while folders:
        folder = folders.pop()
        for path in sorted(folder.iterdir()):
            name = readable_name(path.relative_to(root).as_posix())
            if reason := _obstacle(path, suffixes, top, visited):
                listing.omitted[name] = reason
            elif path.is_dir():
                visited.add(path.resolve())
                folders.append(path)
            elif listing.files.setdefault(name, path) != path:
                listing.omitted[name] = "another file has the same name in another encoding"
    listing.files = dict(sorted(listing.files.items(), key=lambda item: item[1]))
    return listing


def _obstacle(path: Path, suffixes: Collection[str], top: Path, visited: set[Path]) -> str | None:
    if is_hidden(path.name):
        return HIDDEN
    if not path.exists():
        return "it is a broken link"
    if not os.access(path, os.R_OK):
        return "there is no permission to read it"
    if path.is_dir() and _holds_results(path):
        return "it holds evalkit's own results"
    if path.is_dir():
        is_repeat = path.resolve() in visited or (path.is_symlink() and _is_read_under(path.resolve(), top))
        return "it links to a folder that is read already, or that holds this one" if is_repeat else None
    if not path.is_file() or path.suffix.lower() not in suffixes:
        return "evalkit cannot read its format"
    return None


def _holds_results(folder: Path) -> bool:
    """True for a run's folder, a sweep's, or the data store. Their reports and sheets hold the gold."""
    marks = (
        ("state.json", "experiment.yaml"),
        ("report.json", "report.html"),
        ("history.json", "history.html"),
        ("locks", "extracted"),
        ("locks", "indexes"),
    )
    return any(all((folder / name).exists() for name in names) for names in marks)


def _is_read_under(folder: Path, top: Path) -> bool:
    return folder.is_relative_to(top) and not any(map(is_hidden, folder.relative_to(top).parts))
