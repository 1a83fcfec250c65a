from hypothesis import given
from hypothesis import strategies as st

from evalkit.benchmarks.dataset import Dataset
from evalkit.records import Case, Gold, Question

seeds = st.integers(0, 1000)
datasets = st.lists(st.none() | st.sampled_from("abcdefgh"), min_size=1, max_size=40).map(
    lambda clusters: Dataset(
        tuple(Case(Question(f"q{n}", "Why?"), Gold(), cluster=name) for n, name in enumerate(clusters))
    )
)


def ids(dataset):
    return {case.id for case in dataset.cases}


def clusters(dataset):
    return {case.cluster or case.id for case in dataset.cases}


@given(datasets, st.floats(0, 1), seeds)
def test_a_split_parts_the_clusters(dataset, share, seed):
    held_out, rest = dataset.split(share, seed)
    assert ids(held_out) | ids(rest) == ids(dataset)
    assert not clusters(held_out) & clusters(rest)
    assert abs(len(clusters(held_out)) - share * len(clusters(dataset))) <= 0.5


@given(datasets, st.integers(1, 40), seeds)
def test_samples_are_whole_clusters_and_nest(dataset, size, seed):
    sample = dataset.sample(size, seed)
    assert len(sample.cases) >= min(size, len(dataset.cases))
    assert ids(sample) == {case.id for case in dataset.cases if (case.cluster or case.id) in clusters(sample)}
    assert ids(sample) <= ids(dataset.sample(size + 5, seed))


def test_a_sample_follows_its_seed_and_not_the_order_of_the_rows():
    cases = tuple(Case(Question(f"q{n}", "Why?"), Gold()) for n in range(100))
    sample = ids(Dataset(cases).sample(10, seed=0))
    assert len(sample) == 10 and sample == ids(Dataset(cases[::-1]).sample(10, seed=0))
    assert sample != ids(Dataset(cases).sample(10, seed=1))
