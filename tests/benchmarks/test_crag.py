"""CRAG's file, its pages and its query times."""

import bz2
import hashlib
import json
import tracemalloc
from pathlib import Path

import pytest

from evalkit.benchmarks.base import Loading
from evalkit.benchmarks.crag_file import CragFile
from evalkit.store.data import Store
from tests.support.crag import TIME, crag, packed, page, replying, row
from tests.support.product import read_lines, shared, write, write_lines
from tests.support.router import text_of
from tests.support.surfsense import EMAIL, PASSWORD, FakeSurfSense

FILE = "crag_task_1_and_2_dev_v4.jsonl.bz2"


def test_the_authors_ten_rows(run, router):
    sample = shared("crag/dev_data.jsonl.bz2")
    with bz2.open(sample) as lines:
        rows = {own["query"]: own for own in map(json.loads, lines)}

    def reply(body):
        if "VERDICT" in text_of(body):
            return "VERDICT: INCORRECT"
        (own,) = (own for query, own in rows.items() if f"Question: {query}" in text_of(body))
        assert own["query_time"] in text_of(body)
        return {"movie": f"{own['answer']} [S1]", "open": "I don't know.", "sports": "Invalid question"}.get(
            own["domain"], "Apple"
        )

    router.reply = reply
    ran = run("+benchmark=crag", f"benchmark.path={sample}", "judge=correctness")
    rates = [ran.value(name) for name in ("crag_score", "accuracy", "hallucination", "missing")]
    assert rates == pytest.approx([-0.1, 0.3, 0.4, 0.3])
    assert len(router.chats) == 10 + 3
    answers = [entry for entry in ran.rows if entry["kind"] == "answer"]
    assert all({p["document"].split("/")[0] for p in a["reply"]["passages"]} == {a["case"]} for a in answers)
    assert ran.report["slices"]["domain"]["movie"]["rag"]["value"] == 1
    assert ran.report["other_slices"]["missing"]["domain"]["open"]["rag"]["value"] == 1
    assert list(ran.report["omitted"].values()) == ["it has no HTML", "it has no HTML"]
    assert "answer is 'nan'" in ran.out


def test_a_question_sees_only_its_own_pages(run, router):
    twice = [page("u", ""), page("u", "Only the second copy has number1."), page("v", "")]
    twice[2]["page_snippet"] = "A <b>snippet</b> &amp; no more"
    rows = [row(0), row(1, search_results=twice), row(2, search_results=[])]
    ran = run(*crag(rows), "scenario=long-context")
    assert [len(case["question"]["scope"]) for case in read_lines(ran.folder / "cases.jsonl")] == [1, 2, 1]
    for number in range(3):
        texts = [text_of(chat) for chat in router.chats if f"Question {number}?" in text_of(chat)]
        assert len(texts) == 3 and all(TIME in text and "Menu" not in text for text in texts)
        seen = [[n for n in range(3) if f"number{n}" in text] for text in texts]
        assert sorted(seen) == ([[], [number], [number]] if number < 2 else [[], [], []])
    assert sum("A snippet & no more" in text_of(chat) for chat in router.chats) == 2


def test_every_kind_of_system_is_told_the_time_once(run, router, bot, monkeypatch):
    one = crag([row(0)])
    write(
        "timed_bots.py",
        "def plain(q): return q\ndef named(q, query_time): return q + query_time\ndef whole(q, prompt): return q + prompt",
    )
    told = [
        run(*one, "system=function", f"system.function=timed_bots.{name}").rows[0]["reply"]["text"]
        for name in ("plain", "named", "whole")
    ]
    for body in (
        {"q": "{{ question }}"},
        {"q": "{{ prompt }}"},
        {"q": "{{ question }}", "t": "{{ query_time }}"},
    ):
        server = bot(lambda request: {"answer": "blue"}, body=body)
        run(*one, "system=bot")
        told.append(server.requests[0].body.decode())
    run(*one, f"system.rag_prompt={write('rag.txt', '{{ context }} {{ question }}')}")
    run(*one, "benchmark.prompt='Say: {{ question }}'")
    told += map(text_of, router.chats)
    fake = FakeSurfSense("workspaces")
    for name, value in {"API_BASE": fake.url, "USER_EMAIL": EMAIL, "USER_PASSWORD": PASSWORD}.items():
        monkeypatch.setenv(f"SURFSENSE_{name}", value)
    try:
        run(*crag([row(0), row(1)]), "system=surfsense", "model=openai/gpt-5")
    finally:
        fake.close()
    chats = [request.json for request in fake.sent("new_chat")]
    assert len({tuple(chat["mentioned_document_ids"]) for chat in chats}) == 2
    told += [chat["user_query"] for chat in chats]
    assert [text.count(TIME) for text in told] == [1] * 10


def test_a_service_can_be_sent_the_questions_pages(run, bot):
    options = [*crag([row(0), row(1)]), "system=bot", "run.concurrency=1"]
    bot(lambda request: {"answer": "blue"})
    assert "set system.send_documents=true" in run(*options).out
    assert "nothing takes them" in run(*options, "system.send_documents=true", status=2).err
    server = bot(lambda request: {"answer": "blue"}, body={"id": "{{ id }}", "pages": "{{ documents }}"})
    run(*options, "system.send_documents=true")
    assert {own.json["id"]: [page["text"] for page in own.json["pages"]] for own in server.requests} == {
        f"q{n}": [f"The question's own page is number{n}."] for n in range(2)
    }


def test_both_layouts_and_odd_values(run):
    older = row(1, "nan", alternative_answers="['navy', 'azure']")
    del older["alt_ans"], older["popularity"]
    rows = [row(0, alt_ans=["navy"]), older, row(2, 1999), row(3, query="Cut emoji \ud83d?")]
    path = write_lines("plain.jsonl", rows)
    path = write(path, "\ufeff" + Path(path).read_text(encoding="utf-8").replace("\n", "\r\n\r\n"))
    ran = run("+benchmark=crag", f"benchmark.path={path}", *replying(["navy", "azure", "1999", "blue"]))
    assert ran.value("crag_score") == 1
    assert {field: sorted(labels) for field, labels in ran.report["slices"].items()} == {
        "domain": ["movie", "music", "open"],
        "question_type": ["set", "simple"],
        "static_or_dynamic": ["real-time", "static"],
        "popularity": ["head", "none"],
        "split": ["test", "validation"],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (packed([row(0)])[:-9], "is cut off or damaged"),
        (b"BZh9 and then nothing of the kind", "is cut off or damaged"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (packed([row(0), {"query": "Why?"}]), "line 2 is not a row of CRAG: it lacks 'search_results'"),
        (packed([row(0, query_time=None)]), "'query_time' is null"),
        (b"[1]\n", "line 1 is not a row of CRAG"),
        (b"", "has no rows"),
    ],
    ids=range(7),
)
def test_a_bad_file(run, content, message):
    Path("bad.bz2").write_bytes(content)
    assert message in run("+benchmark=crag", "benchmark.path=bad.bz2", "model=extractive", status=2).err


def test_the_download_is_pinned_and_made_once(run, cli, serve):
    content = packed([row(0), row(1)])
    server = serve(lambda request: content)
    options = ["+benchmark=crag", f"benchmark.url={server.url}", "model=extractive"]
    assert "not the pinned afa29f2b" in run(*options, status=2).err
    checksum = f"sha256:{hashlib.sha256(content).hexdigest()}"
    write(
        "conf/experiment/own.yaml", f"# @package _global_\nbenchmark: {{checksums: {{{FILE}: '{checksum}'}}}}"
    )
    cli("status", *options, "+experiment=own", status=3)
    for limit in (1, 2):
        assert run(*options, "+experiment=own", f"benchmark.limit={limit}").arm()["answered"] == limit
    assert [request.path for request in server.requests] == [f"/{FILE}"] * 2


def test_memory_does_not_grow_with_the_file(project):
    def peak(count):
        script = f"<script>{'x' * 500_000}</script>"
        one = packed([row(0, search_results=[page("u", script)])])
        path = project / f"{count}.bz2"
        path.write_bytes(one * count + packed([row(1)]))
        opened = CragFile(path, Loading(Store(project / "store")))
        tracemalloc.start()
        try:
            assert len(opened.rows()) == count + 1
            assert len(list(opened.pages_of(["q1"])[0].documents())) == 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # which imports the parser
    assert peak(40) < 1.5 * peak(4)
