"""Reading a multiple-choice answer. A reply that picks none, or several, gives None."""

import re
from collections.abc import Mapping

from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.answers import normalise, visible_text
from evalkit.scoring.base import Scorer, Scores, unread

_FIELD = re.compile(r"""["'](?:answer_choice|final_answer|answer|choice)["']\s*:\s*["']([^"'\n]*)""")
_BOXED = re.compile(r"\\boxed\{(?:\\\w+\{)?([^{}]*)\}")
_LEAD_IN = re.compile(
    r"\b(?:answer|(?:correct|best) (?:option|choice))[*_]{0,2}"
    r"(?: to (?:this|the) question| here| among [A-Z] through [A-Z])?"
    r"(?:\s*[:：]|,? (?:is|must be|would be|should be)(?: therefore| thus| most likely)?:?)",
    re.IGNORECASE,
)
_OPENING = re.compile(
    r"[\s*_`$\"'#>]*(?:(?:[Oo]ption|[Cc]hoice|[Ll]etter)\s+\**)?([(\[]?)([A-Za-z])(?![\w'’]|[-.+]\w)"
)
_MARKED = re.compile(r"(?<![\w)])\(([A-Z])\)|\b[Oo]ption \(?([A-Z])\b|\*\*\(?([A-Z])(?:[.:)]|\*\*)")
_ANOTHER = re.compile(
    r"[)\]*]*\s*(?:,|/|&|,? or|,? and)\s*\**(?:\([A-Z]\)|[A-Z](?:\s*$|[,.)*/]| (?:and|or) ))"
)
_CONCLUDES = re.compile(r"\b(?:is|be|are)\b|^\W*$|:\s|\b[A-Z]\. ")
_CLAIM = re.compile(
    r"(?:[^.\n]{0,60}\. )?[^.\n]*?\b(?:most|best|optimal|correct)\b[^.\n]*?\b(?:is|be):?\s+(?=[*(]*[A-Z]\b)"
)
_DENIES = re.compile(r"\b(?:not|incorrect|wrong|unlikely|neither|none|cannot)\b|n['’]t\b", re.IGNORECASE)


def _opening_choice(text: str, options: Mapping[str, str]) -> str | None:
    """The option that `text` starts with, by letter or by its whole wording."""
    line = normalise(text.strip().partition("\n")[0].replace("*", ""))
    worded = [letter for letter, option in options.items() if normalise(option) == line]
    match = _OPENING.match(text)
    if len(worded) == 1 and not (match and len(line) == 1):
        return worded[0]
    if not match or match[2].upper() not in options:
        return None
    letter, rest = match[2].upper(), text[match.end() :]
    if match[2].islower() and not match[1] and rest.strip(" .*\n"):
        return None
    repeats_option = normalise(rest).lstrip("-–— ").startswith(normalise(options[letter]))
    # "A patient", "I think", "B cells" and "E. coli" are words, not choices.
    is_word = re.match(
        r" +(?!because|since|as\b|which|is (?:the )?(?:correct|best))\w|\. (?:coli|pylori|diff)", rest
    )
    if (is_word and not match[1] and not repeats_option) or _ANOTHER.match(rest):
        return None
    return None if re.match(r"[^\n.]{0,80} or \**\([A-Z]\)", rest) else letter


def read_choice(reply: Reply, options: Mapping[str, str]) -> str | None:
    text = visible_text(reply)
    for pattern in (_FIELD, _BOXED):
        if stated := pattern.findall(text):
            return _opening_choice(stated[-1], options)
    for lead_in in reversed(list(_LEAD_IN.finditer(text))):
        after = text[lead_in.end() :][:1000]
        if letter := _opening_choice(after, options):
            return letter
        if re.match(r"\W*[A-Z]+\b", after) and _ANOTHER.search(after[:12]):
            return None  # it names several
    lists_options = len(re.findall(r"^\W*[A-Z][.):]", text, re.MULTILINE)) > 1
    letter = _opening_choice(text[:1000], options)
    if letter and not lists_options and not _DENIES.match(text[:60].partition(" is ")[2]):
        return letter
    if reply.truncated:
        return None
    return _put_forward_last(text, options, lists_options) or _put_forward_first(text, options)


def _put_forward_first(text: str, options: Mapping[str, str]) -> str | None:
    """As in "The most likely cause is (C) ...", which the rest of the reply then explains."""
    claim = _CLAIM.match(text[:600])
    return _opening_choice(text[claim.end() :][:300], options) if claim else None


def _put_forward_last(text: str, options: Mapping[str, str], lists_options: bool) -> str | None:
    """A closing sentence that names exactly one option."""
    closing = re.split(r"(?<=[a-z)]{2}[.!?])\s+(?=[A-Z])|(?<!:)\n", text[-1000:])[-1]
    if lists_options and re.match(r"\W*[A-Z][.):]", closing):
        return None  # only the end of the list
    letters = {"".join(groups) for groups in _MARKED.findall(closing)} & options.keys()
    for letter, option in options.items():
        letters |= {letter} if f"{letter}. {option}".lower().rstrip(".") in closing.lower() else set()
    asserted = (
        _CONCLUDES.search(closing)
        or closing.startswith("**")
        or re.search(r"\b(?:choose|pick|go with)\b", closing)
    )
    denied = len(letters) == 1 and _DENIES.search(
        closing.lower().replace(options[min(letters)].lower().rstrip("."), "")
    )
    return letters.pop() if len(letters) == 1 and asserted and not denied else None


class MultipleChoice(Scorer):
    groups: str | None = None  # a slice whose values count equally in the mean

    def metrics(self) -> dict[str, Metric]:
        return {"accuracy": Metric(groups=self.groups)}

    def score(self, case: Case, reply: Reply) -> Scores:
        if not case.question.options or not case.gold.answers:
            return {}
        letter = read_choice(reply, case.question.options)
        if letter is None:
            return {"accuracy": unread(reply)}
        return {"accuracy": Score(float(letter in case.gold.answers), f"Chose {letter}.", answer=letter)}


_MIRAGE_RULES = [
    re.compile(pattern)
    for pattern in (
        r"^([A-D])$",
        r"^([A-D])(?: or| and|/|,)",
        r"[Oo]ption ([A-D])",
        r":\s*([A-D])",
        r'^([A-D])[.":]',
    )
]


class MirageOfficial(Scorer):
    """The authors' rule, whose published scores include a guess of A wherever it reads no letter."""

    def metrics(self) -> dict[str, Metric]:
        return {"official_accuracy": Metric(groups="task")}

    def score(self, case: Case, reply: Reply) -> Scores:
        tail = reply.text.rpartition('"answer_choice": "')[2].strip()
        letter = next((match[1] for rule in _MIRAGE_RULES if (match := rule.search(tail))), None)
        reason = f"Read as {letter}." if letter else "No letter was read, so A was assumed."
        return {"official_accuracy": Score(float((letter or "A") in case.gold.answers), reason)}
