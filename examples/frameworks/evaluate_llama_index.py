from llama_index_app import engine

import evalkit

overrides = ["benchmark.metric=contains_answer", "benchmark.columns.documents=source", "run.concurrency=1"]
evalkit.run(overrides, system=engine.query, cases="questions.csv")
