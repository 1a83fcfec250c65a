"""A model with no retrieval of its own: it is handed its context."""

from functools import cached_property
from typing import ClassVar

from msgspec.structs import replace

from evalkit.calls import Estimate
from evalkit.documents import Ingest
from evalkit.documents.pages import Page
from evalkit.models import Prompt
from evalkit.models.base import Attachment, Modality, Source
from evalkit.records import Document, Failure, Question, Reply
from evalkit.store.files import file_sha256, readable_name
from evalkit.systems.base import ModelUses, System, Turn, sources
from evalkit.systems.citing import cited_prompt

_SENDS: dict[str, set[Modality]] = {"file": {"file"}, "pages": {"image"}}
WHOLE_DOCUMENTS = ("file", "pages", "text")
_USUAL_PASSAGE_CHARS = 2000


class Direct(System):
    context: str = "none"  # none, file, pages, text, evidence, or the arm whose passages it is given
    cut_to_chars: int | None = None

    meters_ingest: ClassVar[bool] = True

    @cached_property
    def _pages(self) -> dict[str, list[Page]]:
        return {}

    @cached_property
    def _documents(self) -> dict[str, Document]:
        return {document.id: document for document in self.setup.corpus.documents()}

    @cached_property
    def _contexts(self) -> dict[str, list[Source | Attachment]]:
        return {}

    def needs_corpus(self) -> bool:
        return self.context in (*WHOLE_DOCUMENTS, "evidence")

    def shows_passages(self) -> bool:
        return False

    def models(self) -> ModelUses:
        return [(self.role.model, _SENDS.get(self.context, set()))]

    def describe(self) -> str:
        given = {
            "none": "from the question alone",
            "file": f"and is sent {self.role.model.describe_pdf()}",
            "pages": "and is sent an image of every page",
            "text": "and is sent only the document's text layer",
            "evidence": "from the gold evidence",
        }.get(self.context, f"from the passages that {self.context} retrieved")
        return f"{self.role.model.label} answers {given}" + f", cut to {self.cut_to_chars} characters" * bool(
            self.cut_to_chars
        )

    async def survey(self) -> Estimate:
        if self.context in WHOLE_DOCUMENTS:
            self._pages.update(await self.setup.reader.extract(Ingest(parser=self.role.ingest.parser)))
        if self.context == "text" or (self.context == "file" and not self.role.model.generates):
            self.setup.reader.name_scans(
                self._pages, (), "An arm that is sent the text layer cannot read those."
            )
        return Estimate()

    def _whole(self, name: str) -> list[Source | Attachment]:
        document = self._documents[name]
        if document.path is None:
            return [Source(name, f"{document.title}\n\n{document.text}".strip())]
        pages = self._pages[name]
        if self.context == "pages":
            return [self.setup.reader.page_image(name, number) for number in range(1, len(pages) + 1)]
        if self.context == "text":
            return [
                Source(f"{name}, page {number}", page.text.strip()) for number, page in enumerate(pages, 1)
            ]
        text, path = "\n\n".join(page.text for page in pages), document.path
        return [
            Attachment(
                "application/pdf",
                file_sha256(path),
                path.read_bytes,
                readable_name(path.name),
                len(pages),
                text,
            )
        ]

    def _with_documents(self, question: Question, plain: Prompt) -> Prompt | Failure:
        names = question.scope or tuple(self._documents)
        for name in names:
            if name not in self._documents:
                return Failure(f"The corpus has no document {name}.", permanent=True)
            if failure := self.setup.reader.failure([name]):
                return failure
            if name not in self._contexts:
                self._contexts[name] = self._whole(name)
        return replace(
            plain, context=[item for name in names for item in self._contexts[name]], shared="|".join(names)
        )

    def _with_evidence(self, turn: Turn, plain: Prompt) -> Prompt:
        if not turn.evidence:  # a turn that is asked only to keep its conversation whole
            return plain
        shown = [
            p
            for p in turn.evidence
            if p.page and (p.fields or {}).get("illustrated") and self.role.model.takes("image")
        ]
        images = [self.setup.reader.page_image(passage.document, passage.page or 1) for passage in shown]
        return replace(plain, context=[*sources(turn.evidence), *images])

    def _prompt(self, question: Question, turn: Turn) -> Prompt | Failure:
        plain = Prompt(question.prompt, (), question.text, turn.history)
        if self.context == "none":
            return plain
        if self.context in WHOLE_DOCUMENTS:
            return self._with_documents(question, plain)
        if self.context == "evidence":
            return self._with_evidence(turn, plain)
        if turn.parent is None:  # for an estimate
            return replace(plain, unseen_chars=self.depth * _USUAL_PASSAGE_CHARS)
        passages = turn.parent.passages
        if passages is None or (passages and not any(passage.text for passage in passages)):
            return Failure(f"{self.context} gave no text for its passages.", permanent=True)
        return cited_prompt(question, passages, turn)

    def _cut(self, prompt: Prompt) -> Prompt:
        """The prompt itself, unless its context is longer than was asked for."""
        room = self.cut_to_chars
        if room is None or sum(len(item.text) for item in prompt.context) <= room:
            return prompt
        kept = []
        for item in prompt.context:
            if room > 0:
                kept.append(replace(item, text=item.text[:room]))
                room -= len(item.text)
        return replace(prompt, context=kept)

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        prompt = self._prompt(question, turn)
        return (
            Estimate()
            if isinstance(prompt, Failure)
            else self.role.model.estimate(self._cut(prompt), turn.caller)
        )

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        prompt = self._prompt(question, turn)
        if isinstance(prompt, Failure):
            return prompt
        sent = self._cut(prompt)
        reply = await self.role.model.complete(sent, turn.caller)
        return reply if sent is prompt or isinstance(reply, Failure) else replace(reply, context_cut=True)
