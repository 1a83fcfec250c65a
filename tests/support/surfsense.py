"""A stateful SurfSense, in either dialect. `test_surfsense_fake.py` holds it to the recorded traffic."""

import itertools
import json
import re
import threading
import time
from email import message_from_bytes
from email.policy import HTTP
from urllib.parse import parse_qsl

import pymupdf

from tests.support.servers import Answer, Server

EMAIL, PASSWORD = "bench@example.com", "correct-horse-battery"
MODELS = {-1: "mock-chat", -2: "mock-vision", -3: "openai/gpt-5", -4: "google/gemini-2.5-pro"}
DEMO_ON_IT = [
    "+benchmark=demo",
    "scenario=single",
    "system=surfsense",
    "model=openai/gpt-5",
    "ingest=text",
    "run.retry.backoff_s=0.002",
]


class Refusal(Exception):
    def __init__(self, status, detail, headers=None):
        self.answer = Answer({"detail": detail}, status, headers or {})


def form_of(request):
    """A multipart or URL-encoded body, as fields and files."""
    if not request.headers["Content-Type"].startswith("multipart"):
        return dict(parse_qsl(request.body.decode())), []
    message = message_from_bytes(
        f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.body, policy=HTTP
    )
    parts = [
        (p.get_param("name", header="content-disposition"), p.get_filename(), p.get_payload(decode=True))
        for p in message.iter_parts()
    ]
    return {name: body.decode() for name, file, body in parts if not file}, [
        (file, body) for _, file, body in parts if file
    ]


def _words(text):
    return set(re.findall(r"\w{4,}", text.lower()))


class FakeSurfSense(Server):
    def __init__(self, dialect):
        super().__init__(self._route)
        self.new = dialect == "workspaces"
        self.key = "workspace_id" if self.new else "search_space_id"
        self.lock, self.ids = threading.RLock(), itertools.count(1)
        self.users, self.logins, self.now = {EMAIL: PASSWORD}, 0, 0
        self.access, self.refresh, self.personal = set(), {}, {}
        self.spaces, self.documents, self.chunks, self.threads = {}, {}, {}, {}
        self.models, self.memory, self.worker_runs = dict(MODELS), "", True
        self.before_chat = lambda body: None  # may return a MOCK_ word, to script the turn
        roles = r"/workspaces/(\d+)/model-roles" if self.new else r"/search-spaces/(\d+)/llm-preferences"
        self.open_routes = {
            "GET /health": lambda r: {"status": "ok"},
            "POST /auth/register": self.register,
            "POST /auth/jwt/login": self.form_login,
            "POST /auth/jwt/refresh": self.renew,
        }
        self.routes = {
            "GET /verify-token": lambda r: {"message": "Token is valid"},
            "GET /users/me": lambda r: {"is_active": True},
            "(?:GET|PUT) /users/me/memory": self.remember,
            "GET /agent/tools": lambda r: [{"name": "generate_podcast"}],
            f"GET /{dialect}": lambda r: [self.shown(s) | {"is_owner": True} for s in self.spaces.values()],
            f"POST /{dialect}": self.make_space,
            rf"GET /{dialect}/(\d+)": self.get_space,
            rf"DELETE /{dialect}/(\d+)": self.delete_space,
            f"(?:GET|PUT) {roles}": self.roles,
            f"POST /{'model-connections' if self.new else 'new-llm-configs'}": self.add_model,
            "POST /documents/fileupload": self.upload,
            "GET /documents/status": self.statuses,
            "GET /documents(?:/search)?": self.listing,
            "POST /documents/search-semantic": self.semantic,
            r"GET /documents/by-chunk/(\d+)": self.by_chunk,
            r"GET /documents/(\d+)/chunks": lambda r, n: self.paged(
                [c for c in self.chunks.values() if c["document_id"] == n], r, 100
            ),
            r"GET /documents/(\d+)": lambda r, n: self.documents[n] | {"status": None},
            r"DELETE /documents/(\d+)": lambda r, n: (
                self.documents.pop(n) and {"message": "Document deleted successfully"}
            ),
            "POST /threads": self.make_thread,
            r"DELETE /threads/(\d+)": lambda r, n: (
                self.threads.pop(n) and {"message": "Thread deleted successfully"}
            ),
            r"GET /threads/(\d+)/messages": lambda r, n: self.threads[n]["messages"],
            r"GET /threads/(\d+)/turn-status": lambda r, n: {
                "status": "busy" if self.threads[n]["busy"] else "idle"
            },
            "POST /new_chat": self.chat,
        }
        if self.new:
            self.open_routes["POST /auth/desktop/login"] = lambda r: self.log_in(
                r.json["email"], r.json["password"]
            )
            self.routes |= {
                "GET /global-model-connections": self.connections,
                "POST /pats": self.make_personal,
                r"DELETE /pats/(\d+)": lambda r, n: self.personal.pop(n) and Answer(status=204),
                r"PUT /workspaces/(\d+)/api-access": lambda r, n: (
                    self.spaces[n].update(r.json) or self.shown(self.spaces[n])
                ),
            }
        else:
            self.routes["GET /global-new-llm-configs"] = lambda r: self.configs(MODELS)
            self.routes["GET /global-vision-llm-configs"] = lambda r: self.configs(
                {-1: "mock-vision", -2: MODELS[-4], -3: MODELS[-3]}
            )

    def _route(self, request):
        line = f"{request.method} {request.path.removeprefix('/api/v1')}"
        request.token = (request.headers["Authorization"] or "").removeprefix("Bearer ")
        try:
            for pattern, handle in (self.open_routes | self.routes).items():
                if match := re.fullmatch(pattern, line):
                    with self.lock:
                        if pattern in self.routes and request.token not in {
                            *self.access,
                            *self.personal.values(),
                        }:
                            raise Refusal(401, "Unauthorized")
                        return handle(request, *map(int, match.groups()))
            raise Refusal(404, "Not Found")
        except Refusal as refusal:
            return refusal.answer

    def sent(self, path, method="POST"):
        return [
            request for request in self.requests if request.path.endswith(path) and request.method == method
        ]

    def register(self, request):
        if request.json["email"] in self.users:
            raise Refusal(400, "REGISTER_USER_ALREADY_EXISTS")
        self.users[request.json["email"]] = request.json["password"]
        return Answer({"email": request.json["email"]}, 201)

    def issue(self):
        pair = {
            "access_token": f"access-token-{next(self.ids)}-x",
            "refresh_token": f"refresh-token-{next(self.ids)}-x",
        }
        self.access.add(pair["access_token"])
        self.refresh[pair["refresh_token"]] = None
        return pair | {"token_type": "bearer"}

    def log_in(self, email, password):
        self.logins += 1
        if self.logins > 5:
            raise Refusal(429, "Too many requests", {"Retry-After": "1 minute"} if self.new else {})
        if self.users.get(email) != password:
            raise Refusal(400, "LOGIN_BAD_CREDENTIALS")
        return self.issue()

    def form_login(self, request):
        form = form_of(request)[0]
        pair = self.log_in(form["username"], form["password"])
        return Answer({"authenticated": True}, headers={"Set-Cookie": "refresh=x"}) if self.new else pair

    def renew(self, request):
        token = request.json["refresh_token"]
        if token in self.refresh and self.refresh[token] is None:
            pair = self.issue()
            self.refresh[token] = (self.now, pair)
            return pair
        if token in self.refresh:
            spent_at, successor = self.refresh[token]
            if self.new and self.now - spent_at <= 45:
                return successor | {"refresh_token": None}
            self.refresh.pop(successor["refresh_token"], None)
        raise Refusal(401, "Invalid or expired refresh token")

    def make_personal(self, request):
        number = next(self.ids)
        self.personal[number] = f"ss_pat_secret{number}x"
        return {"id": number, "token": self.personal[number]}

    def interactive(self, request):
        if request.token not in self.access:
            raise Refusal(403, "This action requires an interactive session")

    def remember(self, request):
        self.memory = request.json["memory_md"] if request.body else self.memory
        return {"memory_md": self.memory}

    def space(self, request, number):
        space = self.spaces.get(int(number))
        if space is None or not (request.token in self.access or space.get("api_access_enabled")):
            raise Refusal(403, "You don't have access to this space")
        return space

    def shown(self, space):
        return {key: space[key] for key in ("id", "name", "description")}

    def make_space(self, request):
        self.interactive(request)
        names = (
            ("chat_model_id", "vision_model_id")
            if self.new
            else ("agent_llm_id", "vision_llm_config_id", "document_summary_llm_id")
        )
        space = {"id": next(self.ids), "description": None, **request.json, "roles": dict.fromkeys(names, 0)}
        self.spaces[space["id"]] = space
        return self.shown(space)

    def get_space(self, request, number):
        space = self.space(request, number)
        if space["name"].startswith("[DELETING]"):
            del self.spaces[number]
        return self.shown(space)

    def delete_space(self, request, number):
        space = self.space(request, number)
        space["name"] = f"[DELETING] {space['name']}"
        return {"message": "deleted"}

    def connections(self, request):
        self.interactive(request)
        models = [
            {"id": n, "model_id": name, "supports_chat": True, "supports_image_input": n != -1}
            for n, name in MODELS.items()
        ]
        return [{"provider": "openai", "models": [model]} for model in models]

    def configs(self, models):
        return [
            {"id": n, "model_name": name, "is_auto_mode": not n} for n, name in ({0: "auto"} | models).items()
        ]

    def add_model(self, request):
        number = next(self.ids)
        self.models[number] = (
            request.json["models"][0]["model_id"] if self.new else request.json["model_name"]
        )
        return {"models": [{"id": number}]} if self.new else {"id": number}

    def roles(self, request, number):
        roles, asked = self.space(request, number)["roles"], request.json if request.body else {}
        if self.new and (set(asked.values()) - set(self.models) or asked.get("vision_model_id") == -1):
            raise Refusal(400, "Selected model is not available")
        roles.update(asked)
        if self.new:
            return roles
        return roles | {
            "agent_llm": {"id": roles["agent_llm_id"]} if roles["agent_llm_id"] in {0, *self.models} else None
        }

    def upload(self, request):
        form, files = form_of(request)
        if self.key not in form:
            raise Refusal(422, f"{self.key}: Field required")
        space, queued, skipped = self.space(request, form[self.key])["id"], [], []
        for name, content in files:
            document = next((d for d in self.in_space(space) if d["title"] == name), None)
            if document and document["status"]["state"] == "ready":
                skipped.append(document["id"])
                continue
            document = document or {"id": next(self.ids), "title": name, self.key: space}
            self.documents[document["id"]] = document | {
                "status": {"state": "pending"},
                "content": self.extract(name, content),
            }
            queued.append(document["id"])
        return {
            "document_ids": queued,
            "duplicate_document_ids": skipped,
            "total_files": len(files),
            "skipped_duplicates": len(skipped),
        }

    def extract(self, name, content):
        try:
            return (
                "".join(page.get_text() for page in pymupdf.open(stream=content))
                if name.endswith(".pdf")
                else content.decode()
            )
        except pymupdf.FileDataError:
            return ""

    def in_space(self, space):
        return [document for document in self.documents.values() if document[self.key] == space]

    def work(self):
        for document in list(self.documents.values()) if self.worker_runs else ():
            if document["status"]["state"] != "pending":
                continue
            ready = [
                d["content"] for d in self.in_space(document[self.key]) if d["status"]["state"] == "ready"
            ]
            if not document["content"].strip():
                document["status"] = {
                    "state": "failed",
                    "reason": f"Failed to extract content from file: {document['title']}",
                }
            elif document["content"] in ready:
                document["status"] = {"state": "failed", "reason": "Duplicate content detected"}
            else:
                number, document["status"] = next(self.ids), {"state": "ready"}
                self.chunks[number] = {
                    "id": number,
                    "content": document["content"],
                    "document_id": document["id"],
                }

    def statuses(self, request):
        wanted = set(map(int, request.query["document_ids"].split(",")))
        space = self.space(request, request.query[self.key])["id"]
        items = [
            {key: d[key] for key in ("id", "title", "status")}
            for d in self.in_space(space)
            if d["id"] in wanted
        ]
        self.work()
        return {"items": items[::-1]}

    def paged(self, items, request, largest=10**6):
        page, size = int(request.query.get("page", 0)), int(request.query.get("page_size", 50))
        if size > largest:
            raise Refusal(422, "page_size is too large")
        return {
            "items": items[page * size :][:size],
            "total": len(items),
            "page": page,
            "has_more": (page + 1) * size < len(items),
        }

    def listing(self, request):
        documents = self.in_space(self.space(request, request.query[self.key])["id"])
        return self.paged(
            [d | {"content": ""} for d in documents[::-1] if request.query.get("title", "") in d["title"]],
            request,
        )

    def ranked(self, space, query):
        chunks = [
            chunk
            for chunk in self.chunks.values()
            if self.documents.get(chunk["document_id"], {}).get(self.key) == space
        ]
        return sorted(chunks, key=lambda chunk: -len(_words(query) & _words(chunk["content"])))

    def semantic(self, request):
        if not self.new:
            raise Refusal(405, "Method Not Allowed")
        body = request.json
        if not 1 <= body["top_k"] <= 20:
            raise Refusal(422, "top_k is out of range")
        chunks = self.ranked(self.space(request, body[self.key])["id"], body["query"])[: body["top_k"]]
        owners = [self.documents[chunk["document_id"]] for chunk in chunks]
        return {
            "items": [
                {"document_id": d["id"], "title": d["title"], "chunks": [{"content": d["content"]}]}
                for d in owners
            ]
        }

    def by_chunk(self, request, number):
        if number not in self.chunks:
            raise Refusal(404, f"Chunk with id {number} not found")
        return self.documents[self.chunks[number]["document_id"]] | {
            "status": None,
            "chunks": [self.chunks[number]],
        }

    def make_thread(self, request):
        number = next(self.ids)
        self.threads[number] = {
            "space": self.space(request, request.json[self.key]),
            "messages": [],
            "busy": False,
        }
        return {"id": number}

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
                    [{"type": "text-delta", "id": "cut", "delta": "Answer: WRONG"}] * 4 * (word == "MOCK_CUT")
                )
                return [*events, *partial, self.failure(code, words), {"type": "finish"}], None
        mentioned = body.get("mentioned_document_ids") if self.new else None
        chunks = [
            c
            for c in self.ranked(space["id"], body["user_query"])
            if not mentioned or c["document_id"] in mentioned
        ]
        found = [
            c["id"] for c in chunks[:1] if "MOCK_" not in script and _words(c["content"]) & _words(script)
        ]
        stored = "".join(f"See [citation:{n}]. " for n in found) + "\nAnswer: 36"
        shown = (
            re.sub(r"citation:\d+", "1", stored) if self.new else "[citation:999999] " * bool(found) + stored
        )
        blocks = ["Let me look that up."] * ("MOCK_" not in script) + [shown]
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
