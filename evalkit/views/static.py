"""Views that are filled into templates, where no script can run: a notebook's summary, and the charts."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from evalkit.progress import printable
from evalkit.views.overview import Overview


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )


def template(name: str) -> jinja2.Template:
    """One of `templates/`. Whatever is filled into it stays text."""
    return _environment().get_template(name)


def overview_html(title: str, overviews: Sequence[Overview]) -> Markup:
    """The answer, the ranking and the caveats, as plain HTML."""
    return Markup(template("overview.html").render(title=title, overviews=overviews))
