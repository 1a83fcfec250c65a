"""Matching requests to handlers, and reading their bodies."""

import itertools
import re
import threading
from email import message_from_bytes
from email.policy import HTTP
from urllib.parse import parse_qsl

from tests.support.servers import Answer, Server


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


class Routing(Server):
    """A route is a pattern for "METHOD /path". Its handler gets the request, and each number that it captures."""

    def __init__(self, dialect):
        super().__init__(self._route)
        self.new = dialect == "workspaces"
        self.key = "workspace_id" if self.new else "search_space_id"
        self.lock, self.ids = threading.RLock(), itertools.count(1)
        self.open_routes = {"GET /health": lambda r: {"status": "ok"}}
        self.routes = {}  # these need a token

    def accepts(self, token):
        raise NotImplementedError

    def _route(self, request):
        line = f"{request.method} {request.path.removeprefix('/api/v1')}"
        request.token = (request.headers["Authorization"] or "").removeprefix("Bearer ")
        try:
            for pattern, handle in (self.open_routes | self.routes).items():
                if match := re.fullmatch(pattern, line):
                    with self.lock:
                        if pattern in self.routes and not self.accepts(request.token):
                            raise Refusal(401, "Unauthorized")
                        return handle(request, *map(int, match.groups()))
            raise Refusal(404, "Not Found")
        except Refusal as refusal:
            return refusal.answer

    def sent(self, path, method="POST"):
        return [
            request for request in self.requests if request.path.endswith(path) and request.method == method
        ]
