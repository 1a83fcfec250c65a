"""Search terms for text in any script."""

import re
import unicodedata
from functools import cache
from typing import Any

_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\u0e00-\u0e7f"
UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(r"[^\W_]{2,}|[^\W_a-z]")
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an and are as at be but by for if in into is it no not of on or such that the their then there
        these they this to was will with what which who whom when where why how does did do has have had
        were from many much""",
    )
)


@cache
def _stemmer() -> Any:
    import Stemmer

    return Stemmer.Stemmer("english", 200_000)


def fold(text: str) -> str:
    """One spelling for letter case and Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold()


def terms(text: str) -> list[str]:
    """Stemmed words; scripts without spaces give single characters and pairs of them."""
    text = fold(text)
    grams: list[str] = []
    if not text.isascii():
        for run in UNSPACED_RUN.findall(text):
            grams += [*run, *(run[i : i + 2] for i in range(len(run) - 1))]
        text = UNSPACED_RUN.sub(" ", text)
    return _stemmer().stemWords([word for word in _WORD.findall(text) if word not in STOP_WORDS]) + grams


def estimate_tokens(text: str) -> int:
    return len(text.encode()) // 4 + 1
