"""MMLongBench-Doc's scoring rules, and a reader that fits a reply's answer to them."""

import ast
import math
import re
import warnings

from evalkit.benchmarks import MMLongBench
from evalkit.records import NOT_ANSWERABLE, Case, Metric, Reply, Score
from evalkit.scoring.answers import is_accepted, read_reply
from evalkit.scoring.base import Scorer, Scores, unparsed_score
from evalkit.text.matching import canonical, normalise
from evalkit.text.refusals import is_refusal

_LITERAL = re.compile(
    r"https://|[ap]\.m\.|\.py\Z|ipynb\Z|\Apage|\A\d+(?:[-\s]\d+)?\Z|\A\d{4}[-\s]\d\d(?:[-\s]\d\d)?\Z"
    r"|\A[\w.%+-]+@[a-z0-9.-]+\.[a-z]{2,}\Z"
)
_ASIDE = re.compile(r"\s*\([^)]*\)")
_NUMBER = re.compile(r"(?<![\w.])-?(?:\d+(?:\.\d+)?|\.\d+)")
# Numbers that say when or where, and not how much.
_SETTING = re.compile(
    r"\b(?:in|for|of|since|during|by|from|to|between|and|fy|q[1-4]|year|january|february|march|april|may|june|july"
    r"|august|september|october|november|december)(?: \d\d?,)? ?(?:19|20)\d\d(?:-\d{2,4})?(?![\d%]|\.\d)"
    r"|\b(?:page|p\.|slide|figure|fig\.|table|chart|section|appendix) \d+(?:\.\d+)?",
    re.IGNORECASE,
)
_NUMBER_WORDS = (
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
)
_LONGEST_ANSWER = 5000


def _clean(value: object) -> str:
    text = _ASIDE.sub("", str(value).lower().strip()).strip()
    return re.sub(r"^['\"]|['\"]$", "", text).strip().lstrip("$").strip().rstrip("%").strip()


def _number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _similarity(gold: str, prediction: str) -> float:
    from rapidfuzz.distance import Levenshtein

    similarity = Levenshtein.normalized_similarity(gold, prediction)
    return similarity if similarity > 0.5 else 0.0


def _decimals(value: float) -> int:
    return len(str(value).partition(".")[2]) if "." in str(value) else 3


def _floats_agree(gold: float, prediction: float) -> bool:
    for scaled in (gold / 100, gold, gold * 100):
        places = max(2, min(_decimals(scaled), _decimals(prediction)))
        if math.isclose(scaled, prediction, rel_tol=0.01) or round(scaled, places) == round(
            prediction, places
        ):
            return True
    return False


def _literal_list(text: str) -> list[object] | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # stray backslashes
            value = ast.literal_eval(text) if text.startswith("[") else None
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
    return value if isinstance(value, list) else None


def _items(text: str) -> list[str]:
    listed = _literal_list(text)
    return sorted(map(_clean, [text] if listed is None else listed))


def official_score(gold: str, prediction: str, answer_format: str) -> float:
    """The authors' rules, on a short answer."""
    if answer_format == "Int":
        number = _number(prediction)
        return float(
            number is not None and bool(re.fullmatch(r"\s*[+-]?\d+\s*", gold)) and int(gold) == int(number)
        )
    if answer_format == "Float":
        expected, given = _number(_clean(gold)), _number(_clean(prediction))
        return float(expected is not None and given is not None and _floats_agree(expected, given))
    if answer_format == "List":
        golds, predictions = _items(gold), _items(prediction)
        if len(golds) != len(predictions):
            return 0.0
        if not golds or _number(golds[0]) is not None or _LITERAL.search(golds[0]):
            return float(golds == predictions)
        return min(map(_similarity, golds, predictions))
    gold, prediction = _clean(gold), _clean(prediction)
    return float(gold == prediction) if _LITERAL.search(gold) else _similarity(gold, prediction)


def _only_number(text: str) -> str | None:
    """The one quantity that a text gives, as in "21% in 2010". Of several, none is picked."""
    text = _ASIDE.sub("", canonical(text)).replace("$", "")
    for candidate in (_SETTING.sub("", text), text):
        spelled = (word for word in re.findall(r"[\w-]+", candidate.lower()) if word in _NUMBER_WORDS)
        numbers = set(_NUMBER.findall(candidate)) or {str(_NUMBER_WORDS.index(word)) for word in spelled}
        if numbers:
            return numbers.pop() if len(numbers) == 1 else None
    return None


def _split_list(answer: str) -> list[str]:
    text = _ASIDE.sub("", answer).strip("[]")
    items = text.split(";") if ";" in text else re.split(r"(?<!\d),|,(?!\d{3}\b)", text)
    if len(items) == 1 or not items[-1].strip().startswith("and "):
        items[-1:] = items[-1].split(" and ", 1)
    return [item.strip().removeprefix("and ") for item in items if item.strip()]


def fit_to_format(answer: str, answer_format: str, of_numbers: bool = False) -> str:
    """Write an answer as the rules expect it: `1,503 adults` as 1503, `a, b and c` as a list.

    In a list `of_numbers`, each item is reduced to its number.
    """
    answer = answer[:_LONGEST_ANSWER]
    if is_refusal(answer):
        return NOT_ANSWERABLE
    if answer_format in ("Int", "Float"):
        return _only_number(answer) or answer
    if answer_format != "List":
        return answer
    listed = _literal_list(answer)
    if not of_numbers:
        return repr(_split_list(answer)) if listed is None else answer
    items = _split_list(answer) if listed is None else map(str, listed)
    return repr([_only_number(item) or item for item in items])


def _as_the_rules_expect(answer: str, gold: str, answer_format: str) -> str:
    """Write an answer's incidental marks as the gold has them, since the rules count every character."""
    if normalise(answer) == normalise(gold) and official_score(gold, gold, answer_format):
        return gold.strip()
    gold_items = _items(gold) if answer_format == "List" else []
    fitted = fit_to_format(answer, answer_format, bool(gold_items) and None not in map(_number, gold_items))
    lacks_stop = answer_format == "Str" and gold.strip().endswith(".") and not fitted.endswith(".")
    return f"{fitted}." if lacks_stop and fitted != NOT_ANSWERABLE else fitted


def marks(case: Case, answer: str) -> Score:
    """Score a short answer, in any wording, by the rule of the case's format."""
    answer_format = case.gold.format or "Str"
    fitted = ((gold, _as_the_rules_expect(answer, gold, answer_format)) for gold in case.gold.answers)
    value, scored = max((official_score(gold, given, answer_format), given) for gold, given in fitted)
    return Score(value, f"{value:.2f} by the {answer_format} rule.", answer=scored)


def share_of_f1(case: Case, accuracy: Score) -> Score | None:
    """A case's weighted part in the authors' F1. None for a right abstention, which has no part in it.

    F1 = 2 × (score on answerable cases) ÷ (answerable cases + predictions): a ratio of sums.
    """
    answerable = not case.gold.unanswerable
    weight = answerable + (accuracy.answer != NOT_ANSWERABLE)
    if not weight:
        return None
    return Score(None if accuracy.value is None else 2 * accuracy.value * answerable / weight, weight=weight)


def _short_answer(case: Case, reply: Reply) -> str | None:
    reading = read_reply(reply, case.gold.answers)
    if not reply.truncated and is_accepted(reading.text, case.gold.answers):
        return reading.text
    if reading.answer and reading.refuses and not is_accepted(reading.answer, case.gold.answers):
        return NOT_ANSWERABLE
    return reading.answer


class MMLongBenchRules(Scorer):
    """`accuracy` and `f1` by the authors' rules, on the short answer that is read from each reply."""

    def metrics(self) -> dict[str, Metric]:
        return {"accuracy": Metric(), "f1": Metric(ratio=True)}

    async def prepare(self) -> None:
        if isinstance(self.setup.benchmark, MMLongBench):
            self.setup.warn(
                "For accuracy and f1, evalkit's rules took the short answer from each reply. The authors' protocol "
                "has a model do that, so the figures are not comparable with theirs: for that protocol, add "
                "judge=short-answer and read extracted_accuracy and extracted_f1."
            )

    def score(self, case: Case, reply: Reply) -> Scores:
        answer = _short_answer(case, reply)
        accuracy = marks(case, answer) if answer else unparsed_score(reply)
        f1 = share_of_f1(case, accuracy)
        return {"accuracy": accuracy, "f1": f1} if f1 else {"accuracy": accuracy}
