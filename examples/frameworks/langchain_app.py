"""A LangChain chain over documents/, with local models. It knows nothing of evalkit."""

from pathlib import Path

from langchain_core.documents import Document
from langchain_core.runnables import RunnableParallel, RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_huggingface import ChatHuggingFace, HuggingFaceEmbeddings


def prompt(found):
    return "\n".join([*(document.page_content for document in found["context"]), found["question"]])


files = sorted(Path("documents").iterdir())
store = InMemoryVectorStore.from_documents(
    [Document(file.read_text(encoding="utf-8"), metadata={"source": str(file)}) for file in files],
    HuggingFaceEmbeddings(model="sentence-transformers/all-MiniLM-L6-v2"),
)
model = ChatHuggingFace.from_model_id(
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "text-generation",
    pipeline_kwargs={"max_new_tokens": 16, "do_sample": False, "return_full_text": False},
)
search = RunnableParallel(context=store.as_retriever(search_kwargs={"k": 1}), question=RunnablePassthrough())
chain = search.assign(answer=prompt | model)
