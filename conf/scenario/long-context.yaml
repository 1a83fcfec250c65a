# The RAG system, against the model with no documents and the model with the whole text of the question's own.
name: long-context
arms:
  closed_book: {context: none}
  long_context: {context: text}
  rag: {system: system}
compare: [[rag, closed_book], [rag, long_context], [long_context, closed_book]]
