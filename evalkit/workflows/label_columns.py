"""The columns of a sheet of labels: one for each judged metric, and one for an audit's outcome."""

from dataclasses import dataclass

from evalkit.analysis.judging import judge_and_rule, judged_metrics
from evalkit.records import Metric
from evalkit.scoring.verdicts import read_grade
from evalkit.store.state import State
from evalkit.systems.passages import as_number
from evalkit.text.cells import YES_OR_NO, as_flag, header_key

SHOWN = ("id", "question", "accepted answers", "reply", "passages")


@dataclass(frozen=True)
class LabelColumn:
    """A column to fill in, and the metrics that a label in it gives values to."""

    header: str
    metrics: dict[str, Metric]

    @property
    def _first(self) -> Metric:
        return next(iter(self.metrics.values()))

    @property
    def form(self) -> str:
        """What to write in it."""
        metric = self._first
        if metric.outcome:
            return f"one of: {'; '.join(str(each.outcome) for each in self.metrics.values())}"
        if not metric.share:
            return f"a grade from 0 to {metric.top_grade}" if metric.top_grade else "a number"
        return "yes or no" if metric.judges_correctness else "yes (full marks) or no"

    def read(self, label: str) -> dict[str, float]:
        """The value that a label gives to each metric. Raises ValueError for one in another form."""
        metric = self._first
        if metric.outcome:
            typed = header_key(label)
            fits = [
                n
                for n, m in self.metrics.items()
                if typed == header_key(n) or header_key(str(m.outcome)).startswith(typed)
            ]
            if len(fits) == 1:
                return {name: float(name in fits) for name in self.metrics}
        elif metric.share:
            flag = {"correct": True, "incorrect": False}.get(label.lower(), as_flag(label))
            if flag is None:
                raise ValueError(f"'{label}' is not {YES_OR_NO}")
            return dict.fromkeys(self.metrics, float(flag))
        elif (
            grade := read_grade(label, metric.top_grade) if metric.top_grade else as_number(label)
        ) is not None:
            return dict.fromkeys(self.metrics, grade)
        raise ValueError(f"'{label}' is not {self.form}")


def label_columns(state: State) -> list[LabelColumn]:
    """The run's columns, that of correctness first."""
    correctness, _ = judge_and_rule(state)
    by_header: dict[str, dict[str, Metric]] = {}
    for name in sorted(judged_metrics(state), key=lambda name: name != correctness):
        if (metric := state.metrics[name]).rivals:  # pairs have a sheet of their own
            continue
        is_taken = header_key(name) in map(header_key, (*SHOWN, "correct", "outcome"))
        own = f"{name} label" if is_taken else name
        by_header.setdefault("correct" if name == correctness else "outcome" if metric.outcome else own, {})[
            name
        ] = metric
    return [LabelColumn(header, metrics) for header, metrics in by_header.items()]
