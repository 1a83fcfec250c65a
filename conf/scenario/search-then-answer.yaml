# @package _global_
# The system only retrieves, and the model answers from its passages.
scenario:
  name: search-then-answer
  arms:
    search: {system: system, task: search}
    rag: {context: search}
  compare: []
gate:
  arms: [rag]
