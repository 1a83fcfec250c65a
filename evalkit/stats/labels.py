"""Holding a judge against a person's labels."""

import numpy as np

from evalkit.stats.distributions import t_quantile
from evalkit.stats.intervals import ALPHA, Interval, spread, wilson


def kappa(a: np.ndarray, b: np.ndarray) -> float | None:
    """Cohen's kappa for two raters' grades. None where both gave a single answer throughout."""
    by_chance = float(sum((a == grade).mean() * (b == grade).mean() for grade in np.unique(a)))
    return None if by_chance == 1 else (float((a == b).mean()) - by_chance) / (1 - by_chance)


def corrected_mean(
    judged: np.ndarray, labelled: np.ndarray, labels: np.ndarray, clusters: np.ndarray | None
) -> tuple[float, Interval]:
    """Prediction-powered inference, trusting the judge as far as it predicts the labels (PPI++).

    `judged` covers every case; `labelled` are the positions of a random sample of them.
    """
    n, total, seen = len(labels), len(judged), judged[labelled]
    trust = float(np.clip(np.cov(labels, seen)[0, 1] / seen.var(ddof=1), 0, 1)) if seen.std() else 0.0
    errors = labels - trust * seen
    mean = float(np.clip(trust * judged.mean() + errors.mean(), 0, 1))
    # What labelling every case would leave uncertain, and what labelling only some adds to that.
    of_all = spread(judged, np.ones(total), clusters)
    clustering = max(1.0, of_all.variance * total / judged.var(ddof=1)) if judged.std() else 1.0
    of_cases = clustering * (mean * (1 - mean) + 1 / n) / total
    of_labels = (1 / n - 1 / total) * (errors.var(ddof=2 if trust else 1) + 1 / n)
    if trust:  # it was fitted to the same labels, which matters as far as they are unlike the other cases
        of_labels *= 1 + (judged.mean() - seen.mean()) ** 2 / seen.var()
    # Few labels give a skewed estimate, which Wilson's interval allows for and a symmetric one does not.
    smoothed = (mean * n + 0.5) / (n + 1)
    effective_size = float(smoothed * (1 - smoothed) / (of_cases + of_labels))
    return mean, wilson(mean, effective_size, t_quantile(max(1, min(n - 2, of_all.df)), 1 - ALPHA / 2))
