"""From a `Run` to its `Summary`: estimates, comparisons, usage and causes, and from several to a leaderboard.

Every number in a report is worked out here. `summary.py` lists them, and `summarise.py` is the way in.
"""
