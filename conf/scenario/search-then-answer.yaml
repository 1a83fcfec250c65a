# The system only retrieves, and the model answers from its passages.
name: search-then-answer
arms:
  search: {system: system, task: search}
  rag: {context: search}
compare: []
