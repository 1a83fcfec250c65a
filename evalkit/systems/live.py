"""What systems that run elsewhere have in common."""

from base64 import b64encode
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from evalkit.calls import Call, Estimate
from evalkit.calls.call import Attempt, R
from evalkit.errors import ConfigError
from evalkit.records import Document, Failure, Question, Reply
from evalkit.store.files import digest, read_json, write_json
from evalkit.systems.base import System, Turn
from evalkit.systems.reranking import Rerankable
from evalkit.text.templates import question_values, with_required_inputs


class Live(Rerankable, System):
    """The base of services and functions. They can change, so replies are reused only under a stated `version`."""

    version: str | None = None
    """A name for this build of the system; its replies are reused across runs only if you state one."""
    send_documents: bool = False
    """Offer a function or a request `documents`: the `id`, `title`, and `text` or `path`, of those in `scope`."""

    remembers: ClassVar[bool] = True

    def identity(self) -> Any:
        """What shapes its replies, besides its settings and the question."""
        return self.role.model.name

    def may_have_changed(self) -> bool:
        return self.version is None

    def distrusts(self, stored: Reply) -> bool:
        """True if a stored reply is now known to be faulty, so that another is bought in its place."""
        return False

    def sends(self, value: str) -> bool:
        """False if the system is certainly not given this one of the `values`."""
        return True

    def needs_corpus(self) -> bool:
        return self.reads_corpus or self.send_documents

    @cached_property
    def _documents(self) -> dict[str, Document]:
        return {document.id: document for document in self.setup.corpus.documents()}

    def _scoped_documents(self, question: Question) -> list[dict[str, str | None]]:
        """The documents that a question is about, as plain values."""
        key = f"{self.role.section}.send_documents"
        if not self.sends("documents"):
            raise ConfigError(
                f"{key} is set, but nothing takes them. Name `documents` as a parameter, or in a template."
            )
        if not self.setup.scoped:
            raise ConfigError(
                f"{key} needs every question to name its documents, as benchmark.columns.scope does."
            )
        find = self.setup.corpus.find or self._documents.get
        return [
            {"id": own.id, "title": own.title, "text": own.text, "path": str(own.path) if own.path else None}
            for own in filter(None, map(find, question.scope))
        ]

    def ignores_images(self) -> bool:
        return not (self.sends("images") or self.sends("image_urls"))

    def _image_values(self, question: Question) -> dict[str, list[str]]:
        """The question's images as paths and, if they are wanted, as data URLs."""
        images = self.images_of(question)
        wanted = images if self.sends("image_urls") else []
        urls = [f"data:{image.media_type};base64,{b64encode(image.read()).decode()}" for image in wanted]
        return {"images": [image.path for image in images], "image_urls": urls}

    def values(self, question: Question, turn: Turn) -> dict[str, Any]:
        """What a request's template, or a function's parameter, can name."""
        pairs = ((("user", asked), ("assistant", answered)) for asked, answered in turn.history)
        images = self._image_values(question) if self.role.has_images else {}
        return question_values(question) | {
            **images,
            **({"documents": self._scoped_documents(question)} if self.send_documents else {}),
            "question": with_required_inputs(question, self.sends),
            "prompt": question.prompt,
            "scope": list(question.scope),
            "conversation": turn.session,
            "turn": len(turn.history) + 1,
            "history": [{"role": role, "content": text} for pair in pairs for role, text in pair],
            "top_k": self.depth,
            "model": self.role.model.name,
        }

    @cached_property
    def _cache(self) -> str:
        settings = self.model_dump(mode="json", exclude_defaults=True, exclude={"page_offset", "rerank"})
        name = digest(type(self).__name__, settings, self.role.task, self.depth, self.identity())
        if self.send_documents:
            name = digest(name, self.setup.corpus.fingerprint)
        code = self.source_code() if self.version else None
        return self.setup.caller.session.store.cache_for_code(name, code) if code else name

    def _key(self, question: Question, turn: Turn) -> str | None:
        # A reused turn would be missing from the server's own memory of the conversation.
        if self.version is None or question.conversation is not None:
            return None
        key = digest(self._cache, question, turn.caller.repeat)
        cached_reply = turn.caller.session.cached_reply
        while key in self._disowned or (
            (stored := cached_reply(self._cache, key)) and self.distrusts(stored)
        ):
            key = digest(key)
        return key

    @cached_property
    def _bought(self) -> set[str]:
        """The keys of the replies that this run added to the store."""
        return set()

    @property
    def _disowned_folder(self) -> Path:
        return self.setup.caller.session.store.path("replies", self._cache, "disowned")

    @cached_property
    def _disowned(self) -> set[str]:
        return {key for path in self._disowned_folder.glob("*.json") for key in read_json(path)}

    def disown_replies(self) -> None:
        """Keep later runs from reusing the replies that this one bought, since the system was not as stated."""
        if keys := sorted(self._bought):
            write_json(self._disowned_folder / f"{digest(keys)}.json", keys)

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        return turn.caller.estimate_if_covered(self._cache, self._key(question, turn)) or Estimate(
            calls=1, unpriced=1
        )

    async def call(
        self,
        server: str,
        request: R,
        attempt: Attempt[R],
        question: Question,
        turn: Turn,
        bills_failures: bool = False,
    ) -> Reply | Failure:
        """Send the request that asks `question`, with retries, unless its reply may be reused."""
        key, stateful = self._key(question, turn), question.conversation is not None
        call = Call(server, request, self._cache, key, stateful=stateful, bills_failures=bills_failures)
        outcome = await turn.caller.send(call, attempt)
        if key and isinstance(outcome, Reply) and not outcome.reused:
            self._bought.add(key)
        return outcome
