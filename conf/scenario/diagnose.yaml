# Why is the RAG system wrong? Five arms give each wrong answer one cause.
name: diagnose
arms:
  closed_book: {context: none}
  rag: {system: system}
  stuffed: {context: rag, optional: true}
  long_context: {context: text, optional: true}
  oracle: {context: evidence, optional: true}
compare: [[rag, closed_book], [stuffed, rag], [long_context, rag], [oracle, rag]]
scorers:
  causes: {_target_: evalkit.scoring.Diagnosis}
