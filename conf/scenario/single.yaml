# The RAG system alone.
name: single
arms:
  rag: {system: system}
