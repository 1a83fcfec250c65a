"""The RAG system that ships with evalkit: chunks, BM25 or vectors, and the experiment's model."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from msgspec.structs import replace
from pydantic import Field, model_validator

from evalkit import progress
from evalkit.calls import Estimate
from evalkit.errors import ConfigError, DamagedFile
from evalkit.models.encoder_base import FREE
from evalkit.models.encoders import Embedder
from evalkit.records import Document, Failure, Passage, Question, Reply
from evalkit.settings import UserPath
from evalkit.store.files import digest
from evalkit.systems.base import ModelUses, Readiness, System, Turn
from evalkit.systems.citing import answer_from
from evalkit.systems.embedded.chunks import split
from evalkit.systems.embedded.enrich import Enricher
from evalkit.systems.embedded.fallback import page_advice
from evalkit.systems.embedded.language import Language, better_language
from evalkit.systems.embedded.prompts import Prompts
from evalkit.systems.reranking import Rerankable
from evalkit.text.words import stemmer

if TYPE_CHECKING:
    from evalkit.systems.embedded.embedding import CheckedEmbedder
    from evalkit.systems.embedded.retriever import Retriever

_REVISION = 1  # raise it when chunks change
_SAMPLED_CHUNKS = 50


@dataclass
class _Built:
    enricher: Enricher
    retriever: "Retriever | None" = None
    embedder: "CheckedEmbedder | None" = None  # None for BM25 alone


class Embedded(Rerankable, System):
    """A baseline that needs no server. Its index is kept in the data store, and shared between runs."""

    chunk_size: int = Field(2000, ge=50)
    """The most characters in a chunk; no chunk crosses a page."""
    chunk_overlap: int | None = Field(None, ge=0)
    """How many characters neighbouring chunks share; by default, a tenth of `chunk_size`."""
    chunker: Literal["characters", "sentences", "headings"] = "characters"
    """Where chunks end: at the best break near their size, between sentences, or also before each heading."""
    scoped: bool = True
    """Search only the documents that a question is about, if it names any."""
    retriever: Literal["bm25", "dense", "hybrid"] = "bm25"
    """Search by keywords (`bm25`), by embeddings (`dense`), or by both with reciprocal rank fusion (`hybrid`)."""
    language: Language = "en"
    """The documents' language as an ISO 639-1 code, which chooses BM25's stemmer and stop words."""
    embedder: Embedder = Field(default_factory=Embedder)
    """The embedding model for `dense` and `hybrid` retrieval."""
    system_prompt: UserPath | None = None
    """A text file that is sent as the system prompt."""
    rag_prompt: UserPath | None = None
    """A file with a Jinja template of the message that holds the passages and the question."""

    reads_corpus: ClassVar[bool] = True
    meters_ingest: ClassVar[bool] = True

    @model_validator(mode="after")
    def _overlap_fits(self) -> Self:
        if self._overlap >= self.chunk_size:
            raise ValueError(f"chunk_overlap ({self.chunk_overlap}) must be under chunk_size; lower it")
        return self

    @property
    def _overlap(self) -> int:
        return self.chunk_size // 10 if self.chunk_overlap is None else self.chunk_overlap

    @cached_property
    def _built(self) -> _Built:
        return _Built(Enricher(self.role, self.setup))

    @cached_property
    def _prompts(self) -> Prompts:
        return Prompts.read(self.system_prompt, self.rag_prompt, self.role.section)

    @property
    def _kept(self) -> int:
        """How many passages the model is given."""
        return self.role.reranking.kept if self.role.reranking else self.depth

    @property
    def _embedder(self) -> Embedder:
        checked = self._built.embedder
        return checked.current if checked else self.embedder

    def preflight(self) -> None:
        role = self.role
        if role.ingest.entities and not role.text_model.generates:
            raise ConfigError(
                "ingest.entities needs a language model. Choose one with model=..., or set ingest.text_model."
            )
        if self.retriever != "bm25":
            self.embedder.preflight()
        if self._prompts.fingerprint and role.task == "answer" and not role.model.generates:
            raise ConfigError(
                f"{role.model.name} reads no prompt, so it cannot use {role.section}.system_prompt or rag_prompt. "
                "Choose a language model with model=..."
            )

    def values_when_unset(self) -> dict[str, Any]:
        return super().values_when_unset() | {"chunk_overlap": self._overlap}

    def origin(self) -> str | None:
        return self._prompts.fingerprint

    def models(self) -> ModelUses:
        return [(self.role.model, self.role.modalities)] if self.role.task == "answer" else []

    def ingest_models(self) -> ModelUses:
        role = self.role
        uses: ModelUses = [(role.vision_model, {"image"})] if role.ingest.vision else []
        if role.ingest.summarize or role.ingest.entities:
            uses.append((role.text_model, set()))
        return uses

    def describe(self) -> str:
        role, ingest = self.role, self.role.ingest
        method = {"bm25": "BM25", "dense": self.embedder.name, "hybrid": f"BM25 and {self.embedder.name}"}[
            self.retriever
        ]
        text = f"the embedded system ranks {self.depth} results ({method})"
        if role.task == "answer":
            text = f"{role.model.label} answers from the embedded system's top {self._kept} chunks ({method})"
        if self.setup.corpus.files:
            readers = [
                name for name, used in (("OCR", ingest.ocr), (role.vision_model.label, ingest.vision)) if used
            ]
            text += (
                f"; pictures were read by {' and '.join(readers)}" if readers else "; pictures were not read"
            )
        if added := [
            name for name, used in (("summaries", ingest.summarize), ("entities", ingest.entities)) if used
        ]:
            text += f"; {role.text_model.label} wrote {' and '.join(added)}"
        return text

    def _directory(self) -> Path:
        shape = (
            self.setup.corpus.fingerprint,
            self._built.enricher.fingerprint,
            self.chunk_size,
            self._overlap,
            *([] if self.chunker == "characters" else [self.chunker]),
        )
        return self.setup.caller.session.store.path("indexes", digest(_REVISION, shape))

    def _open(self) -> "Retriever":
        from evalkit.systems.embedded.retriever import Retriever

        found = Retriever(
            self._directory(),
            self.retriever,
            self._embedder,
            self.depth,
            self.role.task == "search" and not self.setup.questions.scores_text,
            self.language,
        )
        self.setup.state.facts |= {"index": found.index.directory.name, "chunks": len(found.index)}
        self._built.retriever = found
        return found

    def _open_if_whole(self) -> "Retriever | None":
        try:
            return self._open() if self._directory().exists() else None
        except DamagedFile:
            self.setup.warn("A stored index was cut off or damaged, so it is built again.")
            return None

    def _warn_of_unused_settings(self) -> None:
        section, ingest, warn = self.role.section, self.role.ingest, self.setup.warn
        if self.retriever == "bm25" and self.embedder.model_dump() != Embedder().model_dump():
            warn(
                f"{section}.embedder is set, but BM25 does not use it. Set {section}.retriever=dense or hybrid."
            )
        if ingest.text_model != "model" and not (ingest.summarize or ingest.entities):
            warn("ingest.text_model is set, but only ingest.summarize and ingest.entities use it.")
        if self.role.task == "search" and self._prompts.fingerprint:
            warn(f"{section}.system_prompt or rag_prompt is set, but this arm only ranks, and asks no model.")
        elif self.rag_prompt and "prompt" not in self._prompts.variables():
            warn(
                f"{section}.rag_prompt has no {{{{ prompt }}}}, so the model is not sent the benchmark's own "
                "instructions, such as the form of the answer."
            )

    async def survey(self) -> Estimate:
        setup = self.setup
        if next(iter(setup.corpus.documents()), None) is None:
            raise ConfigError(
                "The embedded system has no documents to search. Set benchmark.documents to a folder, "
                "test your own service (system=...), or ask the model alone (scenario=closed-book)."
            )
        self._warn_of_unused_settings()
        estimate = await self._built.enricher.survey()
        if self.retriever != "bm25":
            from evalkit.systems.embedded.embedding import CheckedEmbedder

            self._built.embedder = self._built.embedder or CheckedEmbedder(self.embedder, setup)
        retriever = self._open_if_whole() if estimate.is_settled and not setup.rebuild else None
        if self._built.embedder and self.embedder.url:
            has_vectors = bool(retriever and retriever.is_ready)
            estimate.add(self._built.embedder.estimate_check(has_vectors))
            if not has_vectors:
                self.embedder.check_budget(setup.caller, "system.embedder")
                estimate.add(self._estimate_vectors())
        return estimate

    def _estimate_vectors(self) -> Estimate:
        embedder, total = self._embedder, Estimate()
        chunks = (chunk for document in self.setup.corpus.documents() for chunk in self._chunks(document))
        texts = (embedder.document_prefix + chunk.text for chunk in chunks)
        while batch := list(islice(texts, embedder.texts_per_call)):
            total.add(embedder.estimate(batch, self.setup.caller))
        return total

    async def ingested(self, document: str, page: int | None) -> str | None:
        if self._built.retriever is None:
            await self.survey()
        if self._built.retriever is None:
            return None
        index = self._built.retriever.index
        chunks = (index[row] for row in index.rows((document,)))
        return "\n\n".join(chunk.text for chunk in chunks if page in (None, chunk.page))

    async def status(self) -> list[Readiness]:
        setup, parts = self.setup, []
        if files := setup.corpus.files:
            count = f"{len(files)} {'files' if setup.corpus.other_files else 'PDFs'}"
            parts.append(Readiness("conversion", setup.reader.is_extracted(self.role.ingest), count))
        if all(part.ready for part in parts):
            await self.survey()
        found = self._built.retriever
        return [
            *parts,
            Readiness(
                "index",
                bool(found and found.is_ready),
                f"{len(found.index):,} chunks" if found else "not built",
            ),
        ]

    async def prepare(self) -> None:
        from evalkit.systems.embedded.index import build_index

        await self._built.enricher.complete()
        directory = self._directory()
        async with self.setup.caller.session.store.lock(directory.name):
            stored = self._open_if_whole()
            # The check comes before a rebuild, which deletes the vectors to check against.
            if embedder := self._built.embedder:
                await embedder.check(has_vectors=bool(stored and stored.is_ready))
            if self.setup.rebuild or stored is None:
                build_index(directory, self._all_chunks(), self.language, self.scoped and self.setup.scoped)
                self.setup.reader.work["indexes_built"] += 1
            retriever = self._open()
            await retriever.prepare(self.setup.caller)
            if embedder:
                embedder.keep_sample()
        if self.retriever != "dense":
            self._check_language(retriever.index.sample(_SAMPLED_CHUNKS))

    def _check_language(self, texts: list[str]) -> None:
        key = f"{self.role.section}.language"
        if not stemmer(self.language):
            self.setup.warn(
                f"{key}={self.language} has no stemmer, so BM25 matches words as they are written."
            )
        elif self.language == "en" and (better := better_language(texts)):
            self.setup.warn(
                f"The documents are not in English, and BM25 stems them as if they were. Set {key}={better}."
            )

    def _all_chunks(self) -> Iterator[Passage]:
        session = self.setup.caller.session
        for document in progress.bar("index", None, "doc", iterable=self.setup.corpus.documents()):
            session.raise_if_stopped()
            yield from self._chunks(document)

    def _split(self, text: str) -> Iterator[str]:
        if self.chunker == "characters":
            return split(text, self.chunk_size, self._overlap)
        from evalkit.systems.embedded.structured_chunks import by_headings, by_sentences

        cut = by_headings if self.chunker == "headings" else by_sentences
        return cut(text, self.chunk_size, self._overlap)

    def _chunks(self, document: Document) -> Iterator[Passage]:
        enricher = self._built.enricher
        heading = f"{document.title}\n\n" if document.title else ""
        for number, text in enricher.texts(document):
            pieces = list(self._split(text))
            if heading and not pieces:  # the title alone can still be found
                pieces = [""]
            for piece in pieces:
                yield Passage(document.id, heading + piece, number)
        for kind, texts in enricher.additions.items():
            for piece in split(texts.get(document.id, ""), self.chunk_size, 0):
                yield Passage(document.id, f"{kind} of {document.title or document.id}: {piece}")

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        if self.setup.reader.failure(question.scope):
            return Estimate()
        query, searcher = [self.embedder.query_prefix + question.text], turn.caller.for_search()
        total = (
            Estimate()
            if self.retriever == "bm25"
            else self._embedder.estimate(query, searcher, is_query=True)
        )
        role, retriever, found = self.role, self._built.retriever, None
        pays_to_rerank = role.reranking and role.reranking.model.url
        is_free_to_search = retriever and retriever.is_ready and total.is_settled
        # What follows may be paid for already, which only the real passages can show.
        if is_free_to_search and (pays_to_rerank or role.task == "answer"):
            outcome = await self.search(question, turn)
            found = outcome if isinstance(outcome, Reply) else None
        if role.task == "search":
            total.reply = found
            return total
        if role.reranking and found and not pays_to_rerank:
            outcome = await role.reranking.apply(question.text, found, turn.caller)
            found = outcome if isinstance(outcome, Reply) else None
        elif role.reranking:
            found = total.add(role.reranking.estimate(question.text, found, turn.caller)).reply
        passages = found.passages if found else None
        request = self._with_images(
            self._prompts.request(question, passages or [], turn, role.model), question
        )
        if passages is None:
            request = replace(request, unseen_chars=self._kept * self.chunk_size)
        total.add(role.model.estimate(request, turn.caller))
        total.reply = total.reply and replace(total.reply, passages=passages)
        return total

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        retriever = self._built.retriever
        assert retriever is not None
        if failure := self.setup.reader.failure(question.scope):
            return failure
        scope = question.scope if self.scoped else ()
        retriever.warm(scope)
        started = time.perf_counter()
        passages = await retriever.search(question.text, scope, turn.caller.for_search())
        if isinstance(passages, Failure):
            return passages
        latency, pages = time.perf_counter() - started, self._built.enricher.pages
        fields: dict[str, Any] = {"retrieval": retriever.fingerprint + (".scoped" if self.scoped else "")}
        advice = pages and page_advice(question, passages, pages, self.language)
        return Reply("", passages, None, fields | ({"look_at_page": advice} if advice else {}), FREE, latency)

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        found = await self.search(question, turn)
        if self.role.reranking:
            found = await self.role.reranking.apply(question.text, found, turn.caller)
        if isinstance(found, Failure):
            return found
        passages, model = found.passages or [], self.role.model
        request = self._with_images(self._prompts.request(question, passages, turn, model), question)
        reply = await answer_from(passages, request, model, turn)
        if isinstance(reply, Failure):
            return reply
        return replace(reply, fields=found.fields, latency_s=(reply.latency_s or 0) + (found.latency_s or 0))
