# @package _global_
# Four short PDFs and 32 questions; needs no key and no network.
defaults:
  - override /scenario: symmetric-cheap
  - override /ingest: ocr
  - override /model: extractive

benchmark:
  _target_: evalkit.benchmarks.Demo
  name: demo
  prompt: |
    Question: {{ question }}

    {% if closed_book %}
    Reply with "Answer: " and the shortest complete answer, from what you know. Only if you have no idea, reply "Answer: Not answerable".
    {% else %}
    Reply with "Answer: " and the shortest complete answer. If the document does not hold it, reply "Answer: Not answerable".
    {% endif %}
  top_k: 3
  metric: accuracy
  retrieval_metric: page_hit@1
  scorers:
    rules: {_target_: evalkit.scoring.MMLongBenchRules}
    pages: {_target_: evalkit.scoring.Pages, k: [1, 3]}
    ranking: {_target_: evalkit.scoring.Ranking, measures: [hit@3]}
    sources: {_target_: evalkit.scoring.Sources}
