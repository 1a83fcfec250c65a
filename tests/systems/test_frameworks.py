"""LangChain's and LlamaIndex's own classes, and the examples with real local models."""

import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

import evalkit
from tests.support.product import ROOT, needs, read_lines

TEXT = "The notice period is 90 days."
CASE = {
    "question": "How long is the notice?",
    "answer": "90 days",
    "file": "lease.pdf",
    "page": 3,
    "quote": TEXT,
}
COLUMNS = [f"benchmark.columns.{pair}" for pair in ("documents=file", "pages=page", "evidence=quote")]
# As PyPDFLoader and PyMuPDFLoader of langchain-community 0.4, and PDFReader of llama-index-readers-file 0.8, give it.
FROM_PYPDF = {"source": "/srv/docs/lease.pdf", "total_pages": 5, "page": 2, "page_label": "3"}
FROM_PYMUPDF = {"source": "docs/lease.pdf", "file_path": "docs/lease.pdf", "total_pages": 5, "page": 2}
FROM_PDF_READER = {"page_label": "3", "file_name": "lease.pdf", "file_path": "/srv/docs/lease.pdf"}


def scores(system, *overrides):
    result = evalkit.run([*COLUMNS, *overrides], system=system, cases=[CASE])
    return result.scores.row(0, named=True) | result.report["arms"]["rag"]


def has_everything(row, answered=True):
    found = [row.get(name) for name in ("hit@3", "page_hit@1", "evidence_recall", "accuracy")]
    return found == [1, 1, 1, 1 if answered else None]


def retriever(metadata):
    from langchain_core.documents import Document
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_core.vectorstores import InMemoryVectorStore

    documents = [Document(TEXT, metadata=metadata)]
    return InMemoryVectorStore.from_documents(documents, DeterministicFakeEmbedding(size=4)).as_retriever()


def chain(metadata):
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.runnables import RunnableParallel

    model = FakeListChatModel(responses=["90 days"])
    return RunnableParallel(found=retriever(metadata)).assign(answer=(lambda _: "How long?") | model)


@pytest.mark.parametrize(
    "metadata",
    [
        FROM_PYPDF,
        FROM_PYMUPDF,
        {"source": "lease.pdf", "page": 2},
        {"source": "lease.pdf", "page": 3, "page_label": "3"},
        {"source": "lease.pdf", "page_number": 3},
    ],
)
def test_langchains_documents(metadata):
    assert has_everything(scores(chain(metadata)))


@pytest.mark.parametrize(
    "overrides", [["system.passages=found"], ["system.passages=found", "system.page_offset=1"]]
)
def test_a_config_that_maps_langchain_itself_keeps_its_pages(overrides):
    assert has_everything(scores(chain(FROM_PYPDF).invoke, *overrides))


def test_langchains_other_results():
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.messages import AIMessage, HumanMessage
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.runnables import RunnableLambda, RunnableParallel

    whole, search = chain(FROM_PYPDF), retriever(FROM_PYPDF)
    for method in (whole.ainvoke, whole.stream, whole.astream):
        assert has_everything(scores(method))
    assert has_everything(
        scores(lambda q: {"query": q, "result": "90 days", "source_documents": search.invoke(q)})
    )
    assert has_everything(scores(search, "scenario=retrieval"), answered=False)
    assert has_everything(
        scores(search.vectorstore.similarity_search_with_score, "scenario=retrieval"), False
    )
    assert (
        scores(lambda q: {"messages": [HumanMessage(q), AIMessage([{"type": "text", "text": "90 days"}])]})[
            "accuracy"
        ]
        == 1
    )
    parsed = whole.assign(answer=(lambda found: found["answer"]) | StrOutputParser())
    plain = RunnableParallel(found=search).assign(
        answer=RunnableLambda(lambda _: "How long?")
        | FakeListChatModel(responses=["90 days"])
        | StrOutputParser()
    )
    for system in (
        parsed,
        plain.stream,
        lambda q: ("90 days", search.invoke(q)),
        lambda q: iter([search.invoke(q), "90", " days"]),
    ):
        assert has_everything(scores(system))
    assert scores(lambda q: [HumanMessage(q), AIMessage("90 days")])["accuracy"] == 1
    with pytest.raises(evalkit.ConfigError, match="add scenario=retrieval"):
        scores(search)
    usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
    row = scores(
        lambda q: AIMessage("90", usage_metadata=usage, response_metadata={"finish_reason": "length"})
    )
    assert (row["input_tokens"], row["output_tokens"], row["truncated"]) == (7, 2, 1)
    assert scores(lambda q: {"query": q, "result": "?", "source_documents": []})["hit@3"] == 0


@pytest.fixture
def llama():
    from llama_index.core import Document, MockEmbedding, VectorStoreIndex
    from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
    from llama_index.core.llms.callbacks import llm_completion_callback

    class Scripted(CustomLLM):
        @property
        def metadata(self):
            return LLMMetadata()

        @llm_completion_callback()
        def complete(self, prompt, formatted=False, **kwargs):
            return CompletionResponse(text="90 days")

        @llm_completion_callback()
        def stream_complete(self, prompt, formatted=False, **kwargs):
            return (
                CompletionResponse(text=text, delta=delta)
                for text, delta in (("90", "90"), ("90 days", " days"))
            )

    documents = [Document(text=TEXT, metadata=FROM_PDF_READER)]
    return VectorStoreIndex.from_documents(documents, embed_model=MockEmbedding(4)), Scripted()


def test_llama_indexs_results(llama):
    from llama_index.core.llms import ChatMessage

    index, model = llama
    engine, streaming = index.as_query_engine(model), index.as_query_engine(model, streaming=True)
    chat = index.as_chat_engine("context", llm=model)
    for system in (
        engine,
        engine.query,
        engine.aquery,
        streaming.query,
        streaming.aquery,
        chat.chat,
        chat.stream_chat,
        chat.astream_chat,
    ):
        assert has_everything(scores(system)), system
    assert has_everything(scores(engine.query, "system.answer=response", "system.passages=source_nodes"))
    assert has_everything(scores(index.as_retriever(), "scenario=retrieval"), answered=False)
    for system in (
        model.complete,
        model.stream_complete,
        lambda q: model.chat([ChatMessage(q)]),
        lambda q: {"answer": engine.query(q)},
    ):
        assert scores(system)["accuracy"] == 1


@pytest.mark.parametrize(
    ("name", "package"), [("llama_index", "llama_index.llms"), ("langchain", "langchain_huggingface")]
)
def test_the_examples_with_real_models(project, machine_env, name, package):
    needs(find_spec(package), f"{package} is not installed")
    shutil.copytree(ROOT / "examples/frameworks", project, dirs_exist_ok=True)
    script = project / f"evaluate_{name}.py"
    code = script.read_text(encoding="utf-8")
    assert len(code.splitlines()) < 10 and code in (ROOT / "docs/python.md").read_text(encoding="utf-8")
    quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "LANGSMITH_TRACING": "false", "EVAL_DATA_DIR": "store"}
    subprocess.run([sys.executable, script], env=machine_env | quiet, check=True)
    (folder,) = project.glob("outputs/custom/table/*")
    arm = evalkit.load(folder).report["arms"]["rag"]
    assert (arm["answered"], arm["metrics"]["hit@3"]["value"]) == (3, 1) and arm["metrics"][
        "contains_answer"
    ]["value"] > 0
    assert all(
        row["reply"]["passages"][0]["text"].startswith("The ") for row in read_lines(folder / "replies.jsonl")
    )
