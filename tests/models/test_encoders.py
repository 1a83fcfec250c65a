"""Embedders and rerankers at OpenAI, Azure, Gemini, Cohere and TEI."""

import pytest

from tests.support.product import write, write_lines
from tests.support.providers.base import KEY
from tests.support.providers.sdk_types import check
from tests.support.servers import Answer

COUNT = 70


def vector(text):
    """Each document is nearest to its own question."""
    number = int(text.split()[1])
    return [float(number == position) for position in range(COUNT)]


@pytest.fixture
def search():
    for number in range(COUNT):
        write(f"docs/d{number}.md", f"Document {number} here")
    write_lines("q.jsonl", ({"question": f"Document {n} please", "doc": f"d{n}.md"} for n in (0, 33, 69)))
    table = [
        "+benchmark=table",
        "benchmark.path=q.jsonl",
        "benchmark.documents=docs",
        "benchmark.columns.documents=doc",
    ]
    return [*table, "scenario=retrieval"]


def embedder(**settings):
    return ["system.retriever=dense", *(f"system.embedder.{key}={value}" for key, value in settings.items())]


def embeddings(request, model=None):
    from openai.types import EmbeddingCreateParams

    check(EmbeddingCreateParams, request.json)
    texts = request.json["input"]
    rows = [{"index": index, "embedding": vector(text)} for index, text in enumerate(texts)]
    return {
        "data": rows[::-1],
        "model": model or request.json["model"],
        "usage": {"prompt_tokens": 10 * len(texts)},
    }


def assert_found(ran, tokens_usd):
    assert ran.value(ran.report["primary_metric"]) == 1
    assert ran.report["spent_usd"] == (tokens_usd and pytest.approx(10 * (COUNT + 3) * tokens_usd / 1e6))


def test_openai_with_a_batch_size(run, serve, search, monkeypatch):
    server = serve(embeddings)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert "needs the name" in run(*search, *embedder(provider="openai"), status=2).err
    arguments = [*search, *embedder(provider="openai", name="text-embedding-3-small")]
    assert_found(run(*arguments, "system.embedder.batch_size=50", "run.budget_usd=1"), 0.02)
    assert sorted(len(request.json["input"]) for request in server.requests) == [1, 1, 1, 20, 50]
    assert {(r.path, r.headers["Authorization"]) for r in server.requests} == {
        ("/v1/embeddings", f"Bearer {KEY}")
    }
    assert run(*arguments).report["spent_usd"] == 0


def test_azure(run, serve, search, monkeypatch):
    server = serve(lambda request: embeddings(request, "text-embedding-3-large"))
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    assert_found(
        run(
            *search, *embedder(provider="azure", name="ours"), "system.embedder.query.api-version=2024-10-21"
        ),
        0.13,
    )
    sent = {(r.path, r.query["api-version"], r.headers["api-key"]) for r in server.requests}
    assert sent == {("/openai/deployments/ours/embeddings", "2024-10-21", KEY)}


def test_gemini_which_leaves_out_the_first_index(run, serve, search, monkeypatch):
    def respond(request):
        assert (request.path, request.headers["Authorization"]) == (
            "/v1beta/openai/embeddings",
            f"Bearer {KEY}",
        )
        return {"data": [{k: v for k, v in row.items() if v != 0} for row in embeddings(request)["data"]]}

    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", serve(respond).url)
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    assert_found(run(*search, *embedder(provider="gemini", name="gemini-embedding-001")), None)


def test_cohere_is_asked_as_its_sdk_asks(run, serve, search, monkeypatch):
    import cohere

    def respond(request):
        if request.path == "/v2/rerank":
            rows = [{"index": n, "relevance_score": -n} for n in range(len(request.json["documents"]))]
            return {"results": rows, "meta": {"billed_units": {"input_tokens": 1000}}}
        texts = request.json["texts"]
        meta = {"billed_units": {"input_tokens": 10 * len(texts)}}
        return {"id": "1", "embeddings": {"float": list(map(vector, texts))}, "meta": meta}

    server = serve(respond)
    monkeypatch.setenv("CO_API_URL", server.url)
    monkeypatch.setenv("CO_API_KEY", KEY)
    arguments = [*search, *embedder(provider="cohere", name="embed-v4.0")]
    assert_found(run(*arguments), 0.12)
    kinds = {
        (request.json["input_type"], request.json["texts"][0].split()[-1]) for request in server.requests
    }
    assert kinds == {("search_document", "here"), ("search_query", "please")}
    reranked = run(*arguments, "scenario=rerank", "reranker=cohere", "reranker.name=rerank-v5.0-fast")
    assert reranked.arm("reranked")["cost_usd"] == pytest.approx(3 * 1000 * 0.02 / 1e6)
    sdk = cohere.ClientV2(KEY, base_url=server.url)
    for ours, method in ((server.requests[0], sdk.embed), (server.requests[-1], sdk.rerank)):
        method(**ours.json)
        theirs = server.requests[-1]
        assert (ours.path, ours.json, ours.headers["Authorization"]) == (
            theirs.path,
            theirs.json,
            f"Bearer {KEY}",
        )


def tei(request):
    body = request.json
    if request.path == "/rerank" and "texts" not in body:
        return Answer(
            "Failed to deserialize the JSON body into the target type: missing field `texts` at line 1", 422
        )
    texts = body.get("texts") or body["input"]
    if len(texts) > 32:
        return Answer(
            {"error": f"batch size {len(texts)} > maximum allowed batch size 32", "error_type": "Validation"},
            413,
        )
    if request.path != "/rerank":
        return embeddings(request)
    rows = [
        {"index": n, "score": float(vector(text) == vector(body["query"]))} for n, text in enumerate(texts)
    ]
    return sorted(rows, key=lambda row: -row["score"])


@pytest.mark.parametrize("is_named", [True, False], ids=["named", "found out"])
def test_tei(run, serve, bot, search, is_named):
    refusals = []
    server = serve(lambda request: refusals.append(isinstance(answer := tei(request), Answer)) or answer)
    settings = embedder(provider="tei" if is_named else "null", name="bge", base_url=f"{server.url}/v1")
    assert_found(run(*search, *settings, "system.embedder.price.input=1"), 1)
    bot(
        lambda request: {
            "hits": [{"document": f"d{n}.md", "text": f"Document {n} here"} for n in range(COUNT)]
        },
        passages="hits",
    )
    arguments = [
        "scenario=rerank",
        "system=bot",
        f"reranker={'tei' if is_named else 'endpoint'}",
        "reranker.name=bge",
    ]
    ran = run(*search, *arguments, f"reranker.base_url={server.url}", "reranker.top_k=70", "system.top_k=70")
    assert (ran.value(ran.report["primary_metric"], "reranked"), any(refusals)) == (1, not is_named)


def test_what_was_billed_before_a_later_request_failed_is_counted(run, serve, bot, search):
    def respond(request):
        if len(server.requests) == 2:
            return Answer("Busy", 503)
        rows = [{"index": n, "relevance_score": 1} for n in range(len(request.json["documents"]))]
        return {"results": rows, "meta": {"billed_units": {"search_units": 1}}}

    server = serve(respond)
    bot(lambda request: {"hits": [{"document": f"d{n}.md", "text": "x"} for n in range(4)]}, passages="hits")
    arguments = [
        "scenario=rerank",
        "system=bot",
        "reranker=endpoint",
        "reranker.name=r",
        f"reranker.base_url={server.url}",
    ]
    ran = run(
        *search, *arguments, "reranker.batch_size=2", "reranker.price.search_unit=1", "run.concurrency=1"
    )
    assert (len(server.requests), ran.arm("reranked")["spent_usd"]) == (8, 7)
