"""Threads, and the streamed turns of a chat. A `MOCK_` word in a question scripts its turn."""

import json
import re
import time

from tests.support.servers import Answer
from tests.support.surfsense.documents import Documents, long_words
from tests.support.surfsense.routing import Refusal


class FakeSurfSense(Documents):
    def __init__(self, dialect):
        super().__init__(dialect)
        self.threads = {}
        self.before_chat = lambda body: None  # may return a MOCK_ word, to script the turn
        self.routes |= {
            "GET /agent/tools": lambda r: [{"name": "generate_podcast"}],
            "POST /threads": self.make_thread,
            r"DELETE /threads/(\d+)": self.delete_thread,
            r"GET /threads/(\d+)/messages": lambda r, n: self.threads[n]["messages"],
            r"GET /threads/(\d+)/turn-status": lambda r, n: {
                "status": "busy" if self.threads[n]["busy"] else "idle"
            },
            "POST /new_chat": self.chat,
        }

    def make_thread(self, request):
        number = next(self.ids)
        self.threads[number] = {
            "space": self.space(request, request.json[self.key]),
            "messages": [],
            "busy": False,
        }
        return {"id": number}

    def delete_thread(self, request, number):
        del self.threads[number]
        return {"message": "Thread deleted successfully"}

    def chat(self, request):
        body = request.json
        script = self.before_chat(body) or body["user_query"]
        if not body["user_query"].strip():
            raise Refusal(422, "Provide non-empty user_query")
        if body["chat_id"] not in self.threads:
            raise Refusal(404, "Thread not found")
        thread = self.threads[body["chat_id"]]
        if thread["busy"]:
            raise Refusal(409, {"errorCode": "THREAD_BUSY"})
        if "MOCK_MEMORY" in script and not (self.new and "update_memory" in body.get("disabled_tools", ())):
            self.memory = "A remembered fact."
        return Answer(
            self.stream(*self.turn(thread, body, script), thread),
            headers={"Content-Type": "text/event-stream"},
        )

    def failure(self, code, words):
        if self.new:
            return {"type": "error", "errorCode": code, "message": words}
        return {
            "type": "error",
            "errorCode": code if code == "RATE_LIMITED" else "SERVER_ERROR",
            "errorText": words,
        }

    def turn(self, thread, body, script):
        """The turn's events, and the message to store once they are sent."""
        space = thread["space"]
        model = self.models.get(space["roles"]["chat_model_id" if self.new else "agent_llm_id"])
        if model is None:
            return [self.failure("SERVER_ERROR", "Failed to load LLM config")], None
        number = next(self.ids)
        events = [{"type": "data-assistant-message-id", "data": {"message_id": number}}]
        for word, code, words in (
            ("MOCK_AUTH", "MODEL_AUTH_FAILED", "AuthenticationError: Incorrect API key provided"),
            ("MOCK_429", "RATE_LIMITED", "Rate-limited"),
            ("MOCK_CUT", "MODEL_PROVIDER_UNAVAILABLE", "Failed mid-answer"),
        ):
            if word in script:
                partial = (
                    [{"type": "text-delta", "id": "cut", "delta": "Answer: WRONG"}] * 4
                    if word == "MOCK_CUT"
                    else []
                )
                return [*events, *partial, self.failure(code, words), {"type": "finish"}], None
        mentioned = body.get("mentioned_document_ids") if self.new else None
        chunks = [
            c
            for c in self.ranked(space["id"], body["user_query"])
            if not mentioned or c["document_id"] in mentioned
        ]
        found = [
            c["id"]
            for c in chunks[:1]
            if "MOCK_" not in script and long_words(c["content"]) & long_words(script)
        ]
        stored = "".join(f"See [citation:{n}]. " for n in found) + "\nAnswer: 36"
        shown = re.sub(r"citation:\d+", "1", stored) if self.new else stored
        if found and not self.new:
            shown = f"[citation:999999] {shown}"
        blocks = [shown] if "MOCK_" in script else ["Let me look that up.", shown]
        for block, text in enumerate(blocks):
            events += [
                {"type": "text-delta", "id": f"b{block}", "delta": text[i : i + 7]}
                for i in range(0, len(text), 7)
            ]
        used = {
            "prompt_tokens": 500,
            "completion_tokens": 50,
            "cost_micros": 0 if model == "mock-own" else 480,
        }
        events += [{"type": "data-token-usage", "data": used | {"usage": {model: used}}}, {"type": "finish"}]
        content = [{"type": "text", "text": text} for text in (*blocks[:-1], stored)]
        return events, {"id": number, "role": "assistant", "content": content}

    def stream(self, events, message, thread):
        yield from (f"data: {json.dumps(event)}\n\n".encode() for event in events)
        yield b"data: [DONE]\n\n"
        time.sleep(0.01)  # like the real server, it stores the message only after [DONE]
        thread["messages"] += [message] if message else []
