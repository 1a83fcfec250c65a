# @package _global_
# Can a cheap model with RAG match Opus reading the PDF? Ten MMLongBench-Doc PDFs, for at most $60.
defaults:
  - override /benchmark: mmlongbench
  - override /scenario: cost-arbitrage

benchmark:
  max_documents: 10
run:
  budget_usd: 60
