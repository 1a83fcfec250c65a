# @package _global_
# FRAMES: 824 questions that each need several Wikipedia articles, which are fetched once (Apache-2.0).
defaults:
  - override /suite: research
  - override /scenario: floor-and-ceiling
  - override /ingest: text

benchmark:
  _target_: evalkit.benchmarks.Frames
  name: frames
  url: https://huggingface.co/datasets/google/frames-benchmark/resolve/58d9fb6330f3ab1316d1eca12e5e8ef23dcc22ef
  prompt: |
    Question: {{ question }}

    Reason step by step, then end with one line: "Answer: " and the shortest complete answer.
  retrieval_metric: recall@10
  scorers:
    answer: {_target_: evalkit.scoring.ExactMatch}
    ranking: {_target_: evalkit.scoring.Ranking, measures: [recall@10, ndcg@10]}
