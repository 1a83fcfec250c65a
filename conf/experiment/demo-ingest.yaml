# @package _global_
# Does OCR pay? A sweep over the demo that needs no key.
defaults:
  - override /benchmark: demo
  - override /scenario: single

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ingest: text,ocr
