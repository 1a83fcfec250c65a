"""From a free reply to a short answer. A reply that states none gives None, never a guess."""

import re

from evalkit.records import NOT_ANSWERABLE, Reply
from evalkit.words import UNSPACED_RUN, fold

_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_CITATION = re.compile(r" ?(?:\[S\d[^\[\]\n]{0,200}\]|\[citation:[^\]\n]{0,200}\]|【[^】\n]{0,200}】)")
_LABEL = re.compile(
    r"(?:^|(?<=[.!?*]))[ \t>#*_-]{0,12}(?:(?:final|short|correct) )?(?:answer|答案)[*_ ]{0,4}[:：][*_]{0,3}",
    re.IGNORECASE | re.MULTILINE,
)
_JSON = re.compile(r'"(?:final_)?answer"\s*:\s*(?:"((?:[^"\\]|\\.)*)"|(\[[^\]]*\]|-?[\d.]+))')
_BOXED = re.compile(r"\\boxed\{(?:\\text\{)?([^{}]*)\}")
_PHRASE = re.compile(r"\bthe (?:final |correct )?answer is:?\s+(.+)", re.IGNORECASE)
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+(.*)")
_ABSTAINS = re.compile(
    r"\bnot answerable\b|\bunanswerable\b|\bI (?:do not|don['’]t) know\b"
    r"|\b(?:cannot|can['’]t|can not|unable to)(?: be)? (?:answer|determine|find|found)"
    r"|\b(?:document|passages?|context|text|report|pdf)s? (?:provided )?(?:does|do)(?: not|n['’]t) "
    r"(?:contain|provide|mention|specify|state|include|say)"
    r"|^not (?:provided|mentioned|specified|stated|found)\b|\b(?:insufficient|not enough) information\b",
    re.IGNORECASE,
)
_BARE_REPLY = 200  # characters; a longer reply must mark its answer
_EDGES = re.compile(r"^[\s\"'“”‘’]+|[\s\"'“”‘’.!。]+$")


def normalise(text: str) -> str:
    """Letter case, Unicode form, spacing, outer quotes and a final stop do not count. Accents and signs do."""
    return _EDGES.sub("", " ".join(fold(text).split()))


def as_words(phrase: str) -> str:
    """A pattern for the phrase, but not inside a longer word."""
    before, after = (edge.isalnum() and not UNSPACED_RUN.match(edge) for edge in (phrase[:1], phrase[-1:]))
    return r"(?<![^\W\u3040-\u9fff])" * before + re.escape(phrase) + r"(?![^\W\u3040-\u9fff])" * after


def visible_text(reply: Reply) -> str:
    return _CITATION.sub("", _THINKING.sub("", reply.text)).strip()


def abstains(text: str) -> bool:
    return bool(_ABSTAINS.search(text))


def _after_label(rest: str, cut_off: bool) -> str | None:
    lines = rest.strip().split("\n")
    if cut_off and len(lines) == 1 and not rest.rstrip(" ").endswith("\n"):
        return None  # the answer itself may be unfinished
    items = []
    for line in lines if rest.lstrip(" ").startswith("\n") else ():
        if not (bullet := _BULLET.match(line)):
            break
        items.append(bullet[1].strip("*_ "))
    return repr(items) if len(items) > 1 else items[0] if items else lines[0]


def stated_answer(reply: Reply) -> str | None:
    """What the reply marks as its answer, or all of a short reply."""
    text = visible_text(reply)
    answer: str | None = None
    if labels := list(_LABEL.finditer(text)):
        answer = _after_label(text[labels[-1].end() :], reply.truncated)
    elif fields := _JSON.findall(text):
        answer = fields[-1][0] or fields[-1][1]
    elif boxes := _BOXED.findall(text):
        answer = boxes[-1]
    elif reply.truncated:
        return None
    elif phrases := _PHRASE.findall(text):
        answer = phrases[-1]
    elif len(text) <= _BARE_REPLY and "\n" not in text:
        answer = text
    elif abstains(text.rpartition("\n\n")[2]):
        answer = NOT_ANSWERABLE
    answer = (answer or "").replace("**", "").strip(" \t\r`")
    if answer.endswith(".") and not re.search(r"\.\w\.$", answer):  # keep "p.m." and "U.S."
        answer = answer[:-1]
    return answer or None
