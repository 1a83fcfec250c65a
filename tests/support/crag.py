"""Files in CRAG's layout."""

import bz2
import json
from pathlib import Path

from tests.support.product import write_lines

TIME = "03/13/2024, 09:30:59 PT"


def page(url, text):
    html = text and f"<html><body><nav>Menu</nav><p>{text}</p></body></html>"
    return {"page_name": f"Page {url}", "page_url": url, "page_snippet": "", "page_result": html}


def row(number, answer="blue", **changes):
    return {
        "interaction_id": f"q{number}",
        "query": f"Question {number}?",
        "query_time": TIME,
        "answer": answer,
        "alt_ans": [],
        "split": number % 2,
        "domain": ("music", "movie", "open")[number % 3],
        "question_type": ("simple", "set")[number % 2],
        "static_or_dynamic": ("static", "real-time")[number // 2 % 2],
        "popularity": ("head", "")[number % 2],
        "search_results": [page(f"a{number}", f"The question's own page is number{number}.")],
    } | changes


def packed(rows):
    return bz2.compress("".join(json.dumps(own) + "\n" for own in rows).encode())


def crag(rows, name="crag.jsonl.bz2"):
    """Overrides for a run on these rows."""
    Path(name).write_bytes(packed(rows))
    return ["+benchmark=crag", f"benchmark.path={name}"]


def replying(replies, section="system", name=None):
    """Overrides for a recording that has a reply to each row in turn. None is a failure."""
    rows = ({"id": f"q{n}", "reply": text} for n, text in enumerate(replies) if text is not None)
    return [f"{section}=recorded", f"{section}.path={write_lines(f'{name or section}.jsonl', rows)}"]
