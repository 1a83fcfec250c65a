"""Zeros that were not earned: document ids or page numbers that cannot match the gold's, however good the search."""

import re
from collections import Counter
from typing import NamedTuple

from evalkit.records import Case, Passage
from evalkit.scoring.alignment import Alignment
from evalkit.store.trec import trec_id

Retrieved = list[tuple[Case, list[Passage]]]  # one arm's passages or citations, aligned, for each case

_STRAY_SHARE = 0.1  # of the hits; fewer near misses than this leave the figures standing, with a caution
_MANY_CASES = 10  # with fewer, finding nothing at all can be honest
_CLEAR_MAJORITY = 0.8
_CLEAR_COUNT = 5
_EARNED = "If the misses are real, set benchmark.match_documents=exact."


class Mismatch(NamedTuple):
    """A sign that ids or pages cannot match, with its remedy."""

    message: str
    is_certain: bool  # the metrics that it touches cannot be measured


def _shape(name: str) -> str:
    """The pattern of a name, so that `chunk-17.pdf` and `notes-3.pdf` are alike."""
    stem, extension = re.fullmatch(r"(.*?)(\.[a-z]\w{1,4})?", name, re.DOTALL).groups("")  # type: ignore[union-attr]
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", stem)) + extension


def _near_miss(name: str, relevant: tuple[str, ...], alignment: Alignment) -> tuple[str, str] | None:
    """The relevant document that a name seems to mean, and how to have it count."""
    if name in alignment.gold_names.names or (alignment.files and name in alignment.files.names):
        return None
    pieces = [piece.strip() for piece in name.split(",")]
    if len(pieces) > 1 and set(pieces) <= set(relevant):
        return pieces[
            0
        ], 'The sheet splits that name at its comma: set benchmark.documents, or write it as ["..."].'
    matches = alignment.gold_names.matches(name)
    if not (meant := [match for match in matches if match in relevant]):
        return None
    if len(matches) > 1 or alignment.files or alignment.match == "name":
        return meant[
            0
        ], f"That name fits several documents, so the system must give their folders too. {_EARNED}"
    return meant[0], (
        "To compare them without folders, extensions, letter case or leading zeros, "
        "set benchmark.match_documents=name."
    )


def document_mismatch(retrieved: Retrieved, alignment: Alignment) -> Mismatch | None:
    """Look for retrieved document ids that mean the gold's and are written otherwise, or match nothing at all."""
    retrieved = [(case, passages) for case, passages in retrieved if passages and case.evidence_documents]
    if not retrieved or alignment.match == "exact":
        return None
    hits, near = 0, []
    for case, passages in retrieved:
        names, relevant = dict.fromkeys(p.document for p in passages), case.evidence_documents
        hits += len(set(map(trec_id, names)).intersection(map(trec_id, relevant)))
        near += [
            (name, *miss)
            for name in names
            if (miss := _near_miss(name, relevant, alignment)) and trec_id(name) != trec_id(miss[0])
        ]
    if near:
        theirs, ours, remedy = near[0]
        count = (
            f"{len(near):,} of its document ids differ"
            if len(near) > 1
            else "One of its document ids differs"
        )
        message = f"{count} from the gold's only in spelling: it has '{theirs[:200]}', and the gold '{ours}'. {remedy}"
        return Mismatch(message, is_certain=len(near) >= _STRAY_SHARE * (hits + len(near)))
    return None if hits else _nothing_in_common(retrieved, alignment)


def _nothing_in_common(retrieved: Retrieved, alignment: Alignment) -> Mismatch | None:
    names = list(dict.fromkeys(p.document for _, passages in retrieved for p in passages if p.document))
    known = (alignment.files or alignment.gold_names).names
    ours = retrieved[0][0].evidence_documents[0]
    if not names:
        message = f"Its passages have no document ids, and the gold names documents, such as '{ours[:200]}'."
        return Mismatch(f"{message} Give each passage a `document`.", is_certain=True)
    if any(name in known for name in names):
        return None
    look_alike = not set(map(_shape, names)).isdisjoint(map(_shape, known))
    message = (
        f"None of its document ids is one of the gold's: it has '{names[0][:200]}', and the gold '{ours[:200]}'. "
        "If its passages hold the right ids elsewhere, say where in their path, as in "
        f"passages[].{{document: metadata.source, text: text}}. {_EARNED}"
    )
    return Mismatch(message, is_certain=not look_alike or len(retrieved) >= _MANY_CASES)


def _nearest_shift(case: Case, passages: list[Passage]) -> tuple[int, int] | None:
    """For the best passage that is on a gold page or beside one: what must be added to its page, and that page."""
    documents, gold = case.evidence_documents, set(case.gold.pages)
    for page in (
        p.page for p in passages if p.page is not None and (not documents or p.document in documents)
    ):
        shifts = [shift for shift in (0, 1, -1) if page + shift in gold]
        if shifts:  # inside a run of gold pages, a page shows nothing either way
            return (shifts[0], page) if len(shifts) == 1 else None
    return None


def page_mismatch(
    retrieved: Retrieved, section: str, offset_is_set: bool, own_pages: bool
) -> Mismatch | None:
    """Look for passages with no pages, or with pages that are steadily off by one from the gold's.

    `section` is the system's. `own_pages` says that evalkit numbered its pages, so only the gold can be off.
    """
    retrieved = [(case, passages) for case, passages in retrieved if passages and case.gold.pages]
    if retrieved and not any(p.page is not None for _, passages in retrieved for p in passages):
        return Mismatch(
            "Its passages have no page numbers. Give each a `page`, counted from 1.", is_certain=True
        )
    found = [(case, *nearest) for case, passages in retrieved if (nearest := _nearest_shift(case, passages))]
    if not found or offset_is_set:
        return None
    ((shift, count),) = Counter(shift for _, shift, _ in found).most_common(1)
    if (
        not shift
        or count < _CLEAR_MAJORITY * len(found)
        or (count < _CLEAR_COUNT and 2 * count <= len(retrieved))
    ):
        return None
    case, _, page = next(item for item in found if item[1] == shift)
    remedies = [f"If the sheet's are off, set benchmark.page_offset={-shift}."]
    remedies += [] if own_pages else [f"If the system's are, set {section}.page_offset={shift}."]
    message = (
        f"Its pages are one {'lower' if shift > 0 else 'higher'} than the gold's in {count:,} of {len(retrieved):,} "
        f"cases: in case {case.id} it has page {page}, and the gold page {page + shift}. Pages count from 1. "
        f"{' '.join(remedies)} If the misses are real, set {section}.page_offset=0."
    )
    return Mismatch(message, is_certain=count > 1 or page == 0)
