"""Markdown, LaTeX and HTML, reduced to the text that a reader sees."""

import html
import re

_MAY_HAVE_MARKUP = re.compile(r"[`*_~$\\<&\[#>]")
_FENCED = re.compile(r"```(?:[\w+-]*[ \t]*\n|json)?(.*?)(?:\n?[ \t]*```|\Z)", re.DOTALL)
_CODE = re.compile(rf"{_FENCED.pattern}|`([^`\n]+)`", re.DOTALL)
_BRACED = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}"
BOXED = re.compile(rf"\\(?:boxed|fbox)\s*{_BRACED}")
LINK_TARGET = r"\((?:[^()\s]|\([^()\s]{0,100}\)){1,500}\)"
_PYTHON_NAMES = "init|main|name|file|all|call|dict|str|repr|len|version|pycache|proto"
_RULES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        # LaTeX. The rule for "$" leaves prices alone: "$5 to $10" has no mathematics.
        (r"\$\$([^$]{1,500})\$\$", r"\1"),
        (r"(?<![\\\w])\$(?=\S)((?:[^$\n\\]|\\.){1,300})(?<=\S)\$(?!\d)", r"\1"),
        (r"\\\(\s*([\s\S]{1,500}?)\s*\\\)", r"\1"),
        (r"\\\[\s*([\s\S]{1,500}?)\s*\\\]", r"\1"),
        (BOXED.pattern, r"\1"),
        (r"(?<=[\d,}])\\!(?=\d)", ""),
        (r"\\[,; ](?=\d|\\text|\\math)", " "),
        (rf"\\(?:text(?:bf|it|rm|tt)?|math(?:bf|rm|it)|mbox)\s*{_BRACED}", r"\1"),
        (r"\\[dt]?frac\{(-?[\w.]+)\}\{([\w.]+)\}", r"\1/\2"),
        (r"(?<=\d)\{([,.])\}(?=\d)", r"\1"),
        (r"\^\{?\\circ\}?", "°"),
        (r"\\times\b", "×"),
        # HTML and Markdown.
        (r"<br ?/?>", "\n"),
        (r"<(b|i|u|p|em|strong|mark|code|span|div|a|answer)(?: [^<>]{0,300})?>([\s\S]{0,2000}?)</\1>", r"\2"),
        (r"<(b|i|u|em|strong|mark|code|span|a)(?: [^<>]{0,300})?>([\s\S]{0,2000}?)</\1>", r"\2"),
        (rf"!?\[([^\[\]\n]{{1,300}})\]{LINK_TARGET}", r"\1"),
        (r"^ {0,3}(?:#{1,6}|>(?! \W?\d)) +", ""),
        (r"(?<![\d*])\*{2,3}|\*{2,3}(?![\d*])", ""),  # not the power in 2**3
        (r"(?<![A-Za-z\d*\\])\*(?![\s*.])([^*\n]{1,300})(?<![\s\\])\*(?![A-Za-z\d*])", r"\1"),
        (rf"(?<![\w\\])(_{{1,3}})(?![\s_]|(?:{_PYTHON_NAMES})__)([^\n]{{1,300}}?)(?<![\s_])\1(?!\w)", r"\2"),
        (r"\\([%$&#_*\[\]])", r"\1"),
    )
]
_ENTITY = re.compile(r"&(?:#\d{2,6}|#x[\da-f]{2,5}|[a-z]{2,8});", re.IGNORECASE)
_PLACEHOLDER = re.compile("\0(\\d+)\0")


def plain(text: str) -> str:
    """The text without its markup. What stands in code marks is kept as it is, without the marks."""
    if not _MAY_HAVE_MARKUP.search(text):
        return text.strip()
    code: list[str] = []

    def set_aside(span: re.Match[str]) -> str:
        code.append(span[1] or span[2] or "")
        return f"\0{len(code) - 1}\0"

    text = _CODE.sub(set_aside, text.replace("\0", ""))
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    text = _PLACEHOLDER.sub(lambda placeholder: code[int(placeholder[1])], text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).strip()


def leading_fence(text: str) -> str | None:
    """The content of the code fence that the text starts with, if it starts with one."""
    fenced = _FENCED.match(text.lstrip())
    return fenced[1].strip() if fenced else None
