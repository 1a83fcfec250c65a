"""A user's own golden set."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from pydantic import BeforeValidator, Field

from evalkit.benchmarks.base import Benchmark, Loading, corpus_of
from evalkit.benchmarks.columns import Columns, Row, to_case
from evalkit.benchmarks.sheets import SUFFIXES, SheetReader
from evalkit.cells import header_key
from evalkit.errors import ConfigError, suggest
from evalkit.records import Case, Corpus, Document
from evalkit.settings import UserPath, as_list
from evalkit.words import fold

_DOCUMENTS = (".pdf", ".md", ".markdown", ".txt")
_OPTIONS = "{% if options %}\n\n\n{% for letter, text in options.items() %}\n{{ letter }}. {{ text }}\n{% endfor %}\n{% endif %}"
_SHORT = '\n\nEnd your reply with "Answer: " and the shortest complete answer.'
_MOST_PROBLEMS = 10


def _visible(paths: Iterator[Path], suffixes: tuple[str, ...]) -> list[Path]:
    """Without hidden files, and the lock files that Office leaves."""
    return sorted(
        p
        for p in paths
        if p.suffix.lower() in suffixes and p.is_file() and not p.name.startswith((".", "~$"))
    )


class Table(Benchmark):
    path: Annotated[list[UserPath], BeforeValidator(as_list)] = Field(min_length=1)  # type: ignore[assignment]
    columns: Columns = Field(default_factory=Columns)
    documents: UserPath | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    answer_separator: str = "|"

    def sources(self) -> list[Path]:
        files = []
        for path in self.path:
            pattern = [] if path.exists() else _visible(map(Path, glob.iglob(str(path))), SUFFIXES)  # noqa: PTH207
            files += (_visible(path.iterdir(), SUFFIXES) if path.is_dir() else pattern) or [path]
        return files

    def template(self) -> str:
        if self.prompt:
            return self.prompt
        return "{{ question }}" + _OPTIONS * bool(self.columns.options) + _SHORT * (not self.checks)

    def _expected_columns(self) -> dict[str, str]:
        checks = ((name, check) for name, check in self.checks.items() if check)
        return {
            str(c[key]): f"checks.{name}.{key}"
            for name, c in checks
            for key in ("expected", "when")
            if c.get(key)
        }

    def _require_columns(self, path: Path, headers: set[str]) -> None:
        """`id` and `answer` may be absent, unless they were named or nothing else is expected."""
        columns, present = self.columns, set(map(header_key, headers))
        optional = {"id"} | ({"answer"} if self.checks or columns.documents else set())
        wanted = {
            column: f"columns.{role}" for column, role in columns.named().items() if column not in optional
        }
        for name, key in self._expected_columns().items():
            wanted[columns.header_for(name)] = key
        for column, key in wanted.items():
            if header_key(column) not in present:
                raise ConfigError(
                    f"{path} has no column '{column}'. Name yours with benchmark.{key}. {suggest(column, headers)}"
                )

    def cases(self, loading: Loading) -> list[Case]:
        columns, expected, files = self.columns, self._expected_columns(), self.sources()
        reader = SheetReader([*columns.named(), *expected], "benchmark", self.encoding, self.sheet)
        known = self._document_names()
        found: dict[str, tuple[Case, int, str]] = {}  # with its turn, and its place
        problems: list[str] = []
        for path in files:
            if not path.is_file():
                raise ConfigError(f"{path} holds no table: no {', '.join(SUFFIXES)} file.")
            rows = list(reader.rows(path))
            if not rows:
                raise ConfigError(f"{path} has no rows.")
            self._require_columns(path, {name for _, cells in rows for name in cells})
            has_ids = any(Row(cells).text(columns.id) for _, cells in rows)
            for position, (number, cells) in enumerate(rows, 1):
                row, place = Row(cells), f"{path.name}, row {number}"
                name = row.text(columns.id) if has_ids else f"{path.stem}/" * (len(files) > 1) + str(position)
                try:
                    if not row.text(columns.question) or not name:
                        raise ValueError(
                            f"the {'question' if name else 'id'} is empty. Fill it in, or delete the row"
                        )
                    if name in found:
                        raise ValueError(f"the id '{name}' is also that of {found[name][2]}")
                    case = to_case(row, name, columns, expected, self.answer_separator)
                    found[name] = (self._with_known_documents(case, known), self._turn(row), place)
                except ValueError as problem:
                    problems.append(f"{place}: {problem}.")
        cases = self._in_turn_order(list(found.values()), problems)
        if problems:
            more = [f"... and {len(problems) - _MOST_PROBLEMS} more."] * (len(problems) > _MOST_PROBLEMS)
            raise ConfigError("\n".join(problems[:_MOST_PROBLEMS] + more))
        return cases

    def _turn(self, row: Row) -> int:
        turn = row.text(self.columns.turn).removesuffix(".0")
        if turn and not turn.isdecimal():
            raise ValueError(f"the turn '{turn}' is not a whole number")
        if int(turn or 0) > 1 and not row.text(self.columns.conversation):
            raise ValueError(f"turn {turn} names no conversation. Give every turn its conversation")
        if self.columns.turn and not turn and row.text(self.columns.conversation):
            raise ValueError("it is in a conversation, and has no turn. Number it")
        return int(turn or 0)

    def _in_turn_order(self, found: list[tuple[Case, int, str]], problems: list[str]) -> list[Case]:
        if not self.columns.turn:
            return [case for case, _, _ in found]
        conversations: dict[object, dict[int, Case]] = {}
        for case, turn, place in found:
            turns = conversations.setdefault(case.question.conversation or (case.id,), {})
            if turns.setdefault(turn, case) is not case:
                problems.append(
                    f"{place}: conversation '{case.question.conversation}' already has a turn {turn}."
                )
        return [turns[turn] for turns in conversations.values() for turn in sorted(turns)]

    def _files(self) -> dict[str, Path]:
        folder = self.documents
        if folder is None:
            return {}
        files = [folder] if folder.is_file() else _visible(folder.rglob("*"), _DOCUMENTS)
        if not files:
            raise ConfigError(f"benchmark.documents: {folder} holds no PDF, Markdown or text file.")
        return {path.name if path == folder else path.relative_to(folder).as_posix(): path for path in files}

    def _document_names(self) -> dict[str, list[str]]:
        """Documents by each way of naming them: with or without folder and extension, in any case."""
        known: dict[str, list[str]] = {}
        for name in self._files():
            for spelling in {name, Path(name).name, Path(name).stem, name.rpartition(".")[0]}:
                known.setdefault(fold(spelling), []).append(name)
        return known

    def _with_known_documents(self, case: Case, known: dict[str, list[str]]) -> Case:
        def resolved(name: str) -> str:
            matches = known.get(fold(name).replace("\\", "/"), [])
            if name not in matches and len(matches) != 1 and (matches or self.missing_documents == "error"):
                advice = suggest(name, matches or (names[0] for names in known.values())).rstrip(".")
                raise ValueError(
                    f"'{name}' names {len(matches) or 'no'} files in benchmark.documents (drop it if unused). {advice}"
                )
            return matches[0] if len(matches) == 1 else name

        if not known:
            return case
        gold = replace(case.gold, documents={resolved(name): 1 for name in case.gold.documents or ()} or None)
        return replace(
            case, question=replace(case.question, scope=tuple(map(resolved, case.question.scope))), gold=gold
        )

    def absent(self, cases: list[Case], loading: Loading) -> set[str]:
        return (
            {name for case in cases for name in case.question.scope} - self._files().keys()
            if self.documents
            else set()
        )

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        return corpus_of(
            Document(name, path=path) if path.suffix.lower() == ".pdf" else Document(name, _utf8(path))
            for name, path in self._files().items()
        )


def _utf8(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"The document {path} is not UTF-8 text. Save it as UTF-8.") from None
