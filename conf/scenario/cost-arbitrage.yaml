# @package _global_
# A strong native_model handed the PDF, against a cheap model through the RAG system.
defaults:
  - override /model: openai/gpt-5.4-mini
  - override /ingest: vision

scenario:
  name: cost-arbitrage
  arms:
    native: {model: native_model, context: file}
    rag: {system: system}
  defeated_by:
    - key: model.name
      same_as: native_model.name
      warn: Both arms use the same model, which defeats cost-arbitrage. Choose a cheaper model.
