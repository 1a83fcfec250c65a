"""When a run's comparisons are settled."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from evalkit.stats.intervals import ALPHA
from evalkit.stats.sequential import ConfidenceSequence
from evalkit.store.state import EarlyStop, SequentialInterval, SequentialPair

# One case: its weight and, for each arm that it applies to, its score when answered and with failures as wrong.
Observation = tuple[float, Mapping[str, tuple[float | None, float]]]


class StoppingRule:
    """A pair is settled when both views name the same winner, or both lie inside the margin."""

    def __init__(
        self, pairs: Sequence[tuple[str, str]], heaviest: float, margin: float | None, lowest: float = 0.0
    ) -> None:
        """Scores lie between `lowest` and 1."""
        self._margin, span = margin, 1 - lowest
        self._pairs = {
            pair: [ConfidenceSequence(-span, span, heaviest, ALPHA / len(pairs)) for _ in range(2)]
            for pair in pairs
        }
        self._arms = {arm: ConfidenceSequence(lowest, 1, heaviest, ALPHA) for pair in pairs for arm in pair}

    def add(self, cluster: Sequence[Observation]) -> None:
        def feed(sequence: ConfidenceSequence, scored: list[tuple[float, float]]) -> None:
            sequence.add(sum(weight * value for weight, value in scored), sum(weight for weight, _ in scored))

        for arm, sequence in self._arms.items():
            feed(
                sequence,
                [(w, value) for w, scores in cluster if (value := scores.get(arm, (None,))[0]) is not None],
            )
        for (a, b), views in self._pairs.items():
            both = [
                (weight, scores[a], scores[b]) for weight, scores in cluster if a in scores and b in scores
            ]
            feed(views[0], [(w, x[0] - y[0]) for w, x, y in both if x[0] is not None and y[0] is not None])
            feed(views[1], [(w, x[1] - y[1]) for w, x, y in both])

    def _outcome(
        self, views: list[ConfidenceSequence]
    ) -> Literal["a_better", "b_better", "within_margin"] | None:
        sides = {view.side_of_middle() for view in views}
        if sides in ({1}, {-1}):
            return "a_better" if sides == {1} else "b_better"
        if self._margin and all(max(map(abs, view.interval())) <= self._margin for view in views):
            return "within_margin"
        return None

    @property
    def is_settled(self) -> bool:
        return self.settles(self._pairs)

    def settles(self, pairs: Iterable[tuple[str, str]]) -> bool:
        return all(self._outcome(self._pairs[pair]) for pair in pairs)

    def results(self) -> EarlyStop:
        """Each arm's interval, and each pair's outcome, as they stand."""
        arms = {arm: SequentialInterval(*sequence.interval()) for arm, sequence in self._arms.items()}
        pairs = [
            SequentialPair(
                self._outcome(views), [SequentialInterval(*view.interval(), view.p_value()) for view in views]
            )
            for views in self._pairs.values()
        ]
        return EarlyStop(self.is_settled, self._margin, arms, pairs)
