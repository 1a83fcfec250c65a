"""A system's document names and page numbers, put into the gold's terms."""

from collections.abc import Iterable
from functools import cached_property

from msgspec.structs import replace

from evalkit.benchmarks.document_names import DocumentNames
from evalkit.records import Case, Passage, Reply


class Alignment:
    """Renames a reply's documents and shifts its pages, so that they can be compared with the gold's.

    `match` is `benchmark.match_documents`, and `files` are those of `benchmark.documents`, if it is set.
    """

    def __init__(self, cases: Iterable[Case], match: str, files: DocumentNames | None) -> None:
        self._cases, self.match, self.files = cases, match, files
        self._resolved: dict[str, str] = {}

    @cached_property
    def gold_names(self) -> DocumentNames:
        return DocumentNames(
            name for case in self._cases for name in case.gold.documents or case.question.scope
        )

    @property
    def renamed(self) -> dict[str, str]:
        """The names so far that were not the gold's own, and what each was taken for."""
        return {theirs: ours for theirs, ours in self._resolved.items() if theirs != ours}

    def _document(self, passage: Passage) -> str:
        if not passage.document:  # a gold that lists its passages by their texts
            return passage.text if passage.text in self.gold_names.names else ""
        if self.match == "exact" or (self.match == "auto" and self.files is None):
            return passage.document
        if passage.document not in self._resolved:
            self._resolved[passage.document] = (self.files or self.gold_names).resolve(passage.document)
        return self._resolved[passage.document]

    def _passages(self, passages: list[Passage] | None, page_offset: int) -> list[Passage] | None:
        return passages and [
            p
            if (document := self._document(p)) == p.document and not page_offset
            else replace(p, document=document, page=None if p.page is None else p.page + page_offset)
            for p in passages
        ]

    def aligned(self, reply: Reply, page_offset: int) -> Reply:
        if not (reply.passages or reply.citations):
            return reply
        passages, citations = (
            self._passages(found, page_offset) for found in (reply.passages, reply.citations)
        )
        return replace(reply, passages=passages, citations=citations)
