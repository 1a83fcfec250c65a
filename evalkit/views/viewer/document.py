"""Writing a page: the application and its data as one HTML file, which works offline and loads nothing."""

import base64
import dataclasses
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from markupsafe import Markup

from evalkit.store.files import write_file
from evalkit.views.blocks import Block
from evalkit.views.overview import Overview
from evalkit.views.static import overview_html, template
from evalkit.views.viewer.columns import CaseSet
from evalkit.views.viewer.packing import Parts, pack

_HERE = Path(__file__).parent
_LIBRARIES = {"preact": "preact.js", "preact/hooks": "preact-hooks.js", "htm": "htm.js"}
_START = 'import "app/main.js";'


@dataclass(frozen=True)
class Banner:
    """A gate's result, which stands above the answer."""

    passed: bool
    lines: list[str]
    links: list[tuple[str, str]]


@dataclass(frozen=True)
class Page:
    """All that a page shows, from top to bottom."""

    title: str
    overviews: list[Overview]
    blocks: Sequence[Block]
    case_sets: list[CaseSet]
    banner: Banner | None = None


@cache
def _import_map() -> str:
    """Every module, as a data URL. That lets the application be plain modules, with nothing to build."""
    files = {f"app/{file.name}": file for file in sorted((_HERE / "app").glob("*.js"))}
    files |= {name: _HERE / "vendor" / file for name, file in _LIBRARIES.items()}
    urls = {
        name: f"data:text/javascript;base64,{base64.b64encode(f.read_bytes()).decode()}"
        for name, f in files.items()
    }
    return json.dumps({"imports": urls})


def _policy(has_folder: bool) -> str:
    hashes = (
        base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        for script in (_import_map(), _START)
    )
    scripts = (
        " ".join(f"'sha256-{digest}'" for digest in hashes)
        + " data:"
        + (" 'self' file:" if has_folder else "")
    )
    return f"default-src 'none'; style-src 'unsafe-inline'; img-src data: 'self' file:; script-src {scripts}"


def _tagged(block: Block) -> dict[str, Any]:
    return {"type": type(block).__name__, **dataclasses.asdict(block)}


def write_page(path: Path, page: Page) -> None:
    parts = Parts(path)
    data = {
        "title": page.title,
        "banner": page.banner,
        "overviews": page.overviews,
        "blocks": list(map(_tagged, page.blocks)),
        "caseSets": pack(page.case_sets, parts),
        "folder": parts.folder,
    }
    html = template("page.html").render(
        title=page.title,
        policy=Markup(_policy(parts.folder is not None)),
        style=Markup(
            "".join(file.read_text(encoding="utf-8") for file in sorted((_HERE / "styles").glob("*.css")))
        ),
        licences=Markup((_HERE / "vendor" / "NOTICE").read_text(encoding="utf-8")),
        banner=page.banner,
        plain=overview_html(page.title, page.overviews),
        import_map=Markup(_import_map()),
        start=Markup(_START),
        # With no "<" in it, no text in the data can end its script element.
        data=Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c")),
        parts={name: Markup(text) for name, text in parts.inside.items()},
    )
    write_file(path, html)
    parts.remove_stale()
