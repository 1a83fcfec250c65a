"""Text that ingest adds to a corpus: OCR, picture descriptions, summaries and entities."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from evalkit import progress
from evalkit.calls import Caller, Estimate
from evalkit.documents.pages import Page, Picture, scan_warnings, splice
from evalkit.errors import Stopped, some
from evalkit.models import Model, ModelRequest
from evalkit.models.base import RAISE_THE_CAP
from evalkit.models.request import Source
from evalkit.records import Document, Failure, Reply
from evalkit.store.files import digest
from evalkit.systems.base import Role, Setup
from evalkit.text.figures import money
from evalkit.text.reasoning import without_reasoning

_DESCRIBE = (
    "Describe this picture for someone who will search for it and cannot see it: what kind of picture it "
    "is, what it shows, and any trends, comparisons, counts, colours and positions. Do not transcribe its "
    "text; that is read separately."
)
_ADDITIONS = {
    "Summary": "Summarise the document above in one paragraph, naming its subject, purpose and main findings.",
    "Entities": "List the people, organisations, places, products and concepts in the document above, one a "
    "line, each with its other names and a few words on what it is.",
}
_SUMMARY_READS = 100_000  # characters


def _says_something(reply: str) -> bool:
    return bool(without_reasoning(reply))


@dataclass
class Enricher:
    """Extracts a corpus's pages, and has OCR and models add to them what the ingest settings ask for."""

    role: Role
    setup: Setup
    pages: dict[str, list[Page]] = field(default_factory=dict)
    recognised: dict[str, str] = field(default_factory=dict)
    described: dict[str, str] = field(default_factory=dict)
    additions: dict[str, dict[str, str]] = field(default_factory=dict)  # by kind, then by document
    problems: dict[str, list[str]] = field(default_factory=dict)  # by what was asked for
    partial_texts: dict[str, dict[str, str]] = field(default_factory=dict)  # the same, then by name

    @property
    def fingerprint(self) -> str:
        """A digest of all the text that it gives. Models' words are part of it, since they can vary."""
        extraction = self.pages and (self.setup.reader.settings_key(self.role.ingest), self.role.ingest.ocr)
        return digest(extraction, self.described, self.additions)

    @property
    def _caller(self) -> Caller:
        return self.setup.caller.accepting(_says_something)

    async def extract(self) -> None:
        self.pages = await self.setup.reader.extract(self.role.ingest)

    def pictures(self) -> list[Picture]:
        return [picture for pages in self.pages.values() for page in pages for picture in page.pictures]

    def texts(self, document: Document) -> Iterator[tuple[int | None, str]]:
        """Each page's number and text, pictures spliced in."""
        if document.path is None:
            yield None, document.text
        for number, page in enumerate(self.pages.get(document.id, ()), 1):
            yield number, splice(page, self.recognised, self.described)

    def _picture_requests(self) -> dict[str, ModelRequest]:
        pictures = self.pictures() if self.role.ingest.vision else []
        return {
            picture.file: ModelRequest(_DESCRIBE, [self.setup.reader.picture(picture)])
            for picture in pictures
        }

    def _wanted(self) -> list[str]:
        asked = {"Summary": self.role.ingest.summarize, "Entities": self.role.ingest.entities}
        return [kind for kind, is_wanted in asked.items() if is_wanted]

    def _document_requests(self, kind: str) -> dict[str, ModelRequest]:
        requests = {}
        for document in self.setup.corpus.documents():
            text = "\n\n".join([document.title, *(text for _, text in self.texts(document))]).strip()
            if len(text) > _SUMMARY_READS:
                self.setup.warn(
                    f"At ingest, the model reads a document's first {_SUMMARY_READS:,} characters."
                )
            if text:
                source = Source("Document", text[:_SUMMARY_READS])
                requests[document.id] = ModelRequest(_ADDITIONS[kind], [source])
        return requests

    def _estimate(self, model: Model, requests: Iterable[ModelRequest]) -> Estimate:
        total = Estimate()
        for request in requests:
            total.add(model.estimate(request, self._caller))
        return total

    async def survey(self) -> Estimate:
        """Estimate what is still to be paid for. If nothing is, and no OCR is left, complete the text too."""
        role = self.role
        await self.extract()
        total = self._estimate(role.vision_model, self._picture_requests().values())
        settled = total.is_settled and not (role.ingest.ocr and self.setup.reader.lacks_ocr(self.pictures()))
        if settled:
            await self._read_pictures()
        for kind in self._wanted():
            total.add(self._estimate(role.text_model, self._document_requests(kind).values()))
        if settled and total.is_settled:
            await self._read_documents()
        return total

    async def complete(self) -> None:
        """Do the rest of the work, paid calls included, and record what is missing or cut off."""
        await self._read_pictures()
        await self._read_documents()
        self.setup.state.ingest_problems = [text for texts in self.problems.values() for text in texts]
        self.setup.state.partial_documents = dict(self._partial_documents())

    def _partial_documents(self) -> Iterator[tuple[str, str]]:
        """Each document with a text that is cut off or missing, and a digest of those texts."""
        partial = [texts for texts in self.partial_texts.values() if texts]
        for document in self.setup.corpus.documents() if partial else ():
            pictures = [picture.file for page in self.pages.get(document.id, ()) for picture in page.pictures]
            names = [document.id, *pictures]
            if own := [texts[name] for texts in partial for name in names if name in texts]:
                yield document.id, digest(own)

    async def _read_pictures(self) -> None:
        ocr = asyncio.ensure_future(
            self.setup.reader.recognise(self.pictures() if self.role.ingest.ocr else [])
        )
        try:
            self.described = await self._ask("picture descriptions", "vision_model", self._picture_requests())
            self.recognised = await ocr
        finally:
            ocr.cancel()
        read = {file for texts in (self.recognised, self.described) for file, text in texts.items() if text}
        remedy = (
            "Ingest found none in the pictures."
            if self.role.ingest.reads_pictures
            else "To search those, set ingest=ocr."
        )
        for warning in scan_warnings(self.pages, read):
            self.setup.warn(f"{warning} {remedy}")

    async def _read_documents(self) -> None:
        for kind in self._wanted():
            wanted, section = f"{kind.lower()} texts", self.role.ingest.text_model
            self.additions[kind] = await self._ask(wanted, section, self._document_requests(kind))

    async def _ask(self, wanted: str, section: str, requests: dict[str, ModelRequest]) -> dict[str, str]:
        """The texts that the model in `section` writes, by name. `wanted` names them in messages."""
        model = self.role.vision_model if section == "vision_model" else self.role.text_model
        caller, outcomes = self._caller, dict[str, Reply | Failure]()
        unpaid = self._estimate(model, requests.values()).calls
        failed = 0
        with progress.status_bar(wanted, len(requests), "call", disable=not unpaid) as bar:

            async def one(name: str) -> None:
                nonlocal failed
                outcomes[name] = await model.complete(requests[name], caller)
                failed += isinstance(outcomes[name], Failure)
                bar.set_postfix_str(f"failed {failed}, {money(caller.session.spent_usd)}", refresh=False)
                bar.update()

            await caller.session.run_all(requests, one)
        replies = {name: found for name, found in outcomes.items() if isinstance(found, Reply)}
        failures = {name: found for name, found in outcomes.items() if isinstance(found, Failure)}
        if unfinished := [failure.reason for failure in failures.values() if not failure.permanent]:
            # Answers over a corpus with holes in it would not be this arm's.
            reason = unfinished[0].replace(RAISE_THE_CAP, f"Raise {section}.max_tokens, in a new run.")
            raise Stopped(
                caller.session.stopped or f"{len(unfinished)} of {len(requests)} {wanted} failed. {reason}"
            )
        problems = self.problems[wanted] = []
        if failures:
            examples = some(f"{name}: {failures[name].reason.rstrip('.')}" for name in sorted(failures))
            problems.append(
                f"{len(failures)} of {len(requests)} {wanted} are missing from its index ({examples})."
            )
        texts = {name: without_reasoning(reply.text) for name, reply in replies.items()}
        cut = {name: texts[name] for name, reply in replies.items() if reply.truncated}
        self.partial_texts[wanted] = dict.fromkeys(failures, "") | cut
        if cut:
            problems.append(
                f"{len(cut)} of {len(requests)} {wanted} were cut off at the token cap. Raise {section}.max_tokens."
            )
        return texts
