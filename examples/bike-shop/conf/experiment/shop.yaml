# @package _global_
# The shop's questions, put to its bot.
defaults:
  - override /benchmark: table
  - override /system: shop-bot

benchmark:
  name: shop
  path: questions.csv
  columns: {documents: source, evidence: quote, slices: [topic]}
  metric: contains_answer
