# One model, twice: handed the PDF, and answering through the RAG system.
name: head-to-head
arms:
  native: {context: file}
  rag: {system: system}
