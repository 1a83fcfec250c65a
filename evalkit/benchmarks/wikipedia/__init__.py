"""Wikipedia's articles: reading links to them, and getting their text from Wikipedia or from a folder."""
