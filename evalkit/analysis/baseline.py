"""A baseline: per-case scores and no replies, small enough to commit."""

from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from evalkit.analysis.samples import Sample, Samples
from evalkit.errors import ConfigError
from evalkit.records import Case, Metric
from evalkit.scoring.evidence import EVIDENCE_METRICS
from evalkit.store.files import digest, write_file
from evalkit.store.run_folder import Run
from evalkit.store.state import FORMAT, Grading, check_format


class Result(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    """One arm's result on one case."""

    score: float | None
    failed: float  # the share of its repeats
    coverage: float = 1.0  # the share of its repeats that the metric applies to, if it applies to any

    def as_stored(self) -> list[float | None]:
        return [self.score, self.failed] if self.coverage == 1 else [self.score, self.failed, self.coverage]


class Baseline(msgspec.Struct):
    """The contents of a baseline file."""

    format: int
    benchmark: str
    metric: str
    arms: list[str]
    # By id: a fingerprint of question and gold, then each arm's result.
    cases: dict[str, tuple[str, list[Result]]]
    grading: Grading | None = None
    corpus: str | None = None  # its fingerprint, if the run read one

    @property
    def marks(self) -> dict[str, str]:
        """As `case_marks` gives them for a run."""
        return {name: mark for name, (mark, _) in self.cases.items()}

    def follow_renamed(self, now: "Baseline") -> None:
        """Give unchanged cases the ids that they have in `now`. Rows with no id are renumbered when one is added."""
        marks = [Counter(mark for mark, _ in side.cases.values()) for side in (self, now)]
        names = {mark: name for name, (mark, _) in now.cases.items() if marks[0][mark] == marks[1][mark] == 1}
        taken = set(names.values())
        others = {
            f"was {name}" if name in taken else name: case
            for name, case in self.cases.items()
            if case[0] not in names
        }
        self.cases = others | {names[case[0]]: case for case in self.cases.values() if case[0] in names}

    def sample(self, arm: str, ids: list[str], metric: Metric) -> tuple[Sample, np.ndarray]:
        """The arm's scores on these cases, and the share of failures on each."""
        results = (self.cases[name][1][self.arms.index(arm)] for name in ids)
        cells = np.array([msgspec.structs.astuple(result) for result in results], dtype=float)
        answered, values, failed = ~np.isnan(cells[:, 0]), np.nan_to_num(cells[:, 0]), cells[:, 1]
        applies = (answered | (failed > 0)).astype(float)
        views = (values, answered.astype(float), values * (1 - failed) + metric.lowest * failed, applies)
        return Sample(ids, *views, None, None, metric, coverage=applies * cells[:, 2]), failed


def _fingerprint(case: Case, metric: str) -> str:
    gold = case.gold if metric in EVIDENCE_METRICS else case.gold.without_quotes()
    return digest(case.question.text, case.question.options, gold, *case.question.images)[:8]


def case_marks(run: Run) -> dict[str, str]:
    """A fingerprint of each case's question and gold, by its id."""
    return {case.id: _fingerprint(case, run.state.primary) for case in run.cases}


def same_cases(ours: dict[str, str], theirs: dict[str, str]) -> dict[str, str]:
    """Of two runs' `case_marks`: for each of our cases that they have unchanged, their id for it."""
    our_counts, their_counts = Counter(ours.values()), Counter(theirs.values())
    their_ids = {mark: name for name, mark in theirs.items() if our_counts[mark] == their_counts[mark] == 1}
    return {
        name: their_ids.get(mark, name)
        for name, mark in ours.items()
        if mark in their_ids or theirs.get(name) == mark
    }


def baseline_of(run: Run) -> Baseline:
    """A run's scores on its primary metric, rounded as a baseline file holds them."""
    state, samples = run.state, Samples(run)
    if state.early_stop:
        raise ConfigError(
            f"{run.path} used run.stop_early, so its cases were chosen by its scores. Gate on a whole run."
        )
    columns = []
    for arm in state.arms:
        sample = samples.of(arm, state.primary)
        failed = (
            samples.tables[arm].select(pl.col("status") == "failed").to_numpy().reshape(len(run.cases), -1)
        )
        scores = [
            round(v, 6) if w else None for v, w in zip(sample.values.tolist(), sample.weights, strict=True)
        ]
        cells = zip(
            scores, failed.mean(axis=1).round(6).tolist(), sample.measured.round(6).tolist(), strict=True
        )
        columns.append([Result(score, share, coverage or 1.0) for score, share, coverage in cells])
    cases = {
        case.id: (_fingerprint(case, state.primary), [column[n] for column in columns])
        for n, case in enumerate(run.cases)
    }
    return Baseline(
        FORMAT, state.benchmark, state.primary, list(state.arms), cases, state.grading, state.corpus
    )


def write_baseline(path: Path, baseline: Baseline) -> None:
    """Write one case on each line, so that a diff shows what changed."""
    encode = msgspec.json.encode
    head = encode(
        {name: value for name, value in msgspec.structs.asdict(baseline).items() if name != "cases"}
    )
    lines = (
        encode(name) + b":" + encode([mark, [result.as_stored() for result in results]])
        for name, (mark, results) in sorted(baseline.cases.items())
    )
    write_file(path, head[:-1] + b',"cases":{\n' + b",\n".join(lines) + b"\n}}\n")


def read_baseline(path: Path) -> Baseline:
    """Read a baseline file, or raise `ConfigError`."""
    advice = f"Write one with: evalkit baseline DIR {path}"
    if not path.exists():
        raise ConfigError(f"{path} does not exist. {advice}")
    try:
        stored = msgspec.json.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"), type=dict)
        check_format(stored.get("format", FORMAT), path)
        return msgspec.convert(stored, Baseline)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not a baseline file ({error}). {advice}") from None
