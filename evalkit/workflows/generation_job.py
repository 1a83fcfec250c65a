"""One pass of `evalkit generate`: read the documents and the sheet, plan, fill, and save."""

import asyncio
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from evalkit.benchmarks import Table
from evalkit.benchmarks.base import Loading
from evalkit.calls import Budget, Session
from evalkit.calls.batch_resuming import collect_earlier_batches
from evalkit.config.overrides import path_value
from evalkit.documents import Reader
from evalkit.documents.evidence import paged_texts
from evalkit.documents.formats import format_of
from evalkit.documents.pages import scan_warnings
from evalkit.documents.quote_finder import QuoteFinder
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import INTERRUPTED, stopping_on_signals
from evalkit.engine.job import session_for
from evalkit.engine.notes import Notes
from evalkit.engine.plan import Plan
from evalkit.errors import BAD_INPUT, DONE, INCOMPLETE, ConfigError, Stopped, some
from evalkit.generation.author import Author
from evalkit.generation.excerpts import Library
from evalkit.generation.generator import Generator
from evalkit.generation.history import history_path, read_history, write_history
from evalkit.generation.outcome import Generated, kinds_of, mean_copied_share
from evalkit.generation.records import Dropped
from evalkit.generation.settings import USUAL_SIZE
from evalkit.generation.sheet import COLUMNS, GoldenSheet, read_rows
from evalkit.models import Model
from evalkit.progress import printable, say
from evalkit.secrets import redact
from evalkit.settings import relative_path
from evalkit.store.attempts import AttemptLog
from evalkit.store.files import digest, hash_file, write_json
from evalkit.store.journal import Journal
from evalkit.store.state import State
from evalkit.text.figures import money
from evalkit.views.generation import generation_blocks
from evalkit.views.golden_sheet import write_golden_sheet
from evalkit.views.text import terminal
from evalkit.workflows.prepare import show_plan
from evalkit.workflows.result import RunResult, command_line

REPORT = "generation.json"


@dataclass(frozen=True)
class _Work:
    table: Table  # its path is the sheet
    author: Author
    sheet: GoldenSheet
    generator: Generator
    notes: Notes
    sheet_hash: str | None  # as it was read


def _hash_of(path: Path) -> str | None:
    return hash_file(path) if path.exists() else None


def _models(experiment: Experiment) -> dict[str, Model]:
    """The writer and the checker, by their sections."""
    assert experiment.generate
    models = experiment.all_models()
    return {name: models[name] for name in ("model", experiment.generate.checker)}


def _preflight(experiment: Experiment) -> None:
    for section, model in _models(experiment).items():
        try:
            model.preflight()
        except ConfigError as error:
            raise ConfigError(
                f"{error} With no key, model=extractive makes fill-the-gap questions."
            ) from None
        if experiment.run.batch and model.generates and not model.batch_api():
            raise model.no_batches(section)


async def _prepare(experiment: Experiment, session: Session) -> _Work:
    table, settings, notes = experiment.benchmark, experiment.generate, Notes(State())
    assert settings
    if not isinstance(table, Table) or not table.documents:
        raise ConfigError("generate takes its documents from its first argument. Drop benchmark=...")
    writer, checker = (_models(experiment)[name] for name in ("model", settings.checker))
    if not writer.generates and settings.mix.keys().isdisjoint(("fact", "table")):
        raise ConfigError(
            f"{writer.name} makes only the kinds fact and table. Choose a language model with model=..."
        )
    out, loading = table.path[0], Loading(session.store)
    sheet_hash, rows, history = _hash_of(out), read_rows(out, table.encoding, table.sheet), read_history(out)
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
    conditions = digest(
        corpus.fingerprint, writer.name, checker.name, settings.model_dump(exclude={"n", "tries"})
    )
    if history.conditions != conditions:
        history.conditions, history.tried, history.dropped = conditions, {}, {}
    history.n = settings.n or history.n or USUAL_SIZE
    author = Author(settings, library, writer, checker, session)
    generator = Generator(author, sheet, history.n, table.seed)
    return _Work(table, author, sheet, generator, notes, sheet_hash)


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


async def _plan(experiment: Experiment, work: _Work) -> tuple[Plan, str]:
    session, generator = work.author.session, work.generator
    if not (tasks := generator.next_wave()):
        return {}, "There is nothing to write."
    models = _models(experiment).values()
    for model in models:
        for warning in (*await model.connect(session, set()), *model.unsent_settings()):
            work.notes.warn(warning)
    if session.attempts.awaited:
        await collect_earlier_batches(
            session, {api.fingerprint: api for m in models if (api := m.batch_api())}
        )
    if not any(model.generates for model in models):
        return {}, "No model is called, so it is free."
    lines = work.author.estimate(tasks)
    unpaid = sum(line.calls for line in lines.values())
    likely = sum(max(line.likely_usd, line.low_usd) for line in lines.values())
    is_priced = unpaid and not any(line.unpriced for line in lines.values())
    per_try = (
        likely * sum(line.calls + line.paid for line in lines.values()) / unpaid / len(tasks)
        if is_priced
        else None
    )
    cost = f", which would cost about {money(per_try * generator.tries_left)}" if per_try else ""
    return lines, (
        f"That is one try at each of {len(tasks):,} questions. A dropped one is tried again, up to "
        f"{generator.tries_left:,} tries in all (generate.tries){cost}. run.budget_usd caps it."
    )


async def plan(experiment: Experiment) -> tuple[Plan, str]:
    async with session_for(experiment, planned_keys=set()) as session:
        return await _plan(experiment, await _prepare(experiment, session))


async def run(experiment: Experiment, directory: Path, run_with: list[str]) -> RunResult:
    """Fill the sheet. One that the budget or Ctrl-C stops is saved with the questions that it has."""
    _preflight(experiment)
    with (
        closing(Journal(directory / "calls.jsonl")) as journal,
        closing(AttemptLog(directory, journal.entries)) as attempts,
    ):
        cap = experiment.run.budget_usd
        async with session_for(
            experiment, journal, None if cap is None else Budget(cap, attempts), attempts
        ) as session:
            work = await _prepare(experiment, session)
            filling = asyncio.create_task(_plan_and_fill(experiment, work))
            with stopping_on_signals(session, filling):
                try:
                    await filling
                except (Stopped, asyncio.CancelledError) as stop:
                    session.stop(str(stop) or INTERRUPTED)
            _save(work, directory)
            return _result(work, directory, run_with)


async def _plan_and_fill(experiment: Experiment, work: _Work) -> None:
    lines, sentence = await _plan(experiment, work)
    if lines:
        show_plan(lines)
        say(sentence)
    await work.generator.fill()


def _save(work: _Work, directory: Path) -> None:
    out, sheet = work.table.path[0], work.sheet
    if _hash_of(out) != work.sheet_hash:
        raise Stopped(f"{out} was edited meanwhile, so it was left as it is. Going on buys nothing again.")
    if not (sheet.added or sheet.rows):  # an empty sheet would only replace a useful one
        return
    if sheet.is_changed:
        if out.exists():
            copy = shutil.copyfile(out, directory / f"before-{str(work.sheet_hash)[:8]}{out.suffix}")
            work.notes.state.notes.append(f"The sheet as it was is kept in {copy}.")
        write_golden_sheet(out, COLUMNS, sheet.rows)
    write_history(out, sheet.history)


def _closing_notes(work: _Work) -> Iterator[str]:
    author, generator, sheet = work.author, work.generator, work.sheet
    if sheet.unverified:
        yield f"These rows were kept, though a quote of theirs is in no readable document: {some(sheet.unverified, 10)}."
    if sheet.added and not author.writer.generates:
        yield f"{author.writer.name} makes only the kinds fact and table. The others need a language model."
    if sheet.added and not author.checker.generates:
        yield "No model checked that the quotes answer the questions, or that the documents are needed."
    for reason, times in Counter(failure.reason for failure in author.failures).most_common(3):
        yield f"{times:,} calls failed: {reason[:300]}"
    if sheet.history.dropped.get(Dropped.CUT_OFF):
        yield "Some replies were cut off. Raise model.max_tokens."
    have = sheet.counts()
    for kind, reason in generator.given_up.items():
        if have[kind] < generator.wanted[kind]:
            yield f"There are {have[kind]:,} of {generator.wanted[kind]:,} {kind} questions: {reason}."


def _shortfall(work: _Work) -> str | None:
    generator = work.generator
    if not generator.missing or work.author.session.stopped:
        return None
    if generator.tries_left:
        return f"It is {generator.missing:,} short of --n: {'; '.join(dict.fromkeys(generator.given_up.values()))}."
    return f"It is {generator.missing:,} short of --n: its tries are used up. Raise generate.tries, or choose a stronger model."


def _run_command(work: _Work, run_with: list[str]) -> str:
    paths = {"path": work.table.path[0], "documents": work.table.documents or Path()}
    near = {
        key: path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        for key, path in paths.items()
    }
    language = work.author.library.language
    return command_line(
        "+benchmark=table",
        *(f"benchmark.{key}={path_value(path)}" for key, path in near.items()),
        *run_with,
        *([] if language == "en" else [f"system.language={language}"]),
    )


def _result(work: _Work, directory: Path, run_with: list[str]) -> RunResult:
    author, sheet, history, session = work.author, work.sheet, work.sheet.history, work.author.session
    spending, deleted, shortfall = session.attempts.total(), sheet.deleted, _shortfall(work)
    stopped = session.stopped if work.generator.missing else None
    if stopped and stopped != INTERRUPTED and session.budget and session.budget.is_reached:
        stopped = session.budget.why_reached()  # the calls in flight have been billed since
    found = Generated(
        sheet=relative_path(work.table.path[0], Path.cwd()),
        writer=author.name,
        wanted=history.n or 0,
        questions=len(sheet.rows),
        added=sheet.added,
        missing=work.generator.missing,
        deleted=deleted,
        replaced=sheet.replaced,
        kinds=kinds_of(sheet),
        documents=len(author.library.by_document),
        documents_covered=len({row.source for name, row in history.rows.items() if name not in deleted}),
        tried=sum(history.tried.values()),
        dropped=history.dropped,
        copied_words=mean_copied_share(sheet, author.library.language),
        calls=len(session.journal.entries),
        spent_usd=spending.spent_usd,
        assumed_usd=spending.assumed_usd,
        notes=[redact(note) for note in (*work.notes.state.notes, *_closing_notes(work), shortfall) if note],
        stopped=stopped and redact(stopped),
        command=_run_command(work, run_with),
    )
    write_json(directory / REPORT, found)
    text = terminal(generation_blocks(found))
    text += f"\n\nTo run it:\n{printable(found.command)}" if found.questions else ""
    status = INCOMPLETE if stopped else DONE if sheet.rows else BAD_INPUT
    return RunResult(directory, status, text, found.stopped)
