"""The order in which cases are asked."""

from evalkit.benchmarks.base import seeded_order
from evalkit.records import MIN_CLUSTERS, Case

Conversation = list[Case]


def in_random_order(cases: list[Case], seed: int, for_stopping: bool) -> list[list[Conversation]]:
    """Clusters in seeded order, so that any prefix is a fair sample, and a document's cases stay together.

    A stopping rule sees one cluster at a time, so cases that count as independent are then shuffled alone.
    """
    alone = for_stopping and len({case.cluster for case in cases}) < MIN_CLUSTERS
    clusters: dict[str, dict[str, Conversation]] = {}
    cluster_of: dict[str, str] = {}
    for case in cases:
        unit = case.unit  # a conversation stays in the cluster of its first turn
        own = None if alone else case.cluster or "|".join(case.question.scope)
        clusters.setdefault(cluster_of.setdefault(unit, own or unit), {}).setdefault(unit, []).append(case)
    # Not the seed that chose the sample, or the order would repeat the choice.
    return [
        list(clusters[name].values()) for name in sorted(clusters, key=lambda n: seeded_order(seed + 1, n))
    ]
