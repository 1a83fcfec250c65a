"""Which of a reply's passages are the gold's evidence, and which evidence it missed."""

from typing import NamedTuple

from evalkit.records import Case, Passage, Reply
from evalkit.store.state import ArmState, State
from evalkit.store.trec import trec_id
from evalkit.text.quotes import distinct_quotes, letters, share_found, spans_in

_SHORTEST_MARKED_ANSWER = 2  # letters and digits


class Judged(NamedTuple):
    """A passage, held against the gold."""

    gold: str | None  # the closest way in which it is evidence: "quote", "page" or "document"
    spans: list[tuple[int, int]]  # where its text has the quotes or, if there are none, an accepted answer


class Missed(NamedTuple):
    """The evidence that no passage has."""

    documents: list[str]
    pages: list[int]
    quotes: list[tuple[str, float]]  # each with the share of it that was retrieved


class EvidenceCheck:
    """One case's gold, for one arm. Ids and pages that the run found it could not match are never called missed."""

    def __init__(self, case: Case, state: State, arm: ArmState) -> None:
        self._case, self._arm, self._renamed = case, arm, state.renamed_documents
        self._documents = {trec_id(name): name for name in case.evidence_documents}
        self._pages = () if case.gold.unanswerable or "passage pages" in arm.unmatched else case.gold.pages
        self._quotes = distinct_quotes(case.gold.quotes)

    def _document(self, passage: Passage) -> str:
        # A gold may list its passages by their texts.
        return trec_id(self._renamed.get(passage.document, passage.document) or passage.text)

    def _gold_page(self, passage: Passage) -> int | None:
        if passage.page is None or (self._documents and self._document(passage) not in self._documents):
            return None
        page = passage.page + self._arm.page_offset
        return page if page in self._pages else None

    def _answers(self) -> list[str]:
        if self._quotes or self._case.question.options or self._case.gold.unanswerable:
            return []
        return [own for own in map(letters, self._case.gold.answers) if len(own) >= _SHORTEST_MARKED_ANSWER]

    def judge(self, passage: Passage) -> Judged:
        if self._quotes and (spans := spans_in(passage.text, self._quotes)):
            return Judged("quote", spans)
        if self._gold_page(passage) is not None:
            return Judged("page", spans_in(passage.text, self._answers()))
        # That a question is about a document does not make every passage of it evidence.
        if self._case.gold.documents and self._document(passage) in self._documents:
            return Judged("document", spans_in(passage.text, self._answers()))
        return Judged(None, [])

    def missed(self, reply: Reply) -> Missed:
        passages = reply.passages
        if passages is None:
            return Missed([], [], [])
        documents, pages = [], []
        has_ids = not passages or any(p.document or self._document(p) in self._documents for p in passages)
        if has_ids and "passage documents" not in self._arm.unmatched:
            found = set(map(self._document, passages))
            if self._case.gold.documents:
                documents = [name for key, name in self._documents.items() if key not in found]
            if not passages or any(passage.page is not None for passage in passages):
                pages = sorted(set(self._pages) - set(map(self._gold_page, passages)))
        texts = [passage.text for passage in passages]
        quotes = (
            [quote for quote in self._case.gold.quotes if letters(quote)] if reply.shows_passage_texts else []
        )
        shares = [(quote, share_found(letters(quote), texts)) for quote in quotes]
        return Missed(documents, pages, [(quote, share) for quote, share in shares if share < 1])
