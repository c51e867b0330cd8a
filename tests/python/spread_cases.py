"""A call of every kind, for rows that are cut into ranks, chunks or pieces."""

import dataclasses
import warnings
from dataclasses import dataclass

import numpy as np

import warptally as wt
from rational import assert_same_bits

NUM_ROWS = 5_000  # enough that seeding draws a sample

# The rows of each part, by how many parts there are.
CUTS = {1: [5_000], 2: [1, 4_999], 3: [3_001, 0, 1_999], 7: [0, 700, 13, 2_500, 0, 1_786, 1]}


@dataclass
class Case:
    function: object
    rows: dict
    options: dict = dataclasses.field(default_factory=dict)

    def run(self, convert=lambda array: array, **more):
        """The results as a list, with any warnings. An error is a result too."""
        rows = {
            name: [convert(v) for v in value] if isinstance(value, list) else convert(value)
            for name, value in self.rows.items()
        }
        try:
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always")
                results = flatten(self.function(**rows, **self.options, **more))
        except (ValueError, TypeError, OverflowError, ZeroDivisionError) as error:
            return [np.array(repr(error))]
        return results + [np.array(str(w.message)) for w in warned if w.category is UserWarning]


def flatten(result):
    if isinstance(result, wt.KMeansFit):
        return [np.asarray(field) for field in vars(result).values()]
    if isinstance(result, tuple | list):
        return [array for part in result for array in flatten(part)]
    return [np.asarray(result)]


def assert_same_results(found, expected, own=slice(None)):
    assert len(found) == len(expected), (found, expected)
    for actual, wanted in zip(found, expected, strict=True):
        assert_same_bits(actual, wanted[own] if wanted.shape[:1] == (NUM_ROWS,) else wanted)


def _with(array, row, value, again=True):
    """An error must name the first, unless Dask computes the result lazily, in any order."""
    changed = array.copy()
    changed[[row, -1] if again else row] = value
    return changed


def _cases():
    rng, n = np.random.default_rng(7), NUM_ROWS
    wide = np.ldexp(rng.normal(size=(n, 6)), rng.integers(-1000, 1000, (n, 6)))
    wide[n // 2 :] = -wide[: n // 2]  # so that only what no one part holds is left
    wide[::97] = rng.normal(size=wide[::97].shape) * 1e-300
    points = rng.normal(size=(n, 2)) + 9 * rng.integers(0, 4, (n, 1))
    vectors = (rng.normal(size=(n, 12)) + 3 * rng.integers(0, 3, (n, 1))).astype(np.float32)
    v, keys = rng.normal(size=n).astype(np.float32), rng.integers(0, 40, n)
    weights = rng.random(n) * (np.arange(n) > 800)
    bits, codes = rng.integers(0, 256, (n, 5), np.uint8), (np.arange(n)[:, None] // 900 + keys[:3])
    longs, few = rng.integers(-(2**62), 2**62, n), np.sort(keys % 4).astype(float)
    cube = vectors.reshape(n, 3, 4)

    yield "sum", wt.sum, {"x": wide}
    yield "sum of columns", wt.sum, {"x": np.asfortranarray(wide)}, {"axis": 0}
    yield "sum of rows", wt.sum, {"x": cube}, {"axis": -1, "keepdims": True}
    yield "sum of integers", wt.sum, {"x": np.r_[longs[: n // 2], -longs[: n // 2] + 1]}
    yield "sum of infinities", wt.sum, {"x": np.c_[_with(v, 3, np.inf), v]}, {"axis": 0}
    yield "mean", wt.mean, {"x": _with(vectors, 9, np.nan)}, {"axis": 0, "skip_nan": True}
    yield "dot", wt.dot, {"x": wide[:, 0], "y": np.abs(wide[:, 1])}
    yield "tiny products", wt.average, {"x": v * np.float64(1e-200), "weights": weights * 1e-200}
    yield "plain average", wt.average, {"x": vectors}, {"axis": 0, "returned": True}
    yield "average", wt.average, {"x": wide, "weights": weights}, {"axis": 0, "returned": True}
    yield "average of rows", wt.average, {"x": points}, {"axis": 1, "weights": [1, 3]}
    yield "bincount", wt.bincount, {"x": np.sort(keys)}
    yield "narrow counts", wt.bincount, {"x": keys}, {"dtype": "float16", "length": 6_000}
    yield "weighted bincount", wt.bincount, {"x": keys, "weights": v}, {"minlength": 6_000}
    yield "group_sum", wt.group_sum, {"values": wide, "keys": keys * 20, "weights": wide[:, 0]}
    dropping = {"num_groups": 30, "invalid": "drop", "empty": -1}
    yield "group_mean", wt.group_mean, {"values": points, "keys": keys * 2 - 9}, dropping
    yield "weighted means", wt.group_mean, {"values": cube, "keys": keys, "weights": weights}
    yield "histogram", wt.histogram, {"a": vectors}
    yield (
        "density",
        wt.histogram,
        {"a": v, "weights": weights},
        {"bins": [0, 1, 3], "density": True},
    )
    yield "histograms of columns", wt.histogram, {"a": cube}, {"axis": 0, "density": True}
    yield "histograms of rows", wt.histogram, {"a": vectors}, {"axis": 1, "bins": 3}
    yield "histogram2d", wt.histogram2d, {"x": v, "y": keys}, {"range": [None, (0, 9)]}
    yield "histogramdd", wt.histogramdd, {"sample": points, "weights": v}, {"bins": 4}
    yield "histogramdd of vectors", wt.histogramdd, {"sample": [v, keys]}

    for init in ("k-means++", "random", "spaced"):
        yield f"{init} points", wt.kmeans, {"x": points}, {"k": 5, "init": init, "max_iter": 4}
        options = {"k": 4, "init": init, "max_iter": 2, "n_init": 2, "seed": 3}
        yield f"{init} weighted", wt.kmeans, {"x": vectors, "weights": weights}, options
    for metric, x in [("cosine", vectors), ("hamming", bits), ("categorical", codes)]:
        yield metric, wt.kmeans, {"x": x}, {"k": 5, "metric": metric, "max_iter": 3}
        labelling = {"centers": x[:4], "metric": metric}
        yield f"{metric} assign", wt.assign, {"x": x}, labelling | {"return_distances": True}
        yield f"{metric} representatives", wt.representatives, {"x": x}, labelling
    yield "many centres", wt.kmeans, {"x": vectors}, {"k": 150, "max_iter": 1}
    yield (
        "fewer rows with weight than ranks",
        wt.kmeans,
        {"x": vectors, "weights": np.arange(n) % 2_000 == 1},
        {"k": 2},
    )
    yield "empty clusters", wt.kmeans, {"x": points.round()}, {"k": 6, "init": np.zeros((6, 2))}
    yield "few distinct rows", wt.kmeans, {"x": few}, {"k": 6}
    yield "a callback", wt.kmeans, {"x": points}, {"k": 9, "callback": lambda i, moved: i == 2}
    yield "distances", wt.distances, {"x": points}, {"centers": points[:3]}
    yield "representatives", wt.representatives, {"x": few}, {"centers": [0.4, 2.6, 99]}

    yield "error: NaN", wt.kmeans, {"x": _with(points, 3_456, np.nan)}, {"k": 2}
    yield "error: weight", wt.kmeans, {"x": v, "weights": _with(weights, 3_456, -1)}, {"k": 2}
    yield "error: k", wt.kmeans, {"x": v}, {"k": n + 1}
    yield (
        "error: zero",
        wt.assign,
        {"x": _with(v, 3_456, 0, False)},
        {"centers": [1], "metric": "cosine"},
    )
    yield (
        "error: code",
        wt.kmeans,
        {"x": _with(keys, 3_456, 256)},
        {"k": 2, "metric": "categorical"},
    )
    yield "error: key", wt.group_sum, {"values": v, "keys": _with(keys, 3_456, -1)}
    yield "error: huge key", wt.bincount, {"x": _with(keys, 3_456, 2**40)}
    yield "error: range", wt.histogram, {"a": _with(vectors, 3_456, np.inf)}
    yield "error: count", wt.bincount, {"x": keys // 39}, {"dtype": "int8"}
    yield "error: overflow", wt.sum, {"x": np.full(n, 2**51)}
    yield "error: overflow in a row", wt.sum, {"x": _with(codes, 3_456, 2**62, False)}, {"axis": 1}
    yield "error: no weight", wt.average, {"x": v, "weights": np.repeat([1, -1], n // 2)}


CASES = {name: Case(*parts) for name, *parts in _cases()}


def accumulated_bytes(convert=lambda array: array, **where):
    """Each kind of accumulator, once it has been given many rows in one call."""
    rows = CASES["weighted means"].rows
    values, keys, weights = (convert(rows[name]) for name in ("values", "keys", "weights"))
    totals = [wt.Sum("float32", **where), wt.Histogram(np.arange(9), **where)]
    totals += [wt.GroupSum(size, **where) for size in (40, 20_000)]
    for total, arrays in zip(
        totals, [[values], [keys, weights], *[[values, keys]] * 2], strict=True
    ):
        total.add(*arrays)
    return [total.to_bytes() for total in totals]
