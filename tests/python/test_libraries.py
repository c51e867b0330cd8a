"""Every function takes each library's arrays, and gives its results in that library."""

import os

import numpy as np
import pytest

import warptally as wt
from rational import assert_same_bits

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def fed(accumulator, *arrays):
    accumulator.add(*arrays)
    return accumulator


# Each takes a float32 matrix, a float32 vector and int32 keys, and gives 32-bit results.
CALLS = {
    "sum": lambda x, v, k: [wt.sum(x, 0), wt.mean(x, 1)],
    "dot": lambda x, v, k: [wt.dot(v, v, dtype="float32").reshape(1)],
    "average": lambda x, v, k: wt.average(x, 0, v, returned=True),
    "bincount": lambda x, v, k: [wt.bincount(k, dtype="int32"), wt.bincount(k, v, dtype="f4")],
    "groups": lambda x, v, k: [wt.group_sum(x, k, weights=v), wt.group_mean(v, k)],
    "histogram": lambda x, v, k: wt.histogram(v, 5, weights=v),
    "histogramdd": lambda x, v, k: [wt.histogramdd(x, 3, dtype="float32")[0]],
    "kmeans": lambda x, v, k: [(fit := wt.kmeans(x, 4, weights=v)).centers, fit.labels],
    "assign": lambda x, v, k: [*wt.assign(x, x, return_distances=True), wt.distances(x, x)],
    "accumulator": lambda x, v, k: [fed(wt.GroupSum(5, "float32"), x, k).result()],
}


@pytest.fixture(params=["torch", "cupy", "jax", "pandas", "pyarrow", "polars"])
def library(request, device):
    """Converts a NumPy array, and gives the way back for a result, which checks its kind."""
    if request.param == "cupy":
        request.getfixturevalue("gpu")
    module = pytest.importorskip(request.param)

    def columns(a):
        return {str(i): column for i, column in enumerate(a.T)}

    convert = {
        "torch": lambda a: module.tensor(a, device=device),
        "cupy": lambda a: module.asarray(a),
        "jax": lambda a: module.device_put(a, module.devices(device)[0]),
        "pandas": lambda a: module.Series(a) if a.ndim == 1 else module.DataFrame(a),
        "pyarrow": lambda a: module.array(a) if a.ndim == 1 else module.table(columns(a)),
        "polars": lambda a: module.Series(a) if a.ndim == 1 else module.DataFrame(columns(a)),
    }[request.param]
    is_table = request.param in ("pandas", "pyarrow", "polars")
    like = np.zeros(1) if is_table else convert(np.zeros(1, np.float32))

    def to_numpy(result):
        assert (type(result), result.device) == (type(like), like.device)
        return np.array(result.tolist(), str(result.dtype).removeprefix("torch."))

    return convert, to_numpy


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_results_come_in_the_callers_library(call, library, rng):
    convert, to_numpy = library
    arrays = rng.random((50, 2), "f4"), rng.random(50, "f4"), rng.integers(0, 5, 50, "i4")
    for found, expected in zip(call(*map(convert, arrays)), call(*arrays), strict=True):
        assert_same_bits(to_numpy(found), expected)


def test_jax_arrays_without_values_are_refused():
    jax = pytest.importorskip("jax")
    with pytest.raises(TypeError, match=r"[Tt]race"):
        jax.jit(wt.sum)(jax.numpy.ones(3))


def test_sparse_matrices_are_refused():
    sparse = pytest.importorskip("scipy.sparse")
    for kind in (sparse.csr_array, sparse.coo_matrix):
        with pytest.raises(TypeError, match=f"kmeans: x must be a dense .* got {kind.__name__}"):
            wt.kmeans(kind(np.eye(3)), 2)


def test_polars_values_are_not_changed_on_the_way():
    polars = pytest.importorskip("polars")
    for gappy in (polars.Series([1, None]), polars.DataFrame({"a": [1.0, 2.0], "b": [1, None]})):
        with pytest.raises(ValueError, match="no missing values, got one in row 1"):
            wt.sum(gappy)
    with pytest.raises(ValueError, match="float64 can hold"):
        wt.sum(polars.DataFrame({"a": [2**53 + 1], "b": [0.5]}))


def test_tensors_with_no_exchange_api_are_read_as_capsules(torch, device, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    x = torch.arange(6.0, device=device).view(2, 3).T.requires_grad_()
    with torch.no_grad():
        assert wt.sum(x, 1).tolist() == [3, 5, 7]
