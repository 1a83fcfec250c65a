"""The one reading of a reply, shared by scorers, checks, citations, judges and ingest.

A reply is read in layers: `reasoning` is dropped, then `citations`, then `markup`. What is left is
compared by `matching`, or recognised by `refusals`.
"""
