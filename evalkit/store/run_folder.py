"""The run folder: all that is needed to resume, rescore, report and replay a run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from filelock import Timeout
from msgspec import Struct

from evalkit.errors import ConfigError, DamagedFile
from evalkit.records import Case, Entry
from evalkit.store.attempts import AttemptLog, Spending, write_spending
from evalkit.store.files import file_lock, read_json, staged, write_json
from evalkit.store.journal import Journal, read_entries
from evalkit.store.state import State, check_format

if TYPE_CHECKING:
    import polars as pl


MetricLabels = dict[str, dict[str, dict[str, float]]]
"""Labels by metric, arm and case."""


def _correctness(state: State) -> list[str]:
    """The judge's metric of correctness, if there is one."""
    return [name for name, metric in state.metrics.items() if metric.judges_correctness][:1]


class Run(Struct):
    """A run folder, opened: its state, cases, journal entries, score table and spending."""

    path: Path
    state: State
    cases: list[Case]
    entries: list[Entry]
    scores: "pl.DataFrame"
    spending: list[Spending] = []  # the rows of an arm add up to what it spent


class RunFolder:
    """The files of one run. The folder need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.experiment = path / "experiment.yaml"
        self.state = path / "state.json"
        self.journal = path / "replies.jsonl"
        self.cases = path / "cases.jsonl"
        self.labels = path / "labels.json"
        self.metric_labels = path / "metric_labels.json"  # those of judged metrics other than correctness
        self.scores = path / "scores.parquet"

    @property
    def has_replies(self) -> bool:
        return self.journal.exists() and self.journal.stat().st_size > 0

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Lock the folder, or raise `ConfigError` if another process has it."""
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

    def projects(self) -> list[Path]:
        """The project that the run was started in: one folder, or none if the run has been moved away."""
        project = (self.path / self.read_state().project).resolve()
        return [project] if project.is_dir() else []

    def write_state(self, state: State) -> None:
        write_json(self.state, state)

    def read_labels(self) -> dict[str, dict[str, bool]]:
        """A person's labels of correctness, by arm and case."""
        return read_json(self.labels) if self.labels.exists() else {}

    def read_metric_labels(self, state: State) -> MetricLabels:
        """A person's labels on every judged metric."""
        labels = read_json(self.metric_labels) if self.metric_labels.exists() else {}
        for name in _correctness(state):
            labels[name] = self.read_labels()
        return labels

    def write_metric_labels(self, state: State, labels: MetricLabels) -> None:
        others = dict(labels)
        for name in _correctness(state):
            by_arm = others.pop(name, {}).items()
            write_json(
                self.labels, {arm: {case: bool(label) for case, label in own.items()} for arm, own in by_arm}
            )
        if others:
            write_json(self.metric_labels, others)

    def read_cases(self, scores: "pl.DataFrame | None" = None) -> list[Case]:
        """The saved cases. Raises `DamagedFile` unless they are all those that were scored.

        Pass the run's `scores` if they have been read already.
        """
        try:
            cases = msgspec.json.Decoder(Case).decode_lines(self.cases.read_bytes())
        except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            raise self._damaged(self.cases) from None
        with suppress(DamagedFile):  # a rescore needs no scores
            scores = self.read_scores() if scores is None else scores
            if len(cases) < scores["case"].n_unique():
                cases = []
        if not cases:
            raise self._damaged(self.cases)
        return cases

    def read_scores(self) -> "pl.DataFrame":
        import polars as pl

        try:
            return pl.read_parquet(self.scores.read_bytes())
        except (FileNotFoundError, pl.exceptions.PolarsError):
            raise self._damaged(self.scores) from None

    def _damaged(self, file: Path) -> DamagedFile:
        remedy = f"Make it again from the saved replies: evalkit rescore {self.path}"
        if not self.experiment.exists():
            remedy = "Import the run, or merge its shards, again."
        return DamagedFile(f"{file} is cut off or damaged. {remedy}")

    def write_results(self, run: Run) -> None:
        """Write a run's cases, scores and state. Its journal is there already."""
        encode = msgspec.json.Encoder().encode
        with staged(self.cases) as draft, draft.open("wb") as file:
            file.writelines(encode(case) + b"\n" for case in run.cases)
        with staged(self.scores) as draft, draft.open("wb") as file:
            run.scores.write_parquet(file)
        self.write_state(run.state)

    def write_copy(self, run: Run) -> Run:
        """Write all of a run that was made elsewhere, such as by merging shards. Returns it at this path."""
        self.journal.unlink(missing_ok=True)
        with closing(Journal(self.journal)) as journal:
            for entry in run.entries:
                journal.append(entry)
        write_spending(self.path, run.spending)
        self.write_results(run)
        return msgspec.structs.replace(run, path=self.path)

    def read(self) -> Run:
        """Open the run. Raises `ConfigError` if it has not been scored."""
        state = self.read_state()
        if not self.scores.exists():
            raise ConfigError(f"{self.path} has no scores yet. Finish it with: evalkit resume {self.path}")
        scores, entries = self.read_scores(), read_entries(self.journal)
        spending = AttemptLog(self.path, entries, read_only=True).by_arm()
        return Run(self.path, state, self.read_cases(scores), entries, scores, list(spending.values()))
