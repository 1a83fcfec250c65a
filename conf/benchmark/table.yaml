# @package _global_
# Your own questions and answers; set benchmark.path.
defaults:
  - override /scenario: single

benchmark:
  _target_: evalkit.benchmarks.Table
  name: table
  path: ???
  scorers:
    answer: {_target_: evalkit.scoring.ExactMatch}
