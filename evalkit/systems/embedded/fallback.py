"""When to recommend a look at the original page."""

from typing import Any

from evalkit.documents.pages import Page
from evalkit.records import Passage, Question
from evalkit.text.words import terms

_ENOUGH = 0.6  # of the question's words, in a page's text layer


def page_advice(
    question: Question, passages: list[Passage], pages: dict[str, list[Page]], language: str = "en"
) -> dict[str, Any] | None:
    """Say whether the answer probably needs a look at a page's picture, and at which page."""
    asked = set(terms(question.text, language))
    passages = [passage for passage in passages if not passage.is_filler]
    if passages and passages[0].page:
        name, number = passages[0].document, passages[0].page
        page = pages[name][number - 1]
        if page.illustrated and len(asked.intersection(terms(page.text, language))) < _ENOUGH * len(asked):
            return {
                "document": name,
                "page": number,
                "reason": "The best page has a picture, and its text layer does not cover the question.",
            }
    for name in question.scope if not passages else ():
        for number, page in enumerate(pages.get(name, ()), 1):
            if page.illustrated and not page.pictures:
                return {
                    "document": name,
                    "page": number,
                    "reason": "No text matches, and this page has a picture that was not read.",
                }
    return None
