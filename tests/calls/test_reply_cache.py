"""Stored replies are found through an index, which may be absent, out of date or damaged."""

import json
import tracemalloc
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from evalkit.records import Reply
from evalkit.store.reply_cache import ReplyCache

STORE = Path("replies")
INDEX = STORE / "index.bin"
KEYS = [f"key-{n}" for n in range(2500)]


def store(replies):
    with closing(ReplyCache(STORE)) as cache:
        for key, text in replies.items():
            cache.put(key, Reply(text))


def texts(keys):
    with closing(ReplyCache(STORE)) as cache:
        return [(reply := cache.get(key)) and reply.text for key in keys]


def test_opening_a_large_store_reads_no_reply():
    store(dict.fromkeys(KEYS, "x" * 2000))
    tracemalloc.start()
    found = texts(KEYS[:1])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == ["x" * 2000] and peak < 100 * len(KEYS)


def test_the_newest_reply_counts_whether_or_not_it_is_indexed():
    store(dict.fromkeys(KEYS, "first"))
    store({KEYS[0]: "second"})
    assert texts([*KEYS[:2], "unknown"]) == ["second", "first", None]
    store(dict.fromkeys(KEYS[1:], "third"))
    assert texts(KEYS[:2]) == ["second", "third"]


def test_keys_with_one_hash_keep_their_own_replies():
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    store(dict.fromkeys(KEYS, "") | {"plumless": "one"})
    assert texts(["plumless", "buckeroo"]) == ["one", None]
    store({"buckeroo": "two"})
    assert texts(["plumless", "buckeroo"]) == ["one", "two"]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:-900] + bytes(900)],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_index_loses_no_reply_and_is_made_again(damage):
    store({key: key for key in KEYS})
    whole = INDEX.read_bytes()
    INDEX.write_bytes(damage(whole))
    assert texts(KEYS) == KEYS and INDEX.read_bytes() == whole


def test_a_file_that_was_edited_or_deleted_is_not_trusted_to_the_index():
    store({key: key for key in KEYS})
    (file,) = STORE.glob("*.jsonl")
    first, rest = file.read_bytes().split(b"\n", 1)
    file.write_bytes(b"damaged, and longer than it was " + first + b"\n" + rest)
    assert texts(KEYS) == texts(KEYS) == [None, *KEYS[1:]]
    file.unlink()
    assert texts(KEYS[:2]) == [None, None]


def test_a_file_that_is_still_being_written_is_followed():
    STORE.mkdir()
    rows = "".join(json.dumps([key, {"text": key}]) + "\n" for key in KEYS)
    with (STORE / "other.jsonl").open("w", encoding="utf-8") as other:
        print(rows[:-10], end="", file=other, flush=True)
        assert texts(KEYS[-2:]) == [KEYS[-2], None] and INDEX.exists()
        with closing(ReplyCache(STORE)) as cache:
            print(rows[-10:], end="", file=other, flush=True)
            cache.refresh()
            assert cache.get(KEYS[-1]).text == KEYS[-1]
    assert texts(KEYS) == KEYS


def test_replies_in_more_files_than_are_kept_open():
    for key in KEYS[:40]:
        store({key: key})
    assert texts(KEYS[:40] * 2) == KEYS[:40] * 2
