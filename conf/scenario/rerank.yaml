# @package _global_
# The system's ranking, against the same candidates reordered by the reranker.
defaults:
  - override /reranker: local

scenario:
  name: rerank
  arms:
    rag: {system: system, task: search}
    reranked: {system: reranker, task: search, context: rag}
  compare: [[reranked, rag]]
  scorers:
    candidates: {_target_: evalkit.scoring.SameCandidates, arms: [rag, reranked]}
