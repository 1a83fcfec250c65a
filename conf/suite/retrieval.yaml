# Ranking alone: no model, and no key.
name: retrieval
benchmarks: [beir-mix-200, squad]
