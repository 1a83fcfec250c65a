# Cohere's reranker, with CO_API_KEY; set reranker.name.
_target_: evalkit.systems.Reranker
provider: cohere
name: ???
