# The RAG system, between the model with no documents and the model with the gold evidence.
name: floor-and-ceiling
arms:
  closed_book: {context: none}
  rag: {system: system}
  oracle: {context: evidence}
compare: [[rag, closed_book], [oracle, rag]]
