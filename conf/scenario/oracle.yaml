# The model, handed the gold evidence.
name: oracle
arms:
  oracle: {context: evidence}
