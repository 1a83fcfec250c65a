"""Writing one question and checking it, with a model's calls."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from evalkit.calls import Caller, Estimate, Session
from evalkit.generation import prompts
from evalkit.generation.excerpts import Library
from evalkit.generation.filters import agrees, with_verified_quotes, wording_fault
from evalkit.generation.gaps import gap_question
from evalkit.generation.records import Draft, Dropped, Task
from evalkit.generation.settings import GenerateSettings
from evalkit.models import Model, ModelRequest
from evalkit.records import Failure, Reply
from evalkit.scoring.answers import abstains, visible_text
from evalkit.scoring.base import is_cut_off

WRITING, CHECKING = "writing", "checking"
_RETRIEVED = 4
_USUAL_DRAFT_CHARS = 400


@dataclass
class Author:
    """Has `writer` write questions, and `checker` check them. One that is no language model leaves it to rules.

    A reply in the wrong form is stored like any other: it costs its try, and is not bought again.
    """

    settings: GenerateSettings
    library: Library
    writer: Model
    checker: Model
    session: Session
    failures: list[Failure] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.writer.name if self.writer.generates else f"{self.writer.name} (fill-the-gap rules)"

    def _writing_request(self, task: Task) -> ModelRequest:
        return prompts.writing_request(
            task, self.settings, self.library.language_of(task.excerpts[0].document)
        )

    async def _ask(self, model: Model, request: ModelRequest, purpose: str) -> Reply | None:
        reply = await model.complete(request, Caller(self.session, arm=purpose))
        if isinstance(reply, Failure):
            self.failures.append(reply)
            return None
        return reply

    async def write(self, task: Task) -> Draft | Dropped:
        """A task's question, as it was written."""
        if not self.writer.generates:
            return gap_question(task) or Dropped.NOTHING_TO_ASK
        if (reply := await self._ask(self.writer, self._writing_request(task), WRITING)) is None:
            return Dropped.CALL_FAILED
        fault = Dropped.CUT_OFF if is_cut_off(reply) else Dropped.UNREADABLE
        return prompts.read_draft(reply.text, task.kind) or fault

    def check_by_code(self, draft: Draft, task: Task) -> Draft | Dropped:
        """The draft with its quotes verified, or why it is dropped."""
        language = self.library.language_of(task.excerpts[0].document) if self.writer.generates else None
        verified = with_verified_quotes(draft, task, language)
        if isinstance(verified, Dropped):
            return verified
        return wording_fault(verified, task, language) or verified

    def _reading_request(self, draft: Draft, task: Task) -> ModelRequest:
        """A question with its quotes or, if it is meant to have no answer, with what a search finds."""
        if task.kind != "unanswerable":
            return prompts.reading_request(draft.question, draft.quotes)
        retrieved = dict.fromkeys([*task.excerpts, *self.library.search(draft.question, _RETRIEVED)])
        return prompts.reading_request(draft.question, [excerpt.text for excerpt in retrieved])

    async def _checkers_answer(self, request: ModelRequest) -> str | Dropped:
        if (reply := await self._ask(self.checker, request, CHECKING)) is None:
            return Dropped.CALL_FAILED
        return visible_text(reply) or (Dropped.CUT_OFF if is_cut_off(reply) else Dropped.UNREADABLE)

    async def check_by_model(self, draft: Draft, task: Task) -> Dropped | None:
        """Why the checker drops a verified draft, if it does."""
        if not self.checker.generates:
            return None
        read = await self._checkers_answer(self._reading_request(draft, task))
        if isinstance(read, Dropped):
            return read
        if task.kind == "unanswerable":
            return None if abstains(read) else Dropped.ANSWERABLE
        if not agrees(read, draft):
            return Dropped.NOT_SUPPORTED
        known = await self._checkers_answer(prompts.closed_book_request(draft.question))
        if isinstance(known, Dropped):
            return known
        return Dropped.NEEDS_NO_DOCUMENT if agrees(known, draft) else None

    def estimate(self, tasks: list[Task]) -> dict[str, Estimate]:
        """What it costs to write and check these, if every one of them passes."""
        lines, caller = {WRITING: Estimate(), CHECKING: Estimate()}, Caller(self.session)
        for task in tasks:
            draft: Draft | Dropped = Draft("", "")
            if self.writer.generates:
                lines[WRITING].add(written := self.writer.estimate(self._writing_request(task), caller))
                if written.reply:
                    found = prompts.read_draft(written.reply.text, task.kind)
                    draft = self.check_by_code(found, task) if found else Dropped.UNREADABLE
            if self.checker.generates and isinstance(draft, Draft):
                for request in self._check_requests(draft, task):
                    lines[CHECKING].add(self.checker.estimate(request, caller))
        return lines

    def _check_requests(self, draft: Draft, task: Task) -> list[ModelRequest]:
        """For an estimate. A draft with no question stands for one that is yet to be written."""
        requests, unseen = [self._reading_request(draft, task)], _RETRIEVED * self.settings.excerpt_chars
        if task.kind != "unanswerable":
            requests, unseen = [*requests, prompts.closed_book_request(draft.question)], _USUAL_DRAFT_CHARS
        return requests if draft.question else [replace(request, unseen_chars=unseen) for request in requests]
