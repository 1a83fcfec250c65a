"""A model with no retrieval: it is handed its context."""

from functools import cached_property
from typing import ClassVar

from evalkit.calls import Estimate
from evalkit.documents import Ingest
from evalkit.documents.pages import Page
from evalkit.models import Prompt
from evalkit.models.base import Attachment, Modality, Source
from evalkit.records import Document, Failure, Question, Reply
from evalkit.store.files import file_sha256
from evalkit.systems.base import ModelUses, System, Turn

_SENDS: dict[str, set[Modality]] = {"file": {"file"}, "pages": {"image"}}
WHOLE_DOCUMENTS = ("file", "pages", "text")


class Direct(System):
    context: str = "none"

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
        return self.context in WHOLE_DOCUMENTS

    def models(self) -> ModelUses:
        return [(self.role.model, _SENDS.get(self.context, set()))]

    def describe(self) -> str:
        given = {
            "none": "from the question alone",
            "file": f"and is sent {self.role.model.describe_pdf()}",
            "pages": "and is sent an image of every page",
            "text": "and is sent only the document's text layer",
        }
        return f"{self.role.model.label} answers {given[self.context]}"

    async def survey(self) -> Estimate:
        if self.needs_corpus():
            self._pages.update(await self.setup.reader.extract(Ingest(parser=self.role.ingest.parser)))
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
            Attachment("application/pdf", file_sha256(path), path.read_bytes, path.name, len(pages), text)
        ]

    def _prompt(self, question: Question, turn: Turn) -> Prompt | Failure:
        if self.context == "none":
            return Prompt(question.prompt, (), question.text, turn.history)
        names = question.scope or tuple(self._documents)
        if failure := self.setup.reader.failure(names):
            return failure
        for name in names:
            if name not in self._contexts:
                self._contexts[name] = self._whole(name)
        context = [item for name in names for item in self._contexts[name]]
        return Prompt(question.prompt, context, question.text, turn.history, shared="|".join(names))

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        prompt = self._prompt(question, turn)
        return Estimate() if isinstance(prompt, Failure) else self.role.model.estimate(prompt, turn.caller)

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        prompt = self._prompt(question, turn)
        return prompt if isinstance(prompt, Failure) else await self.role.model.complete(prompt, turn.caller)
