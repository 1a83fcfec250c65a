import asyncio
import os
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from pydantic import Field

from evalkit.calls import CallError, Estimate
from evalkit.errors import ConfigError, Stopped
from evalkit.models.remote import BaseUrl, check_url
from evalkit.records import Failure, Question, Reply
from evalkit.store.files import digest, locked, write_json
from evalkit.systems.base import Readiness, Turn
from evalkit.systems.live import Live
from evalkit.systems.surfsense import spaces
from evalkit.systems.surfsense.auth import Tokens, private_folder
from evalkit.systems.surfsense.chat import MEMORY, Chat
from evalkit.systems.surfsense.client import Client
from evalkit.systems.surfsense.uploads import Holdings, Uploader

_VISION_MODELS = [
    "anthropic/claude-sonnet-4.5",
    "anthropic/claude-opus-4.7",
    "openai/gpt-5",
    "google/gemini-2.5-pro",
]
_DEEPEST_SEARCH = 20
_leased: dict[tuple[str, int], int] = {}  # the model that this process has pinned, by server and space


@dataclass
class _Session:
    client: Client
    name: str = ""
    settings: dict[str, Any] = field(default_factory=dict)  # all that shapes the space
    ingest_roles: dict[str, int] = field(default_factory=dict)
    model: tuple[str, int] = ("", 0)
    chat: Chat | None = None
    asking: bool = False


class SurfSense(Live):
    base_url: BaseUrl | None = None
    mentions: bool = True
    pin_vision_model: bool = True
    erase_memory: bool = False
    allow_failed_documents: bool = False
    upload_batch: int = Field(50, ge=1, le=1000)
    ingest_timeout_s: float = Field(1800, gt=0)
    # A personal token can neither make a space nor list models.
    space_id: int | None = None
    model_id: int | None = None
    vision_model_id: int | None = None

    reads_corpus: ClassVar[bool] = True

    @cached_property
    def _url(self) -> str:
        try:
            url = self.base_url or check_url(os.environ.get("SURFSENSE_API_BASE") or "http://127.0.0.1:8000")
        except ValueError as error:
            raise ConfigError(f"SURFSENSE_API_BASE: {error}.") from None
        return url.removesuffix("/api/v1")

    @cached_property
    def _held(self) -> tuple[list[_Session], asyncio.Lock, AsyncExitStack]:
        return [], asyncio.Lock(), AsyncExitStack()

    def preflight(self) -> None:
        needed = ["space_id"] + ["model_id"] * (self.role.task == "answer")
        needed += ["vision_model_id"] * (self.role.ingest.vision and self.pin_vision_model)
        if Tokens(self._url).is_personal and (missing := [key for key in needed if not getattr(self, key)]):
            raise ConfigError(
                "A personal token can neither make a space nor list models. Make a space, turn on its API "
                f"access, and set {', '.join(f'system.{key}' for key in missing)}."
            )
        if 0 in (self.model_id, self.vision_model_id):
            raise ConfigError(
                "Model id 0 is SurfSense's automatic routing, so no one model would answer. Use another."
            )

    def identity(self) -> Any:
        return (
            self._url,
            self.setup.corpus.fingerprint,
            self.role.ingest.model_dump(),
            self.role.model.name,
            self.role.vision_model.name,
        )

    def origin(self) -> str | None:
        return digest(self._url)

    def shows_passages(self) -> bool:
        return self.role.task == "search"

    def describe(self) -> str:
        text = (
            f"SurfSense answers with {self.role.model.name}"
            if self.role.task == "answer"
            else "SurfSense ranks"
        )
        reader = self.setup.state.facts.get("vision_model") or "the space's own vision model"
        return text + (
            f"; pictures were read by {reader}" if self.role.ingest.vision else "; no model read the pictures"
        )

    @contextmanager
    def _stopping_on_faults(self) -> Iterator[None]:
        try:
            yield
        except CallError as error:
            raise Stopped(f"SurfSense at {self._url}: {error.reason}") from None

    async def _session(self) -> _Session:
        sessions = self._held[0]
        if not sessions:
            session = _Session(await Client.connect(self._url, self.setup.caller.calls))
            await self._resolve(session)
            sessions.append(session)
        return sessions[0]

    async def _resolve(self, session: _Session) -> None:
        """Find the models on the server, and from them the name of the space."""
        client, role = session.client, self.role
        dialect, ingest = client.dialect, role.ingest
        if role.task == "search" and not dialect.ranks:
            raise ConfigError(
                "This SurfSense has no search route: only citations can be observed. "
                "Score those: scenario=single benchmark.metric=cited_recall"
            )
        if ingest.summarize and not dialect.summary_role:
            raise ConfigError("This SurfSense makes no summaries at upload. Drop ingest.summarize=true.")
        settings = session.settings = {
            "vision": ingest.vision,
            "mode": ingest.mode,
            "summarize": ingest.summarize,
        }
        if role.task == "answer":
            session.model = (
                (role.model.name, self.model_id)
                if self.model_id
                else await spaces.find_model(client, [role.model.name], False)
            )
        if dialect.summary_role:
            own = role.text_model is role.model or not ingest.summarize
            summarizer = (
                session.model if own else await spaces.find_model(client, [role.text_model.name], False)
            )
            session.ingest_roles[dialect.summary_role] = summarizer[1]
            settings |= {"summary_model": summarizer[0]} if ingest.summarize else {}
        if ingest.vision and self.pin_vision_model:
            named = role.vision_model.name
            choices = _VISION_MODELS if named == _VISION_MODELS[0] else [named]
            found = (
                (named, self.vision_model_id)
                if self.vision_model_id
                else await spaces.find_model(client, choices, True)
            )
            settings["vision_model"], session.ingest_roles[dialect.vision_role] = found
        session.name = f"eval-{role.suite}-{digest(self.setup.corpus.fingerprint, settings)[:12]}"
        self.setup.state.facts |= {"dialect": dialect.spaces, "vision_model": settings.get("vision_model")}
        self.setup.state.description = self.describe()

    async def _existing_space(self, session: _Session) -> int | None:
        if self.space_id:
            return self.space_id
        return next(
            (number for name, number in await spaces.own_spaces(session.client) if name == session.name), None
        )

    async def _holdings(self) -> Holdings | None:
        with self._stopping_on_faults():
            session = await self._session()
            space = await self._existing_space(session)
            return await Uploader(session.client, space, self.setup.corpus).survey() if space else None

    async def survey(self) -> Estimate:
        warn, holdings = self.setup.warn, await self._holdings()
        if self.role.task == "answer":
            warn("SurfSense reports a lower bound of each answer's cost, and nothing for ingest.")
            warn("SurfSense searches with the whole prompt, and only what it cites can be observed.")
        elif self.depth > _DEEPEST_SEARCH:
            warn(f"SurfSense ranks at most {_DEEPEST_SEARCH} documents, which caps metrics at larger k.")
        left = len(holdings.waiting) if holdings else sum(1 for _ in self.setup.corpus.documents())
        return Estimate(calls=left, unpriced=left, paid=len(holdings.ids) if holdings else 0)

    async def status(self) -> list[Readiness]:
        holdings = await self._holdings()
        name = f"space {self.space_id or (await self._session()).name}"
        if holdings is None:
            return [Readiness(name, False, "not on the server")]
        counts = f"{len(holdings.ids)} documents ready, {len(holdings.waiting)} not yet, {len(holdings.failed)} failed"
        return [
            Readiness(
                name, not holdings.waiting and (self.allow_failed_documents or not holdings.failed), counts
            )
        ]

    async def prepare(self) -> None:
        setup, ingest = self.setup, self.role.ingest
        with self._stopping_on_faults():
            session = await self._session()
            client = session.client
            form = {"use_vision_llm": ingest.vision, "processing_mode": ingest.mode}
            form |= {"should_summarize": ingest.summarize} if client.dialect.summary_role else {}
            async with locked(
                private_folder() / f"ingest-{digest(self._url, self.space_id or session.name)}.lock"
            ):
                if setup.rebuild:
                    await self.teardown(whole_suite=False)
                space = self.space_id or await spaces.find_or_make(client, session.name)
                setup.state.facts |= {"space": session.name, "space_id": space}
                if session.ingest_roles:
                    await spaces.pin(client, space, session.ingest_roles)
                uploader = Uploader(client, space, setup.corpus)
                holdings = await uploader.upload(
                    {client.dialect.key: space, **form}, self.upload_batch, self.ingest_timeout_s
                )
        record = {"server": self._url, "space_id": space, "settings": session.settings, **asdict(holdings)}
        write_json(
            client.calls.store.path("surfsense", f"{digest(self._url, session.name, space)}.json"), record
        )
        self._account_for(holdings)
        session.chat = Chat(client, space, holdings)

    def _account_for(self, holdings: Holdings) -> None:
        setup = self.setup
        setup.state.facts |= {"documents": len(holdings.ids), "failed_documents": holdings.failed}
        if names := holdings.duplicates:
            setup.warn(
                f"SurfSense holds the text of {len(names)} documents, such as {names[0]}, under another's name."
            )
        if holdings.failed:
            examples = "; ".join(f"{name}: {reason}" for name, reason in list(holdings.failed.items())[:5])
            problem = f"SurfSense could not ingest {len(holdings.failed)} documents ({examples})."
            if not setup.scoped and not self.allow_failed_documents:
                raise Stopped(
                    f"{problem} Resume to upload them again, or add system.allow_failed_documents=true."
                )
            setup.warn(problem)

    async def _begin_asking(self, session: _Session, chat: Chat) -> None:
        """The model belongs to the space, so no other job may ask there until this one is done."""
        _, lock, held = self._held
        async with lock:
            if session.asking:
                return
            place, model = (self._url, chat.space), session.model[1]
            if place not in _leased:
                async with AsyncExitStack() as lease:
                    await lease.enter_async_context(locked(private_folder() / f"lease-{digest(place)}.lock"))
                    await self._check_memory(chat)
                    lease.callback(_leased.pop, place)
                    lease.push_async_callback(chat.close)
                    _leased[place] = model
                    held.push_async_exit(lease.pop_all())
            if _leased[place] != model:
                raise ConfigError(
                    "Two arms need different models in one SurfSense space. Sweep the models with -m."
                )
            await spaces.pin(chat.client, chat.space, {chat.client.dialect.chat_role: model})
            session.asking = True

    async def _check_memory(self, chat: Chat) -> None:
        memory = await chat.client.ask("GET", MEMORY, absent=403)
        if memory is None:
            self.setup.warn("This token cannot read the account's memory note, which may reach every answer.")
        elif memory["memory_md"].strip():
            if not self.erase_memory:
                raise Stopped(
                    "This SurfSense account has a memory note, which would reach every answer. Use an account "
                    "kept for benchmarks, or let evalkit erase the note: system.erase_memory=true."
                )
            await chat.erase_memory()

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        session = await self._session()
        chat = session.chat
        assert chat is not None
        for name in chat.holdings.failed.keys() & question.scope:
            return Failure(f"SurfSense could not ingest {name}: {chat.holdings.failed[name]}", permanent=True)
        with self._stopping_on_faults():
            await self._begin_asking(session, chat)
        options: dict[str, Any] = {"disabled_tools": [*chat.client.dialect.web_tools, "update_memory"]}
        if self.mentions and question.scope and chat.holdings.ids.keys() >= set(question.scope):
            options["mentioned_document_ids"] = [chat.holdings.ids[name] for name in question.scope]
        model = session.model[0]
        return await self.call(
            self._url, lambda wire: chat.ask(wire, question, turn.session, model, options), question, turn
        )

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        chat, depth = (await self._session()).chat, min(self.depth, _DEEPEST_SEARCH)
        assert chat is not None
        return await self.call(self._url, lambda wire: chat.search(wire, question, depth), question, turn)

    async def teardown(self, whole_suite: bool) -> list[str]:
        with self._stopping_on_faults():
            session = None if whole_suite else await self._session()
            client = session.client if session else await Client.connect(self._url, self.setup.caller.calls)
            prefix, deleted = f"eval-{self.role.suite}-", []
            for listed, number in await spaces.own_spaces(client):
                name = listed.removeprefix("[DELETING] ")
                if name == session.name if session else name[:-12] == prefix:
                    async with locked(private_folder() / f"lease-{digest((self._url, number))}.lock"):
                        await spaces.delete(client, number)
                    deleted.append(f"space {name} (id {number})")
            return deleted

    async def close(self) -> None:
        await self._held[2].aclose()
