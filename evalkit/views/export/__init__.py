"""A run or a sweep for other tools: its cases as a table, LaTeX, charts, a methods paragraph, and MLflow."""
