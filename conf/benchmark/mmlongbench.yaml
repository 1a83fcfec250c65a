# @package _global_
# MMLongBench-Doc: 1,082 questions on 135 long PDFs (CC BY-NC 4.0).
defaults:
  - override /suite: multimodal_doc
  - override /ingest: vision

benchmark:
  _target_: evalkit.benchmarks.MMLongBench
  name: mmlongbench
  url: https://raw.githubusercontent.com/mayubo2333/MMLongBench-Doc/d73f0dc/data
  checksum: sha256:4ffadad60b18cd7ede864155f3e8a366fe4deec2189b3d0a25691b7df4b839e8
  # One prompt for every answer format: the format is gold, and would give the unanswerable away.
  prompt: |
    Question: {{ question }}

    {% if closed_book %}
    Answer from what you know. Reason briefly if you need to, then end with one line, "Answer: " and the shortest complete answer: a number, a phrase, or a list such as ["a", "b"]. Only if you have no idea, end with "Answer: Not answerable".
    {% else %}
    Answer from the document. Reason briefly if you need to, then end with one line, "Answer: " and the shortest complete answer: a number, a phrase, or a list such as ["a", "b"]. If the document does not hold the answer, end with "Answer: Not answerable".
    {% endif %}
  metric: accuracy
  retrieval_metric: page_hit@5
  scorers:
    rules: {_target_: evalkit.scoring.MMLongBenchRules}
    pages: {_target_: evalkit.scoring.Pages, k: [1, 5]}
