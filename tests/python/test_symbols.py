"""k-means on bits and categorical codes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rational
import warptally as wt
from conftest import INTEGERS, LAYOUTS, any_finite
from rational import assert_same_bits, assert_same_fit
from warptally import _core

pytestmark = pytest.mark.filterwarnings("ignore:kmeans. the number of distinct")

UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]


@pytest.fixture
def each_way(device, tuning):
    def ways():
        for tuning.vector_target in _core.vector_targets() if device == "cpu" else [""]:
            yield
        tuning.symbols_are_portable, tuning.gpu_slab_limbs = True, 100
        tuning.shard_rows, tuning.spare_far_rows, tuning.cpu_staged_limbs = 1001, 0, 4
        yield
        tuning.reset()

    return ways


def distances_to(x, center, metric):
    differing = np.bitwise_count(x ^ center) if metric == "hamming" else x != center
    return differing.sum(-1, dtype=np.int32)


@st.composite
def problems(draw):
    """Rows with many ties and copies, and starting centres of which some repeat."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    metric = draw(st.sampled_from(["hamming", "categorical"]))
    n, d = int(rng.integers(1, 70)), draw(st.sampled_from([1, 2, 3, 5, 31, 32, 33]))
    if metric == "hamming":
        dtype = draw(st.sampled_from([np.bool_, *UNSIGNED]))
        shape = (n + 4, min(d, 1 + 40 // np.dtype(dtype).itemsize))
        layers = [any_finite(rng, shape, dtype) for _ in range(rng.integers(1, 5))]
        pool = rng.random(shape) < 0.4 if dtype is np.bool_ else np.bitwise_and.reduce(layers)
    else:
        dtype = draw(st.sampled_from(INTEGERS))
        codes = rng.permutation(min(np.iinfo(dtype).max + 1, 256))
        pool = rng.choice(codes[: draw(st.sampled_from([1, 2, 3, 4, 5, 9, 70, 256]))], (n + 4, d))
    pool = pool.astype(dtype)
    x = pool[rng.integers(0, rng.integers(1, n + 1), n)]
    return rng, metric, x, pool[rng.integers(0, n + 4, rng.integers(1, min(n, 7) + 1))]


@given(problem=problems(), weighting=st.sampled_from([None, "counts", "tenths", "any magnitude"]))
@pytest.mark.parametrize("tol", [0, 0.1])
def test_against_rationals(device, each_way, problem, weighting, tol):
    rng, metric, x, start = problem
    weights = {
        "counts": rng.integers(0, 3, len(x)),
        "tenths": rng.integers(0, 4, len(x)) / 10,
        "any magnitude": abs(any_finite(rng, len(x), np.float64)),
    }.get(weighting)
    if weights is not None:
        weights[0] = 1
    options = {"metric": metric, "weights": weights, "max_iter": 5, "tol": tol}
    expected = rational.kmeans(x, start, **options)
    for _ in each_way():
        assert_same_fit(wt.kmeans(x, len(start), init=start, device=device, **options), expected)


@pytest.mark.parametrize(
    ("metric", "columns", "codes", "k"),
    [
        ("hamming", 2, 256, 9_000),  # with ties between chunks of centres
        ("hamming", 32, 256, 1),
        ("hamming", 33, 256, 129),
        ("hamming", 256, 256, 64),
        ("hamming", 3_000, 256, 70),
        ("hamming", 20_000, 256, 3),  # too wide for shared memory
        ("categorical", 300, 3, 100),
        ("categorical", 70, 21, 100),
        ("categorical", 40, 64, 65),
        ("categorical", 1_100, 256, 9),
    ],
)
def test_labels_distances_and_representatives(device, each_way, rng, metric, columns, codes, k):
    x, centers = (rng.integers(0, codes, (n, columns), np.uint8) for n in (523, k))
    x[0], centers[0] = codes - 1, 0  # the greatest distance that there is
    x[1] = centers[-1] = codes - 1
    table = np.array([distances_to(x, center, metric) for center in centers])
    labels, distances = table.argmin(0).astype(np.int32), table.min(0)
    own = np.where(labels == np.arange(k)[:, None], distances, 2**30)
    central = np.where(own.min(1) < 2**30, own.argmin(1), -1)
    for _ in each_way():
        found = wt.assign(x, centers, metric=metric, return_distances=True, device=device)
        assert_same_bits(found[0], labels)
        assert_same_bits(found[1], distances)
        assert_same_bits(wt.representatives(x, centers, metric=metric, device=device), central)


@pytest.mark.parametrize(("metric", "codes"), [("hamming", 256), ("categorical", 5)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_totals_survive_many_moves(device, each_way, rng, metric, codes, is_weighted):
    x = rng.integers(0, codes, (40_000, 12), np.uint8)
    weights = rng.integers(1, 2**30, len(x)) if is_weighted else None
    options = {"metric": metric, "init": "spaced", "weights": weights, "tol": 0}
    before = wt.kmeans(x, 2_000, max_iter=2, **options)
    symbols = np.unpackbits(x, axis=1) if metric == "hamming" else x
    totals = np.zeros((2_000, symbols.shape[1], symbols.max() + 1), np.int64)
    places = before.labels[:, None], np.arange(symbols.shape[1]), symbols
    np.add.at(totals, places, weights[:, None] if is_weighted else 1)
    modes = totals.argmax(2).astype(np.uint8)
    for _ in each_way():
        fit = wt.kmeans(x, 2_000, max_iter=3, device=device, **options)
        assert_same_bits(fit.centers, np.packbits(modes, axis=1) if metric == "hamming" else modes)
        distances = distances_to(x, fit.centers[fit.labels], metric)
        assert fit.inertia == (distances * (weights if is_weighted else 1)).sum()
        assert fit.n_iter == 3


@pytest.mark.parametrize(("metric", "codes"), [("hamming", 256), ("categorical", 3)])
def test_late_steps_that_pass_over_centres_agree_with_a_full_search(
    device, each_way, rng, metric, codes
):
    x = rng.integers(0, codes, (5_000, 5 if metric == "hamming" else 24), np.uint8)
    start = x[rng.integers(0, 400, 300)]  # with repeats, which leave clusters empty
    fits = [wt.kmeans(x, 300, metric=metric, init=start, tol=0, device=device) for _ in each_way()]
    assert fits[0].n_iter > 5
    for fit in fits:
        assert_same_fit(fit, fits[-1])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [np.bool_, *UNSIGNED])
def test_any_layout(device, rng, layout, dtype):
    x = rng.random((300, 8)) < 0.5 if dtype is np.bool_ else any_finite(rng, (300, 8), dtype)
    expected = wt.kmeans(x, 5, metric="hamming")
    assert_same_fit(wt.kmeans(layout(x), 5, metric="hamming", device=device), expected)
    labels = wt.assign(x[::2], layout(expected.centers), metric="hamming", device=device)
    assert_same_bits(labels, expected.labels[::2])


@pytest.mark.parametrize("metric", ["hamming", "categorical"])
@pytest.mark.parametrize("size", [600, 30_000])
def test_seeding_finds_every_family(device, each_way, rng, metric, size):
    """One family is tiny, and some rows have no weight. Every way must pick the same rows."""
    ancestors = rng.integers(0, 256, (31, 40), np.uint8)
    families = np.r_[29, 29, 29, rng.integers(0, 29, size), [30] * 50]
    x = ancestors[families]
    x[rng.integers(0, len(x), 40), 0] ^= 1
    options = {"metric": metric, "weights": families < 30, "max_iter": 0}
    expected = wt.kmeans(x, 30, threads=1, **options)
    assert sorted(wt.assign(expected.centers, ancestors, metric=metric)) == list(range(30))
    for _ in each_way():
        assert_same_fit(wt.kmeans(x, 30, device=device, **options), expected)


@pytest.mark.parametrize("init", ["k-means++", "random", "spaced"])
def test_few_distinct_rows_end_quickly_with_a_warning(device, rng, init):
    x = rng.integers(0, 256, (216, 22), np.uint8)[np.r_[:216, rng.integers(0, 216, 2_790)]]
    with pytest.warns(UserWarning, match="distinct rows is 216"):
        fit = wt.kmeans(x, 500, metric="hamming", init=init, n_init=2, device=device)
    assert (fit.converged, fit.inertia, np.count_nonzero(fit.counts)) == (True, 0, 216)
    assert fit.n_iter < 10


def test_centres_may_have_any_integer_type(device):
    x = np.uint8([[3], [200]])
    assert wt.assign(x, [[201], [1]], metric="hamming", device=device).tolist() == [1, 0]
    fit = wt.kmeans(x, 2, metric="categorical", init=[[7], [200]], max_iter=0, device=device)
    assert_same_bits(fit.centers, np.uint8([[7], [200]]))
    assert wt.assign(x[:0], x, metric="categorical", device=device).shape == (0,)
    narrow = np.int8([[1], [3]])
    assert wt.assign(narrow, x[::-1], metric="categorical", device=device).tolist() == [0, 1]


@pytest.mark.parametrize("metric", ["hamming", "categorical"])
def test_rows_too_wide_for_a_panel(device, rng, metric):
    ancestors = rng.integers(0, 4, (3, 140_000), np.uint8)
    families = np.r_[0, 1, 2, 2, 1, 0, 1]
    x = ancestors[families]
    x[3:, :100] = 0
    fit = wt.kmeans(x, 3, metric=metric, init=x[:3], device=device)
    assert fit.labels.tolist() == families.tolist()
    assert fit.inertia == sum(
        distances_to(x[families == i], fit.centers[i], metric).sum() for i in range(3)
    )


@pytest.mark.parametrize(
    ("x", "metric", "init", "error", "words"),
    [
        (np.ones((2, 1)), "hamming", "spaced", TypeError, "unsigned integers or bools.*float64"),
        (np.int8([[1], [2]]), "hamming", "spaced", TypeError, "unsigned integers"),
        (np.ones((2, 1), np.float16), "categorical", "spaced", TypeError, "x must be integers"),
        ([[0, 1], [2, -1]], "categorical", "spaced", ValueError, "got -1 in row 1, column 1"),
        (np.uint64([2**63, 256]), "categorical", "spaced", ValueError, "808 in row 0"),
        (np.uint8([[1], [2]]), "hamming", [[1.0]], TypeError, "init must be integers"),
        (np.uint8([[1], [2]]), "hamming", [[256]], ValueError, "init must be from 0 to 255"),
        (np.uint64([[1], [2]]), "hamming", [[-1]], ValueError, "got -1 in row 0"),
        (np.int8([[1], [2]]), "categorical", [[128]], ValueError, "from 0 to 127"),
        ([[True], [False]], "hamming", [[2]], ValueError, "from 0 to 1"),
        (np.broadcast_to(np.uint64(1), (2, 2**25)), "hamming", "spaced", ValueError, "2\\^30"),
    ],
)
def test_refusals(device, x, metric, init, error, words):
    with pytest.raises(error, match=words):
        wt.kmeans(x, 1, metric=metric, init=init, device=device)
