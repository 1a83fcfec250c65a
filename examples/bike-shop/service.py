"""Serves bot.py over HTTP, at http://127.0.0.1:8765/chat."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bot import answer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        found = answer(request["query"])
        sources = [{"file": passage["document"], "snippet": passage["text"]} for passage in found["passages"]]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"reply": {"text": found["answer"]}, "sources": sources}).encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8765), Handler).serve_forever()
