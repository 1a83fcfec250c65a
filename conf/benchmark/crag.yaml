# @package _global_
# CRAG: 2,706 questions, each with its own web pages; a wrong answer costs a point (CC BY-NC 4.0).
defaults:
  - override /suite: research
  - override /scenario: single
  - override /ingest: text

benchmark:
  _target_: evalkit.benchmarks.Crag
  name: crag
  url: https://github.com/facebookresearch/CRAG/raw/refs/heads/main/data
  checksums:
    crag_task_1_and_2_dev_v4.jsonl.bz2: sha256:afa29f2b3facfb5d15aa9cded00d5ec90ff76f3e67279e7b99cfe86659a641ca
  # The rules look for these very words, and read only the start of a reply.
  prompt: |
    Query time: {{ query_time }}
    Question: {{ question }}

    Answer as of the query time, in as few words as you can, and write nothing else. If the question rests on a false premise, reply "invalid question". A wrong answer is worse than none, so if you are unsure, reply "I don't know".
  scorers:
    crag: {_target_: evalkit.scoring.CragRules}
