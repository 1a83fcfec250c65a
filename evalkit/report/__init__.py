"""Terminal, Markdown, JSON and HTML: views of one summary."""
