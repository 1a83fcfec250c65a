# @package _global_
# Questions about our contracts.
defaults:
  - override /suite: legal
  - override /scenario: read-or-search

benchmark:
  _target_: evalkit.benchmarks.Table
  name: contracts
  path: legal/questions.csv
  documents: legal/contracts
  columns: {scope: contract}
  scorers:
    answer: {_target_: evalkit.scoring.ExactMatch}
