# The model alone, with no documents.
name: closed-book
arms:
  closed_book: {context: none}
