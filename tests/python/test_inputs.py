"""Every container and layout gives the same result, and every bad one a clear error."""

import numpy as np
import pytest

import warptally as wt
from conftest import LAYOUTS
from rational import assert_same_fit


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["u1", "i2", "u8", "f2", "f4", "f8"])
@pytest.mark.parametrize("columns", [3, 11])
def test_layouts(device, rng, layout, dtype, columns):
    x, weights = rng.uniform(1, 99, (2, 333, columns)).astype(dtype)
    expected = wt.kmeans(x, 5, init=x[:5], weights=weights[:, 0].copy())
    x, weights = LAYOUTS[layout](x), LAYOUTS[layout](weights)
    before = x.tobytes()
    assert_same_fit(wt.kmeans(x, 5, init=x[:5], weights=weights[:, 0], device=device), expected)
    assert x.tobytes() == before


def test_other_containers(device, rng, tmp_path):
    pandas = pytest.importorskip("pandas")
    x = rng.integers(0, 99, (200, 2))
    np.save(tmp_path / "x.npy", x)
    table = pandas.DataFrame({"a": x[:, 0], "b": x[:, 1] * 1.0})
    for rows in (x.tolist(), np.load(tmp_path / "x.npy", "r"), table, table.astype("Int64")):
        assert_same_fit(wt.kmeans(rows, 4, device=device), wt.kmeans(x, 4))
    table = table.astype("Int64")
    table.iloc[7, 1] = None
    with pytest.raises(ValueError, match="row 7"):
        wt.kmeans(table, 4, device=device)


def test_a_column_that_is_not_numbers_is_named():
    table = pytest.importorskip("pandas").DataFrame(
        {"a": [1.5, 2], "day": np.array([1, 2], "M8[s]")}
    )
    with pytest.raises(TypeError, match="in column 'day'"):
        wt.kmeans(table, 1)


def test_bfloat16_is_read_exactly(device, rng):
    x = rng.standard_normal((300, 2)).astype(pytest.importorskip("ml_dtypes").bfloat16)
    assert_same_fit(wt.kmeans(x, 4, device=device), wt.kmeans(x.astype(np.float32), 4))


def test_any_nonzero_byte_is_true(device):
    x = np.array([0, 2, 255, 1], np.uint8).view(bool)
    assert wt.kmeans(x, 1, device=device).centers.tolist() == [[0.75]]


def test_one_row_broadcast(device):
    fit = wt.kmeans(np.broadcast_to([1.5, 2.5], (1_000, 2)), 1, device=device)
    assert (fit.centers.tolist(), fit.inertia) == ([[1.5, 2.5]], 0)


def test_no_rows_to_assign(device):
    x, centers = np.empty((0, 2), np.float32), np.ones((3, 2), np.float32)
    labels, distances = wt.assign(x, centers, return_distances=True, device=device)
    assert (labels.shape, labels.dtype, distances.dtype) == ((0,), np.int32, np.float32)
    assert wt.representatives(x, centers, device=device).tolist() == [-1, -1, -1]


X = np.arange(8.0).reshape(4, 2)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"k": 0}, ValueError, "k must be at least 1, got 0"),
        ({"k": 5}, ValueError, r"k must be from 1 to the number of rows \(4\), got 5"),
        ({"k": 2**31}, ValueError, r"k must be below 2\^31"),
        ({"k": 2.0}, TypeError, "k must be an integer, got 2.0"),
        ({"x": [[1, 2], [3, np.nan], [np.inf, 0]]}, ValueError, "got nan in row 1, column 1"),
        ({"x": np.array([1, -np.inf], ">f2")}, ValueError, "x must be finite, got -inf in row 1"),
        ({"x": np.array([1, 2**53 + 1])}, ValueError, "can hold, got 9007199254740993 in row 1"),
        ({"x": np.array([1, 2**63 - 1])}, ValueError, "got 9223372036854775807 in row 1"),
        ({"x": np.array([2**64 - 1, 1], "u8")}, ValueError, "got 18446744073709551615 in row 0"),
        ({"x": [0.5, 2**53 + 1]}, ValueError, "can hold, got 9007199254740993 in row 1"),
        ({"x": [1, 2**70 + 1]}, ValueError, "got 1180591620717411303425 in row 1"),
        ({"x": [np.ma.array([1.0]), np.ma.array([2.0])]}, TypeError, "masked"),
        ({"x": np.broadcast_to(np.float32(1), 2**36)}, ValueError, r"at most 2\^35 rows"),
        ({"init": None}, TypeError, "init must be a dense array of .*got NoneType"),
        ({"x": [[1, 2], [3]]}, ValueError, "x must have rows of one length"),
        ({"x": np.ones((4, 2, 2))}, ValueError, r"got shape \(4, 2, 2\)"),
        ({"x": np.ones((4, 0))}, ValueError, "at least one column"),
        ({"x": 3.0}, ValueError, r"got shape \(\)"),
        ({"x": []}, ValueError, r"number of rows \(0\)"),
        ({"x": X.astype(complex)}, TypeError, "got complex128"),
        ({"x": X.astype(np.longdouble)}, TypeError, "x must hold"),
        ({"x": ["a", "b"]}, TypeError, "x must hold"),
        ({"x": [None, 1]}, TypeError, "got object"),
        ({"x": np.array([1, 2], "M8[s]")}, TypeError, "datetime64"),
        ({"x": np.ma.array(X)}, TypeError, "masked"),
        ({"weights": [1, -0.0, -2, 1]}, ValueError, "not negative, got -2 in row 2"),
        ({"weights": [1, 1, 1, np.inf]}, ValueError, "weights must be finite"),
        ({"weights": [0, 0, 0, -0.0]}, ValueError, "only zeros"),
        ({"weights": np.ones((4, 1))}, ValueError, "one value for each of the 4 rows"),
        ({"init": "best"}, ValueError, "init must be 'k-means"),
        ({"init": X[:3]}, ValueError, "init must have k = 2 rows"),
        ({"init": [1, 2]}, ValueError, r"as many columns as x \(2\)"),
        ({"init": [[0, 0], [0, np.nan]]}, ValueError, "init must be finite, got nan in row 1"),
        ({"x": X.astype("f4"), "init": [[0, 0], [1e39, 0]]}, ValueError, r"got 1e\+39 in row 1"),
        ({"metric": "cityblock"}, ValueError, "metric must be 'euclidean'"),
        ({"max_iter": -1}, ValueError, "max_iter must not be negative"),
        ({"n_init": 0}, ValueError, "n_init must be at least 1"),
        ({"seed": -1}, ValueError, "seed must not be negative"),
        ({"tol": np.nan}, ValueError, "tol must be finite"),
        ({"tol": "0"}, TypeError, "tol must be a number"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
        ({"callback": 3}, TypeError, "callback must be callable"),
        ({"device": "gpu"}, ValueError, "got 'gpu'"),
        ({"device": "cuda:-1"}, ValueError, "got 'cuda:-1'"),
    ],
)
def test_refusals(device, change, error, words):
    with pytest.raises(error, match="^kmeans: .*" + words):
        wt.kmeans(**{"x": X, "k": 2, "device": device, **change})
    assert wt.kmeans(X, 2, init="spaced", device=device).inertia == 8


@pytest.mark.parametrize("function", [wt.assign, wt.representatives])
def test_refusals_of_centres(device, function):
    for centers, words in [(X[:0], "from 1 to"), ([1], "columns"), ([[np.inf, 0]], "finite")]:
        with pytest.raises(ValueError, match=f"^{function.__name__}: centers must .*{words}"):
            function(X, centers, device=device)


def test_a_missing_gpu_says_why():
    with pytest.raises(RuntimeError, match=r"no usable GPU.*: \w"):
        wt.kmeans(X, 2, device="cuda:99")
