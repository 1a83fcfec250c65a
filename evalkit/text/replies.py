"""From a reply's text to what it says, and to the short answer that it states."""

import re

from evalkit.text.cells import as_text
from evalkit.text.citations import without_citations, without_source_list
from evalkit.text.json_in_text import json_objects, json_string, unescaped
from evalkit.text.markup import BOXED, leading_fence, plain
from evalkit.text.matching import FULL_STOPS, without_invisibles
from evalkit.text.reasoning import without_reasoning

ANSWER_WORD = (
    r"(?:(?:final|short|correct|richtige|endgültige|bonne|правильный|最终|正确|最終|최종) ?)?"
    r"(?:answer|antwort|réponse|respuesta|resposta|risposta|antwoord|svar|vastaus|válasz|odpowiedź|odpověď|răspuns"
    r"|cevap|yanıt|jawaban|đáp án|(?:câu )?trả lời|ответ|відповідь|απάντηση|الإجابة|الجواب|جواب|پاسخ|תשובה|उत्तर|উত্তর"
    r"|คำตอบ|答案|回答|解答|正解|答え|答|정답|답변|답)(?: (?:finale?|correcta|correta|corretta|correcte))?"
)
# "Answer:" at the start of a line or a sentence, or "Answer" as a heading.
LABEL = re.compile(
    rf"(?:^|(?<=[?*？，{FULL_STOPS}]))[ \t>#*_-]{{0,12}}"
    rf"(?:{ANSWER_WORD}[*_ \u00a0\u202f]{{0,4}}[:：](?:\*\*+|[*_]{{1,3}}(?![^\W_]))?"
    rf"|【{ANSWER_WORD}】[:：]?)|^[ \t#*_]{{0,12}}{ANSWER_WORD}[ \t*_]{{0,6}}(?=\n)",
    re.IGNORECASE | re.MULTILINE,
)
_TAGGED = re.compile(
    r"(?:<(?:final_?)?answer>|<\|begin_of_box\|>)((?:(?!<(?:final_?)?answer>).)*?)(?:</(?:final_?)?answer>|<\|end_of_box\|>)",
    re.IGNORECASE | re.DOTALL,
)
_UNCLOSED_TAG = re.compile(r"<answer>([^<]+)\Z", re.IGNORECASE)
_JSON_KEYS = ("finalanswer", "answer")
_FIELD_OF_BROKEN_JSON = re.compile(r'"(?:final_)?answer"\s*:\s*(?:"((?:[^"\\]|\\.)*)"|(\[[^\]]*\]|-?[\d.]+))')
_PHRASE = re.compile(
    r"(?:\bthe (?:final |correct )?answer is(?::\s*|\s+)|答案[是为][:：]?\s*)(.+)", re.IGNORECASE
)
_SUPPOSES = re.compile(
    r"\b(?:if|unless|suppos\w+|otherwise|assuming|might|may|some|wrong|incorrect|tempting|mistak\w+"
    r"|second|next|(?<!i )(?<!we )(?:think|believe)s?"
    r"|wenn|falls|si|если)\b|^\W*(?:had|were|should)\b|如果|假如|假设|若|もし|만약",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(rf"[.!?]\s|[\n{FULL_STOPS.lstrip('.!')}]")
_NEXT_QUESTION = re.compile(r"\n(?:Question|Q): ")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+(.*)")
_BLOCK = re.compile(r"\\\[.*?\\\]|\$\$.*?\$\$|\[\s*\n.*?\n\s*\]", re.DOTALL)
_BARE_REPLY = 200  # characters; a longer reply must mark its answer, unless it is a list


def visible(text: str, keep: str = "") -> str:
    """A reply without its reasoning and citation marks. `keep` is gold, whose own brackets are content."""
    return without_citations(without_reasoning(text), keep)


def content(text: str, keep: str = "") -> str:
    """`visible`, without its markup too."""
    return plain(without_invisibles(unescaped(visible(text, keep))))


def before_next_question(text: str) -> str:
    """Cut a reply where a small model runs on with a question of its own, and the answer to that."""
    label = LABEL.search(text) if _NEXT_QUESTION.search(text) else None
    question = _NEXT_QUESTION.search(text, label.end()) if label else None
    return text[: question.start()] if question else text


def sentence_before(text: str, position: int) -> str:
    """The part of its sentence that comes before a position."""
    return _SENTENCE_END.split(text[max(0, position - 200) : position])[-1]


def is_supposed(text: str, position: int) -> bool:
    """True if the sentence that reaches this position opens a supposition, as in "If it were acute, ..."."""
    return bool(_SUPPOSES.search(sentence_before(text, position)))


def _answer_field(text: str) -> str | None:
    """The answer in the text's last JSON object that has one. Its key may be in any case."""
    for found in reversed(json_objects(text)):
        values = {str(name).lower().replace("_", "").replace(" ", ""): value for name, value in found.items()}
        for key in _JSON_KEYS:
            if key in values:
                value = values[key]
                is_one_text = isinstance(value, list) and len(value) == 1 and isinstance(value[0], str)
                return as_text(value[0] if is_one_text else value)
    return None


def tagged_answer(text: str, cut_off: bool = False) -> str | None:
    """What stands in the text's last `<answer>` tags."""
    found = _TAGGED.findall(text) if "<" in text else None
    # The closing tag may have been the stop sequence.
    if not found and not cut_off and (unclosed := _UNCLOSED_TAG.search(text)):
        found = [unclosed[1]]
    return found[-1].strip() if found else None


def _listed(lines: list[str]) -> str | None:
    """The bullets that the lines start with, as a list; one bullet is only its text."""
    items = []
    for line in filter(str.strip, lines):
        if not (bullet := _BULLET.match(line)):
            break
        items.append(plain(bullet[1]))
    return repr(items) if len(items) > 1 else items[0] if items else None


def _fenced_answer(fenced: str) -> str:
    lines = fenced.split("\n")
    if fenced.startswith(("[", "{")) or len(lines) == 1:
        return _answer_field(fenced) or " ".join(map(str.strip, lines))
    return _listed(lines) or repr([line.strip() for line in lines if line.strip()])


def _after_label(rest: str, cut_off: bool) -> str | None:
    value = rest.strip()
    if cut_off and "\n" not in rest.lstrip():
        return None  # the answer itself may be unfinished
    if (fenced := leading_fence(value)) is not None:
        return _fenced_answer(fenced)
    if block := _BLOCK.match(value):
        value = " ".join(block[0].split())
    lines = value.split("\n")
    if rest.lstrip(" ").startswith("\n") and (listed := _listed(lines)):
        return listed
    boxes = BOXED.findall(lines[0])
    return plain(f"\\boxed{{{boxes[0]}}}" if len(boxes) == 1 else lines[0]) or lines[0]


def _from_json(text: str) -> str | None:
    if (value := _answer_field(text)) is None:
        fields = _FIELD_OF_BROKEN_JSON.findall(text)
        value = json_string(fields[-1][0]) or fields[-1][1] if fields else None
    return value


def marked_answer(text: str, cut_off: bool = False, keep: str = "") -> str | None:
    """The answer that visible text marks as one: by tags, JSON, a label, a box, or "the answer is"."""
    if (tagged := tagged_answer(text, cut_off)) is not None:
        return marked_answer(tagged, keep=keep) or bare_answer(tagged) or plain(tagged)
    text = before_next_question(text)
    is_json = (leading_fence(text) or text).startswith("{")
    labels = list(LABEL.finditer(text))
    if (is_json or not labels) and ('"' in text or "{" in text) and (field := _from_json(text)) is not None:
        return field if field.startswith(("[", "{")) else content(field, keep)
    if labels:
        return _after_label(text[labels[-1].end() :], cut_off) or ""
    if boxes := BOXED.findall(text):
        return plain(f"\\boxed{{{boxes[-1]}}}")
    phrases = [] if cut_off else list(_PHRASE.finditer(text))
    firm = [phrase for phrase in phrases if not is_supposed(text, phrase.start())] or phrases
    return plain(firm[-1][1]) if firm else None


def bare_answer(text: str) -> str | None:
    """All of visible text that is nothing but an answer: one short line, a list, or a code fence."""
    text = unescaped(without_source_list(text))
    if text.endswith("```") and text.count("```") == 2 and (fenced := leading_fence(text)) is not None:
        return _fenced_answer(fenced)
    lines = [line for line in text.split("\n") if line.strip()]
    if len(lines) > 1 and all(map(_BULLET.match, lines)):
        return _listed(lines)
    if _BLOCK.fullmatch(text) or (len(lines) == 1 and text[0] + text[-1] == "[]"):
        return plain(" ".join(text.split()))
    return plain(text) or text if len(lines) == 1 and len(text) <= _BARE_REPLY else None
