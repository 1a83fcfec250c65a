"""Removing from a web page what stands around its content."""

import re

from bs4 import BeautifulSoup, Tag

_NEVER_CONTENT = ("script", "style", "template", "noscript", "nav", "select", "svg", "iframe", "dialog")
_MENU_ROLES = {"navigation", "menu", "menubar", "search", "banner", "contentinfo", "toolbar"}
_MENU_NAME = re.compile(
    r"(?:^|[\s_-])(?:(?:top|main|side|sub|site)?(?:nav|navbar|navbox|navigation|menu|menubar)|breadcrumbs?|sidebar"
    r"|toc|header|footer|masthead|pagination|editsection|headerlink|skip)(?:$|[\s_-])",
    re.IGNORECASE,
)
_COOKIE_NOTICE = re.compile(r"cookie[_-]?(?:banner|consent|notice|bar)", re.IGNORECASE)
_NOT_MENUS = {"html", "body", "main", "article", "h1", "h2", "h3", "h4", "h5", "h6", "tr", "th", "thead"}


def _size(element: Tag) -> int:
    return sum(map(len, element.stripped_strings))


def _is_mostly_links(element: Tag) -> bool:
    links = [element] if element.name == "a" else element.find_all("a", href=True)
    return bool(links) and 2 * sum(map(_size, links)) >= _size(element)


def _is_menu(element: Tag, has_main: bool) -> bool:
    """A name alone is no proof: a restaurant's "menu" is content, and "has-sidebar" may wrap the whole page."""
    if element.name in _NEVER_CONTENT or element.get("role") in _MENU_ROLES:
        return True
    names = " ".join([str(element.get("id") or ""), *element.get_attribute_list("class")])
    is_frame = element.name in ("header", "footer", "aside")
    if element.name in _NOT_MENUS or not (
        is_frame or _MENU_NAME.search(names) or _COOKIE_NOTICE.search(names)
    ):
        return False
    if element.find(["main", "article", "h1"]):
        return False
    is_outside = is_frame and not element.find_parent(["main", "article", "section"])
    is_sites_own = is_outside and (has_main or element.name == "footer")
    return is_sites_own or bool(_COOKIE_NOTICE.search(names)) or _is_mostly_links(element)


def remove_menus(soup: BeautifulSoup) -> None:
    has_main = soup.find(["main", "article"]) is not None
    waiting: list[Tag] = [soup]
    while waiting:
        for child in waiting.pop().find_all(True, recursive=False):
            if _is_menu(child, has_main):
                child.decompose()
            else:
                waiting.append(child)
