# A Cohere-style /rerank endpoint; set reranker.base_url, .name and, for a key, .api_key_env.
_target_: evalkit.systems.Reranker
name: ???
base_url: ???
