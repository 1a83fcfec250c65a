import json
import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

from tests.benchmarks.test_retrieval import collection
from tests.support.product import COMMAND, DEMO, Ran, needs, read_lines, shared, write, write_lines
from tests.support.router import text_of

MEANINGS = [("car", "automobile"), ("doctor", "physician"), ("zebra", "zebra")]


@pytest.fixture
def synonyms():
    documents = {word: f"The {word} is here." for _, word in MEANINGS}
    return collection(
        "c",
        documents,
        {f"q-{asked}": asked for asked, _ in MEANINGS},
        [(f"q-{a}", b, 1) for a, b in MEANINGS],
    )


def test_dense_and_hybrid_through_an_endpoint_pay_once(run, cli, serve, synonyms):
    def embed(request):
        vectors = [
            [float(any(word in text for word in pair)) for pair in MEANINGS] for text in request.json["input"]
        ]
        return {
            "data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)][::-1],
            "usage": {"prompt_tokens": 10},
        }

    server = serve(embed)
    embedder = [f"system.embedder.base_url={server.url}", "system.embedder.price.input=100"]
    cli("plan", *synonyms, *embedder, "system.retriever=dense", status=0)
    assert server.requests == []
    swept = run("-m", *synonyms, *embedder, "system.retriever=bm25,dense,hybrid", "run.budget_usd=1")
    rows = swept.report["leaderboards"][0]["rows"].values()
    assert {
        row["factors"]["system.retriever"]: (round(row["value"], 2), row["ingest_cost_usd"]) for row in rows
    } == {
        "bm25": (0.33, 0),
        "dense": (1, 0.001),
        "hybrid": (1, 0.001),
    }
    assert (len(server.requests), swept.report["spent_usd"]) == (4, pytest.approx(0.004))


def test_entities_are_indexed_beside_the_chunks(run, router, synonyms):
    router.reply = lambda body: next(
        f"{word}: a {asked}" for asked, word in MEANINGS if word in text_of(body)
    )
    assert run(*synonyms, "ingest.entities=true").value("ndcg@10") == 1


def test_ingest_does_not_index_a_models_reasoning(run, router, synonyms):
    router.reply = lambda body: "Is it a car, or a doctor?</think>Nothing of note."
    assert run(*synonyms, "ingest.entities=true").value("ndcg@10") == pytest.approx(1 / 3)


def test_a_reranker_that_hurts_and_altered_candidates(run, cli, serve):
    def backwards(request):
        return {
            "results": [{"index": n, "relevance_score": n} for n in range(len(request.json["documents"]))]
        }

    arguments = [
        "+benchmark=beir",
        f"benchmark.path={shared('beir-scifact')}",
        "benchmark.limit=30",
        "benchmark.slice=small",
    ]
    ran = run(
        *arguments,
        "scenario=rerank",
        "reranker=endpoint",
        "reranker.name=r",
        f"reranker.base_url={serve(backwards).url}",
    )
    assert "rag beats reranked" in ran.out and ran.report["checks"]["same_candidates"]["passed"]
    original = ran.rows
    for alter in (
        lambda reply: reply["passages"][0].update(text="Other."),
        lambda reply: reply["fields"].update(retrieval="other"),
    ):
        rows = json.loads(json.dumps(original))
        alter(next(row for row in rows if row["arm"] == "reranked")["reply"])
        write_lines(ran.folder / "replies.jsonl", rows)
        assert "Check failed: same_candidates" in cli("rescore", ran.folder, status=1).out
        assert ran.report["comparisons"][0]["verdict"] == "undecided"


def test_real_local_models_on_a_scifact_slice(machine_env):
    needs(find_spec("sentence_transformers"), "the `local` extra is not installed")
    slice_ = [
        f"benchmark.path={shared('beir-scifact')}",
        "benchmark.limit=12",
        "benchmark.slice=small",
        "reranker.top_k=10",
    ]
    command = [
        *COMMAND,
        "+benchmark=beir",
        *slice_,
        "scenario=rerank",
        "system.retriever=hybrid",
        "hydra.run.dir=r",
    ]
    subprocess.run(
        command, env=machine_env | {"HF_HUB_DISABLE_TELEMETRY": "1", "EVAL_DATA_DIR": "store"}, check=True
    )
    ran = Ran(0, "", "", Path("r"))
    assert min(ran.value("ndcg@10", arm) for arm in ("rag", "reranked")) > 0.7
    assert ran.report["checks"]["same_candidates"]["passed"]
    assert (ran.folder / "rag.trec").read_bytes() != (ran.folder / "reranked.trec").read_bytes()


def test_source_checks_on_the_demo(run, cli, demo):
    ran = run(*demo, "scenario=retrieval")
    figures = {name: (figure["value"], figure["n"]) for name, figure in ran.arm()["metrics"].items()}
    assert (
        figures["locator_hit"],
        figures["fallback_recall"],
        figures["hit@3"][1],
        figures["no_hit"][1],
    ) == ((1, 27), (1, 12), 27, 5)
    assert ran.report["checks"]["original_integrity"]["passed"] and "No model saw any picture" in ran.out
    reason = ran.scores.filter(pl.col("case") == "kiln-6")["reason:fallback_recall"].item()
    assert Image.open(ran.folder / reason.rpartition("See ")[2].rstrip(".")).format == "PNG"
    rows = read_lines(ran.folder / "replies.jsonl")
    next(row for row in rows if row["case"] == "kiln-1")["reply"]["passages"][0]["text"] = (
        "Words from nowhere."
    )
    write_lines(ran.folder / "replies.jsonl", rows)
    cli("rescore", ran.folder, status=0)
    assert ran.value("locator_hit") == pytest.approx(26 / 27)


def test_a_touched_original_fails_its_check(run, demo, router):
    shutil.copytree(DEMO, "copy")
    router.reply = lambda body: os.utime("copy/kiln-manual.pdf", (1, 1)) or "Answer: 1"
    assert (
        "Changed during the run: kiln-manual.pdf"
        in run(*demo, "benchmark.path=copy", "model=openai/gpt-5", status=1).out
    )


def test_the_reranked_arm_keeps_the_advice_to_look_at_a_page(run, demo, serve):
    def unchanged(request):
        return {
            "results": [{"index": n, "relevance_score": -n} for n in range(len(request.json["documents"]))]
        }

    ran = run(
        *demo,
        "scenario=rerank",
        "reranker=endpoint",
        "reranker.name=r",
        f"reranker.base_url={serve(unchanged).url}",
    )
    assert ran.value("fallback_recall", "reranked") == ran.value("fallback_recall", "rag") == 1


@pytest.mark.parametrize("question", ["What does the kiln cost?", "Wie teuer?"])
def test_spare_places_are_filled_from_the_questions_own_documents(run, question):
    write(
        "documents/a.md",
        "\n\n".join(
            f"{start} and so on, at some length, to fill it." for start in ("Twelve euros", "A kiln")
        ),
    )
    write("documents/b.md", "Another kiln.")
    write("cases.csv", f"question,answer,file\n{question},12,a.md")
    arguments = [
        "+benchmark=table",
        "benchmark.path=cases.csv",
        "benchmark.documents=documents",
        "model=extractive",
    ]
    arguments += ["benchmark.columns.scope=file", "system.chunk_size=60", "system.chunk_overlap=0"]
    passages = run(*arguments).rows[0]["reply"]["passages"]
    assert [p["document"] for p in passages] == ["a.md", "a.md"] and passages[-1]["is_filler"]
    assert "Twelve" not in str(run(*arguments, "system.scoped=false").rows[0]["reply"]["passages"])
