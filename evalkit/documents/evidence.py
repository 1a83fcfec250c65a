"""The gold evidence as text, for the oracle arm. It is read with OCR, whatever the run's own ingest."""

from collections.abc import Iterable, Sequence

from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import splice
from evalkit.documents.quote_finder import PagedText, Place, QuoteFinder
from evalkit.documents.reader import Reader
from evalkit.records import Case, Corpus, Passage


async def gold_evidence(cases: Sequence[Case], corpus: Corpus, reader: Reader) -> dict[str, list[Passage]]:
    """By case id: its quotes, or else its gold pages with their pictures read by OCR, or else its documents."""
    quoted = [case for case in cases if case.gold.quotes]
    places = await locate_quotes(quoted, corpus, reader, Ingest(), ocr=True)
    quotes = {
        case.id: [_as_passage(quote, places[case.id, quote]) for quote in case.gold.quotes] for case in quoted
    }
    return quotes | await _gold_pages([case for case in cases if not case.gold.quotes], corpus, reader)


def _as_passage(quote: str, place: Place | None) -> Passage:
    if place is None:
        return Passage("", quote)
    return Passage(place.document, quote, place.pages[0] if len(place.pages) == 1 else None)


async def paged_texts(
    corpus: Corpus, reader: Reader, ingest: Ingest, names: Iterable[str] | None = None
) -> dict[str, PagedText]:
    """The text of each readable document, or of the named files, with what OCR reads if `ingest.ocr`."""
    paged = await reader.extract(ingest, names)
    pictures = (picture for pages in paged.values() for page in pages for picture in page.pictures)
    recognised = await reader.recognise(pictures if ingest.ocr else ())
    texts: dict[str, PagedText] = {
        name: [(number, splice(page, recognised, {})) for number, page in enumerate(pages, 1)]
        for name, pages in paged.items()
    }
    for document in corpus.documents() if names is None else ():
        if document.path is None:
            texts[document.id] = [(None, f"{document.title}\n\n{document.text}".strip())]
    return dict(sorted(texts.items()))


async def locate_quotes(
    cases: Sequence[Case], corpus: Corpus, reader: Reader, ingest: Ingest, ocr: bool
) -> dict[tuple[str, str], Place | None]:
    """The place of each quote, by case id and quote. With `ocr`, pictures are read for those not in the text."""
    places: dict[tuple[str, str], Place | None] = {}

    async def search(unplaced: Sequence[Case], reading: Ingest, names: Iterable[str] | None) -> None:
        finder = QuoteFinder(await paged_texts(corpus, reader, reading, names))
        for case in unplaced:
            for quote in (quote for quote in case.gold.quotes if not places.get((case.id, quote))):
                places[case.id, quote] = finder.find(quote, case.evidence_documents, case.gold.pages)

    if cases:
        await search(cases, ingest.model_copy(update={"ocr": False}), None)
    missing = [case for case in cases if not all(places[case.id, quote] for quote in case.gold.quotes)]
    if missing and ocr:
        named = sorted({name for case in missing for name in case.evidence_documents})
        await search(missing, ingest.model_copy(update={"ocr": True}), None if ingest.ocr else named)
    return places


async def _gold_pages(cases: Sequence[Case], corpus: Corpus, reader: Reader) -> dict[str, list[Passage]]:
    named = {name for case in cases for name in case.evidence_documents}
    texts = {
        d.id: f"{d.title}\n\n{d.text}".strip() for d in corpus.documents() if d.id in named and d.path is None
    }
    paged = await reader.extract(Ingest(ocr=True), sorted(named))

    def places(case: Case) -> list[tuple[str, int]]:
        whole = case.gold.documents is not None and not case.gold.pages  # a scope alone is no evidence
        return [
            (name, number)
            for name in case.evidence_documents
            for number in range(1, len(paged.get(name, ())) + 1)
            if whole or number in case.gold.pages
        ]

    wanted = {case.id: places(case) for case in cases}
    pages = {(name, number): paged[name][number - 1] for found in wanted.values() for name, number in found}
    recognised = await reader.recognise(picture for page in pages.values() for picture in page.pictures)
    return {
        case.id: [Passage(name, texts[name]) for name in case.evidence_documents if name in texts]
        + [
            Passage(
                name,
                splice(pages[name, n], recognised, {}),
                n,
                fields={"illustrated": pages[name, n].illustrated},
            )
            for name, n in wanted[case.id]
        ]
        for case in cases
    }
