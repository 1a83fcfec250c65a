"""Plan, ingest, ask, score: the only scheduling loop. It names no benchmark, scenario or vendor."""
