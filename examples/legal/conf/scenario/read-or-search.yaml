# The whole text, against the RAG system.
name: read-or-search
arms:
  whole_text: {context: text}
  rag: {system: system}
