# @package _global_
# 200 queries, balanced over eight BEIR collections, on a slice of their judged documents.
defaults:
  - beir
  - _self_

benchmark:
  name: beir-mix-200
  datasets: [fever, fiqa, hotpotqa, nfcorpus, quora, trec-covid, scifact, nq]
  limit: 200
  negative_multiplier: 9
  corpus_limit: 6000
