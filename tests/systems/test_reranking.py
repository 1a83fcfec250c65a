"""A reranker inside one arm, the chunkers, and the user's own prompts."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.systems.embedded.structured_chunks import by_headings, by_sentences
from tests.support.product import shared, write, write_lines
from tests.support.providers import SERVERS
from tests.support.router import text_of

QUESTION = "Which kiln is fired to 1200 degrees?"


@pytest.fixture
def kilns():
    """BM25 ranks the one document with the answer last."""
    for n in range(8):
        write(f"documents/kiln{n}.md", f"Kiln {n}: which kiln is fired to 1200 degrees? Not this kiln.")
    write("documents/gold.md", "Of the many ovens that stand in our yard, the blue kiln is the hottest.")
    write_lines("gold.jsonl", [{"question": QUESTION, "answer": "blue", "documents": ["gold.md"]}])
    table = [
        "benchmark.path=gold.jsonl",
        "benchmark.documents=documents",
        "benchmark.columns.documents=documents",
    ]
    return ["+benchmark=table", *table, "scenario=single", "benchmark.retrieval_metric=hit@3"]


@pytest.fixture
def reranker(serve):
    def rank(request):
        texts = request.json["documents"]
        results = [{"index": n, "relevance_score": float("blue" in text)} for n, text in enumerate(texts)]
        return {"results": results, "usage": {"total_tokens": 1000}}

    server = serve(rank)
    server.overrides = [
        "reranker=endpoint",
        f"reranker.base_url={server.url}",
        "reranker.name=r",
        "reranker.price.input=2",
    ]
    return server


def test_the_model_answers_from_the_best_of_many(run, kilns, reranker, router):
    router.reply = lambda body: f"Answer: {'blue' if 'blue' in text_of(body) else 'red'} [S1]"
    arguments = [*kilns, *reranker.overrides, "system.top_k=3", "run.budget_usd=5"]
    assert run(*arguments, "system.rerank=false").value() == 0 and not reranker.requests
    ran = run(*arguments, "system.rerank=true")
    reply = ran.rows[-1]["reply"]
    assert (ran.value(), len(reply["passages"]), reply["citations"]) == (1, 3, [{"document": "gold.md"}])
    assert len(reranker.requests[0].json["documents"]) == 9 and ran.report["cautions"] == []
    assert ran.arm()["cost_usd"] == pytest.approx(0.003) and "best 3 of 30" in ran.arm()["description"]
    assert "no call to pay for" in run(*arguments, "system.rerank=true").err
    run(*arguments, "system.rerank=true", "system.top_k=2")
    assert (len(reranker.requests), len(router.chats)) == (1, 3)


def test_a_service_fetches_many_and_few_are_kept(run, kilns, reranker, router, bot):
    passages = [{"document": f"kiln{n}.md", "text": "red"} for n in range(8)] + [
        {"document": "gold.md", "text": "blue"}
    ]
    server = bot(
        lambda request: {"answer": "red", "hits": passages}, body={"k": "{{ top_k }}"}, passages="hits"
    )
    arguments = [*kilns, *reranker.overrides, "system=bot", "system.rerank=true", "system.top_k=3"]
    assert "scenario=search-then-answer" in run(*arguments, status=2).err
    ran = run(*arguments, "scenario=retrieval")
    assert (ran.value("hit@3"), int(server.requests[0].json["k"])) == (1, 30)
    assert ran.arm()["metrics"]["recall@10"]["value"] is None
    ran = run(*arguments, "scenario=search-then-answer")
    assert text_of(router.chats[0]).count("[S") == 4 and "[S1: gold.md]" in text_of(router.chats[0])
    assert "applies to none" not in ran.out


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([], "Add reranker=local"),
        (["reranker=local", "reranker.top_k=5"], "would keep 10 passages of only 5"),
    ],
)
def test_a_reranking_that_cannot_work(run, kilns, overrides, message):
    assert message in run(*kilns, "model=extractive", "system.rerank=true", *overrides, status=2).err


LEASE = "# Lease\n\n## Notice\n\nEither party gives notice. It takes 90 days.\n\n```\n# no heading\n```\n\n## Pets\n\nNone.\n"


def test_chunks_follow_headings():
    assert list(by_headings(LEASE, 200, 0)) == [
        "Lease > Notice\n\nEither party gives notice. It takes 90 days.\n\n```\n# no heading\n```",
        "Lease > Pets\n\nNone.",
    ]
    assert list(by_headings(LEASE, 50, 0))[:2] == [
        "Lease > Notice\n\nEither party gives notice.",
        "Lease > Notice\n\nIt takes 90 days.",
    ]
    unmarked = "Notice\n\nIt takes 90 days.\n\n2. Pets\n\nThere are none."
    assert list(by_headings(unmarked, 200, 0)) == [
        "Notice\n\nIt takes 90 days.",
        "2. Pets\n\nThere are none.",
    ]


def test_a_wrapped_line_is_no_end_of_a_sentence():
    text = "The notice period is\nninety days for all\nTenants. The deposit is\n1200 euros, paid\nat once."
    assert [piece[-1] for piece in by_sentences(text, 60, 0)] == [".", "."]


@given(st.text(st.sampled_from("ab é漢😀.#|\n\r-=`")), st.integers(50, 80), st.integers(0, 49), st.booleans())
def test_no_letter_is_lost_and_no_chunk_is_too_long(text, size, overlap, has_headings):
    text = "".join(
        f"{line} w{n}x" if line.strip() else line for n, line in enumerate((text * 3).splitlines(True))
    )
    pieces = list((by_headings if has_headings else by_sentences)(text, size, overlap))
    assert all(len(piece) <= size for piece in pieces)
    assert all(sum(piece.count(letter) for piece in pieces) >= text.count(letter) for letter in "abé漢😀wx")


@pytest.mark.parametrize("name", ["state_of_the_union", "wikitexts"])
def test_real_text_is_cut_at_sentences(name):
    text = shared("chunking/corpora", f"{name}.md").read_text(encoding="utf-8")
    pieces = list(by_sentences(text, 600, 0))
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert sum(piece[-1] in '.?!"”=' for piece in pieces) > 0.95 * len(pieces)


def test_a_chunker_has_an_index_of_its_own(run, kilns):
    write("documents/gold.md", "# Kiln fired to 1200 degrees\n\nBlue.\n\n# Other\n\nRed.")
    for chunker, text in (("characters", "Red."), ("headings", "Blue.")):
        passages = run(*kilns, "scenario=retrieval", f"system.chunker={chunker}").rows[-1]["reply"][
            "passages"
        ]
        assert next(p["text"] for p in passages if p["document"] == "gold.md").endswith(text)


def test_prompts_from_files(run, cli, kilns, router):
    Path("system.txt").write_bytes(b"\xef\xbb\xbfBe brief, {{ always }}.\r\n")
    write("rag.txt", "{% for p in passages %}<{{ p.label }}>{{ p.text }}{% endfor %}\n{{ prompt }}")
    write("documents/kiln0.md", "Which kiln is fired to 1200 degrees? {{ 7 * 7 }}")
    arguments = [*kilns, "system.top_k=1", "system.system_prompt=system.txt", "system.rag_prompt=rag.txt"]
    ran = run(*arguments)
    system, user = router.chats[0]["messages"]
    assert system == {"role": "system", "content": "Be brief, {{ always }}."}
    assert user["content"].startswith(f"<S1>{QUESTION} {{{{ 7 * 7 }}}}{QUESTION}\n\nEnd your reply")
    run(*arguments)
    write("system.txt", "Be long.")
    assert len(router.chats) == 1 and "prompt file" in cli("resume", ran.folder, status=2).err
    run(*arguments)
    assert len(router.chats) == 2


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{context} {question}", "between double braces"),
        ("{{ context }}", "given the question"),
        ("{{ context }} {{ prompt }} {{ qestion }}", "Did you mean 'question'"),
        ("{{ context", "does not work"),
        (" ", "is empty"),
    ],
)
def test_a_bad_prompt_is_refused_before_any_call(run, kilns, router, template, message):
    assert message in run(*kilns, f"system.rag_prompt={write('rag.txt', template)}", status=2).err
    assert not router.chats


@pytest.mark.parametrize("option", SERVERS)
def test_each_provider_takes_a_system_prompt(run, kilns, provider, option):
    server = provider(option)
    run(*kilns, *server.overrides(), f"system.system_prompt={write('system.txt', 'Be brief.')}")
    body = server.requests[-1].json
    assert "Be brief." in str(body.get("system") or body.get("systemInstruction") or body["messages"][0])
    assert str(body).count("Be brief.") == 1 and QUESTION not in str(body.get("system", ""))


def test_a_model_with_its_own_wire_format_does_not_lose_the_system_prompt(run, kilns, router):
    write(
        "own_wire.py",
        "from evalkit.models import OpenRouter\n\nclass Own(OpenRouter):\n    def encode(self, request):\n"
        "        message = {'role': 'user', 'content': request.text}\n"
        "        return '/chat/completions', {'model': self.name, 'messages': [message]}\n",
    )
    run(*kilns, "model._target_=own_wire.Own", f"system.system_prompt={write('system.txt', 'Be brief.')}")
    assert router.chats[0]["messages"][0]["content"].startswith("Be brief.\n\n")
