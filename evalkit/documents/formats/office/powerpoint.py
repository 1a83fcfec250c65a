"""A deck's slides, in the order in which they are shown, each with its speaker's notes."""

from pathlib import Path

from evalkit.documents.formats.base import Unreadable
from evalkit.documents.formats.office.drawings import Drawings, body_text
from evalkit.documents.formats.office.package import Element, Package, attribute, children, find
from evalkit.documents.formats.page_builder import PageBuilder
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Page

_TITLES = ("title", "ctrTitle")
_NOT_NOTES = ("sldNum", "sldImg", "dt", "hdr", "ftr")


def _placeholder(shape: Element) -> str | None:
    return attribute(find(shape, "nvSpPr/nvPr/ph"), "type")


def _slide(package: Package, part: str, page: PageBuilder) -> Page:
    tree = find(package.xml(part), "cSld/spTree")
    shapes = [] if tree is None else list(children(tree))
    for shape in (shape for shape in shapes if _placeholder(shape) in _TITLES):
        page.heading(1, body_text(shape))
    for shape in (shape for shape in shapes if _placeholder(shape) not in _TITLES):
        Drawings(package, part, page).add(shape)
    for notes in filter(package.has, package.related(part, "notesSlide")):
        texts = (
            body_text(shape)
            for shape in package.xml(notes).iter("{*}sp")
            if _placeholder(shape) not in _NOT_NOTES
        )
        if text := "\n".join(texts).strip():
            page.paragraph(f"Speaker notes: {text}")
    for comments in filter(package.has, package.related(part, "comments")):
        root = package.xml(comments)
        for text in filter(None, [body_text(root), *(old.text for old in root.iter("{*}text"))]):
            page.paragraph(f"Comment: {text}")
    return page.page()


def read_slides(path: Path, ingest: Ingest, pictures: Path) -> list[Page]:
    package, pages = Package(path, "presentation"), []
    for number, listed in enumerate(package.root.iterfind("{*}sldIdLst/{*}sldId"), 1):
        if (part := package.linked(package.main, listed)) is None:
            raise Unreadable(f"it is corrupt: slide {number} is missing")
        pages.append(_slide(package, part, PageBuilder(ingest, pictures, f" on slide {number}")))
    return pages
