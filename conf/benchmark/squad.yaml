# @package _global_
# SQuAD v2 (CC BY-SA 4.0): find the paragraph; with scenario=single, answer too.
defaults:
  - override /suite: retrieval
  - override /scenario: retrieval
  - override /ingest: text

benchmark:
  _target_: evalkit.benchmarks.Squad
  name: squad
  url: https://rajpurkar.github.io/SQuAD-explorer/dataset
  prompt: |
    Question: {{ question }}

    Reply with "Answer: " and the shortest {{ "phrase" if closed_book else "span" }} that answers it, or with "Answer: Not answerable".
  scorers:
    answer: {_target_: evalkit.scoring.SquadRules}
    ranking: {_target_: evalkit.scoring.Ranking}
