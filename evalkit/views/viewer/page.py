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

from evalkit.analysis.summary import Summary
from evalkit.analysis.sweep_summary import SweepSummary
from evalkit.progress import printable
from evalkit.store.run_folder import Run
from evalkit.text.figures import money
from evalkit.views.blocks import Block, Chart
from evalkit.views.run_report import cautions, detail_blocks, provenance_blocks, title
from evalkit.views.sweep_report import leaderboard_blocks, sweep_cautions, sweep_title
from evalkit.views.verdicts import headline, leader_line, with_interval
from evalkit.views.viewer.cases import grid_data

_ASSETS = Path(__file__).parent


def run_page(summary: Summary, run: Run) -> str:
    """The page of one run, with a grid of its cases."""
    return _render(
        [*detail_blocks(summary), *provenance_blocks(summary)],
        title=title(summary),
        verdict=headline(summary),
        cautions=cautions(summary),
        arms={name: arm.description for name, arm in summary.arms.items()},
        grid=grid_data(run),
    )


def sweep_page(summary: SweepSummary) -> str:
    """The page over several runs, with a link to each one's own."""
    return _render(
        leaderboard_blocks(summary),
        title=sweep_title(summary),
        verdict=[leader_line(board) for board in summary.leaderboards],
        cautions=sweep_cautions(summary),
        links={name: job.folder for name, job in summary.jobs.items() if job.folder},
    )


def _score_axis(chart: Chart) -> tuple[float, float]:
    intervals = [
        (c.low, c.high) for c in chart.candidates.values() if c.low is not None and c.high is not None
    ]
    if chart.share or not intervals:
        return 0.0, 1.0
    return min(0.0, *(low for low, _ in intervals)), max(high for _, high in intervals)


def _geometry(chart: Chart) -> dict[str, Any]:
    """Lay a chart out, in positions from 0 to 100. Cost is on a log scale where none is 0 and they differ tenfold."""
    low, high = _score_axis(chart)
    costs = [
        c.cost_per_question_usd for c in chart.candidates.values() if c.cost_per_question_usd is not None
    ]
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
        name: {key: along(getattr(candidate, key)) for key in ("value", "low", "high", "failures_as_wrong")}
        | {"cost": across(candidate.cost_per_question_usd), "candidate": candidate}
        for name, candidate in chart.candidates.items()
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


def _render(body: Iterable[Block], **variables: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    script = (_ASSETS / "grid.js").read_text(encoding="utf-8")
    # With no "<" in it, no text in the data can end its script element.
    data = msgspec.json.encode(variables.get("grid")).decode().replace("<", "\\u003c")
    return environment.get_template("report.html").render(
        body=[(type(block).__name__, block) for block in body],
        geometry=_geometry,
        money=money,
        with_interval=with_interval,
        style=Markup((_ASSETS / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=Markup(data),
        **variables,
    )
