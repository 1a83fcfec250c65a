# A reranker on Hugging Face's Text Embeddings Inference; set reranker.base_url and .name.
_target_: evalkit.systems.Reranker
provider: tei
name: ???
base_url: ???
