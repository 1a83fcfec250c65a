"""Calling a model with no run, no arm and no experiment."""

import asyncio

import msgspec
import pytest

from evalkit.calls import Budget, Call, Caller, Session
from evalkit.errors import Stopped
from evalkit.models import ModelRequest, OpenRouter
from evalkit.models.cache_keys import reply_key
from evalkit.models.request import Attachment, Source
from evalkit.store.data import Store
from evalkit.store.journal import Journal, read_entries
from tests.support.product import DEMO
from tests.support.servers import Answer


@pytest.fixture
def ask(project, router):
    def call(*requests, **options):
        async def work():
            model = OpenRouter(name="anthropic/claude-sonnet-4.5", max_tokens=100)
            async with Session(Store.of_project(project), **options) as session:
                await model.connect(session, {"text"})
                return [await model.complete(request, Caller(session)) for request in requests]

        return asyncio.run(work())

    return call


def test_a_reply_is_bought_once(ask, router):
    (first,), (again,) = ask(ModelRequest("Why?")), ask(ModelRequest("Why?"))
    assert (first.text, first.reused, again.text, again.reused) == ("Answer: A", False, "Answer: A", True)
    assert len(router.chats) == 1


def test_the_budget_holds(ask, router):
    with pytest.raises(Stopped):
        ask(*(ModelRequest(f"Question {n}?") for n in range(20)), budget=Budget(0.005))
    assert 1 <= len(router.chats) <= 5


def test_a_failure_is_retried_and_the_reply_journalled(ask, router, project):
    answers = iter([Answer("Busy.", 503, {"Retry-After": "0"}), "At last."])
    router.reply = lambda body: next(answers)
    journal = Journal(project / "calls.jsonl")
    ask(ModelRequest("Why?"), journal=journal)
    journal.close()
    (entry,) = read_entries(project / "calls.jsonl")
    assert (entry.kind, entry.reply.text, entry.reply.usage.cost_usd) == ("other", "At last.", 0.001)


def test_a_call_can_be_saved_and_sent_later(ask, router):
    pdf = Attachment("application/pdf", "fingerprint", str(next(DEMO.rglob("*.pdf"))), "a.pdf")
    request = ModelRequest("Why?", [Source("S1", "Because."), pdf], history=[("Hello?", "Hello.")])
    saved = msgspec.json.encode(Call("http://127.0.0.1", request, "cache", reply_key("cache", request, 0)))
    restored = msgspec.json.decode(saved, type=Call[ModelRequest])
    assert reply_key("cache", restored.request, 0) == restored.key
    ask(request), ask(restored.request, reuse=False)
    assert router.chats[0] == router.chats[1] and "JVBERi" in str(router.chats[1])  # "%PDF" in base64
