"""A toy RAG system for an invented bicycle shop. It answers with the sentence that best matches the question."""

import re
from pathlib import Path

DOCUMENTS = Path(__file__).parent / "documents"
LINES = [
    {"document": path.name, "text": re.sub("<.*?>", "", line)}
    for path in sorted(DOCUMENTS.iterdir())
    if path.suffix in (".md", ".txt", ".html")
    for line in path.read_text(encoding="utf-8").splitlines()
]
SENTENCES = [line for line in LINES if line["text"].endswith(".")]


def words(text, letters):
    """The words of a text, each cut to its first letters, so that "takes" can match "take"."""
    return {word[:letters] for word in re.findall(r"\w{3,}", text.lower())}


def answer(question, min_shared=2, letters=20):
    """Decline unless a sentence shares at least `min_shared` words with the question."""

    def shared(sentence):
        return len(words(question, letters) & words(sentence["text"], letters))

    passages = sorted(filter(shared, SENTENCES), key=shared, reverse=True)[:3]
    if not passages or shared(passages[0]) < min_shared:
        return {"answer": "I don't know.", "passages": passages}
    return {"answer": passages[0]["text"], "passages": passages}
