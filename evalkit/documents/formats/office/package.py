"""An Office file as a zip of related XML parts.

Elements are matched by name in any namespace, since Strict files have others. The usual libraries refuse those.
"""

import io
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile

from lxml import etree

from evalkit.documents.formats.base import Unreadable, refuse_large_file

MOST_FILE_MB, MOST_XML_MB, MOST_UNPACKED_MB = 512, 128, 1024
_OLD_OR_ENCRYPTED = b"\xd0\xcf\x11\xe0"

Element = Any


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str | None:
    """An attribute's value, whatever its namespace."""
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), None)


def find(element: Element, path: str) -> Element | None:
    """The first element at a path of names, such as `pPr/pStyle`."""
    return element.find("/".join(f"{{*}}{step}" for step in path.split("/")))


def value_at(element: Element, path: str) -> str | None:
    return attribute(find(element, path), "val")


def children(element: Element) -> Iterator[Element]:
    """An element's children. Where a file gives some twice, for new programs and for old, only once."""
    for child in element.iterchildren(etree.Element):
        if name_of(child) == "AlternateContent":
            yield from children(child[0]) if len(child) else ()
        else:
            yield child


class Relation(NamedTuple):
    """A link from one part to another. `part` is None if it leads out of the file."""

    kind: str
    part: str | None


class Package:
    """An opened file, whose main part must have the root element `root`."""

    def __init__(self, path: Path, root: str) -> None:
        refuse_large_file(path, MOST_FILE_MB)
        self.content = path.read_bytes()
        if self.content.startswith(_OLD_OR_ENCRYPTED):
            raise Unreadable(
                f"it has a password, or is in the format of 2003. Save it as {path.suffix}, with none"
            )
        try:
            self._zip = ZipFile(io.BytesIO(self.content))
        except BadZipFile:
            raise Unreadable(f"it is corrupt, or is no {path.suffix} file") from None
        self._members = {member.filename.lower(): member for member in self._zip.infolist()}
        self._xml_bytes = self._bytes = 0
        self._relations: dict[str, dict[str, Relation]] = {}
        sizes = {name: member.file_size for name, member in self._members.items()}
        _check_sizes(
            sum(size for name, size in sizes.items() if name.endswith((".xml", ".rels"))), sum(sizes.values())
        )
        self.main = next(iter(self.related("", "officeDocument")), "")
        self.root: Element = self.xml(self.main) if self.main else None
        if self.root is None or name_of(self.root) != root:
            raise Unreadable(f"it is no {path.suffix} file, though it is named as one")

    def has(self, part: str) -> bool:
        return part.lower() in self._members

    def read(self, part: str, is_xml: bool = False) -> bytes:
        """A part's bytes. Each reading counts towards the limits, since a file may link to one part many times."""
        if not self.has(part):
            raise Unreadable(f"it is corrupt: its part {part} is missing")
        member = self._members[part.lower()]
        self._bytes += member.file_size
        self._xml_bytes += member.file_size if is_xml else 0
        _check_sizes(self._xml_bytes, self._bytes)
        try:
            with self._zip.open(member) as file:
                return file.read(member.file_size)  # and no more, if the zip lies about its size
        except OSError as error:  # a decompressor's, and not the disk's
            raise Unreadable(f"it is corrupt ({error})") from None

    def xml(self, part: str) -> Element:
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.fromstring(self.read(part, is_xml=True), parser)

    def relations(self, part: str) -> dict[str, Relation]:
        """A part's links, by id."""
        if part not in self._relations:
            folder, name = posixpath.split(part)
            listing, found = posixpath.join(folder, "_rels", f"{name}.rels"), {}
            for link in self.xml(listing) if self.has(listing) else ():
                target = posixpath.normpath(posixpath.join("/", folder, link.get("Target", ""))).lstrip("/")
                target = target if self.has(target) else unquote(target)
                is_inside = link.get("TargetMode") != "External"
                found[link.get("Id")] = Relation(
                    link.get("Type", "").rpartition("/")[2], target if is_inside else None
                )
            self._relations[part] = found
        return self._relations[part]

    def related(self, part: str, kind: str) -> list[str]:
        """The parts of one kind that a part links to."""
        return [link.part for link in self.relations(part).values() if link.kind == kind and link.part]

    def linked(self, part: str, element: Element, name: str = "id") -> str | None:
        """The part that an element's attribute links to, if it is inside the file."""
        key = next((value for key, value in element.items() if key.endswith(f"}}{name}")), "")
        link = self.relations(part).get(key)
        return link.part if link else None


def _check_sizes(xml_bytes: int, all_bytes: int) -> None:
    if xml_bytes > MOST_XML_MB * 2**20 or all_bytes > MOST_UNPACKED_MB * 2**20:
        raise Unreadable(
            f"it unpacks to over {MOST_XML_MB} MB of XML, or {MOST_UNPACKED_MB:,} MB in all. Split it"
        )
