"""The gold evidence as text, for the oracle arm. It is read with OCR, whatever the run's own ingest."""

from collections.abc import Sequence

from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import splice
from evalkit.documents.reader import Reader
from evalkit.records import Case, Corpus, Passage


async def gold_evidence(cases: Sequence[Case], corpus: Corpus, reader: Reader) -> dict[str, list[Passage]]:
    """By case id: the gold pages with their pictures read by OCR or, with no pages named, the gold documents."""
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
