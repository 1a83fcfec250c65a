"""Deterministic checks, declared in YAML. Each is a metric; a blank expected value means not applicable."""

import re
import unicodedata
from typing import Any, Literal, NamedTuple, Self

from jmespath.exceptions import JMESPathError
from pydantic import Field, model_validator

from evalkit.errors import ConfigError
from evalkit.records import NOT_ANSWERABLE, Case, CheckResult, Metric, Passage, Reply, Score
from evalkit.scoring.answers import holds, is_accepted, read_reply
from evalkit.scoring.base import Scorer, Scores, unparsed_score
from evalkit.settings import Settings
from evalkit.systems.mapping import JmesPath, compiled
from evalkit.text.cells import YES_OR_NO, as_answers, as_flag, as_items, as_text, is_blank, structured
from evalkit.text.json_in_text import json_objects
from evalkit.text.matching import canonical, contains, normalise
from evalkit.text.reasoning import without_reasoning
from evalkit.text.replies import content
from evalkit.text.strings import shortened

PASS = "pass"
_LONGEST_VALUE = 1000  # characters of an expected or actual value that are kept with its score
Verdict = tuple[float, str] | None  # a value and its reason; None where there is nothing to measure
_NEEDS_EXPECTED = ("equals", "includes", "excludes", "numbers", "matches")
# An item or a pattern that spells a mark, a link or a file is looked for among the reply's marks too.
_ITEM_IS_A_MARK = re.compile(r"[\[\]*`#<>【\\$]|://|\w\.[a-z]{2,4}\b")
_PATTERN_HAS_A_MARK = re.compile(r"\\[\[(*$.\\]|\[[^\]]*[*\[]|[`#<>【_]|http")


class _Searchable(NamedTuple):
    content: str
    with_marks: str


def _quote(value: Any) -> str:
    return repr(as_text(value)[:120])


def _shown(value: Any) -> str:
    return shortened(as_text(value.content if isinstance(value, _Searchable) else value), _LONGEST_VALUE)


class Check(Settings):
    """One check: what to take from a reply, what is expected, and how the two are compared. See docs/checks.md."""

    check: Literal["equals", "includes", "excludes", "numbers", "matches", "count", "share"]
    """The kind of comparison."""
    actual: JmesPath = "answer"
    """A JMESPath to the part of the reply to check: `answer`, `passages`, `citations`, a field or the whole `response`."""
    find: str | None = None
    """A regular expression, whose matches in `actual` become the items that are checked."""
    top: int | None = Field(None, ge=1)
    """Check only this many items from the start of a list."""
    expected: str | None = None
    """The column that holds the expected value; the check does not apply where its cell is blank."""
    value: Any = None
    """One expected value for every case, in place of a column."""
    among: JmesPath | None = None
    """For `share`, a JMESPath to other values of the reply, among which the items are looked for."""
    when: str | None = None
    """A column of yes and no; the check applies only where it says yes."""
    exact: bool = False
    """Compare text as it is written, so that marks, typography and the spelling of numbers count."""
    need: Literal["all", "any"] = "all"
    """For `includes`, whether all of the expected items must be there or any one of them."""
    unit: Literal["characters", "words"] = "characters"
    """For `count`, what the length of a text is measured in."""
    invert: bool = False
    """For `share`, count the items that are not found, so that lower is better."""
    at_least: float | None = None
    """The lowest value, or for `count` the lowest length, that passes."""
    at_most: float | None = None
    """The highest value, or for `count` the highest length, that passes."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        given = self.expected is not None or self.value is not None
        if self.check in _NEEDS_EXPECTED and not given:
            raise ValueError(f"{self.check} needs `expected` (a column) or `value`")
        if self.check == "count" and not given and self.at_least is None and self.at_most is None:
            raise ValueError("count needs at_least, at_most, or `expected` for a column of maximums")
        for pattern in filter(None, (self.find, self.check == "matches" and self.value)):
            _pattern(pattern)
        return self

    def wanted(self, case: Case) -> tuple[bool, Any]:
        """Whether it applies to the case, and the expected value. Raises ValueError for a bad cell."""
        fields = case.gold.fields or {}
        if self.when and not is_blank(fields.get(self.when)) and as_flag(fields[self.when]) is None:
            raise ValueError(f"{_quote(fields[self.when])} is not {YES_OR_NO}")
        if (self.when and not as_flag(fields.get(self.when))) or (
            self.expected and self.expected not in fields
        ):
            return False, None
        expected = fields[self.expected] if self.expected else self.value
        if (
            self.check == "count"
            and expected is not None
            and not as_text(expected).removesuffix(".0").isdecimal()
        ):
            raise ValueError(f"{_quote(expected)} is not a whole number")
        return True, _pattern(expected) if self.check == "matches" else expected

    def _read(self, written: str, expected: Any) -> Any:
        """The reply's text, which has lost its reasoning already, as this check should see it."""
        if self.check == "equals" and isinstance(structured(expected), dict):
            return next(reversed(json_objects(written)), written)
        pattern = self.find or (expected.pattern if self.check == "matches" else None)
        if self.exact or (pattern and _PATTERN_HAS_A_MARK.search(pattern)):
            return written
        if pattern or self.check == "count":
            return content(written)
        reading = read_reply(Reply(written), [as_text(expected)])
        if self.check == "equals":
            whole = (text for text in (written, reading.text) if self._same(text, expected))
            return next(whole, reading.answer or reading.text)
        return reading.text if self.check == "numbers" else _Searchable(reading.text, written)

    def _items(self, actual: Any, expected: Any) -> list[str]:
        if isinstance(actual, list):
            return as_items(expected, "|;,\n")
        return as_answers(expected, "|;\n") if self.expected == "answer" else as_items(expected, "|;\n")

    def _key(self, value: Any) -> str:
        return unicodedata.normalize("NFC", as_text(value)) if self.exact else normalise(as_text(value))

    def _same(self, actual: Any, expected: Any) -> bool:
        if isinstance(actual, bool):
            return actual == as_flag(expected)
        if isinstance(actual, list):
            ours, theirs = list(map(self._key, actual)), list(map(self._key, as_items(expected, "|;,\n")))
            return ours == theirs if self.exact else sorted(ours) == sorted(theirs)
        if isinstance(actual, int | float) and re.fullmatch(r"-?\d+(\.\d+)?", as_text(expected)):
            return actual == float(expected)
        if isinstance(actual, dict) and isinstance(expected, dict):
            return all(self._same(actual.get(key), item) for key, item in expected.items())
        if self.exact:
            return self._key(actual) == self._key(expected)
        return is_accepted(as_text(actual), [as_text(expected)])

    def _equals(self, actual: Any, expected: Any) -> Verdict:
        if isinstance(fields := structured(expected), dict) and fields:
            found = structured(actual)
            wrong = [
                key
                for key, item in fields.items()
                if not (isinstance(found, dict) and self._same(found.get(key), item))
            ]
            return 1 - len(wrong) / len(
                fields
            ), f"Fields that differ: {', '.join(wrong)}." if wrong else "Every field is as expected."
        if self._same(actual, expected):
            return 1.0, f"Got {_quote(actual)}, as expected."
        reason = f"Got {_quote(actual)}; expected {_quote(expected)}."
        if isinstance(actual, bool) and as_flag(expected) is None:
            reason += f" That is not {YES_OR_NO}."
        return 0.0, reason

    def _holds(self, text: str, item: str) -> bool:
        return contains(text, self._key(item)) if self.exact else holds(text, item)

    def _present(self, actual: Any, expected: Any) -> tuple[list[str], list[str]]:
        """The expected items that a list holds, or that a text holds as whole words; and the others."""
        items = self._items(actual, expected)
        if isinstance(actual, list):
            held = set(map(self._key, actual))
            found = [item for item in items if self._key(item) in held]
        else:
            texts = actual if isinstance(actual, _Searchable) else _Searchable(actual, "")
            said, written = map(self._key, texts)
            found = [
                item
                for item in items
                if self._holds(said, item) or (_ITEM_IS_A_MARK.search(item) and self._holds(written, item))
            ]
        return found, [item for item in items if item not in found]

    def _includes(self, actual: Any, expected: Any) -> Verdict:
        found, missing = self._present(actual, expected)
        if self.need == "any":
            return float(bool(found)), f"Found {found or 'none'} of {found + missing}."
        if missing:
            return len(found) / len(found + missing), f"Missing: {missing}."
        return (1.0, "It has every expected item.") if found else None

    def _excludes(self, actual: Any, expected: Any) -> Verdict:
        found, _ = self._present(actual, expected)
        return (
            (0.0, f"Forbidden content found: {found}.") if found else (1.0, "It keeps clear of every item.")
        )

    def _numbers(self, actual: Any, expected: Any) -> Verdict:
        text, items = canonical(as_text(actual)), as_items(expected, "|;\n")
        missing = [item for item in items if not contains(text, canonical(item), quantity=True)]
        if missing:
            return 1 - len(missing) / len(items), f"Not copied exactly: {missing}."
        return (1.0, "Every number is copied exactly.") if items else None

    def _matches(self, actual: Any, pattern: re.Pattern[str]) -> Verdict:
        found = bool(pattern.search(unicodedata.normalize("NFC", as_text(actual))))
        return float(found), f"{'Matches' if found else 'Does not match'} {pattern.pattern}"

    def _count(self, actual: Any, expected: Any) -> Verdict:
        if not isinstance(actual, list | dict):
            text = unicodedata.normalize("NFC", as_text(actual))
            actual = text.split() if self.unit == "words" else text
        least, most = self.at_least or 0, self.at_most if expected is None else float(expected)
        fits = least <= len(actual) and (most is None or len(actual) <= most)
        return float(
            fits
        ), f"There are {len(actual)}; allowed: {least:g} {'or more' if most is None else f'to {most:g}'}."

    def _share(self, actual: Any, expected: Any) -> Verdict:
        items = actual if isinstance(actual, list) else [actual]
        if not items and not self.top:
            return None
        allowed = set(map(self._key, as_items(expected, "|;,\n")))
        outside = [
            item for item in items if not (as_flag(item) if expected is None else self._key(item) in allowed)
        ]
        counted = len(outside) if self.invert else len(items) - len(outside)
        reason = f"{len(outside)} of {len(items)} fall outside: {[as_text(i)[:60] for i in outside[:10]]}."
        return counted / (self.top or len(items)), reason if outside else f"All {len(items)} qualify."

    def measure(self, view: dict[str, Any], expected: Any) -> Score | None:
        """Compare a reply with what is expected. None where there is nothing to measure."""

        def scored(verdict: Verdict, actual: Any) -> Score | None:
            if verdict is None:
                return None
            result = CheckResult(self.passes(verdict[0]), self._expectation(expected), _shown(actual))
            return Score(*verdict, check=result)

        try:
            actual = compiled(self.actual).search(view)
            expected = compiled(self.among).search(view) or [] if self.among else expected
        except JMESPathError as error:
            return scored((float(self.invert), f"`{self.actual}` cannot be applied: {error}"), None)
        if actual is None:
            reason = f"The reply has nothing at `{self.actual}`. It has: {', '.join(view)}."
            return scored((float(self.invert), reason), None)
        if self.check in ("includes", "equals") and _rightly_declines(actual, expected):
            return scored((1.0, "It declines to answer, as it should."), actual)
        if self.actual == "answer":
            actual = self._read(actual, expected)
        if self.find:
            matches = _pattern(self.find).finditer(as_text(actual))
            actual = list(dict.fromkeys(match[match.lastindex or 0] for match in matches))
        actual = actual[: self.top] if isinstance(actual, list) else actual
        return scored(getattr(self, f"_{self.check}")(actual, expected), actual)

    def _expectation(self, expected: Any) -> str:
        """What the check wants, in words."""
        most = expected if self.check == "count" and expected is not None else self.at_most
        limits = {"at least": self.at_least, "at most": most}
        bounds = " and ".join(
            f"{word} {float(limit):g}" for word, limit in limits.items() if limit is not None
        )
        if self.check == "count":
            return f"a count of {bounds}"
        wanted = _shown("true" if expected is None else getattr(expected, "pattern", expected))
        words = {
            "equals": wanted,
            "includes": f"{self.need} of: {wanted}",
            "excludes": f"none of: {wanted}",
            "numbers": f"the numbers: {wanted}",
            "matches": f"a match for: {wanted}",
            "share": f"items among: {wanted}",
        }[self.check]
        return f"{words} (a share of {bounds})" if bounds else words

    def passes(self, value: float) -> bool:
        if self.check == "count" or (self.at_least is None and self.at_most is None):
            return value == (0 if self.invert else 1)
        return (self.at_least or 0) - 1e-9 <= value <= (1 if self.at_most is None else self.at_most) + 1e-9


def _pattern(source: Any) -> re.Pattern[str]:
    try:
        return re.compile(unicodedata.normalize("NFC", str(source)))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{_quote(source)} is not a regular expression ({error})") from None


def _rightly_declines(actual: Any, expected: Any) -> bool:
    is_unanswerable = isinstance(expected, str) and is_accepted(expected, [NOT_ANSWERABLE])
    return is_unanswerable and isinstance(actual, str) and read_reply(Reply(actual)).refuses


def _listed(passages: list[Passage]) -> list[dict[str, Any]]:
    return [
        {**(p.fields or {}), "document": p.document, "text": p.text, "page": p.page, "score": p.score}
        for p in passages
    ]


class Checks(Scorer):
    """Scores each check as a metric, and `pass` as whether all that apply to a case hold."""

    checks: dict[str, Check]
    """The checks, by name."""

    async def prepare(self) -> None:
        for name, check in self.checks.items():
            for case in self.setup.cases:
                try:
                    check.wanted(case)
                except ValueError as problem:
                    raise ConfigError(f"Check {name}, case {case.id}: {problem}.") from None
            if not any(check.wanted(case)[0] for case in self.setup.cases):
                self.setup.warn(f"Check {name} applies to no case.")

    def metrics(self) -> dict[str, Metric]:
        return {PASS: Metric()} | {
            name: Metric(higher_is_better=not c.invert) for name, c in self.checks.items()
        }

    def score(self, case: Case, reply: Reply) -> Scores:
        said = without_reasoning(reply.text)
        view = {"raw_answer": reply.text, **(reply.fields or {}), "answer": said, "response": reply.response}
        view |= {
            name: _listed(found)
            for name in ("passages", "citations")
            if (found := getattr(reply, name)) is not None
        }
        scores, failed, applicable = {}, [], False
        for name, check in self.checks.items():
            applies, expected = check.wanted(case)
            applicable |= applies
            if score := applies and check.measure(view, expected):
                scores[name] = score
                if score.check and not score.check.passed:
                    failed.append(name)
        if applicable and reply.text.strip() and not said:  # silence would pass every `excludes`
            return {PASS: unparsed_score(reply)} | scores
        reason = f"Failed: {', '.join(failed)}." if failed else "Every check that applies passed."
        return {PASS: Score(float(not failed), reason)} | scores if applicable else {}
