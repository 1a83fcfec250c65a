"""The config sections of a tuning: `tune`, which the user sets, and `trial`, which each of its jobs is given."""

from dataclasses import replace
from typing import Literal, Self

from msgspec import structs
from pydantic import Field, model_validator

from evalkit.benchmarks.dataset import Dataset
from evalkit.records import MIN_CLUSTERS, Case
from evalkit.settings import RunningOnly, Settings
from evalkit.store.files import digest

_USUAL_MARGIN = 0.02


class TuneSettings(Settings):
    """The `tune` section."""

    aim: Literal["best", "cheapest"] = "best"
    """Look for the `best` score, or for the `cheapest` setting whose score is within `margin` of the best."""
    margin: float | None = Field(None, ge=0)
    """How far under the best score the cheapest setting may be; by default 0.02, which is 2 points."""
    max_cost_per_question_usd: float | None = Field(None, ge=0)
    """The highest mean cost of a question, in dollars, without ingest and judging."""
    max_latency_p95_s: float | None = Field(None, gt=0)
    """The most seconds within which 95% of a setting's replies must arrive."""
    max_context_chars: int | None = Field(None, ge=1)
    """The most characters of passages that a setting may retrieve for any question."""
    held_out: float = Field(0.3, gt=0, lt=1)
    """The share of the clusters that the search never sees, on which the winner is then tested."""
    max_settings: int = Field(100, ge=2, le=1000)
    """The most settings to try; a larger space is sampled, evenly over each key."""
    seed: int = 0
    """The seed for choosing the held-out cases and for sampling settings."""
    arm: str | None = None
    """The arm to tune; by default, the last that has a system."""

    @model_validator(mode="after")
    def _margin_is_used(self) -> Self:
        if self.margin is not None and self.aim != "cheapest":
            raise ValueError("margin needs tune.aim=cheapest")
        return self

    @property
    def allowed_gap(self) -> float:
        """How far below the best score the cheapest setting may be."""
        return _USUAL_MARGIN if self.margin is None else self.margin


def question_key(case: Case) -> str:
    """It is equal for two cases that ask the same, whatever their ids and prompts."""
    question = case.question
    text = " ".join(question.text.casefold().split())
    return digest(
        text, question.scope, question.options, question.inputs, question.conversation, *question.images
    )[:16]


class Trial(Settings):
    """Makes a run one job of a tuning: it runs one arm, on some of the search's cases or on those held out."""

    arm: str
    """The arm that is tuned."""
    held_out: float = Field(gt=0, lt=1)
    """The share of the clusters that is held out."""
    seed: int
    """The seed for choosing the held-out cases."""
    part: Literal["search", "held_out"] = "search"
    """Whether this job runs the search's cases or the held-out ones."""
    cases: RunningOnly[int | None] = Field(None, ge=1)
    """How many cases this job runs; a larger number keeps all that a smaller one had."""

    def split(self, dataset: Dataset) -> tuple[Dataset, Dataset]:
        """The held-out cases, and the search's. Rows with the same question stay together."""
        is_clustered = self.keeps_clusters_whole(dataset)
        if len(set(map(question_key, dataset.cases))) < len(dataset.cases):
            cases = (
                case
                if case.question.conversation or (is_clustered and (case.cluster or case.question.scope))
                else structs.replace(case, cluster=question_key(case))
                for case in dataset.cases
            )
            if self.keeps_clusters_whole(regrouped := replace(dataset, cases=tuple(cases))):
                dataset, is_clustered = regrouped, True
        return dataset.split(self.held_out, self.seed, independent=not is_clustered)

    def keeps_clusters_whole(self, dataset: Dataset) -> bool:
        """With too few clusters, cases count as independent here as they do in every test."""
        return len(dataset.clusters(self.seed)) >= MIN_CLUSTERS

    def cases_of(self, dataset: Dataset) -> Dataset:
        """The cases that it runs. An early round's few are spread over all of the search's clusters."""
        held_out, search = self.split(dataset)
        own = held_out if self.part == "held_out" else search
        return own.sample(self.cases, self.seed, independent=True) if self.cases else own
