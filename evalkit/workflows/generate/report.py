"""How a pass of `evalkit generate` ended: its counts, its notes, and the command that runs its sheet."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from evalkit.config.overrides import path_value
from evalkit.engine.interrupts import INTERRUPTED
from evalkit.errors import BAD_INPUT, DONE, INCOMPLETE, some
from evalkit.generation.outcome import Generated, kinds_of, mean_copied_share
from evalkit.generation.records import Dropped
from evalkit.progress import printable
from evalkit.secrets import redact
from evalkit.settings import relative_path
from evalkit.store.files import write_json
from evalkit.views.generation import generation_blocks
from evalkit.views.terminal import terminal
from evalkit.workflows.generate.setup import Work
from evalkit.workflows.result import RunResult, command_line

REPORT = "generation.json"


def _closing_notes(work: Work) -> Iterator[str]:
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


def _shortfall(work: Work) -> str | None:
    generator = work.generator
    if not generator.missing or work.author.session.stopped:
        return None
    if generator.tries_left:
        return f"It is {generator.missing:,} short of --n: {'; '.join(dict.fromkeys(generator.given_up.values()))}."
    return f"It is {generator.missing:,} short of --n: its tries are used up. Raise generate.tries, or choose a stronger model."


def _run_command(work: Work, run_with: list[str]) -> str:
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


def conclude(work: Work, directory: Path, run_with: list[str]) -> RunResult:
    """Write `generation.json`, and return what to tell the user."""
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
