"""The run folder: all that is needed to resume, rescore, report and replay a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from filelock import Timeout
from msgspec import Struct

from evalkit.errors import ConfigError
from evalkit.records import Case, Entry, Metric
from evalkit.store.files import digest, file_lock, read_json, write_file, write_json
from evalkit.store.journal import read_entries

if TYPE_CHECKING:
    import polars as pl

FORMAT = 1
NO_CORPUS = digest([])


def check_format(found: Any, path: Path) -> None:
    if found != FORMAT:
        raise ConfigError(f"{path} has format {found}; this evalkit reads format {FORMAT}. Upgrade evalkit.")


class Generation(Struct, frozen=True):
    """The settings that an arm's model was really sent. None: the server's default applied."""

    max_tokens: int
    temperature: float | None = None
    reasoning_effort: str | None = None


class ArmState(Struct):
    description: str = ""
    ingest_metered: bool = True  # False: its ingest happens where no cost is reported
    origin: str | None = None
    unjudged: int = 0  # replies whose verdict a resume may yet supply
    settings: dict[str, Any] = {}  # the experiment's keys that shape this arm
    facts: dict[str, Any] = {}  # what really served the arm: index, server-side ids, PDF engine
    withheld: list[str] = []  # metrics that a fault in the set-up left unmeasured
    cautions: list[str] = []  # those faults, each with its remedy
    generation: Generation | None = None  # None where evalkit does not call the model itself
    model_section: str = "model"  # the config section of that model
    unused_settings: list[str] = []  # those of `settings` that its system pays no heed to
    inapplicable: list[str] = []  # the cases that it is not asked, for want of gold evidence
    unfair_prompt: str | None = None  # how its prompt holds it back
    ingest_problems: list[str] = []  # those of its latest ingest
    # The documents with a description or summary that is cut off or missing, and a digest of what there is.
    partial_documents: dict[str, str] = {}
    corpus_changes: list[str] = []  # how its corpus changed on a server while it was being asked


class Check(Struct):
    passed: bool
    detail: str


class Grading(Struct, frozen=True):
    """What gave the primary metric its values. Scores are comparable only under the same grading."""

    rules: str  # a fingerprint of the scorer's settings, such as a rubric
    judge: str | None = None  # the model and its sampling settings, if one was asked


class Shards(Struct):
    run: str  # a fingerprint that all shards of one run share
    count: int
    present: list[int]
    merged: bool = False

    @property
    def missing(self) -> list[int]:
        return sorted(set(range(self.count)) - set(self.present))


class State(Struct):
    """`state.json`."""

    format: int = FORMAT
    project: str = "."  # the folder that the record's paths start from, relative to the run folder
    started: str = ""
    benchmark: str = ""
    scenario: str = ""
    label: str = ""
    repeats: int = 1
    primary: str = ""
    metrics: dict[str, Metric] = {}
    arms: dict[str, ArmState] = {}
    pairs: list[tuple[str, str]] = []
    fingerprints: dict[str, str] = {}
    dataset: dict[str, Any] = {}
    stages: dict[str, dict[str, Any]] = {}
    checks: dict[str, Check] = {}
    early_stop: dict[str, Any] | None = None  # with run.stop_early: intervals that are valid under stopping
    shards: Shards | None = None
    gate: dict[str, Any] = {}
    write_back: dict[str, str] = {}
    notes: list[str] = []
    renewed_notes: list[str] = []  # those of `notes` that a resume or rescore writes again if they still hold
    cautions: list[str] = []  # those of `notes` that change what a figure means
    grading: Grading | None = None
    baseline: str | None = None  # the row of a sweep that the others are compared with
    omitted: dict[str, str] = {}  # files that were not read, with the reason
    stopped: str | None = None
    versions: dict[str, str] = {}

    @property
    def corpus(self) -> str | None:
        """The fingerprint of the documents, if the run read any."""
        found = self.fingerprints.get("corpus")
        return None if found == NO_CORPUS else found


class Run(Struct):
    """A scored run, as reports see it."""

    path: Path
    state: State
    cases: list[Case]
    entries: list[Entry]
    scores: "pl.DataFrame"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.experiment = path / "experiment.yaml"
        self.state = path / "state.json"
        self.journal = path / "replies.jsonl"
        self.cases = path / "cases.jsonl"
        self.labels = path / "labels.json"
        self.scores = path / "scores.parquet"

    @property
    def has_replies(self) -> bool:
        return self.journal.exists() and self.journal.stat().st_size > 0

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        lock = file_lock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise ConfigError(f"Another process is writing {self.path}. Wait for it, or stop it.") from None
        try:
            yield
        finally:
            lock.release()

    def read_state(self) -> State:
        if not self.state.exists():
            raise ConfigError(f"{self.path} is not a run folder: it has no state.json. Look under outputs/.")
        try:
            stored = msgspec.json.decode(self.state.read_bytes(), type=dict)
            check_format(stored.get("format"), self.state)
            return msgspec.convert(stored, State)
        except msgspec.DecodeError as error:
            raise ConfigError(f"{self.state} is damaged ({error}). Replay its experiment.yaml.") from None

    def write_state(self, state: State) -> None:
        write_json(self.state, state)

    def read_labels(self) -> dict[str, dict[str, bool]]:
        """A person's labels, by arm and case."""
        return read_json(self.labels) if self.labels.exists() else {}

    def read_cases(self) -> list[Case]:
        return msgspec.json.Decoder(Case).decode_lines(self.cases.read_bytes())

    def write_cases(self, cases: list[Case]) -> None:
        write_file(self.cases, msgspec.json.Encoder().encode_lines(cases))

    def read(self) -> Run:
        import polars as pl

        state = self.read_state()
        if not self.scores.exists():
            raise ConfigError(f"{self.path} has no scores yet. Finish it with: evalkit resume {self.path}")
        scores = pl.read_parquet(self.scores.read_bytes())
        return Run(self.path, state, self.read_cases(), read_entries(self.journal), scores)
