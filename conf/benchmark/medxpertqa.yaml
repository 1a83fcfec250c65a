# @package _global_
# MedXpertQA: expert multiple-choice cases with images, each rendered as a PDF. Do not post its examples.
defaults:
  - override /suite: medical
  - override /ingest: vision

benchmark:
  _target_: evalkit.benchmarks.MedXpertQA
  name: medxpertqa
  url: https://huggingface.co/datasets/TsinghuaC3I/MedXpertQA/resolve/7e7c465a68eb2b866926bfa59c8c9d17a8daba65
  prompt: |
    {{ question }}

    {% for letter, option in options.items() %}
    {{ letter }}. {{ option }}
    {% endfor %}

    {% if not closed_book %}Any images for this case are in its document. {% endif %}Reason step by step, then end with one line: "Answer: " and the letter of your choice.
  scorers:
    choice: {_target_: evalkit.scoring.MultipleChoice}
