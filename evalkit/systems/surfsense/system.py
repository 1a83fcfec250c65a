"""A SurfSense server as the system: the corpus is uploaded to a space, and questions are asked there."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from pydantic import Field

from evalkit.calls import CallError, Estimate
from evalkit.documents import Ingest
from evalkit.errors import ConfigError, Stopped, some
from evalkit.models.remote import BaseUrl, check_url
from evalkit.records import Failure, Question, Reply
from evalkit.settings import RunningOnly
from evalkit.store.files import digest, locked, write_json
from evalkit.systems.base import Readiness, Turn
from evalkit.systems.live import Live
from evalkit.systems.surfsense import spaces
from evalkit.systems.surfsense.auth import Tokens, private_folder
from evalkit.systems.surfsense.chat import Chat, ChatRequest
from evalkit.systems.surfsense.client import Client
from evalkit.systems.surfsense.dialects import WRITING_TOOLS
from evalkit.systems.surfsense.inventory import Inventory, Row, titles
from evalkit.systems.surfsense.memory import require_no_note
from evalkit.systems.surfsense.naming import SpaceSettings, space_settings
from evalkit.systems.surfsense.uploads import Holdings, Uploader

_DEEPEST_SEARCH = 20
_NOT_INGESTED = "SurfSense could not ingest"
_UNUSED_INGEST_KEYS = ("ocr", "parser", "entities", "min_picture_px", "max_picture_px")
_leased: dict[tuple[str, int], int] = {}  # the model that this process has pinned, by server and space


@dataclass
class _Connection:
    client: Client
    settings: SpaceSettings
    name: str
    model: tuple[str, int]
    chat: Chat | None = None
    asking: bool = False


@dataclass
class _Held:
    """What one job holds open on the server."""

    connection: _Connection | None = None
    lease: AsyncExitStack = field(default_factory=AsyncExitStack)
    lease_lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class SurfSense(Live):
    """Answers or ranks through SurfSense 0.0.23 or 0.0.38."""

    base_url: BaseUrl | None = None
    """The server's address; by default, `SURFSENSE_API_BASE`."""
    mentions: bool = True
    """Tell the server which documents each question is about."""
    pin_vision_model: bool = True
    """With `ingest=vision`, set the space's vision model to `vision_model`."""
    erase_memory: RunningOnly[bool] = False
    """Erase the account's memory note, instead of refusing an account that has one."""
    allow_failed_documents: RunningOnly[bool] = False
    """Go on when a document could not be ingested, even if questions search the whole corpus."""
    upload_batch: RunningOnly[int] = Field(50, ge=1, le=1000)
    """How many documents are uploaded in one request."""
    ingest_timeout_s: RunningOnly[float] = Field(1800, gt=0)
    """Stop the ingest if no document finishes within this many seconds."""
    space_id: int | None = None
    """The id of an existing space to use, which a personal token needs since it cannot make one."""
    model_id: int | None = None
    """The server's id of the answering model, which a personal token needs since it cannot list models."""
    vision_model_id: int | None = None
    """The server's id of the vision model, which a personal token needs since it cannot list models."""

    reads_corpus: ClassVar[bool] = True

    @cached_property
    def _url(self) -> str:
        try:
            url = self.base_url or check_url(os.environ.get("SURFSENSE_API_BASE") or "http://127.0.0.1:8000")
        except ValueError as error:
            raise ConfigError(f"SURFSENSE_API_BASE: {error}.") from None
        return url.removesuffix("/api/v1")

    @cached_property
    def _held(self) -> _Held:
        return _Held()

    def preflight(self) -> None:
        needed = ["space_id", "model_id"] if self.role.task == "answer" else ["space_id"]
        if self.role.ingest.vision and self.pin_vision_model:
            needed.append("vision_model_id")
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

    def ranking_limit(self) -> int:
        return min(self.depth, _DEEPEST_SEARCH)

    def unused_settings(self) -> list[str]:
        return [f"ingest.{key}" for key in ("name", *_UNUSED_INGEST_KEYS)]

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

    async def _connection(self) -> _Connection:
        held = self._held
        if held.connection is None:
            held.connection = await self._open(await Client.connect(self._url, self.setup.caller.session))
        return held.connection

    async def _space_settings(self, client: Client, must_exist: bool) -> SpaceSettings:
        ids = {"model": self.model_id, "vision_model": self.vision_model_id}
        return await space_settings(client, self.role, self.pin_vision_model, ids, must_exist)

    async def _open(self, client: Client) -> _Connection:
        """Find the models on the server, and from them the name of the space."""
        role, model = self.role, (self.role.model.name, self.model_id or 0)
        if role.task == "search" and not client.dialect.ranks:
            raise ConfigError(
                "This SurfSense has no search route: only citations can be observed. "
                "Score those: scenario=single benchmark.metric=cited_recall"
            )
        if role.task == "answer" and not self.model_id:
            model = await spaces.find_model(client, [role.model.name], False)
        settings, state = await self._space_settings(client, must_exist=True), self.setup.state
        state.facts |= {"dialect": client.dialect.spaces, "vision_model": settings.values.get("vision_model")}
        state.description = self.describe()
        return _Connection(client, settings, settings.name(role.suite, self.setup.corpus.fingerprint), model)

    async def _existing_space(self, connection: _Connection) -> int | None:
        if self.space_id:
            return self.space_id
        return next(
            (
                number
                for name, number in await spaces.own_spaces(connection.client)
                if name == connection.name
            ),
            None,
        )

    async def _holdings(self) -> Holdings | None:
        with self._stopping_on_faults():
            connection = await self._connection()
            space = await self._existing_space(connection)
            return await Uploader(connection.client, space, self.setup.corpus).survey() if space else None

    async def survey(self) -> Estimate:
        warn, holdings = self.setup.warn, await self._holdings()
        if self.role.task == "answer":
            warn("SurfSense reports a lower bound of each answer's cost, and nothing for ingest.")
            warn("SurfSense searches with the whole prompt, and only what it cites can be observed.")
        elif self.depth > _DEEPEST_SEARCH:
            warn(f"SurfSense ranks at most {_DEEPEST_SEARCH} documents, which caps metrics at larger k.")
        if unused := [
            key for key in _UNUSED_INGEST_KEYS if getattr(self.role.ingest, key) != getattr(Ingest(), key)
        ]:
            keys = ", ".join(f"ingest.{key}" for key in unused)
            warn(
                f"SurfSense reads documents in its own way, so {keys} changes nothing: the space is the same."
            )
        left = len(holdings.waiting) if holdings else sum(1 for _ in self.setup.corpus.documents())
        return Estimate(calls=left, unpriced=left, paid=len(holdings.ids) if holdings else 0)

    async def status(self) -> list[Readiness]:
        holdings = await self._holdings()
        name = f"space {self.space_id or (await self._connection()).name}"
        if holdings is None:
            return [Readiness(name, False, "not on the server")]
        counts = f"{len(holdings.ids)} documents ready, {len(holdings.waiting)} not yet, {len(holdings.failed)} failed"
        has_strays = bool(holdings.foreign) and not self.space_id
        if holdings.failed:
            counts += f" ({some(holdings.failed)})"
        if holdings.foreign:
            counts += f", {len(holdings.foreign)} not of the corpus ({some(holdings.foreign)})"
        is_whole = not holdings.waiting and (self.allow_failed_documents or not holdings.failed)
        return [Readiness(name, is_whole and not has_strays, counts)]

    async def prepare(self) -> None:
        setup, ingest = self.setup, self.role.ingest
        with self._stopping_on_faults():
            connection = await self._connection()
            client = connection.client
            form = {"use_vision_llm": ingest.vision, "processing_mode": ingest.mode}
            form |= {"should_summarize": ingest.summarize} if client.dialect.summary_role else {}
            async with locked(
                private_folder() / f"ingest-{digest(self._url, self.space_id or connection.name)}.lock"
            ):
                if setup.rebuild:
                    await self.teardown(whole_suite=False)
                space = self.space_id or await spaces.find_or_make(client, connection.name)
                setup.state.facts |= {"space": connection.name, "space_id": space}
                if connection.settings.ingest_roles:
                    await spaces.pin(client, space, connection.settings.ingest_roles)
                uploader = Uploader(client, space, setup.corpus)
                holdings = await uploader.upload(
                    {client.dialect.key: space, **form}, self.upload_batch, self.ingest_timeout_s
                )
                inventory = Inventory(client, space, not self.space_id, setup.warn)
                strays = await inventory.take(set(holdings.ids.values()))
        record = {
            "server": self._url,
            "space_id": space,
            "settings": connection.settings.values,
            **asdict(holdings),
        }
        write_json(
            client.session.store.path("surfsense", f"{digest(self._url, connection.name, space)}.json"),
            record,
        )
        self._account_for(holdings, strays)
        connection.chat = Chat(client, space, holdings, inventory)

    def _account_for(self, holdings: Holdings, strays: list[Row]) -> None:
        setup = self.setup
        problems = setup.state.ingest_problems = []
        if strays:
            problem = (
                f"The space also holds {len(strays)} documents that are not the corpus's: {titles(strays)}."
            )
            if not self.space_id:
                raise Stopped(f"{problem} Delete them there, or make the space anew with run.rebuild=true.")
            problems.append(problem)
        setup.state.facts |= {"documents": len(holdings.ids), "failed_documents": holdings.failed}
        if names := holdings.duplicates:
            is_unscoped = self.mentions and setup.scoped
            setup.warn(
                f"SurfSense holds the text of {len(names)} documents, such as {names[0]}, under another's name."
                + (
                    " A question about one of those mentions no document, and searches the whole space."
                    if is_unscoped
                    else ""
                )
            )
        if holdings.failed:
            examples = "; ".join(f"{name}: {reason}" for name, reason in list(holdings.failed.items())[:5])
            problem = f"{_NOT_INGESTED} {len(holdings.failed)} documents ({examples})."
            if not setup.scoped and not self.allow_failed_documents:
                raise Stopped(
                    f"{problem} Resume to upload them again, or add system.allow_failed_documents=true."
                )
            problems.append(problem)

    def ignores_images(self) -> bool:
        return True

    def has_mended(self, question: Question, failure: Failure) -> bool:
        chat = self._held.connection and self._held.connection.chat
        return _NOT_INGESTED in failure.reason and bool(
            chat and chat.holdings.failed.keys().isdisjoint(question.scope)
        )

    async def corpus_changes(self) -> list[str]:
        chat = (await self._connection()).chat
        assert chat is not None
        try:
            changes = await chat.inventory.changes()
        except (CallError, Stopped) as error:
            if not chat.client.session.stopped:  # a run that stopped is checked when it is resumed
                self.setup.warn(f"The space's documents could not be checked after the run: {error}")
            return []
        if changes:
            self.disown_replies()
        return changes

    async def _begin_asking(self, connection: _Connection, chat: Chat) -> None:
        """The model belongs to the space, so no other job may ask there until this one is done."""
        async with self._held.lease_lock:
            if connection.asking:
                return
            place, model = (self._url, chat.space), connection.model[1]
            if place not in _leased:
                async with AsyncExitStack() as lease:
                    await lease.enter_async_context(locked(private_folder() / f"lease-{digest(place)}.lock"))
                    await require_no_note(chat.client, self.erase_memory, self.setup.warn)
                    lease.callback(_leased.pop, place)
                    lease.push_async_callback(chat.close)
                    _leased[place] = model
                    self._held.lease.push_async_exit(lease.pop_all())
            if _leased[place] != model:
                raise ConfigError(
                    "Two arms need different models in one SurfSense space. Sweep the models with -m."
                )
            await spaces.pin(chat.client, chat.space, {chat.client.dialect.chat_role: model})
            connection.asking = True

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        connection = await self._connection()
        chat = connection.chat
        assert chat is not None
        for name in chat.holdings.failed.keys() & question.scope:
            return Failure(f"{_NOT_INGESTED} {name}: {chat.holdings.failed[name]}", permanent=True)
        with self._stopping_on_faults():
            await self._begin_asking(connection, chat)
        options: dict[str, Any] = {
            "disabled_tools": [*chat.client.dialect.web_tools, "update_memory", *WRITING_TOOLS]
        }
        if self.mentions and question.scope and chat.holdings.ids.keys() >= set(question.scope):
            options["mentioned_document_ids"] = [chat.holdings.ids[name] for name in question.scope]
        request = ChatRequest(question, turn.session, connection.model[0], options)
        return await self.call(self._url, request, chat.ask, question, turn, bills_failures=True)

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        chat, depth = (await self._connection()).chat, self.ranking_limit()
        assert chat is not None
        return await self.call(
            self._url, {"query": question.text, "top_k": depth}, chat.search, question, turn
        )

    async def teardown(self, whole_suite: bool) -> list[str]:
        with self._stopping_on_faults():
            client, own = await Client.connect(self._url, self.setup.caller.session), None
            if not whole_suite:
                settings = await self._space_settings(client, must_exist=False)
                own = settings.name(self.role.suite, self.setup.corpus.fingerprint)
            prefix, deleted = f"eval-{self.role.suite}-", []
            for listed, number in await spaces.own_spaces(client):
                name = listed.removeprefix("[DELETING] ")
                if name == own or (whole_suite and name[:-12] == prefix):
                    async with locked(private_folder() / f"lease-{digest((self._url, number))}.lock"):
                        await spaces.delete(client, number)
                    deleted.append(f"space {name} (id {number})")
            return deleted

    async def close(self) -> None:
        await self._held.lease.aclose()
