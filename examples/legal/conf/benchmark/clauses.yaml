# @package _global_
# One clause a line.
defaults:
  - override /suite: legal
  - override /scenario: single

benchmark:
  _target_: legal_eval.Clauses
  name: clauses
  path: legal/clauses.txt
  scorers:
    answer: {_target_: evalkit.scoring.ExactMatch}
    brevity: {_target_: legal_eval.Brevity, most_words: 20}
