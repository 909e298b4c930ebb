"""Both kinds of source follow their distributions, and keep the promises of `Source`."""

import pickle

import numpy as np
import pytest
from scipy import stats

from pyboot.random import r_positions
from pyboot.random.r_stream import RStream
from pyboot.random.source import NumpySource
from pyboot.random.twister import Twister, as_uniforms

SIZE = 20_000
DRAWS = {
    "uniforms": lambda source, k: source.uniforms(k),
    "normals": lambda source, k: source.normals(k),
    "exponentials": lambda source, k: source.exponentials(k),
    "indices": lambda source, k: source.indices(392, k),
    "wide indices": lambda source, k: source.indices(10**5, k),
    "distinct": lambda source, k: source.distinct(10**5, k),
    "permutations": lambda source, k: source.permutations(6, k),
    "weighted": lambda source, k: source.weighted(np.array([0.2, 0, 0.7, 0.1]), k, True),
    "binomials": lambda source, k: source.binomials(np.full(k, 10), np.full(k, 0.7)),
    "large binomials": lambda source, k: source.binomials(np.full(k, 500), np.full(k, 0.4)),
    "poissons": lambda source, k: source.poissons(np.full(k, 3.0)),
    "large poissons": lambda source, k: source.poissons(np.full(k, 40.0)),
    "geometrics": lambda source, k: source.geometrics(0.2, k),
    "gammas": lambda source, k: source.gammas(np.full(k, 2.5)),
}
CONTINUOUS = {
    "uniforms": stats.uniform(),
    "normals": stats.norm(),
    "exponentials": stats.expon(),
    "gammas": stats.gamma(2.5),
}
DISCRETE = {
    "indices": stats.randint(0, 392),
    "wide indices": stats.randint(0, 10**5),
    "distinct": stats.randint(0, 10**5),
    "weighted": stats.rv_discrete(values=(range(4), [0.2, 0, 0.7, 0.1])),
    "binomials": stats.binom(10, 0.7),
    "large binomials": stats.binom(500, 0.4),
    "poissons": stats.poisson(3),
    "large poissons": stats.poisson(40),
    "geometrics": stats.geom(0.2, loc=-1),
}


@pytest.fixture(params=["numpy", "rejection", "rounding"])
def make(request):
    return lambda: NumpySource(7) if request.param == "numpy" else RStream(7, request.param)


def follows(values, law):
    """Whether counts follow a law: spread over its steps, their probabilities are uniform."""
    spread = np.random.default_rng(0).random(len(values)) * law.pmf(values)
    return stats.kstest(law.cdf(values) - spread, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_draws_follow_their_law(make, name):
    assert stats.kstest(DRAWS[name](make(), SIZE), CONTINUOUS[name].cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_draws_follow_their_law(make, name):
    values = DRAWS[name](make(), SIZE)
    assert values.dtype.kind in "iu"
    assert follows(values.astype(int), DISCRETE[name])


def test_very_wide_binomials_follow_their_law_though_rs_do_not():
    values = RStream(1).binomials(np.full(SIZE, 2 * 10**9), np.full(SIZE, 0.3))
    assert values.std() == pytest.approx(np.sqrt(2e9 * 0.3 * 0.7), rel=0.015)


def test_every_permutation_is_as_likely(make):
    orders, counts = np.unique(make().permutations(4, SIZE), axis=0, return_counts=True)
    assert len(orders) == 24
    assert stats.chisquare(counts).pvalue > 1e-3


def test_weighted_draws_without_replacement_are_successive(make):
    source, prob = make(), np.array([0.5, 0.3, 0.2])
    pairs = [source.weighted(prob, 2, False) for _ in range(2000)]
    seen, counts = np.unique(pairs, axis=0, return_counts=True)
    first, second = prob[seen.T]
    assert stats.chisquare(counts, 2000 * first * second / (1 - first)).pvalue > 1e-3


@pytest.mark.parametrize(("n", "count"), [(0, 70), (1, 3), (5, 0), (30, 70), (256, 64), (900, 3)])
def test_permutations_are_successive_shuffles(make, n, count):
    together, apart = make(), make()
    rows = together.permutations(n, count)
    assert rows.shape == (count, n)
    assert rows.dtype == apart.distinct(n, 0).dtype == np.intp
    assert rows.tolist() == [apart.distinct(n, n).tolist() for _ in range(count)]
    assert together.uniforms(1) == apart.uniforms(1)


@pytest.mark.parametrize("name", DRAWS)
def test_a_pickled_source_goes_on_where_it_was(make, name):
    source = make()
    source.uniforms(700)
    twin = pickle.loads(pickle.dumps(source))
    assert twin.label == source.label
    assert np.array_equal(DRAWS[name](twin, 50), DRAWS[name](source, 50))


@pytest.mark.parametrize("name", [name for name in DRAWS if name != "distinct"])
def test_rs_draws_do_not_depend_on_how_they_are_batched(name):
    whole, parts = RStream(3), RStream(3)
    pieces = [DRAWS[name](parts, size) for size in [2500, 0, 1, 300, *[20] * 60]]
    assert np.array_equal(DRAWS[name](whole, 4001), np.concatenate(pieces))
    assert whole.uniforms(1) == parts.uniforms(1)


@pytest.mark.parametrize("name", DRAWS)
def test_the_mark_changes_exactly_when_something_is_drawn(name):
    stream = RStream(1)
    mark, twin = stream.mark(), stream.bookmark()
    assert len(DRAWS[name](stream, 0)) == 0
    replayed = DRAWS[name](twin, 3)
    assert stream.mark() == mark
    assert np.array_equal(DRAWS[name](stream, 3), replayed)
    assert stream.mark() != mark


@pytest.mark.parametrize(("n", "width"), [(1, 1), (256, 1), (257, 2), (65536, 2), (65537, 4)])
def test_rs_indices_take_the_least_room(n, width):
    assert RStream(1).indices(n, 5).dtype == np.dtype(f"u{width}")


@pytest.mark.parametrize("size", [0, 1, 20, 40])
def test_the_ways_of_dealing_agree(size):
    picks = np.random.default_rng(size).integers(np.arange(40, 40 - size, -1), size=(100, size))
    plain = [r_positions._deal_one_by_one(40, row) for row in picks]
    assert [r_positions._deal_by_tracing(40, row).tolist() for row in picks] == plain
    assert r_positions._deal_in_step(40, picks).tolist() == plain


def test_uniforms_stay_inside_the_unit_interval():
    least, most = as_uniforms(np.array([0, 2**32 - 1]))
    assert 0 < least < 2**-32
    assert most < 1
    assert Twister([0] * 624, position=0).uniform() == least


def test_substreams_are_independent_of_each_other_and_of_their_parents_draws():
    parent = NumpySource(5)
    first = parent.uniforms(SIZE)
    assert np.array_equal(parent.reseeded(5).uniforms(SIZE), first)
    assert parent.substream(1).substream(2).uniforms(1) == NumpySource(5, (1, 2)).uniforms(1)
    others = [parent.substream(*key).uniforms(SIZE) for key in [(0,), (1,), (0, 0), (0, 1), (1, 0)]]
    assert abs(np.corrcoef([first, *others]) - np.eye(6)).max() < 4 / np.sqrt(SIZE)


def test_labels_say_how_to_repeat_the_draws():
    assert RStream(1).label == "set_seed(1)"
    assert RStream(-2, "rounding").label == 'set_seed(-2, sample_kind="rounding")'
    assert NumpySource(123).label == "rng=123"


def test_a_bookmark_replays_the_draws_and_leaves_the_source_alone(make):
    source, untouched = make(), make()
    for _ in range(2):
        replayed = source.bookmark().normals(5).tolist()
        assert replayed == source.normals(5).tolist() == untouched.normals(5).tolist()


@pytest.mark.parametrize("n", [7, 3000, 70_000])
def test_some_rows_of_an_index_matrix_cost_the_draws_of_all(make, n):
    whole, part = make(), make()
    matrix = whole.index_matrix(n, 2000, 600, slice(None))
    assert matrix.shape == (2000, 600)
    assert follows(matrix[:30].ravel().astype(int), stats.randint(0, n))
    assert np.array_equal(part.index_matrix(n, 2000, 600, slice(5, 9)), matrix[5:9])
    assert part.uniforms(1) == whole.uniforms(1)


def test_rs_stream_fills_an_index_matrix_by_column():
    matrix = RStream(1).index_matrix(50, 3, 4, slice(None))
    assert matrix.ravel("F").tolist() == RStream(1).indices(50, 12).tolist()


def test_only_rs_stream_follows_rs_idle_draws_and_seeds(make):
    source, expected = make(), make()
    source.skip_distinct(30, 10)
    if source.follows_r:
        expected.distinct(30, 10)
    assert source.uniforms(1) == expected.uniforms(1)
    source.jump(99)
    expected = source.reseeded(99) if source.follows_r else expected
    assert source.uniforms(1) == expected.uniforms(1)
    assert source.seed == (None if source.follows_r else 7)
