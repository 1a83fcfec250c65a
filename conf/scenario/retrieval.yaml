# The system only ranks: no model, and no key.
name: retrieval
arms:
  rag: {system: system, task: search}
