"""Intervals and paired tests. Pure functions of arrays."""
