"""The language of the embedded system's search terms: checking the setting, and suggesting one."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator

from evalkit.errors import suggest
from evalkit.text.words import STOP_WORDS, stemmer

_SNOWBALL = {
    "arabic": "ar",
    "armenian": "hy",
    "basque": "eu",
    "catalan": "ca",
    "czech": "cs",
    "danish": "da",
    "dutch": "nl",
    "english": "en",
    "esperanto": "eo",
    "estonian": "et",
    "finnish": "fi",
    "french": "fr",
    "german": "de",
    "greek": "el",
    "hindi": "hi",
    "hungarian": "hu",
    "indonesian": "id",
    "irish": "ga",
    "italian": "it",
    "lithuanian": "lt",
    "nepali": "ne",
    "norwegian": "no",
    "persian": "fa",
    "polish": "pl",
    "portuguese": "pt",
    "romanian": "ro",
    "russian": "ru",
    "serbian": "sr",
    "sesotho": "st",
    "spanish": "es",
    "swedish": "sv",
    "tamil": "ta",
    "turkish": "tr",
    "yiddish": "yi",
}
_UNSTEMMED = re.findall(
    r"\w+",
    """af am az be bg bn bo bs cy gl gu ha he hr is ja jv ka kk km kn ko ku ky la lb lo lv mg mk ml mn mr ms mt my
    or pa ps si sk sl so sq sw te tg th tl uk ur uz vi xh yo zh zu""",
)
_SAME_STEMMER = {"nb": "no", "nn": "no"}
_SAMPLED_CHARS = 1000
_FEWEST_CHARS = 40
_ENGLISH_SHARE = 0.07  # of a text's words; in English prose, about a fifth are such stop words
_ALSO_FOREIGN = frozenset(
    ("a", "an", "i", "in", "is", "no", "on", "to", "do", "as", "at", "by", "was", "will")
)


def _code(value: Any) -> str:
    typed = "no" if value is False else str(value)  # YAML reads Norwegian's code as false
    code = re.split("[-_]", typed.strip().lower())[0]
    code = _SAME_STEMMER.get(code) or _SNOWBALL.get(code, code)
    if code not in _UNSTEMMED and code not in _SNOWBALL.values():
        raise ValueError(
            f"'{typed}' is not a known ISO 639-1 code, such as de. {suggest(code, [*_SNOWBALL, *_SNOWBALL.values()])}"
        )
    return code


Language = Annotated[str, BeforeValidator(_code)]


def _is_plainly_english(text: str) -> bool:
    words = text.lower().split()
    return sum(word in STOP_WORDS and word not in _ALSO_FOREIGN for word in words) > _ENGLISH_SHARE * len(
        words
    )


@cache
def _identifier() -> Any:
    """Loaded only for text that is not plainly English, since it takes most of a second."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def foreign_language(texts: Iterable[str]) -> str | None:
    """The language that most of a sample of texts are clearly in, if that is not English."""
    sample = [text[:_SAMPLED_CHARS] for text in texts if text.strip()]
    foreign = [text for text in sample if not _is_plainly_english(text)]
    if 2 * len(foreign) <= len(sample) or sum(map(len, foreign)) < _FEWEST_CHARS:
        return None
    votes = Counter(_SAME_STEMMER.get(code, code) for code, _ in map(_identifier().classify, foreign))
    ((code, count),) = votes.most_common(1)
    _, confidence = _identifier().classify(" ".join(foreign))
    is_clear = 2 * count > len(sample) and confidence > 0.5
    return code if is_clear and code != "en" else None


def better_language(texts: Iterable[str]) -> str | None:
    """The `foreign_language` of some texts, if it has a stemmer."""
    code = foreign_language(texts)
    return code if code and stemmer(code) else None


def is_english(text: str) -> bool:
    """True if a sentence is English beyond doubt."""
    return _is_plainly_english(text) and _identifier().classify(text)[0] == "en"
