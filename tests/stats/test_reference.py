import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from evalkit.stats.distributions import Z_95, normal_quantile
from evalkit.stats.intervals import ALPHA, is_binary, share_interval, spread
from evalkit.stats.paired import difference, holm, mcnemar


@given(st.integers(0, 300), st.integers(1, 300))
def test_mcnemar_and_wilson(a, b):
    assert mcnemar(a, b) == pytest.approx(stats.binomtest(a, a + b).pvalue)
    values = np.array([1.0] * a + [0.0] * b)
    interval = share_interval(spread(values, np.ones(a + b), None), True)
    assert interval == pytest.approx(proportion_confint(a, a + b, method="wilson"), abs=1e-9)


@settings(max_examples=25)  # the reference collects garbage on every call
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm(p_values):
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_clustered_variance_against_its_matrix_form():
    random = np.random.default_rng(0)
    clusters = np.repeat(np.arange(9), random.integers(2, 18, 9))
    n = len(clusters)
    values = random.normal(size=9)[clusters] + random.normal(size=n)
    found = spread(values, np.ones(n), clusters)
    assert found.usual_se == pytest.approx(
        sm.OLS(values, np.ones(n)).fit(cov_type="cluster", cov_kwds={"groups": clusters}).bse[0]
    )
    residual_maker, columns = np.eye(n) - 1 / n, []
    for members in (clusters == g for g in range(9)):
        scales, axes = np.linalg.eigh(residual_maker[np.ix_(members, members)])
        columns.append(residual_maker[:, members] @ (axes / np.sqrt(scales) @ axes.T).sum(axis=1) / n)
    columns = np.array(columns)
    assert found.variance == pytest.approx(
        sum((values[clusters != g].mean() - values.mean()) ** 2 for g in range(9))
    )
    eigenvalues = np.linalg.eigvalsh(columns @ columns.T)
    assert found.df == pytest.approx(eigenvalues.sum() ** 2 / (eigenvalues**2).sum())


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.5, 1]), st.sampled_from([0, 1]), st.integers(0, 7)),
        min_size=1,
        max_size=60,
    )
)
def test_intervals_are_never_empty_and_differences_are_antisymmetric(rows):
    a, b, clusters = (np.array(column) for column in zip(*rows, strict=True))
    weights = np.ones(len(a))
    low, high = share_interval(spread(a, weights, clusters), is_binary(a))
    assert 0 <= low <= a.mean() + 1e-9 and a.mean() - 1e-9 <= high <= 1 and high - low > 1e-3
    one, other = difference(a, b, weights, clusters), difference(b, a, weights, clusters)
    assert one.interval.high > one.interval.low == pytest.approx(-other.interval.high)
    assert one.p == pytest.approx(other.p)


def test_a_small_steady_gap_is_found_as_the_t_test_finds_it():
    random = np.random.default_rng(0)
    a = random.uniform(0.3, 0.9, 50)
    b = a - random.normal(0.05, 0.012, 50)
    found, reference = difference(a, b, np.ones(50), None), stats.ttest_rel(a, b)
    assert reference.pvalue < found.p < 1e-20
    assert np.ptp(found.interval) < 1.5 * np.ptp(reference.confidence_interval())


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=2, max_size=40),
    st.sampled_from([1e-4, 0.05, 300]),
)
def test_the_scale_of_the_scores_changes_no_p_value(rows, scale):
    a, b = np.array(rows).T + 2.0
    weights = np.ones(len(a))
    assert difference(a * scale, b * scale, weights, None).p == pytest.approx(
        difference(a, b, weights, None).p
    )


def test_rounding_error_is_no_gap():
    assert difference(np.full(50, 0.1 + 0.2), np.full(50, 0.3), np.ones(50), None).p == 1


def test_the_usual_critical_value_is_scipys():
    assert normal_quantile(1 - ALPHA / 2) == Z_95
