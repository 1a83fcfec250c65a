"""Output caps that leave a model room to reason, and the check of its effort."""

from typing import Any

from evalkit.errors import ConfigError, suggest
from evalkit.models.catalogue import ModelInfo

USUAL_CAP = 4096
_REASONING_CAP = 16_000
_HIGH_EFFORT_CAP = 32_000


def will_reason(info: ModelInfo, effort: str | None) -> bool:
    """True if the model reasons when it is sent this effort."""
    return effort != "none" and bool(effort or info.reasons)


def default_cap(info: ModelInfo, effort: str | None, window: int | None) -> int:
    """The output cap for a model whose `max_tokens` is not set. Reasoning counts against it."""
    least = min(USUAL_CAP, window // 4) if window and info.window_holds_cap else USUAL_CAP
    if not will_reason(info, effort):
        return least
    cap = _HIGH_EFFORT_CAP if effort in ("high", "xhigh", "max") else _REASONING_CAP
    # Some servers count the cap against the window, so most of that is left to the prompt.
    limits = [info.most_output_tokens, window and window // 4]
    return max(least, min([cap, *filter(None, limits)]))


def effort_in(body: dict[str, Any]) -> str | None:
    """The effort that a request's body asks for, in OpenRouter's form or OpenAI's."""
    reasoning = body.get("reasoning")
    nested = reasoning.get("effort") if isinstance(reasoning, dict) else None
    effort = nested or body.get("reasoning_effort")
    return str(effort) if effort else None


def takes_effort(info: ModelInfo, effort: str) -> bool:
    """False if the model is listed without reasoning. An effort that it does not have is refused."""
    if info.efforts and effort not in info.efforts:
        raise ConfigError(
            f"reasoning_effort: {info.name} has no effort '{effort}'. {suggest(effort, info.efforts)}"
        )
    return not info.parameters or not {"reasoning", "reasoning_effort"}.isdisjoint(info.parameters)
