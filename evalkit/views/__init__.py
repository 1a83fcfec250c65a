"""Showing results: a `Summary` and its cases as text, Markdown, a page, sheets and JUnit.

A view only formats what `analysis` worked out. `files.py` lists the views that every run writes.
"""
