"""A generated sheet's rows: reading them back, adding to them, and finding those that are out of date."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalkit.benchmarks.tables.columns import answer_cell, quotes_in
from evalkit.benchmarks.tables.layouts import GENERATED_COLUMNS, MODEL_WRITTEN, WRITER_COLUMN
from evalkit.benchmarks.tables.rows import Row, Sheet
from evalkit.benchmarks.tables.sheets import SheetReader
from evalkit.documents.quote_finder import Place, QuoteFinder
from evalkit.errors import ConfigError
from evalkit.generation.history import History, Written
from evalkit.generation.records import Draft, Task
from evalkit.text.cells import as_items, as_text, header_key, is_blank

COLUMNS = (*GENERATED_COLUMNS, WRITER_COLUMN)
Cells = dict[str, Any]


def read_rows(path: Path, encoding: str, sheet_name: str | None) -> list[Cells]:
    """The rows of an earlier sheet, if there is one. Refuses any other file, which would be overwritten."""
    if not path.exists():
        return []
    advice = "Name a new file, so that this one is not overwritten."

    def read(unrounded: Collection[str]) -> Sheet:
        reader = SheetReader(
            ["question", *COLUMNS], "benchmark", encoding, sheet_name, measurements=unrounded
        )
        return Sheet(path, list(reader.rows(path)))

    try:
        sheet = read(read(()).headers.difference(COLUMNS))  # the user's own numbers keep all their digits
        for _, cells in sheet.rows:
            quotes_in(Row(cells).raw("evidence"))
    except (ConfigError, ValueError) as error:
        raise ConfigError(f"{path} exists, and cannot be read. {advice}\n{error}") from None
    if sheet.rows and (
        missing := [name for name in ("id", "question", "evidence", "kind") if not sheet.has(name)]
    ):
        raise ConfigError(
            f"{path} exists, and has no column '{missing[0]}', as a generated sheet has. {advice}"
        )
    own = {header_key(name): name for name in COLUMNS}
    return [
        {own.get(header_key(name), name): cell for name, cell in cells.items()} for _, cells in sheet.rows
    ]


def _documents_of(row: Cells) -> list[str]:
    return as_items(row.get("documents"), "")


def _pages_of(row: Cells) -> list[int]:
    return [int(item) for item in as_items(row.get("pages"), ",;") if item.isdecimal()]


def _draft_of(row: Cells) -> Draft:
    return Draft(as_text(row.get("question")), as_text(row.get("answer")), quotes_in(row.get("evidence")))


@dataclass
class GoldenSheet:
    """The rows of the sheet, with their history. `paged` are the documents whose page numbers mean something."""

    rows: list[Cells]
    history: History
    finder: QuoteFinder
    paged: Collection[str]
    is_changed: bool = False
    added: int = 0
    replaced: list[str] = field(default_factory=list)  # ids, as are the next
    unverified: list[str] = field(default_factory=list)  # kept, though a quote is in no readable document

    def _location(self, places: Iterable[Place]) -> Cells:
        """Pages are given only within one document, since the column cannot say whose they are."""
        listed = list(places)
        documents = list(dict.fromkeys(place.document for place in listed))
        has_pages = len(documents) == 1 and documents[0] in self.paged
        pages = sorted({page for place in listed for page in place.pages}) if has_pages else []
        return {"documents": documents, "pages": pages}

    def _places(self, quotes: Iterable[str], likely: Iterable[str], pages: list[int]) -> list[Place] | None:
        """Where each quote is. None unless all of them are there, with the same numbers."""
        names, places = list(likely), []
        for quote in quotes:
            place = self.finder.find(quote, names, pages)
            if place is None or not self.finder.has_numbers_of(quote, place):
                return None
            places.append(place)
        return places

    def add(self, draft: Draft, task: Task, writer: str) -> bool:
        """Add a question under a new id. False, and nothing is added, if a quote is not in the documents."""
        names, pages = [e.document for e in task.excerpts], [e.page for e in task.excerpts if e.page]
        if (places := self._places(draft.quotes, names, pages)) is None:
            return False
        history, taken = self.history, {as_text(row.get("id")) for row in self.rows}
        history.last_number += 1
        while (name := f"q{history.last_number:03}") in taken:
            history.last_number += 1
        history.rows[name] = Written(draft.question, draft.answer, draft.quotes, task.kind, names[0])
        cells = {
            "id": name,
            "question": draft.question,
            "answer": answer_cell(draft.answer),
            "evidence": list(draft.quotes),
        }
        self.rows.append(
            cells | self._location(places) | {"kind": task.kind, WRITER_COLUMN: MODEL_WRITTEN + writer}
        )
        self.added += 1
        self.is_changed = True
        return True

    def adopt_unknown_rows(self) -> int:
        """Add to the history the model-written rows that it lacks: renamed ones, or all once it is lost. Returns how many."""
        unknown = [
            row
            for row in self.rows
            if as_text(row.get(WRITER_COLUMN)).startswith(MODEL_WRITTEN)
            and as_text(row.get("id")) not in ("", *self.history.rows)
        ]
        for row in unknown:
            draft, source = _draft_of(row), next(iter(_documents_of(row)), "")
            written = Written(draft.question, draft.answer, draft.quotes, as_text(row.get("kind")), source)
            gone = ((name, self.history.rows[name]) for name in self.deleted)
            same = (
                name
                for name, old in gone
                if old.question == draft.question or old.quotes == draft.quotes != ()
            )
            renamed = next(same, None)
            self.history.rows[as_text(row["id"])] = self.history.rows.pop(renamed) if renamed else written
        return len(unknown)

    def remove_stale_rows(self, unreadable: Collection[str]) -> None:
        """Remove each written row whose quotes have left the documents, and follow those that only moved."""
        kept = []
        for row in self.rows:
            name, named, pages = as_text(row.get("id")), _documents_of(row), _pages_of(row)
            written = self.history.rows.get(name)
            places = self._places(quotes_in(row.get("evidence")), named, pages)
            may_be_gone = places is None and not any(document in unreadable for document in named)
            # If the quotes as they were written are still there, the user's edit is at fault, and not the documents.
            if written and may_be_gone and self._places(written.quotes, named, []) is None:
                del self.history.rows[name]
                self.replaced.append(name)
                self.is_changed = True
                continue
            if places is None:
                self.unverified.append(name or as_text(row.get("question"))[:40])
            elif written and places:
                self._follow(row, places, named, pages)
            kept.append(row)
        self.rows = kept

    def _follow(self, row: Cells, places: list[Place], named: list[str], pages: list[int]) -> None:
        """Mend a row's documents and pages if its quotes are no longer there. Whatever the user added stays."""
        now, said = self._location(places), as_text(row.get("documents"))
        has_moved = named and not all(name in named or name in said for name in now["documents"])
        if has_moved or (pages and not set(now["pages"]) <= set(pages)):
            row |= now
            self.is_changed = True

    @property
    def deleted(self) -> list[str]:
        """The ids of the written rows that the user has removed."""
        present = {as_text(row.get("id")) for row in self.rows if not is_blank(row.get("question"))}
        return [name for name in self.history.rows if name not in present]

    def drafts(self) -> list[Draft]:
        """Every question that the sheet has or had: as it was written, and as it now stands."""
        written = (Draft(row.question, row.answer, row.quotes) for row in self.history.rows.values())
        return [*written, *map(_draft_of, self.rows)]

    def counts(self) -> Counter[str]:
        """The written rows of each kind, deleted ones too: those are not made up for."""
        return Counter(written.kind for written in self.history.rows.values())
