"""Uploading, ingesting, listing and searching documents."""

import re

import pymupdf

from tests.support.surfsense.routing import Refusal, form_of
from tests.support.surfsense.spaces import Spaces


def long_words(text):
    return set(re.findall(r"\w{4,}", text.lower()))


class Documents(Spaces):
    def __init__(self, dialect):
        super().__init__(dialect)
        self.documents, self.chunks, self.worker_runs = {}, {}, True
        self.routes |= {
            "POST /documents/fileupload": self.upload,
            "GET /documents/status": self.statuses,
            "GET /documents(?:/search)?": self.listing,
            "POST /documents/search-semantic": self.semantic,
            r"GET /documents/by-chunk/(\d+)": self.by_chunk,
            r"GET /documents/(\d+)/chunks": self.chunks_of,
            r"GET /documents/(\d+)": lambda r, n: self.documents[n] | {"status": None},
            r"DELETE /documents/(\d+)": self.delete_document,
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
        return sorted(chunks, key=lambda chunk: -len(long_words(query) & long_words(chunk["content"])))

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

    def chunks_of(self, request, number):
        return self.paged(
            [chunk for chunk in self.chunks.values() if chunk["document_id"] == number], request, 100
        )

    def delete_document(self, request, number):
        del self.documents[number]
        return {"message": "Document deleted successfully"}
