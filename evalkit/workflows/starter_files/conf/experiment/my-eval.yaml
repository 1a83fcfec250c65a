# @package _global_
# Your golden set. Run it with: evalkit +experiment=my-eval
defaults:
  - override /benchmark: table
  # As it stands, evalkit's own RAG system answers, with no language model and no key.
  # For your service, write `my-bot` here. For a model, see `evalkit list model`.
  - override /system: embedded
  - override /model: extractive

benchmark:
  name: my-eval
  path: golden.csv # or .xlsx, .tsv, .json, .jsonl, .parquet
  documents: documents # PDF, Office, HTML and text files, for the embedded system; drop it for your own service
  # Which of your columns plays which role. `id`, `question` and `answer` are found by those names.
  columns:
    documents: source
    slices: [topic]
  # `accuracy` wants the bare answer. A service answers in sentences, so checks stand in for it.
  scorers: {answer: null}
  # Each check is a metric. A blank cell means that the check does not apply to that row.
  checks:
    has_answer: {check: includes, expected: answer, need: any}
    nothing_forbidden: {check: excludes, expected: must not say}
    short: {check: count, unit: words, at_most: 80}

# Under its floor, a run exits with status 1. `evalkit compare` also tests it against a baseline.
gate:
  floors: {pass: 0.8}
