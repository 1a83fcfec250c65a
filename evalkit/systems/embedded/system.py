import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from msgspec.structs import replace
from pydantic import Field, model_validator

from evalkit import progress
from evalkit.calls import Estimate
from evalkit.documents.reader import check_extras
from evalkit.errors import ConfigError
from evalkit.records import Document, Failure, Passage, Question, Reply, Usage
from evalkit.store.files import digest
from evalkit.systems.base import ModelUses, Readiness, System, Turn
from evalkit.systems.citing import answer_from, cited_prompt
from evalkit.systems.embedded.chunks import split
from evalkit.systems.embedded.enrich import Enricher

if TYPE_CHECKING:
    from evalkit.systems.embedded.index import Index

_REVISION = 1  # raise it when chunks or search terms change


@dataclass
class _Built:
    enricher: Enricher
    index: "Index | None" = None


class Embedded(System):
    chunk_size: int = Field(2000, ge=50)  # characters
    chunk_overlap: int = Field(200, ge=0)
    scoped: bool = True

    reads_corpus: ClassVar[bool] = True
    meters_ingest: ClassVar[bool] = True

    @model_validator(mode="after")
    def _overlap_fits(self) -> Self:
        if self.chunk_overlap >= self.chunk_size:
            raise ValueError(f"chunk_overlap ({self.chunk_overlap}) must be under chunk_size; lower it")
        return self

    @cached_property
    def _built(self) -> _Built:
        return _Built(Enricher(self.role, self.setup))

    def preflight(self) -> None:
        check_extras(self.role.ingest)

    def models(self) -> ModelUses:
        return [(self.role.model, set())] if self.role.task == "answer" else []

    def ingest_models(self) -> ModelUses:
        role = self.role
        uses: ModelUses = []
        if role.ingest.vision:
            uses.append((role.vision_model, {"image"}))
        if role.ingest.summarize:
            uses.append((role.text_model, set()))
        return uses

    def describe(self) -> str:
        role, ingest = self.role, self.role.ingest
        found = f"the embedded system's top {self.depth} chunks (BM25)"
        text = f"{role.model.label} answers from {found}" if role.task == "answer" else f"{found} are scored"
        if self.setup.corpus.pdfs:
            readers = ["OCR"] * ingest.ocr + [role.vision_model.label] * ingest.vision
            text += (
                f"; pictures were read by {' and '.join(readers)}" if readers else "; pictures were not read"
            )
        return text + f"; {role.text_model.label} wrote summaries" * ingest.summarize

    def _directory(self) -> Path:
        shape = (
            self.setup.corpus.fingerprint,
            self._built.enricher.fingerprint,
            self.chunk_size,
            self.chunk_overlap,
        )
        return self.setup.caller.calls.store.path("indexes", digest(_REVISION, shape))

    def _open(self) -> "Index":
        from evalkit.systems.embedded.index import Index

        index = self._built.index = Index(self._directory())
        self.setup.state.facts |= {"index": index.directory.name, "chunks": len(index)}
        return index

    async def survey(self) -> Estimate:
        if next(iter(self.setup.corpus.documents()), None) is None:
            raise ConfigError(
                "The embedded system has no documents to search. Set benchmark.documents to a folder, "
                "test your own service (system=...), or ask the model alone (scenario=closed-book)."
            )
        estimate = await self._built.enricher.survey()
        if estimate.is_settled and not self.setup.rebuild and self._directory().exists():
            self._open()
        return estimate

    async def status(self) -> list[Readiness]:
        setup, parts = self.setup, []
        if setup.corpus.pdfs:
            converted = setup.reader.is_extracted(self.role.ingest)
            parts.append(Readiness("conversion", converted, f"{len(setup.corpus.pdfs)} PDFs"))
        if all(part.ready for part in parts):
            await self.survey()
        index = self._built.index
        return [
            *parts,
            Readiness("index", index is not None, "not built" if index is None else f"{len(index):,} chunks"),
        ]

    async def prepare(self) -> None:
        from evalkit.systems.embedded.index import build_index

        await self._built.enricher.complete()
        directory = self._directory()
        async with self.setup.caller.calls.store.lock(directory.name):
            if self.setup.rebuild or not directory.exists():
                build_index(directory, self._all_chunks())
                self.setup.reader.work["indexes_built"] += 1
        self._open()

    def _all_chunks(self) -> Iterator[Passage]:
        calls = self.setup.caller.calls
        for document in progress.bar("index", None, "doc", iterable=self.setup.corpus.documents()):
            calls.go_on()
            yield from self._chunks(document)

    def _chunks(self, document: Document) -> Iterator[Passage]:
        enricher = self._built.enricher
        heading = f"{document.title}\n\n" if document.title else ""
        for number, text in enricher.texts(document):
            illustrated = number and enricher.pages[document.id][number - 1].illustrated
            for piece in list(split(text, self.chunk_size, self.chunk_overlap)) or [""] * bool(heading):
                yield Passage(
                    document.id,
                    heading + piece,
                    number,
                    fields={"illustrated": True} if illustrated else None,
                )
        if summary := enricher.summaries.get(document.id):
            yield Passage(document.id, f"Summary of {document.title or document.id}: {summary}")

    def _retrieve(self, question: Question, index: "Index") -> tuple[list[Passage], float]:
        """The best chunks, and the seconds that it took to find them."""
        from evalkit.systems.embedded.index import best_first

        scope = question.scope if self.scoped else ()
        index.warm(scope)
        started = time.perf_counter()
        rows, scores = index.rows(scope), index.bm25(question.text, scope)
        passages: list[Passage] = []
        seen = set()
        ranking_only, depth = self.role.task == "search", self.depth
        for position in best_first(scores, 2 * depth):
            chunk = index[rows[position]]
            if ranking_only and (chunk.document, chunk.page) in seen:
                continue  # a ranking lists each page or plain document once, by its best chunk
            seen.add((chunk.document, chunk.page))
            passages.append(replace(chunk, score=float(scores[position])))
            if len(passages) == depth:
                break
        return passages, time.perf_counter() - started

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        index = self._built.index
        if self.role.task == "search" or self.setup.reader.failure(question.scope):
            return Estimate()
        if index is None:
            prompt = replace(
                cited_prompt(question, [], turn), unseen_chars=self.depth * self.chunk_size * 3 // 4
            )
        else:
            prompt = cited_prompt(question, self._retrieve(question, index)[0], turn)
        return self.role.model.estimate(prompt, turn.caller)

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        assert self._built.index is not None
        if failure := self.setup.reader.failure(question.scope):
            return failure
        passages, seconds = self._retrieve(question, self._built.index)
        return Reply(passages=passages, usage=Usage(0, 0, cost_usd=0.0), latency_s=seconds)

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        found = await self.search(question, turn)
        if isinstance(found, Failure):
            return found
        reply = await answer_from(found.passages or [], question, self.role.model, turn)
        if isinstance(reply, Failure):
            return reply
        return replace(reply, latency_s=(reply.latency_s or 0) + (found.latency_s or 0))
