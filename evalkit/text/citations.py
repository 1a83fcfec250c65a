"""Citation marks: finding them, and telling them from brackets that are content."""

import re
from collections.abc import Iterator

from evalkit.text.markup import LINK_TARGET

_NUMBERS = r"[1-9]\d{0,2}(?: ?[,;，、–-] ?[1-9]\d{0,2}){0,30}"
_INSIDE = r"[^\[\]【】\n]{0,200}"
_FILE = rf"(?![\"']){_INSIDE}\.(?:pdf|md|txt|docx?|pptx?|xlsx?|html?|csv)(?:[#,:; ]{_INSIDE})?"
_LABELLED = (
    rf"(?-i:S)\d{_INSIDE}|\^\w{{1,20}}\^?|(?:citation|cite|sources?|ref|quelle|fuente|来源|data)[:：]{_INSIDE}"
    r"|cite_start|id: ?\d+"
    rf"|(?:doc|document|source|ref|passage|chunk|context|page|pp?\.)[ _#-]?\d{_INSIDE}"
)
_LINK_TARGET = rf"(?:{LINK_TARGET})?"
_KINDS_OF_MARK = (
    # Code and nested lists are matched first, only so that nothing inside them is taken for a mark.
    r"(?P<content>```.*?(?:```|\Z)|`[^`\n]{1,300}`|\[ ?\[[^\[\]]{0,200}\](?:, ?\[[^\[\]]{0,200}\])+ ?\])",
    # [S1], [[doc2]], [source: a]
    rf"(?:<sup>)?(?P<second>\[)?\[\u200b?(?P<labelled>{_LABELLED})\](?(second)\]){_LINK_TARGET}(?:</sup>)?",
    # [[1]], [1, 3], [a.pdf#page=2]
    rf"(?:<sup>)?(?<!\\)(?:\[\[(?P<doubled>{_NUMBERS})\]\]|[\[［](?P<bare>{_NUMBERS}|{_FILE})[\]］])"
    rf"{_LINK_TARGET}(?:</sup>)?",
    # 【S1】, 【4:0†source】
    rf"【(?P<wide>\u200b?(?:{_LABELLED}|{_NUMBERS}|{_FILE}|[^】\n†]{{0,100}}†[^】\n]{{0,200}}))】",
    # (Source: a.pdf), (S1, S2), ([a.pdf](https://...))
    r"\((?P<aside>(?:sources?|quelle|fuente): [^()\n]{1,200}|(?-i:S\d{1,2}(?:, ?S\d{1,2})+))\)",
    rf"\(\[(?P<linked>{_INSIDE})\]{LINK_TARGET}\)",
    # %[1]%, \[1\], word<sup>1</sup>
    rf"%\[(?P<percent>{_NUMBERS})\]%|(?<=[^\s:] )\\\[(?P<escaped>{_NUMBERS})\\\]",
    r"(?<=[a-z]{3}|..[.,])<sup>(?P<raised>\d{1,2})</sup>",
    # A footnote's own line, and the marks that OpenAI puts between private-use characters.
    r"\n\[\^(?P<footnote>\w{1,20})\]:[^\n]*",
    r"\ue200(?P<private>[^\ue201]{0,200})\ue201",
)
_MARK = re.compile("|".join(_KINDS_OF_MARK), re.IGNORECASE | re.DOTALL)
_MAY_HAVE_A_MARK = re.compile(r"[\[［【<\ue200]|\((?i:source|quelle|fuente|s\d)")
# After these, "[1, 3]" or "[notes.txt]" is what the sentence is about.
_INTRODUCES_A_VALUE = re.compile(
    r"(?:[=∈{]|[a-z\d_]\(|\b(?:is|are|was|were|be|interval|range|list|array|vector)|[是为])[ *_$]*\Z",
    re.IGNORECASE,
)
_NOTHING_YET = re.compile(r"(?:\A|[:：>]|\banswer\W*\n)[\s*_$]*\Z", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]")
_SOURCE_LIST = re.compile(
    r"\n[ #*_]*(?:sources?|references?|citations?|quellen?|fuentes?|来源|参考资料)[*_ ]*(?:[:：].*|)"
    r"(?>\n+[ \t]*(?:[-*•\[【]|\d+[.)]|https?://|\S+\.\w{2,4}$).*)*\s*\Z",
    re.IGNORECASE | re.MULTILINE,
)
_NEAR = 40  # characters
_LONGEST_SOURCE_LIST = 4000


def _is_content(mark: re.Match[str], after_a_mark: bool) -> bool:
    if mark["content"]:
        return True
    if after_a_mark or not (mark["bare"] or mark["doubled"] or mark["escaped"]):
        return False
    before = mark.string[max(0, mark.start() - _NEAR) : mark.start()]
    if _INTRODUCES_A_VALUE.search(before):
        return True
    rest_of_line = mark.string[mark.end() : mark.end() + 200].partition("\n")[0]
    is_json_value = before.rstrip().endswith('":')
    words_follow = _WORD.search(re.sub(r"</\w+>", "", _MARK.sub("", rest_of_line)))
    return is_json_value or bool(_NOTHING_YET.search(before) and not words_follow)


def _marks(text: str, keep: str = "") -> Iterator[re.Match[str]]:
    if not _MAY_HAVE_A_MARK.search(text):
        return
    kept, previous_end = keep.replace(" ", ""), None
    for mark in _MARK.finditer(text):
        after_a_mark = previous_end is not None and not text[previous_end : mark.start()].strip(" ,")
        previous_end = None if mark["content"] else mark.end()
        if not _is_content(mark, after_a_mark) and mark[0].replace(" ", "") not in kept:
            yield mark


def citation_labels(text: str) -> list[str]:
    """What each citation mark holds, such as `S1-S3`, `1, 3` or `file.pdf#page=2`."""
    return [mark[mark.lastgroup or 0] for mark in _marks(text)]


def without_citations(text: str, keep: str = "") -> str:
    """The text without its citation marks. A mark that also stands in `keep`, the gold, is content."""
    pieces: list[str] = []
    position = 0
    for mark in _marks(text, keep):
        between = text[position : mark.start()]
        if not (pieces and between.strip() == ","):
            pieces.append(between.removesuffix(" "))
        position = mark.end()
    return "".join([*pieces, text[position:]]).strip()


def without_source_list(text: str) -> str:
    """The text without a closing list that is headed "Sources" or "References"."""
    found = _SOURCE_LIST.search(text, max(0, len(text) - _LONGEST_SOURCE_LIST))
    return text[: found.start()].strip() if found else text
