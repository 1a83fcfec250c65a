from langchain_app import chain

import evalkit

overrides = ["benchmark.metric=contains_answer", "benchmark.columns.documents=source", "run.concurrency=1"]
evalkit.run(overrides, system=chain, cases="questions.csv")
