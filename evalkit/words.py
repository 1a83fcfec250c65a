"""Search terms for text in any script."""

import re
import unicodedata
from functools import cache
from typing import Any

_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\u0e00-\u0e7f"
UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(r"[^\W_]+")
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an and are as at be but by for if in into is it no not of on or such that the their then there
        these they this to was will with what which who whom when where why how does did do has have had
        were from many much b c d e f g h i j k l m n o p q r s t u v w x y z""",
    )
)


@cache
def _stemmer() -> Any:
    import Stemmer

    return Stemmer.Stemmer("english", 0)  # its own cache costs more than it saves


def fold(text: str) -> str:
    """One spelling for letter case and Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold()


def words(text: str) -> list[str]:
    """Scripts without spaces give single characters and pairs of them."""
    if text.isascii():
        return _WORD.findall(text.lower())
    text = fold(text)
    runs = UNSPACED_RUN.findall(text)
    grams = [gram for run in runs for gram in (*run, *(run[i : i + 2] for i in range(len(run) - 1)))]
    return _WORD.findall(UNSPACED_RUN.sub(" ", text) if runs else text) + grams


def term(word: str) -> str | None:
    """A word's stem; None for a word too common to search by."""
    return None if word in STOP_WORDS else _stemmer().stemWord(word)


def terms(text: str) -> list[str]:
    return list(filter(None, map(term, words(text))))


def estimate_tokens(text: str) -> int:
    return len(text.encode()) // 4 + 1
