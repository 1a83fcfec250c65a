"""`state.json`: what a run found out and recorded, besides its replies and scores."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from evalkit.errors import ConfigError
from evalkit.records import Metric
from evalkit.store.files import digest

FORMAT = 1
NO_CORPUS = digest([])


def check_format(found: Any, path: Path) -> None:
    """Refuse a file that a later release wrote in a newer format."""
    if found != FORMAT:
        raise ConfigError(f"{path} has format {found}; this evalkit reads format {FORMAT}. Upgrade evalkit.")


class Generation(Struct, frozen=True):
    """The settings that an arm's model was really sent. None: the server's default applied."""

    max_tokens: int
    temperature: float | None = None
    reasoning_effort: str | None = None


class ArmState(Struct):
    """What is known of one arm: its settings, what served it, and any fault in its set-up."""

    description: str = ""
    ingest_metered: bool = True  # False: its ingest happens where no cost is reported
    origin: str | None = None  # a fingerprint of its recording, or of a service's settings
    source_code: str | None = None  # one of the user's code behind it
    addresses: str | None = None  # one of where its calls go
    unjudged: int = 0  # replies whose verdict a resume may yet supply
    settings: dict[str, Any] = {}  # the experiment's keys that shape this arm
    facts: dict[str, Any] = {}  # what really served the arm: index, server-side ids, PDF engine
    withheld: list[str] = []  # metrics that a fault in the set-up left unmeasured
    cautions: list[str] = []  # those faults, each with its remedy
    unmatched: list[str] = []  # the locators, such as "passage pages", that cannot be held against the gold's
    page_offset: int = 0  # added to its page numbers, to put them in the gold's terms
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
    """The result of a test on a whole run."""

    passed: bool
    detail: str


class Grading(Struct, frozen=True):
    """What gave the primary metric its values. Scores are comparable only under the same grading."""

    rules: str  # a fingerprint of the scorer's settings, such as a rubric
    judge: str | None = None  # the model and its sampling settings, if one was asked


class Shards(Struct):
    """Which of a sharded run's parts a folder holds."""

    run: str  # a fingerprint that all shards of one run share
    count: int
    present: list[int]
    merged: bool = False

    @property
    def missing(self) -> list[int]:
        return sorted(set(range(self.count)) - set(self.present))


class SequentialInterval(Struct, omit_defaults=True):
    """An interval that stays valid when a run stops early and, for a difference, its p-value."""

    low: float
    high: float
    p: float | None = None


class SequentialPair(Struct):
    """What the stopping rule found for one pair of arms."""

    outcome: Literal["a_better", "b_better", "within_margin"] | None
    views: list[SequentialInterval]  # on the answered cases, then with failures as wrong


class EarlyStop(Struct):
    """What the stopping rule found, in a run with `run.stop_early`."""

    settled: bool
    margin: float | None
    arms: dict[str, SequentialInterval]
    pairs: list[SequentialPair]  # in the order of the run's pairs
    cases: int = 0  # how many it was given


class State(Struct):
    """All of `state.json`."""

    format: int = FORMAT
    project: str = "."  # the folder that the record's paths start from, relative to the run folder
    started: str = ""
    commit: str | None = None  # the project's git commit, with "-dirty" if tracked files had been changed
    overrides: list[str] = []  # those of the command that started it
    prompt: str | None = None  # the benchmark's template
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
    early_stop: EarlyStop | None = None  # with run.stop_early: intervals that are valid under stopping
    shards: Shards | None = None
    trial: Literal["search", "held_out"] | None = None  # in a tuning: the part of the cases that it runs on
    gate: dict[str, Any] = {}
    write_back: dict[str, str] = {}
    notes: list[str] = []
    renewed_notes: list[str] = []  # those of `notes` that a resume or rescore writes again if they still hold
    cautions: list[str] = []  # those of `notes` that change what a figure means
    grading: Grading | None = None
    baseline: str | None = None  # the row of a sweep that the others are compared with
    omitted: dict[str, str] = {}  # files that were not read, with the reason
    renamed_documents: dict[str, str] = {}  # systems' names for documents, and the gold's that they match
    stopped: str | None = None
    versions: dict[str, str] = {}

    @property
    def corpus(self) -> str | None:
        """The fingerprint of the documents, if the run read any."""
        found = self.fingerprints.get("corpus")
        return None if found == NO_CORPUS else found
