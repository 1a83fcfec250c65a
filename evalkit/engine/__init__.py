"""Runs one experiment: load, plan, ingest, ask, score. It names no benchmark, scenario or vendor.

`stages.execute` is the way in, and `scheduler` has the only scheduling loop.
"""
