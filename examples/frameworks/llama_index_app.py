"""A LlamaIndex query engine over documents/, with local models. It knows nothing of evalkit."""

from llama_index.core import SimpleDirectoryReader, VectorStoreIndex
from llama_index.embeddings.huggingface import HuggingFaceEmbedding
from llama_index.llms.huggingface import HuggingFaceLLM

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

embedder = HuggingFaceEmbedding("sentence-transformers/all-MiniLM-L6-v2")
model = HuggingFaceLLM(model_name=MODEL, tokenizer_name=MODEL, max_new_tokens=16, is_chat_model=True)
index = VectorStoreIndex.from_documents(SimpleDirectoryReader("documents").load_data(), embed_model=embedder)
engine = index.as_query_engine(model, similarity_top_k=1)
