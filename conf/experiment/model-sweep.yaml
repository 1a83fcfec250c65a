# @package _global_
# Three models, each handed the PDF and through RAG, on five MMLongBench-Doc PDFs, for at most $40.
defaults:
  - override /benchmark: mmlongbench

benchmark:
  max_documents: 5
run:
  budget_usd: 40

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: openai/gpt-5.4-mini,openai/gpt-6.1-sol,anthropic/claude-sonnet-5.6
