"""Where LangChain's and LlamaIndex's results keep their answer and passages. Neither library is imported."""

import json
import re
from collections.abc import Collection
from typing import Any

from evalkit.records import Reply
from evalkit.systems.passages import as_number, looks_like_text, names_a_file, passage_of

LANGCHAIN, LLAMA_INDEX = "langchain_core", "llama_index"
_ANSWER_KEYS = ("result", "output_text", "output", "response", "text")
_CHAIN_SHAPES = ({"query", "result"}, {"input", "output"}, {"input_documents", "output_text"})
_PASSAGE_KEYS = ("passages", "source_nodes", "source_documents", "context", "contexts", "docs")
_UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


def library_of(value: Any) -> str | None:
    """The framework that the value's class, or a base of it, is from."""
    packages = {cls.__module__.partition(".")[0] for cls in type(value).__mro__}
    return next((name for name in (LANGCHAIN, LLAMA_INDEX) if name in packages), None)


def entry_point(system: Any) -> Any:
    """The method that answers, for a framework's chain, engine or retriever. Any other object as it is."""
    methods = {LANGCHAIN: ["invoke"], LLAMA_INDEX: ["query", "retrieve"]}.get(library_of(system) or "", [])
    return next((getattr(system, name) for name in methods if hasattr(system, name)), system)


def model_entry_point(model: Any) -> Any:
    """The method that completes a prompt, for a framework's language model. Any other object as it is."""
    return getattr(model, "complete", model) if library_of(model) == LLAMA_INDEX else entry_point(model)


def is_document(value: Any) -> bool:
    """True for a framework's document or node."""
    return bool(library_of(value)) and (hasattr(value, "page_content") or hasattr(value, "get_content"))


def _langchain_page(metadata: dict[str, Any], counts_from_zero: bool | None) -> float | None:
    page = as_number(metadata.get("page"))
    if page is None:
        return as_number(metadata.get("page_number"))
    label = as_number(metadata.get("page_label"))
    is_from_a_loader = "total_pages" in metadata or label == page + 1
    if counts_from_zero is None:
        return page + is_from_a_loader
    return page + (counts_from_zero and (is_from_a_loader or label != page))


def passage_keys(value: Any, is_path_given: bool, page_offset: int | None) -> dict[str, Any]:
    """The `document`, `text` and `page` of a framework's document or node. Empty for any other value.

    A config that gives the path of its passages, or a `page_offset` of 1, keeps the ids and pages that it had.
    """
    if not is_document(value):
        return {}
    metadata = value.metadata or {}
    if library_of(value) == LANGCHAIN:
        own_id = getattr(value, "id", None)
        keeps_id = is_path_given and own_id and not _UUID.fullmatch(own_id)
        names = [own_id] if keeps_id else [*map(metadata.get, ("source", "file_path", "file_name")), own_id]
        page = _langchain_page(metadata, False if page_offset == 1 else None if is_path_given else True)
        text = value.page_content
    else:
        # One reader keeps the page's number under `source`.
        source = "source" if "total_pages" not in metadata else "file_path"
        names = [
            *map(metadata.get, ("file_name", "file_path", source)),
            getattr(value, "node", value).ref_doc_id,
        ]
        numbers = ("page_label", "page_number", "page", *(["source"] if source != "source" else []))
        page = next(filter(None, (as_number(metadata.get(key)) for key in numbers)), None)
        text = value.get_content()
    return {"document": next((str(name) for name in names if name), ""), "text": text, "page": page}


def _fields(result: Any) -> dict[str, Any]:
    if isinstance(result, Reply):
        return {"text": result.text, "passages": result.passages}
    return (
        result if isinstance(result, dict) else getattr(result, "__dict__", {}) if library_of(result) else {}
    )


def _is_answer_and_passages(result: Any) -> bool:
    return (
        isinstance(result, list | tuple)
        and len(result) == 2
        and isinstance(result[1], list)
        and (isinstance(result[0], str) or bool(library_of(result[0])))
    )


def answer_path(result: Any) -> str | None:
    """Where a framework's result has its answer. None if it is no such result, or its `answer` is plain."""
    if _is_answer_and_passages(result):
        return f"[0] | {answer_path(result[0]) or '@'}"
    if isinstance(result, list) and result and answer_path(result[-1]) == "@":  # a conversation's messages
        return "[-1]"
    fields = _fields(result)
    if "answer" in fields:
        inner = answer_path(fields["answer"]) if library_of(fields["answer"]) else None
        return inner and f"answer | {inner}"
    if library_of(result) == LANGCHAIN and "content" in fields:
        return "@"
    if library_of(result) == LLAMA_INDEX and "message" in fields:
        return "join('', message.blocks[].text)"
    values = [item for value in fields.values() for item in (value if isinstance(value, list) else [value])]
    is_known = not isinstance(result, dict) or any(map(library_of, values))
    if is_known or any(shape <= fields.keys() for shape in _CHAIN_SHAPES):
        last_message = "messages[-1]" if "messages" in fields else None
        return next((key for key in _ANSWER_KEYS if key in fields), last_message)
    return None


def _path_of_list(path: str, items: Any) -> str | None:
    if not isinstance(items, list | tuple):
        return None
    if items and all(isinstance(item, tuple) and item and is_document(item[0]) for item in items):
        return f"{path} | [*][0]"  # documents with their scores
    are_texts = (lambda item: not names_a_file(item)) if path.startswith("context") else looks_like_text
    if all(isinstance(item, str) for item in items) and any(map(are_texts, items)):
        return f"{path} | [*].{{text: @}}"
    return path if all(not isinstance(item, dict) or passage_of(item) for item in items) else None


def passages_path(result: Any, is_ranking: bool, seen: Collection[str]) -> str | None:
    """Where a result has its passages, if it plainly has some. `seen` are the paths in earlier results."""
    if _is_answer_and_passages(result):
        return _path_of_list("[1]", result[1])
    if is_ranking and isinstance(result, list | tuple):
        return _path_of_list("@", result)
    fields = _fields(result)
    quoted = {
        key: key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key)
        for key in map(str, fields)
    }
    holding_documents = [
        key
        for key, value in fields.items()
        if isinstance(value, list | tuple) and (any(map(is_document, value)) or quoted[str(key)] in seen)
    ]
    keys = (key for key in (*holding_documents, *_PASSAGE_KEYS) if key in fields)
    return next(filter(None, (_path_of_list(quoted[str(key)], fields[key]) for key in keys)), None)


def has_token_counts(result: Any) -> bool:
    """True for a LangChain message that states its usage."""
    return library_of(result) == LANGCHAIN and bool(getattr(result, "usage_metadata", None))
