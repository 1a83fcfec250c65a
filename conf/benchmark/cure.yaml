# @package _global_
# CUREv1: medical passage retrieval in ten disciplines, with queries in en, es or fr (CC BY-NC 4.0).
defaults:
  - override /suite: medical
  - override /scenario: retrieval
  - override /ingest: text

benchmark:
  _target_: evalkit.benchmarks.Cure
  name: cure
  url: https://huggingface.co/datasets/clinia/CUREv1/resolve/3bcf51c91e04d04a8a3329dfbe988b964c5cbe83
  scorers:
    ranking: {_target_: evalkit.scoring.Ranking}
