"""The fake, and our stream reader, against every recorded exchange."""

import json
import re

import httpx
import pytest

from evalkit.calls import CallError, Response
from evalkit.systems.surfsense.stream import cited_chunks, read_stream
from tests.support.product import shared
from tests.support.surfsense import FakeSurfSense

# Values that the fake must reproduce; of other fields, the name and type.
EXACT = {
    "title",
    "name",
    "state",
    "reason",
    "total_files",
    "skipped_duplicates",
    "has_more",
    "errorCode",
    "agent_llm_id",
}


def exchanges(dialect):
    return [
        e
        for file in sorted(shared("surfsense", dialect).glob("[01]*.json"))
        for e in json.loads(file.read_bytes())
    ]


def assert_within(ours, recorded, where):
    """All that the fake says, the real server said too."""
    assert type(ours) is type(recorded), where
    if isinstance(ours, dict):
        for key, value in ours.items():
            assert key in recorded, (where, key)
            assert key not in EXACT or value == recorded[key], (where, key)
            assert_within(value, recorded[key], where)


def outcome(text):
    try:
        streamed = read_stream(Response(200, httpx.Headers(), text))
    except CallError as error:
        return error.action, error.reason.partition(":")[0]
    return (
        len(streamed.blocks),
        streamed.models,
        streamed.usage.cost_usd is None,
        len(cited_chunks(streamed.text)),
    )


class Replay:
    """Sends recorded requests to the fake, translating the ids and tokens that each side made up."""

    def __init__(self, fake):
        self.fake, self.tokens = fake, {}
        self.ids = {kind: {} for kind in ("space", "documents", "threads", "model", "pats", "by-chunk")}

    def ours(self, kind, number):
        if kind == "threads" and number not in self.ids[kind]:  # most thread creations were not recorded
            self.ids[kind][number] = next(self.fake.ids)
            space = self.fake.spaces[max(self.ids["space"].values())]
            self.fake.threads[self.ids[kind][number]] = {"space": space, "messages": [], "busy": False}
        return self.ids[kind].get(number, number)

    def translated(self, key, value):
        kinds = {
            "workspace_id": "space",
            "search_space_id": "space",
            "chat_id": "threads",
            "chat_model_id": "model",
            "agent_llm_id": "model",
        }
        if key in kinds:
            return self.ours(kinds[key], int(value))
        if key == "mentioned_document_ids":
            return [self.ours("documents", number) for number in value]
        if key == "document_ids":
            return ",".join(str(self.ours("documents", int(number))) for number in value.split(","))
        return self.tokens.get(value, value) if isinstance(value, str) else value

    def send(self, request):
        def number(match):
            return f"/{match[1]}/{self.ours('space' if 'space' in match[1] else match[1], int(match[2]))}"

        bodies = {"json": "json", "form": "data", "query": "params"}
        options = {
            ours: {k: self.translated(k, v) for k, v in request[key].items()}
            for key, ours in bodies.items()
            if key in request
        }
        files = [("files", (file["filename"], file["text"].encode())) for file in request.get("files", ())]
        headers = {
            name: re.sub("<.*>", lambda m: self.tokens.get(m[0], "old"), v)
            for name, v in request["headers"].items()
        }
        url = self.fake.url + re.sub(r"/([a-z-]+)/(\d+)", number, request["path"])
        return httpx.request(request["method"], url, headers=headers, files=files or None, **options)

    def learn(self, name, recorded, ours):
        self.tokens |= {
            recorded[key]: ours[key]
            for key in ("access_token", "refresh_token", "token")
            if recorded.get(key)
        }
        self.ids["documents"] |= zip(
            recorded.get("document_ids", ()), ours.get("document_ids", ()), strict=True
        )
        if kind := {
            "create_space": "space",
            "create_thread": "threads",
            "create_token": "pats",
            "create_own_model": "model",
        }.get(name):
            self.ids[kind][recorded.get("models", [recorded])[0]["id"]] = ours.get("models", [ours])[0]["id"]
        if name == "chunks_lighthouse":
            self.ids["by-chunk"][recorded["items"][0]["id"]] = ours["items"][0]["id"]

    def set_the_scene(self, name, request):
        """What happened between two recorded exchanges: time passed, or the worker ran."""
        fake = self.fake
        fake.worker_runs = name.endswith("final") or not name.startswith(("status", "upload"))
        fake.work()
        fake.now += 47 * name.endswith("47s")
        fake.logins += 5 * (name == "login_rate_limited")
        if name in ("empty_query", "slow_turn"):  # the first model was pinned again, off the record
            next(iter(fake.spaces.values()))["roles"]["chat_model_id" if fake.new else "agent_llm_id"] = -1
        if name in ("turn_status_busy", "slow_turn"):
            thread = request["json"]["chat_id"] if "json" in request else int(request["path"].split("/")[-2])
            fake.threads[self.ours("threads", thread)]["busy"] = name == "turn_status_busy"


@pytest.mark.parametrize("dialect", ["searchspaces", "workspaces"])
def test_the_fake_answers_every_recorded_exchange_alike(dialect):
    fake = FakeSurfSense(dialect)
    fake.users.clear()
    replay, recorded = Replay(fake), exchanges(dialect)
    assert len(recorded) > 70
    for exchange in recorded:
        name, expected = exchange["name"], exchange["response"]
        replay.set_the_scene(name, exchange["request"])
        response = replay.send(exchange["request"])
        assert response.status_code == expected["status"], name
        if "sse" in expected:
            assert outcome(response.text) == outcome(expected["sse"]), name
        elif isinstance(body := expected.get("json"), dict):
            ours = response.json()
            replay.learn(name, body, ours)
            if name.startswith("chunks_page"):  # how many chunks there are depends on the embedding model
                ours.pop("has_more", None)
            own_model = replay.ids["model"].get(body.get("agent_llm_id"))
            assert_within(ours, body | ({"agent_llm_id": own_model} if own_model else {}), name)
            if name.endswith("final") or name in ("list_documents", "title_search", "status_first"):
                pairs = zip(
                    *(sorted(side["items"], key=lambda item: item["title"]) for side in (ours, body)),
                    strict=True,
                )
                for pair in pairs:
                    assert_within(*pair, name)
        elif isinstance(body, list):
            assert_within(
                response.json()[-1],
                body[-1] | {key: response.json()[-1].get(key) for key in EXACT & body[-1].keys()},
                name,
            )
    fake.close()


def test_reading_a_recorded_stream():
    stream = next(
        e["response"]["sse"] for e in exchanges("searchspaces") if e["name"] == "chat_with_citation"
    )
    streamed = read_stream(Response(200, httpx.Headers(), stream))
    assert streamed.text.startswith("Let me look that up.\n\nThe Karsk lighthouse")
    assert (streamed.message_id, streamed.usage.cost_usd, cited_chunks(streamed.text)) == (
        26,
        0.00048,
        [12, 999999],
    )
    assert cited_chunks(
        "【citation:3, 4】 [citation:\u200b5] [citation:doc-6] [citation:https://x/7] [8]"
    ) == [3, 4, 5]
