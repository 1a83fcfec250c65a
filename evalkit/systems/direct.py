"""A model with no retrieval of its own: it is handed its context."""

from functools import cached_property
from typing import ClassVar

from msgspec.structs import replace

from evalkit.calls import Estimate
from evalkit.documents import Ingest
from evalkit.documents.formats import PDF, format_of
from evalkit.documents.pages import Page, scan_warnings
from evalkit.errors import some
from evalkit.models import ModelRequest
from evalkit.models.base import Modality
from evalkit.models.request import Attachment, Source
from evalkit.records import Document, Failure, Question, Reply
from evalkit.store.files import file_sha256, readable_name
from evalkit.systems.base import ModelUses, System, Turn
from evalkit.systems.citing import citing_request, sources

_SENDS: dict[str, set[Modality]] = {"file": {"file"}, "pages": {"image"}}
WHOLE_DOCUMENTS = ("file", "pages", "text")
_USUAL_PASSAGE_CHARS = 2000


class Direct(System):
    """Serves every arm that names no system: the model is asked once, with the arm's `context`."""

    context: str = "none"
    """What the model is handed: `none`, `file`, `pages`, `text`, `evidence`, or an earlier arm's passages."""
    cut_to_chars: int | None = None
    """Cut a `text` context to this many characters."""

    meters_ingest: ClassVar[bool] = True

    @cached_property
    def _pages(self) -> dict[str, list[Page]]:
        return {}

    @cached_property
    def _documents(self) -> dict[str, Document]:
        return {document.id: document for document in self.setup.corpus.documents()}

    def _document(self, name: str) -> Document | None:
        find = self.setup.corpus.find
        return find(name) if find else self._documents.get(name)

    @cached_property
    def _contexts(self) -> dict[str, list[Source | Attachment]]:
        return {}

    def needs_corpus(self) -> bool:
        return self.context in (*WHOLE_DOCUMENTS, "evidence")

    def shows_passages(self) -> bool:
        return False

    def models(self) -> ModelUses:
        return [(self.role.model, _SENDS.get(self.context, set()) | self.role.modalities)]

    def describe(self) -> str:
        given = {
            "none": "from the question alone",
            "file": f"and is sent {self.role.model.describe_pdf()}",
            "pages": "and is sent an image of every page",
            "text": "and is sent only the document's text layer",
            "evidence": "from the gold evidence",
        }.get(self.context, f"from the passages that {self.context} retrieved")
        cut = f", cut to {self.cut_to_chars} characters" if self.cut_to_chars else ""
        return f"{self.role.model.label} answers {given}{cut}"

    async def survey(self) -> Estimate:
        if self.context in WHOLE_DOCUMENTS:
            self._pages.update(await self.setup.reader.extract(Ingest(parser=self.role.ingest.parser)))
        if self.context == "text" or (self.context == "file" and not self.role.model.generates):
            for warning in scan_warnings(self._pages, ()):
                self.setup.warn(f"{warning} An arm that is sent the text layer cannot read those.")
        self._check_formats()
        return Estimate()

    def _check_formats(self) -> None:
        """Before anything is spent, name the files that the arm cannot send."""
        names = [
            name
            for name in self.setup.corpus.files
            if self.context in _SENDS and self._unsendable(self._documents[name])
        ]
        if not names:
            return
        arm = self.setup.caller.arm
        self.setup.warn(
            f"{arm} sends {self.role.model.label} the documents themselves (context={self.context}), which evalkit "
            f"can do only with PDFs. These are in another format: {some(names, 10)}. A question about one of them "
            f"fails, as does one that names no document. Set scenario.arms.{arm}.context=text, or save them as PDFs."
        )

    def _whole_document(self, document: Document) -> list[Source | Attachment]:
        name = document.id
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
                PDF.media_type, file_sha256(path), str(path), readable_name(path.name), len(pages), text
            )
        ]

    def _unsendable(self, document: Document) -> Failure | None:
        """The failure of a question about a file that cannot be sent in the way that the arm asks."""
        name, path = document.id, document.path
        if path is None or self.context == "text":
            return None
        found = format_of(path)
        if found is PDF or (self.context == "pages" and found.renders_pages):
            return None
        arm = self.setup.caller.arm
        reason = f"{name} is not a PDF, so it cannot be sent with context={self.context}. Set scenario.arms.{arm}.context=text."
        return Failure(reason, permanent=True)

    def _with_documents(self, question: Question, plain: ModelRequest) -> ModelRequest | Failure:
        names = question.scope or tuple(self._documents)
        context: list[Source | Attachment] = []
        for name in names:
            if (document := self._document(name)) is None:
                return Failure(f"The corpus has no document {name}.", permanent=True)
            if failure := self.setup.reader.failure([name]) or self._unsendable(document):
                return failure
            whole = self._contexts.get(name) or self._whole_document(document)
            if not self.setup.corpus.find:
                self._contexts[name] = whole
            context += whole
        return replace(plain, context=context, shared="|".join(names))

    def _with_evidence(self, turn: Turn, plain: ModelRequest) -> ModelRequest:
        if not turn.evidence:  # a turn that is asked only to keep its conversation whole
            return plain
        reader, sees = self.setup.reader, self.role.model.takes("image")
        images = [
            reader.page_image(p.document, p.page)
            for p in turn.evidence
            if sees and p.page and (p.fields or {}).get("illustrated") and reader.can_render(p.document)
        ]
        return replace(plain, context=[*sources(turn.evidence), *images])

    def _request(self, question: Question, turn: Turn) -> ModelRequest | Failure:
        plain = ModelRequest(question.prompt, (), question.text, turn.history)
        if self.context == "none":
            return plain
        if self.context in WHOLE_DOCUMENTS:
            return self._with_documents(question, plain)
        if self.context == "evidence":
            return self._with_evidence(turn, plain)
        if turn.parent is None:  # for an estimate
            return replace(plain, unseen_chars=self.depth * _USUAL_PASSAGE_CHARS)
        if not turn.parent.shows_passage_texts:
            return Failure(f"{self.context} gave no text for its passages.", permanent=True)
        return citing_request(question, turn.parent.passages or [], turn)

    def _cut(self, request: ModelRequest) -> ModelRequest:
        """Cut the context to `cut_to_chars`. A request that is short enough is returned as it is."""
        room = self.cut_to_chars
        if room is None or sum(len(item.text) for item in request.context) <= room:
            return request
        kept = []
        for item in request.context:
            if room > 0:
                kept.append(replace(item, text=item.text[:room]))
                room -= len(item.text)
        return replace(request, context=kept)

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        request = self._request(question, turn)
        if isinstance(request, Failure):
            return Estimate()
        if limit := self.role.model.exceeded_limit(self._with_images(request, question)):
            about = f"about {request.shared.replace('|', ', ')}" if request.shared else "with such evidence"
            self.setup.warn(f"{self.setup.caller.arm}: questions {about} fail, and are not sent. {limit}")
            return Estimate()
        return self.role.model.estimate(self._with_images(self._cut(request), question), turn.caller)

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        request = self._request(question, turn)
        if isinstance(request, Failure):
            return request
        sent = self._cut(request)
        if sent.context:
            self.setup.reader.render_images(sent.attachments)
        reply = await self.role.model.complete(self._with_images(sent, question), turn.caller)
        return reply if sent is request or isinstance(reply, Failure) else replace(reply, context_cut=True)
