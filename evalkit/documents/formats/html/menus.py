"""Removing from a web page what stands around its content."""

import re

from bs4 import BeautifulSoup, Tag

_NEVER_CONTENT = ("script", "style", "template", "noscript", "nav", "select", "iframe", "dialog")
_MENU_ROLES = {"navigation", "menu", "menubar", "search", "banner", "contentinfo", "toolbar"}
_MENU_NAME = re.compile(
    r"(?:^|[\s_-])(?:(?:top|main|side|sub|site)?(?:nav|navbar|navbox|navigation|menu|menubar)|breadcrumbs?|sidebar"
    r"|toc|pagination)(?:$|[\s_-])",
    re.IGNORECASE,
)
_FRAME_NAME = re.compile(
    r"(?:^|\s)(?:(?:site|page|main)[_-]?)?(header|footer|masthead)(?:$|\s)", re.IGNORECASE
)
_CONTROL_NAME = re.compile(
    r"(?:^|\s)(?:mw-editsection|mw-jump-link|headerlink|skip-link|skip-to-\S+)(?:$|\s)"
)
_COOKIE_NOTICE = re.compile(r"cookie[_-]?(?:banner|consent|notice|bar)", re.IGNORECASE)
_CONTAINERS = {"div", "ul", "ol", "aside", "header", "footer", "table", "td", "section"}


def _size(element: Tag) -> int:
    return sum(map(len, element.stripped_strings))


def _is_mostly_links(element: Tag) -> bool:
    links = element.find_all("a", href=True)
    return bool(links) and 2 * sum(map(_size, links)) >= _size(element)


def _is_content(element: Tag) -> bool:
    return (
        element.name in ("main", "article", "section", "blockquote", "figure")
        or element.get("role") == "main"
    )


def _is_menu(element: Tag, is_in_content: bool) -> bool:
    """A name alone is no proof: a restaurant's "menu" is content, and "has-sidebar" may wrap the whole page."""
    names = " ".join([str(element.get("id") or ""), *element.get_attribute_list("class")])
    if element.name in _NEVER_CONTENT or element.get("role") in _MENU_ROLES or _CONTROL_NAME.search(names):
        return True
    if element.name not in _CONTAINERS:
        return False
    frame = found[1].lower() if (found := _FRAME_NAME.search(names)) else element.name
    is_frame = not is_in_content and frame in ("header", "masthead", "footer", "aside")
    is_notice = not is_in_content and bool(_COOKIE_NOTICE.search(names))
    if not (is_frame or is_notice or _MENU_NAME.search(names)) or element.select_one(
        "main, article, h1, [role=main]"
    ):
        return False
    if is_notice and not element.find(["h2", "h3"]):
        return True
    is_beside_main = element.name == "header" and element.find_next("main") is not None
    return (is_frame and (frame == "footer" or is_beside_main)) or _is_mostly_links(element)


def remove_menus(soup: BeautifulSoup) -> None:
    """Where it is in doubt, text stays."""
    waiting: list[tuple[Tag, bool]] = [(soup, False)]
    while waiting:
        parent, is_in_content = waiting.pop()
        for child in parent.find_all(True, recursive=False):
            if _is_menu(child, is_in_content):
                child.decompose()
            else:
                waiting.append((child, is_in_content or _is_content(child)))
