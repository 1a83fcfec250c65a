"""Setting `evalkit generate` up: its models, its documents, and the sheet as the user left it."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from evalkit.benchmarks import Table
from evalkit.benchmarks.base import Loading
from evalkit.calls import Session
from evalkit.documents import Reader
from evalkit.documents.evidence import paged_texts
from evalkit.documents.formats import format_of
from evalkit.documents.pages import scan_warnings
from evalkit.documents.quote_finder import QuoteFinder
from evalkit.engine.experiment import Experiment
from evalkit.engine.notes import Notes
from evalkit.errors import ConfigError, some
from evalkit.generation.author import Author
from evalkit.generation.excerpts import Library
from evalkit.generation.generator import Generator
from evalkit.generation.history import history_path, read_history
from evalkit.generation.settings import USUAL_SIZE
from evalkit.generation.sheet import GoldenSheet, read_rows
from evalkit.models import Model
from evalkit.store.files import digest, hash_file
from evalkit.store.state import State


@dataclass(frozen=True)
class Work:
    """The parts of one pass."""

    table: Table  # its path is the sheet
    author: Author
    sheet: GoldenSheet
    generator: Generator
    notes: Notes
    sheet_hash: str | None  # as it was read


def hash_of(path: Path) -> str | None:
    return hash_file(path) if path.exists() else None


def models_of(experiment: Experiment) -> dict[str, Model]:
    """The writer and the checker, by their sections."""
    assert experiment.generate
    models = experiment.all_models()
    return {name: models[name] for name in ("model", experiment.generate.checker)}


def preflight(experiment: Experiment) -> None:
    """Check the keys, and whatever else shows with no network."""
    for section, model in models_of(experiment).items():
        try:
            model.preflight()
        except ConfigError as error:
            raise ConfigError(
                f"{error} With no key, model=extractive makes fill-the-gap questions."
            ) from None
        if experiment.run.batch and model.generates and not model.batch_api():
            raise model.no_batches(section)


async def prepare(experiment: Experiment, session: Session) -> Work:
    """Read the documents and the sheet, and take out the rows that no longer fit. It spends and writes nothing."""
    table, settings, notes = experiment.benchmark, experiment.generate, Notes(State())
    assert settings
    if not isinstance(table, Table) or not table.documents:
        raise ConfigError("generate takes its documents from its first argument. Drop benchmark=...")
    writer, checker = (models_of(experiment)[name] for name in ("model", settings.checker))
    if not writer.generates and settings.mix.keys().isdisjoint(("fact", "table")):
        raise ConfigError(
            f"{writer.name} makes only the kinds fact and table. Choose a language model with model=..."
        )
    out, loading = table.path[0], Loading(session.store)
    sheet_hash, rows, history = hash_of(out), read_rows(out, table.encoding, table.sheet), read_history(out)
    if history.used_ocr and not experiment.ingest.ocr:
        raise ConfigError(f"{out.name} was made with OCR, and may quote pictures. Add ingest=ocr.")
    table.note_documents(loading)
    corpus, ingest = table.corpus([], loading), experiment.ingest.model_copy(update={"vision": False})
    with closing(Reader(corpus.files, session, experiment.run.rebuild, notes.warn)) as reader:
        texts = await paged_texts(corpus, reader, ingest)
        scans = [] if ingest.ocr else list(scan_warnings(await reader.extract(ingest), ()))
    library = Library(texts, settings.excerpt_chars)
    for note in (*loading.notes, *_reading_notes(experiment, reader, library, scans)):
        notes.warn(note)
    if not library.excerpts:
        raise ConfigError(f"{table.documents} has no text to ask about. If it holds scans, add ingest=ocr.")

    paged = {name for name, path in corpus.files.items() if format_of(path).has_pages}
    sheet = GoldenSheet(rows, history, QuoteFinder(texts), paged)
    if sheet.adopt_unknown_rows() and not history_path(out).exists():
        notes.warn(f"{history_path(out).name} is gone, so rows that you deleted may come back.")
    sheet.remove_stale_rows(reader.unreadable)
    method = digest(writer.name, checker.name, settings.model_dump(exclude={"n", "tries"}))
    history.start_pass(method, corpus.fingerprint)
    history.n, history.used_ocr = settings.n or history.n or USUAL_SIZE, ingest.ocr
    author = Author(settings, library, writer, checker, session)
    return Work(table, author, sheet, Generator(author, sheet, history.n, table.seed), notes, sheet_hash)


def _reading_notes(
    experiment: Experiment, reader: Reader, library: Library, scans: list[str]
) -> Iterator[str]:
    for name, problem in reader.unreadable.items():
        yield f"{name} cannot be read: {problem}. It gets no questions."
    for warning in scans:
        yield f"{warning} To ask about those, add ingest=ocr."
    if library.without_text:
        yield f"These have too little text to ask about: {some(library.without_text, 30)}."
    if library.repeated:
        yield f"These only repeat other documents, and get no questions: {some(library.repeated, 30)}."
    if experiment.ingest.vision:
        yield "Pictures are not described here: a quote must be a document's own words."
