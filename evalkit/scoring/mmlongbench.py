"""MMLongBench-Doc's scoring rules, and a reader that fits a reply's answer to them."""

import ast
import math
import re
import warnings

from rapidfuzz.distance import Levenshtein

from evalkit.records import NOT_ANSWERABLE, Case, Metric, Reply, Score
from evalkit.scoring.answers import abstains, stated_answer
from evalkit.scoring.base import Scorer, Scores, unread

_LITERAL = re.compile(
    r"https://|[ap]\.m\.|\.py\Z|ipynb\Z|\Apage|\A\d+(?:[-\s]\d+)?\Z|\A\d{4}[-\s]\d\d(?:[-\s]\d\d)?\Z"
    r"|\A[\w.%+-]+@[a-z0-9.-]+\.[a-z]{2,}\Z"
)
_ASIDE = re.compile(r"\s*\([^)]*\)")
_NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|(?<![\w.])-?\.\d+")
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


def fit_to_format(answer: str, answer_format: str) -> str:
    """Write an answer as the rules expect it: `1,503 adults` as 1503, `a, b and c` as a list."""
    answer = answer[:_LONGEST_ANSWER]
    if abstains(answer):
        return NOT_ANSWERABLE
    if answer_format in ("Int", "Float"):
        plain = _ASIDE.sub("", answer).replace("−", "-").replace("$", "")
        words = [
            str(_NUMBER_WORDS.index(w)) for w in re.findall(r"[\w-]+", plain.lower()) if w in _NUMBER_WORDS
        ]
        numbers = {number.replace(",", "") for number in _NUMBER.findall(plain)} or set(words)
        return numbers.pop() if len(numbers) == 1 else answer  # of several, none is picked
    if answer_format == "List" and _literal_list(answer) is None:
        plain = _ASIDE.sub("", answer).strip("[]")
        items = plain.split(";") if ";" in plain else re.split(r",(?!\d{3}\b)", plain)
        if len(items) == 1 or not items[-1].strip().startswith("and "):
            items[-1:] = items[-1].split(" and ", 1)
        return repr([item.strip().removeprefix("and ") for item in items if item.strip()])
    return answer


def marks(case: Case, answer: str) -> Score:
    answer_format = case.gold.format or "Str"
    value = max(official_score(gold, answer, answer_format) for gold in case.gold.answers)
    return Score(value, f"{value:.2f} by the {answer_format} rule.", answer=answer)


class MMLongBenchRules(Scorer):
    def metrics(self) -> dict[str, Metric]:
        return {"accuracy": Metric(), "f1": Metric(ratio=True)}

    def score(self, case: Case, reply: Reply) -> Scores:
        stated = stated_answer(reply)
        answer = stated and fit_to_format(stated, case.gold.format or "Str")
        accuracy = marks(case, answer) if answer else unread(reply)
        # F1 = 2 × (score on answerable cases) ÷ (answerable cases + predictions): a ratio of sums.
        answerable = not case.gold.unanswerable
        weight = answerable + (answer != NOT_ANSWERABLE)
        if not weight:
            return {"accuracy": accuracy}
        return {
            "accuracy": accuracy,
            "f1": Score(2 * (accuracy.value or 0) * answerable / weight, weight=weight),
        }
