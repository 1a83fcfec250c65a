# @package _global_
# The same mix, with 600 queries.
defaults:
  - beir-mix-200
  - _self_

benchmark:
  name: beir-mix-600
  limit: 600
