"""Separating a model's reasoning from what it says to the user."""

import re

_NAMES = r"(?:\w+:)?(?:think|thinking|thought|thoughts|reasoning|scratchpad)"
_OPENS = (
    rf"<{_NAMES}(?: [^<>\n]{{0,100}})?>|\[{_NAMES}\](?!\()|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|>analysis|<\|channel>thought|\Athinking\.\.\.(?=\n[\s\S]*done thinking)"
)
_CLOSES = (
    rf"</{_NAMES} ?>|\[/{_NAMES}\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>"
    r"|<\|channel\|>final<\|message\|>|\bassistantfinal|<channel\|>|\.\.\.done thinking\."
)
# A tag in code marks, or one that is called a tag, is being talked about and not used.
_TAG = re.compile(
    rf"(?<![^`]`)(?<!^`)(?:(?P<opens>{_OPENS})|{_CLOSES})(?! (?:tag|block|token)s?\b)", re.IGNORECASE
)
_SPECIAL_TOKEN = re.compile(
    r"<\|(?:(?:begin|end)_of_solution|(?:start|end)_response|return|end|im_end|eot_id|endoftext)\|>|(?<!\s)</s>\s*\Z",
    re.IGNORECASE,
)
_MAY_HAVE_A_TAG = re.compile(r"[<\[◁]|assistantfinal|done thinking")


def _split(text: str) -> tuple[str, bool]:
    """The text outside reasoning, and whether the text ends inside it."""
    if not _MAY_HAVE_A_TAG.search(text):
        return text, False
    said: list[str] = []
    start: int | None = 0  # where the current stretch outside reasoning began; None inside it
    for tag in _TAG.finditer(text):
        if tag["opens"] and start is not None:
            said.append(text[start : tag.start()])
            start = None
        elif not tag["opens"]:
            # With no block open, the chat template opened one, so what came before was reasoning too.
            repeats_a_tag = said and start is not None and not text[tag.end() : tag.end() + 200].strip()
            if repeats_a_tag:
                said.append(text[start : tag.start()])
            start = tag.end()
    if start is not None:
        said.append(text[start:])
    return _SPECIAL_TOKEN.sub("", "".join(said)), start is None


def without_reasoning(text: str) -> str:
    """The text without its reasoning blocks, whether they are closed, cut off, or opened by the prompt."""
    return _split(text)[0].strip()


def ends_in_reasoning(text: str) -> bool:
    """True if a reasoning block is never closed, as when the token limit cut it off."""
    return _split(text)[1]
