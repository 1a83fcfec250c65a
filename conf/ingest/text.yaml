# The text layer only.
name: text
