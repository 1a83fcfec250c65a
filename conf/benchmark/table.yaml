# @package _global_
# Your own golden set, as CSV, TSV, XLSX, JSON, JSONL or Parquet; set benchmark.path.
defaults:
  - override /scenario: single

benchmark:
  _target_: evalkit.benchmarks.Table
  name: table
  path: ???
  scorers:
    answer: {_target_: evalkit.scoring.ExactMatch}
    ranking: {_target_: evalkit.scoring.Ranking, measures: [hit@3, mrr@10, recall@10]}
    pages: {_target_: evalkit.scoring.Pages}
    evidence: {_target_: evalkit.scoring.Evidence}
