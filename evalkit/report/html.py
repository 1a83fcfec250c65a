"""`report.html`: one file that works offline."""

import base64
import hashlib
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from evalkit.progress import printable
from evalkit.report import blocks
from evalkit.report.blocks import Block, Chart

_PAGE = Path(__file__).with_name("page")


def _score_axis(chart: Chart) -> tuple[float, float]:
    scored = [option for option in chart.options.values() if option["value"] is not None]
    if chart.share or not scored:
        return 0.0, 1.0
    return min(0.0, *(option["low"] for option in scored)), max(option["high"] for option in scored)


def _geometry(chart: Chart) -> dict[str, Any]:
    """Positions from 0 to 100. Cost is on a log scale where no cost is 0 and they differ tenfold."""
    low, high = _score_axis(chart)
    costs = [c for option in chart.options.values() if (c := option["cost_per_question_usd"]) is not None]
    logarithmic = bool(costs) and min(costs) > 0 and max(costs) >= 10 * min(costs)
    scale = math.log10 if logarithmic else float
    cheapest, dearest = (
        (min(costs) / 1.5, max(costs) * 1.5) if logarithmic else (0, 1.15 * max(costs, default=0))
    )

    def along(value: float | None) -> float | None:
        return None if value is None else round(100 * (value - low) / (high - low), 2)

    def across(cost: float | None) -> float | None:
        if cost is None or not dearest:
            return None
        return round(100 * (scale(cost) - scale(cheapest)) / (scale(dearest) - scale(cheapest)), 2)

    marks = {
        name: {key: along(option[key]) for key in ("value", "low", "high", "failures_as_wrong")}
        | {"cost": across(option["cost_per_question_usd"]), "option": option}
        for name, option in chart.options.items()
    }
    return {
        "marks": marks,
        "ticks": [
            f"{step}%" if chart.share else f"{low + (high - low) * step / 100:.3g}"
            for step in range(0, 101, 25)
        ],
        "cost_range": (cheapest, dearest) if dearest else None,
        "logarithmic": logarithmic,
    }


def html(title: str, verdict: list[str], cautions: list[str], body: Iterable[Block], **extra: Any) -> str:
    """`extra`: `arms` (descriptions), `grid` (cases) and `links` (to other reports)."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    script = (_PAGE / "grid.js").read_text(encoding="utf-8")
    # With no "<" in it, no text in the data can end its script element.
    data = msgspec.json.encode(extra.get("grid")).decode().replace("<", "\\u003c")
    return environment.get_template("report.html").render(
        title=title,
        verdict=verdict,
        cautions=cautions,
        body=[(type(block).__name__, block) for block in body],
        geometry=_geometry,
        text=blocks,
        style=Markup((_PAGE / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=Markup(data),
        **extra,
    )
