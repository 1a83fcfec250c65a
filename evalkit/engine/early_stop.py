"""`run.stop_early`: ending a run as soon as its comparisons are settled."""

from collections import Counter

from evalkit.engine.job import Job
from evalkit.errors import ConfigError
from evalkit.records import Case
from evalkit.store.scores import PENDING, Outcome, Outcomes


class EarlyStopMonitor:
    """Gives the stopping rule each finished cluster in the run's own order, so fast replies cannot bias it."""

    def __init__(self, job: Job, outcomes: Outcomes) -> None:
        from evalkit.stats.stopping import StoppingRule

        state = job.state
        metric = state.metrics[state.primary]
        if not state.pairs or not metric.share:
            raise ConfigError("run.stop_early needs a scenario that compares arms, on a metric from 0 to 1.")
        if metric.undecided_in:
            raise ConfigError(
                f"run.stop_early cannot settle {state.primary} while replies are undecided. Add judge=correctness."
            )
        self._job, self._outcomes = job, outcomes
        self._clusters = [
            [case for conversation in cluster for case in conversation] for cluster in job.clusters
        ]
        group = {case.id: str((case.slices or {}).get(metric.groups or "")) for case in job.dataset.cases}
        sizes = Counter(group.values())
        self._weights = {name: 1 / sizes[label] for name, label in group.items()}
        heaviest = max(sum(self._weights[case.id] for case in cluster) for cluster in self._clusters)
        self._rule = StoppingRule(state.pairs, heaviest, job.experiment.run.stop_margin, metric.lowest)
        self._used = 0
        self._unlike: set[tuple[str, str]] = set()  # the pairs whose arms have sent different requests
        self.is_settled = False

    def advance(self) -> None:
        """Take in the clusters that are now fully scored, and update `is_settled`."""
        while not self.is_settled and self._used < len(self._clusters):
            cluster = self._clusters[self._used]
            if any(
                own.get(case.id, PENDING) is PENDING for case in cluster for own in self._outcomes.values()
            ):
                return
            self._rule.add([(self._weights[case.id], self._scores(case)) for case in cluster])
            self._used += 1
            self._unlike |= {pair for pair in self._job.state.pairs if self._requests_differ(pair, cluster)}
            # Arms that send the same requests have no gap to find, so they do not hold the run up.
            self.is_settled = bool(self._unlike) and self._rule.settles(self._unlike)

    def _requests_differ(self, pair: tuple[str, str], cluster: list[Case]) -> bool:
        for case in cluster:
            entries = [self._job.answers.get(arm, case.id, 0) for arm in pair]
            keys = [entry.reply.request_key for entry in entries if entry and entry.reply]
            if len(keys) == 2 and (keys[0] != keys[1] or None in keys):
                return True
        return False

    def _scores(self, case: Case) -> dict[str, tuple[float | None, float]]:
        state, found = self._job.state, {}
        for arm in state.arms:
            scores = [
                self._outcomes[arm, repeat][case.id].scores.get(state.primary)
                for repeat in range(state.repeats)
            ]
            if applicable := [score.value for score in scores if score]:
                values = [value for value in applicable if value is not None]
                strict = sum(values) + state.metrics[state.primary].lowest * (len(applicable) - len(values))
                found[arm] = (sum(values) / len(values) if values else None, strict / len(applicable))
        return found

    def conclude(self) -> None:
        """Record what the rule found. Cases past the stop are marked as skipped, even if they were answered."""
        state = self._job.state
        state.early_stop = self._rule.results()
        state.early_stop.settled = self.is_settled
        state.early_stop.cases = sum(map(len, self._clusters[: self._used]))
        skipped = Outcome("skipped")
        for case in (case for cluster in self._clusters[self._used :] for case in cluster if self.is_settled):
            for own in self._outcomes.values():
                own[case.id] = skipped
