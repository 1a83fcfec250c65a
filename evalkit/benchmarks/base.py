"""What all benchmarks share: selection, missing documents, clusters and the prompt."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from msgspec.structs import replace
from pydantic import Field

from evalkit.benchmarks.document_names import DocumentNames
from evalkit.benchmarks.files import first_existing
from evalkit.calls import RetryPolicy
from evalkit.calls.download import download
from evalkit.documents.formats import PDF, format_of
from evalkit.errors import Caution, ConfigError, some, suggest
from evalkit.plugins import wrong_result
from evalkit.records import Case, Corpus, Document, Gold, Question
from evalkit.settings import Component, Names, ScoringOnly, UserPath
from evalkit.store.data import Store
from evalkit.store.files import digest, file_sha256
from evalkit.text.cells import header_key
from evalkit.text.templates import question_values, render
from evalkit.text.words import fold

REVISIONS = "revisions"
"""The fact that has each fetched document's revision. It is long, so only report.json and state.json list it."""

_CONTEXT_WORD = re.compile(
    r"\b(?:the|these|this|its|provided|given|attached|from|on) (?:\w+ )?"
    r"(?:document|context|passage|excerpt|source|snippet|pdf|knowledge base)s?\b"
    r"|\b(?:text|information|material) (?:above|provided|given)\b"
    r"|\b(?:above|provided|given) (?:text|information|material)\b",
    re.IGNORECASE,
)
# In any language, a prompt tells the model to abstain with these words. That is fair if it asks what the model knows.
_ABSTENTION = re.compile(r"not answerable", re.IGNORECASE)
_KNOWING = re.compile(r"\b(?:know|unsure|uncertain)\b", re.IGNORECASE)


class NotReady(Exception):
    """Loading would have to download or build something."""


@dataclass
class Loading:
    """What a benchmark is given while it loads: a way to download, and places to say what it found and skipped."""

    store: Store
    policy: RetryPolicy = field(default_factory=RetryPolicy)
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # a `Caution` among them stands beside the verdict
    omitted: dict[str, str] = field(default_factory=dict)  # files that were not read, with the reason
    questions: dict[str, str] = field(default_factory=dict)  # all of them by id, before any is filtered out
    gold_columns: list[tuple[Path, str]] = field(default_factory=list)  # where a table has its answers
    document_names: DocumentNames | None = None  # the user's own documents, if the benchmark has them

    read_only: bool = False  # only see whether all is there
    document_files: dict[str, Path] = field(default_factory=dict)  # the files of `document_names`
    needs_answers: bool = True  # False if the primary metric can do without gold answers

    def dropped(self, kind: str, count: int, reason: str) -> None:
        """Report that `count` cases were left out."""
        self.facts[f"dropped_{kind}"] = count
        if count:
            self.notes.append(Caution(f"{count:,} cases were left out as {kind}: {reason}."))

    def about_to(self, action: str) -> None:
        """Call it before slow work, which `evalkit status` only reports and does not do."""
        if self.read_only:
            raise NotReady(f"it has yet to {action}")

    def fetch(self, url: str, *name: str, checksum: str | None = None) -> Path:
        """Download a file into the data store under `name`, unless it is there, and return its path."""
        target = self.store.path("downloads", *name)
        if not target.exists():
            self.about_to(f"download {url}")
        return download(url, target, self.policy, checksum)


def corpus_of(documents: Iterable[Document]) -> Corpus:
    """Make a corpus of documents that fit in memory. Its fingerprint follows their ids and content."""
    listed = list(documents)
    contents = [(d.id, d.title, file_sha256(d.path) if d.path else d.text) for d in listed]
    files = {document.id: document.path for document in listed if document.path}
    pdfs = {name: path for name, path in files.items() if format_of(path) is PDF}
    others = {name: path for name, path in files.items() if name not in pdfs}
    return Corpus(digest(contents), lambda: listed, pdfs, others)


def seeded_order(seed: int, name: str) -> str:
    """A sort key that is the same on any machine, and whatever else is in the list."""
    return digest(seed, name)


class Benchmark(Component):
    """A source of cases, and of the documents that they are about.

    Give `cases` and, if there are documents, `corpus`; every other method is optional. Each field is a
    validated config key. Return every case, with ids that stay the same from run to run: filtering,
    sampling and the prompt are applied afterwards. For a bad file, raise `ConfigError` and name the fix.

        class Faq(Benchmark):
            def cases(self, loading):
                rows = json.loads(self.path.read_text(encoding="utf-8"))
                return [Case(Question(row["id"], row["question"]), Gold((row["answer"],))) for row in rows]

            def corpus(self, cases, loading):
                return corpus_of(Document(pdf.name, path=pdf) for pdf in sorted(self.path.parent.glob("*.pdf")))
    """

    name: str
    """The benchmark's name, which appears in the report and in the run folder's path."""
    path: UserPath | None = None
    """A local copy of the dataset, so that nothing is downloaded."""
    limit: int | None = Field(None, ge=1)
    """Run only a random sample of this many cases."""
    seed: int = 0
    """The seed of the random sample and of the order of the cases."""
    where: dict[str, Names | bool] = {}
    """Keep only the cases whose slice, column, `id` or `document` has this value, or one of a list of values."""
    missing_documents: Literal["error", "skip"] = "error"
    """Whether a case whose document is missing stops the run or is skipped."""
    match_documents: ScoringOnly[Literal["auto", "exact", "name"]] = "auto"
    """How the system's document ids are matched to the gold's: as written (`exact`), or by file name (`name`)."""
    cluster: ScoringOnly[str] = "auto"
    """What groups related cases in the statistics: `auto` (document or conversation), `none`, or a field's name."""
    prompt: str | None = None
    """A Jinja template of what is asked, which can use `question`, `options`, `closed_book` and the inputs."""
    checks: ScoringOnly[dict[str, dict[str, Any] | None]] = {}
    """Rules that each reply must meet, by name; each of them becomes a metric."""
    write_back: ScoringOnly[dict[str, str]] = {}
    """Which column of `results.xlsx` gets the `answer`, a metric or a field of the response."""
    scorers: ScoringOnly[dict[str, dict[str, Any] | str | None]] = {}
    """What is measured, by name: a scorer's `_target_` with its settings, or your function as `module:function`."""
    metric: ScoringOnly[str | None] = None
    """The primary metric when arms answer: a metric's name, or your function as `module:function`."""
    retrieval_metric: ScoringOnly[str | None] = None
    """The primary metric when arms only rank passages."""
    top_k: int = Field(10, ge=1)
    """How many passages are retrieved by a system that sets no `top_k` of its own."""

    def cases(self, loading: Loading) -> Iterable[Case]:
        """Read all of the benchmark's cases. Use `loading` to download files and to report what was skipped."""
        raise ConfigError(
            f"{type(self).__name__} has no `cases(self, loading)`. Add one that returns its cases."
        )

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        """The documents for the selected cases. It is called only if an arm or the gold's quotes need them."""
        return corpus_of([])

    def sources(self) -> list[Path]:
        """The user's own files or folders that the cases come from."""
        return [self.path] if self.path else []

    def usual_metric(self) -> str | None:
        """The primary metric of arms that answer, if none is set and a scorer gives this one."""
        return None

    def shows_images(self) -> bool:
        """True if questions come with images, which the models that answer must then take."""
        return False

    def usual_retrieval_metric(self) -> str | None:
        """The primary metric of arms that only rank, unless one is set. By default, the first scorer's first."""
        return None

    def template(self) -> str:
        """The Jinja template that turns a question into its prompt."""
        return self.prompt or "{{ question }}"

    def dataset_file(self, loading: Loading, url: str, name: str, checksums: dict[str, str]) -> Path:
        """Find a file of the dataset in the local copy at `path` or, without one, download it from `url`."""
        if self.path:
            return first_existing(self.path, name)
        address = f"{url}/{quote(name)}"
        return loading.fetch(address, digest(url)[:12], name, checksum=checksums.get(name))

    def absent(self, cases: list[Case], loading: Loading) -> set[str]:
        """The ids of those of the cases' documents that a local copy lacks."""
        return set()

    def sample(self, cases: list[Case], loading: Loading) -> list[Case]:
        """Choose `limit` cases by the seed. A conversation stays whole."""
        if self.limit is None or self.limit >= len(cases):
            return cases
        units = Counter(case.unit for case in cases)
        chosen, count = set(), 0
        for unit in sorted(units, key=lambda name: seeded_order(self.seed, name)):
            if count < self.limit:
                chosen.add(unit)
                count += units[unit]
        return [case for case in cases if case.unit in chosen]

    def select(self, loading: Loading, needs_documents: bool) -> list[Case]:
        """The cases to ask: read, filtered, sampled, and given their prompts and clusters."""
        for source in (source for source in self.sources() if not source.exists()):
            raise ConfigError(f"benchmark.path: {source} does not exist.")
        cases = self._checked(self.cases(loading))
        loading.facts["available"] = len(cases)
        if repeated := [name for name, count in Counter(case.id for case in cases).items() if count > 1]:
            raise ConfigError(f"Case ids must be unique, but '{repeated[0]}' is given more than once.")
        loading.questions = {case.id: case.question.text for case in cases}
        for key, wanted in self.where.items():
            cases = _filtered(cases, key, [str(wanted)] if isinstance(wanted, bool) else wanted)
        if self.missing_documents == "skip":
            cases = self._with_documents(cases, loading)
        cases = self.sample(cases, loading)
        if needs_documents and self.missing_documents == "error":
            self._with_documents(cases, loading)
        if not cases:
            advice = "No case is left to ask. Check benchmark.path and the benchmark's filters."
            raise ConfigError(" ".join([advice, *loading.notes]))
        if self.cluster not in ("auto", "none"):
            _require_field(cases, self.cluster, "benchmark.cluster")
        template = self.template()
        return [self._finish(case, template) for case in cases]

    def _checked(self, returned: Iterable[Case]) -> list[Case]:
        wanted = 'a list such as [Case(Question("q1", "Why?"), Gold(("Because.",)))]'
        if not isinstance(returned, Iterable):
            raise wrong_result(self, "cases", returned, wanted)
        cases = list(returned)
        for case in cases:
            has_records = (
                isinstance(case, Case) and isinstance(case.question, Question) and isinstance(case.gold, Gold)
            )
            if not (has_records and isinstance(case.id, str) and isinstance(case.gold.answers, tuple | list)):
                raise wrong_result(self, "cases", case, wanted)
        return cases

    def _with_documents(self, cases: list[Case], loading: Loading) -> list[Case]:
        needed = {name for case in cases for name in case.question.scope}
        absent = self.absent(cases, loading)
        if not absent:
            return cases
        kept = [case for case in cases if absent.isdisjoint(case.question.scope)]
        problem = f"{len(absent)} of {len(needed)} PDFs are missing"
        if self.missing_documents == "error":
            raise ConfigError(
                f"{problem} from {self.path} ({some(sorted(absent))}). "
                f"Add them, or run only the cases that have theirs with benchmark.missing_documents=skip."
            )
        loading.facts["skipped_for_missing_documents"] = len(cases) - len(kept)
        loading.notes.append(Caution(f"{problem}, so {len(cases) - len(kept)} cases were left out."))
        return kept

    def _finish(self, case: Case, template: str) -> Case:
        question = case.question
        if self.cluster == "auto":
            cluster = case.cluster or question.conversation or "|".join(question.scope) or None
        else:
            cluster = None if self.cluster == "none" else "|".join(_values(case, self.cluster)) or None
        return replace(case, question=_with_prompt(question, template, closed_book=False), cluster=cluster)

    def closed_book(self, question: Question) -> Question:
        """The question as it is put to a model that is given no document."""
        template = self.template()
        return _with_prompt(question, template, closed_book=True) if "closed_book" in template else question

    def presumed_context(self, question: Question) -> str | None:
        """The words by which the prompt presumes a context, if a closed-book arm is sent those words too."""
        template = self.template()
        blank = Question("", "", inputs=dict.fromkeys(question.inputs or (), ""))
        try:
            text = _with_prompt(blank, template, closed_book=True).prompt
        except ConfigError:  # it looks inside a value, so it cannot be filled with blanks
            text = _with_prompt(replace(question, text=""), template, closed_book=True).prompt
        found = _CONTEXT_WORD.search(text)
        if not (found or "closed_book" in template or _KNOWING.search(text)):
            found = _ABSTENTION.search(text)
        return found[0] if found else None


def _with_prompt(question: Question, template: str, closed_book: bool) -> Question:
    values = {"closed_book": closed_book, **question_values(question)}
    return replace(question, prompt=render(template, values, "benchmark.prompt").strip())


def _fields(case: Case) -> dict[str, Any]:
    question = case.question
    fixed = {"id": case.id, "document": list(question.scope), "conversation": question.conversation}
    fields = {
        **(case.row or {}),
        **(case.gold.fields or {}),
        **(question.inputs or {}),
        **(case.slices or {}),
        **fixed,
    }
    return {header_key(name): value for name, value in fields.items()}


def _values(case: Case, key: str) -> list[str]:
    value = _fields(case).get(header_key(key))
    return [] if value is None else [str(item) for item in value] if isinstance(value, list) else [str(value)]


def _require_field(cases: list[Case], key: str, where: str) -> None:
    known = {name for case in cases for name in _fields(case)}
    if cases and header_key(key) not in known:
        raise ConfigError(f"{where}: the cases have no field '{key}'. {suggest(key, known)}")


def _filtered(cases: list[Case], key: str, wanted: list[str]) -> list[Case]:
    _require_field(cases, key, "benchmark.where")
    present = {fold(value): value for case in cases for value in _values(case, key)}
    for value in wanted:
        if fold(value) not in present:
            raise ConfigError(
                f"benchmark.where.{key}: no case has '{value}'. {suggest(value, present.values())}"
            )
    folded = set(map(fold, wanted))
    kept = {case.unit for case in cases if not folded.isdisjoint(map(fold, _values(case, key)))}
    return [case for case in cases if case.unit in kept]
