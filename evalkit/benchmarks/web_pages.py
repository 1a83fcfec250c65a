"""The web pages of a public benchmark, as text."""

from typing import NamedTuple

from evalkit.documents.formats.base import Unreadable
from evalkit.documents.formats.html import MOST_MB, Html

CONVERTER = f"html{Html.revision}"
"""Names the way in which pages become text, for the keys of stored texts."""


class PageText(NamedTuple):
    """A page's text or, if it gave none, the reason."""

    text: str
    problem: str = ""


def page_text(html: str | bytes, without: str = "") -> PageText:
    """Read a page as a user's own HTML file is read, less the elements that the CSS selector `without` finds."""
    from evalkit.documents.formats.html.content import text_of_html

    if len(html) > MOST_MB * 2**20:
        return PageText("", f"it is over {MOST_MB} MB")
    try:
        text = text_of_html(html, without)
    except RecursionError:
        return PageText("", "its parts are nested too deeply")
    except Unreadable as reason:
        return PageText("", str(reason))
    except ValueError as error:  # one page of thousands must not end the run
        return PageText("", f"it is corrupt ({error})")
    return PageText(text, "" if text else "its HTML has no text")
