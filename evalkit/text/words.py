"""Search terms for text in any script."""

import re
import unicodedata
from functools import cache
from typing import Any

import regex

# Thai and Lao, Tibetan, Myanmar, Khmer, kana and Han.
UNSPACED_SCRIPTS = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
)
# Korean has spaces, but joins its endings to a word.
UNSPACED_RUN = re.compile(f"[{UNSPACED_SCRIPTS}\uac00-\ud7af]+")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
# The letter that an apostrophe joins to a word, as in "ferry's" and "l'eau", is no word of its own.
_CLITIC = re.compile(r"(?<=\w)['’][a-z]\b|\b[a-z]['’](?=\w\w)")
_INSIDE_A_WORD = re.compile("[\u00ad\u200c\u200d\u2060\ufe00-\ufe0f\ufeff]")  # soft hyphens and joiners
# "A" and "I" are stop words, except where they name something: "vitamin A", "type I".
_NAMING_LETTER = re.compile(r"[ -](?:[AI](?<=[\w,]..)(?![\w'’])|a(?<=\w a)(?=[?.,;)]|$))")
_BEFORE_THE_PRONOUN = re.compile(
    r"(?:\b(?:do|did|can|could|should|shall|may|might|must|will|would|am|was|have|had|if|when|where|what|how|why"
    r"|that|which|and|but|or|so|as|because|before|after|while|once|until)|,) \Z",
    re.IGNORECASE,
)
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an and are as at be but by for i if in into is it no not of on or such that the their then there
        these they this to was will with what which who whom when where why how does did do has have had
        were from many much""",
    )
)
_STOP_LISTS = {
    "da": "DANISH",
    "de": "GERMAN",
    "es": "SPANISH",
    "fr": "FRENCH",
    "it": "ITALIAN",
    "nl": "DUTCH",
    "no": "NORWEGIAN",
    "pt": "PORTUGUESE",
    "ru": "RUSSIAN",
    "sv": "SWEDISH",
    "tr": "TURKISH",
}


@cache
def stemmer(language: str) -> Any:
    """Snowball's stemmer for an ISO 639-1 code, or None if it has none."""
    import Stemmer

    try:
        return Stemmer.Stemmer(language, 0)  # its own cache costs more than it saves
    except KeyError:
        return None


@cache
def _stop_words(language: str) -> frozenset[str]:
    if language not in _STOP_LISTS:
        return STOP_WORDS if language == "en" else frozenset()
    from bm25s import stopwords

    listed = getattr(stopwords, f"STOPWORDS_{_STOP_LISTS[language]}")
    return frozenset(fold(word) for word in listed if len(word) > 1)  # "vitamine C" needs its letter


def fold(text: str) -> str:
    """One spelling for letter case and Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold()


def _naming_letters(text: str) -> list[str]:
    """The single letters that name something. They are given in capitals, to set them apart from stop words."""
    return [
        found[0][1].upper()
        for found in _NAMING_LETTER.finditer(text)
        if found[0][1] != "I"
        or not _BEFORE_THE_PRONOUN.search(text, max(0, found.start() - 10), found.end() - 1)
    ]


def words(text: str, language: str = "en") -> list[str]:
    """A text's words, in no particular order. Scripts without spaces give characters, and pairs of them."""
    letters = _naming_letters(text) if language == "en" else []
    if language == "tr":
        text = text.replace("İ", "i").replace("I", "ı")
    text = text.lower() if text.isascii() else fold(_INSIDE_A_WORD.sub("", text))
    if "'" in text or "’" in text:
        text = _CLITIC.sub("", text)
    if text.isascii():
        return _ASCII_WORD.findall(text) + letters
    runs = UNSPACED_RUN.findall(text)
    grams = [gram for run in runs for gram in (*run, *(run[i : i + 2] for i in range(len(run) - 1)))]
    return _WORD.findall(UNSPACED_RUN.sub(" ", text) if runs else text) + grams + letters


def term(word: str, language: str = "en") -> str | None:
    """A word's stem; None for a word too common to search by."""
    if word in _stop_words(language):
        return None
    return (found.stemWord(word) or word) if (found := stemmer(language)) else word


def terms(text: str, language: str = "en") -> list[str]:
    """A text's search terms: its words, stemmed, less the commonest."""
    return [stem for word in words(text, language) if (stem := term(word, language))]


def estimate_tokens(text: str) -> int:
    """A rough count of tokens, at four bytes each."""
    return len(text.encode()) // 4 + 1
