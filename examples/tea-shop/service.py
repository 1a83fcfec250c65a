"""A toy question-answering service for an invented tea shop. With --broken, it searches the wrong way round."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TEAS = {
    "trà sen": ("T1", "120.000 đồng", "85 độ"),
    "trà lài": ("T2", "80.000 đồng", "80 độ"),
    "trà gừng": ("T3", "45.000 đồng", "100 độ"),
    "trà ô long": ("T4", "150.000 đồng", "95 độ"),
}
subjects: dict[str, str] = {}


def reply(query: str, session: str) -> dict:
    query = query.lower()
    named = (name for name in TEAS if (name in query) != ("--broken" in sys.argv))
    tea = subjects[session] = next(named, subjects.get(session, ""))
    if not tea:
        return {"reply": {"text": "Bạn muốn hỏi về loại trà nào?"}, "decision": "clarify", "sources": []}
    code, price, heat = TEAS[tea]
    text = f"Hãy pha {tea} với nước {heat}." if "pha" in query else f"Một hộp {tea} giá {price}."
    return {"reply": {"text": text}, "decision": "answer", "sources": [{"doc_id": code, "snippet": text}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(reply(request["query"], request["session"])).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8765), Handler).serve_forever()
