"""`report.html`: the template, style and script of the page, and the data that it is given."""
