# @package _global_
# One cheap model, twice: handed the text layer, and over chunks in which pictures became text.
defaults:
  - override /model: openai/gpt-5.4-mini
  - override /ingest: vision

scenario:
  name: symmetric-cheap
  arms:
    native: {context: text}
    rag: {system: system}
  defeated_by:
    - key: ingest.name
      equals: text
      warn: With ingest=text neither arm sees the pictures, which defeats symmetric-cheap. Use ingest=ocr or vision.
