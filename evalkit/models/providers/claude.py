"""What Claude's versions take, at Anthropic and on Bedrock."""

import re
from typing import Any

from evalkit.models.providers.direct import Abilities

_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d{1,2})(?!\d))?")
_NEWEST = (99, 0)
_THINKING_BUDGETS = {"low": 2048, "medium": 8192, "high": 24_000}
_SMALLEST_BUDGET = 1024


def _version(name: str) -> tuple[int, int]:
    found = _VERSION.search(name)
    return (int(found[1]), int(found[2] or 0)) if found else _NEWEST


def claude_abilities(name: str, effort: str | None, has_top_p: bool) -> Abilities:
    """A name with no version in it is taken for the newest."""
    version = _version(name)
    settings = ["reasoning_effort"] if version >= (3, 7) else []
    if version < (4, 7) and (
        effort in (None, "none") or not settings
    ):  # thinking allows no sampling settings
        settings.append("top_p" if has_top_p else "temperature")  # and it takes only one of the two
    efforts = ["none", *_THINKING_BUDGETS]
    if version >= (4, 6):
        efforts += ["max"] if version == (4, 6) else ["xhigh", "max"]
    return Abilities(settings, reasons=version >= (5, 0), efforts=efforts)


def thinking_fields(name: str, effort: str | None, cap: int) -> dict[str, Any]:
    """The fields of a request that ask for this effort."""
    if effort is None:
        return {}
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    if _version(name) >= (4, 6):
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
    budget = max(_SMALLEST_BUDGET, min(_THINKING_BUDGETS[effort], cap * 3 // 4))
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def most_pages(window: int | None) -> int:
    """How many pages or pictures a request can hold."""
    return 100 if window and window <= 200_000 else 600
