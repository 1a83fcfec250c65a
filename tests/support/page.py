"""Using a report's page as a reader would."""

import pymupdf
from playwright.sync_api import expect


def rows(page):
    return page.locator("#grid tbody tr")


def ids(page):
    return [text.partition(" · ")[0] for text in rows(page).locator("th small").all_inner_texts()]


def expect_count(page, matching, total):
    expect(page.locator("#count")).to_contain_text(f"{matching:,} of {total:,} case")


def pick(page, **choices):
    for name, value in choices.items():
        page.select_option(f"#{name}", value)


def opened(page):
    """The dialog, once its case has been read."""
    page.wait_for_selector("dialog[open] .body[aria-busy=false]")
    return page.locator("dialog")


def first_screen(page):
    """The text that shows without scrolling."""
    return page.evaluate(
        """() => {
          const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
          let text = "";
          while (walker.nextNode()) {
            const box = walker.currentNode.parentElement.getBoundingClientRect();
            if (box.height && box.bottom <= innerHeight) text += walker.currentNode.data + " ";
          }
          return text.replace(/\\s+/g, " ");
        }"""
    )


def printed(page):
    """The words that stand within the sheets of an A4 print."""
    with pymupdf.open(stream=page.pdf(format="A4")) as document:
        return " ".join(
            word[4] for sheet in document for word in sheet.get_text("words") if word[2] <= sheet.rect.width
        )


def serious_violations(page):
    from axe_playwright_python.sync_playwright import Axe

    found = Axe().run(page).response["violations"]
    return [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]
