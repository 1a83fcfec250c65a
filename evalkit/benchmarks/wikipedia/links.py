"""Links to Wikipedia, as people paste them."""

import re
import unicodedata
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

_HOST = re.compile(r"(?:www\.|([a-z][a-z-]{1,11})\.(?:m\.)?)?wikipedia\.org")
_BETWEEN_LINKS = re.compile(r"[,;]?\s+(?=https?://|[a-z.]+\.wikipedia\.org/)|[,;](?=https?://)")
_NOT_IN_A_TITLE = re.compile(r"[<>\[\]{}|\x00-\x1f\ufffd]")


class Title(NamedTuple):
    """What names an article."""

    language: str
    text: str

    @property
    def id(self) -> str:
        """Such as `James Buchanan` or, outside the English Wikipedia, `simple:Football`."""
        return self.text if self.language == "en" else f"{self.language}:{self.text}"


def split_links(cell: str) -> list[str]:
    """The links in a text that may hold several. A remark that follows a link is dropped."""
    pieces = (piece.split()[0] for piece in _BETWEEN_LINKS.split(cell.strip()) if piece.strip())
    return [link for piece in pieces if (link := piece.rstrip(",;"))]


def canonical_title(text: str) -> str:
    """A title as Wikipedia writes it: decoded, with spaces, and with a capital first letter."""
    while (decoded := unquote(text)) != text:  # some links are encoded twice, and no title has a %XX
        text = decoded
    title = " ".join(unicodedata.normalize("NFC", text).replace("_", " ").split())
    return title[:1].upper() + title[1:]


def title_of(link: str) -> Title:
    """The article that a link leads to. Raises ValueError, with the reason, if the link does not say."""
    parts = urlsplit(link if "://" in link else f"https://{link}")
    if parts.hostname == "w.wiki":
        raise ValueError("it is a short link, which names no article")
    if not (host := _HOST.fullmatch(parts.hostname or "")):
        raise ValueError("it is not a link to Wikipedia")
    query = {key: values[0] for key, values in parse_qs(parts.query).items()}
    in_path = parts.path.removeprefix("/wiki/") if parts.path.startswith("/wiki/") else ""
    # Wikipedia's own search goes to the article whose title is the search term.
    title = (
        canonical_title(query.get("search") or in_path or query.get("title", "")).partition("#")[0].strip()
    )
    if not title or title.startswith("Special:") or _NOT_IN_A_TITLE.search(title):
        raise ValueError("it names no article")
    return Title(host[1] or "en", title)
