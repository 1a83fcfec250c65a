"""Writing a golden set from documents: choosing excerpts, writing questions, and checking them."""
