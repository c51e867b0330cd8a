"""The containers and layouts that sums take and give, and the arguments that they refuse."""

import numpy as np
import pytest

import rational
import warptally as wt
from conftest import LAYOUTS, make_numbers
from rational import assert_same_bits


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "dtype", [np.uint8, np.int16, np.int64, np.float16, np.float32, np.float64]
)
def test_layouts(is_exact, rng, layout, dtype):
    x, y = (LAYOUTS[layout](make_numbers(rng, "normal", (37, 5), dtype)) for _ in range(2))
    before = x.tobytes()
    for axis in (None, 0, 1):
        is_exact(wt.sum, x, axis)
    is_exact(wt.dot, x[:, 1], y[:, 2].copy())
    is_exact(wt.average, x, 0, y)
    assert x.tobytes() == before


def test_broadcast_and_overlapping_views(is_exact, rng):
    row = rng.standard_normal(40)
    for x in (np.broadcast_to(row, (9, 40)), np.lib.stride_tricks.sliding_window_view(row, 7)):
        for axis in (None, 0, 1):
            is_exact(wt.mean, x, axis)


def test_lists_and_scalars_give_numpy_scalars(device):
    for total, expected in [
        (wt.sum([0.1] * 10, device=device), np.float64(1)),
        (wt.sum([], device=device), np.float64(0)),
        (wt.sum(7, device=device), np.int64(7)),
        (wt.sum([[True, True]], dtype="uint8", device=device), np.uint8(2)),
        (wt.mean(np.float32(2.5), device=device), np.float32(2.5)),
        (wt.mean(range(4), 0, dtype=float, device=device), np.float64(1.5)),
        (wt.average([], device=device), np.float64(np.nan)),
        (wt.dot([], [], device=device), np.float64(0)),
    ]:
        assert type(total) is type(expected)
        assert_same_bits(total, expected)


@pytest.mark.parametrize("dtype", ["bool", "int32", "float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("work", ["auto", "cpu"])
def test_tensors(torch, device, rng, dtype, work):
    host = make_numbers(rng, "same sign", (9, 50), np.dtype(dtype).type)
    x = torch.tensor(host.astype(np.float64), device=device).to(getattr(torch, dtype))
    for result, expected in [
        (wt.sum(x, device=work), rational.exact_sum(host)),
        (wt.mean(x.T[1::2], 1, device=work), rational.exact_mean(host.T[1::2], 1)),
        (wt.dot(x[1], x[2], device=work), rational.exact_dot(host[1], host[2])),
        (wt.average(x, 1, x[3], device=work), rational.exact_average(host, 1, host[3])),
        (
            wt.sum(x, 0, dtype=torch.float64, device=work),
            rational.exact_sum(host, 0, dtype=np.float64),
        ),
    ]:
        assert (result.device, result.dtype) == (x.device, getattr(torch, expected.dtype.name))
        assert result.tolist() == expected.tolist()


def test_tensors_that_start_anywhere(torch, device, rng):
    """Host arrays reach a GPU as aligned copies, so only this shows it a misaligned start."""
    host = rng.integers(1, 100, 300_000)
    for dtype in (torch.int8, torch.bfloat16, torch.float32, torch.float64):
        x = torch.tensor(host, device=device).to(dtype)
        for start, length in [(1, 2), (3, 1_001), (5, 299_990), (8, 70_001)]:
            part = slice(start, start + length)
            assert wt.sum(x[part], dtype=torch.float64).item() == host[part].sum()
            product = wt.dot(x[part], x[:length], dtype=torch.float64)
            assert product.item() == host[part] @ host[:length]


def test_cupy_arrays(cupy, rng):
    host = make_numbers(rng, "wide range", (30, 20), np.float32)
    x = cupy.asarray(host)[::-1, ::3]
    for axis in (None, 0, 1):
        result = wt.mean(x, axis)
        assert isinstance(result, cupy.ndarray)
        assert_same_bits(result.get(), rational.exact_mean(host[::-1, ::3], axis))


GRID = np.ones((2, 3))


@pytest.mark.parametrize(
    ("function", "arguments", "options", "error", "pattern"),
    [
        (wt.sum, [np.ones(2, np.complex64)], {}, TypeError, "x .*complex64"),
        (wt.mean, [np.array(["2020"], "M8[D]")], {}, TypeError, "x .*datetime64"),
        (wt.sum, [np.ma.array([1.0])], {}, TypeError, "x .*mask"),
        (wt.dot, [[1], [None]], {}, TypeError, "y .*object"),
        (wt.average, [[1]], {"weights": [1j]}, TypeError, "weights .*complex"),
        (wt.sum, [[1]], {"dtype": bool}, TypeError, "dtype .*bool"),
        (wt.sum, [[1]], {"dtype": np.complex64}, TypeError, "dtype .*complex64"),
        (wt.sum, [[1.0]], {"dtype": np.int64}, TypeError, "dtype .*int64"),
        (wt.dot, [[1], [1.0]], {"dtype": np.uint8}, TypeError, "dtype .*uint8"),
        (wt.average, [[1], 0, [1.0]], {"dtype": np.int32}, TypeError, "dtype .*int32"),
        (wt.sum, [GRID, 2], {}, ValueError, "axis .*2"),
        (wt.mean, [GRID, -3], {}, ValueError, "axis .*-3"),
        (wt.sum, [GRID, (1, 1)], {}, ValueError, "axis .*1"),
        (wt.sum, [GRID, 0.5], {}, TypeError, "axis .*0.5"),
        (wt.dot, [np.ones(5), np.ones(7)], {}, ValueError, "y .*7"),
        (wt.dot, [GRID, GRID], {}, ValueError, "x .*2"),
        (wt.average, [GRID, 0, np.ones(3)], {}, ValueError, "weights .*3"),
        (wt.average, [[1, 2, 3], 0, [1e300, 0, -1e300]], {}, ZeroDivisionError, "weights"),
        (wt.average, [GRID, 0, [[1, 1, 1], [1, -1, 1]]], {}, ZeroDivisionError, "weights"),
        (wt.sum, [[2**63 - 1, 1]], {}, OverflowError, "int64"),
        (wt.sum, [[1]], {"threads": 0}, ValueError, "threads .*0"),
    ],
)
def test_errors(device, function, arguments, options, error, pattern):
    with pytest.raises(error, match=f"^{function.__name__}: .*{pattern}"):
        function(*arguments, device=device, **options)
    assert wt.average([1, 4], weights=[2, 1], device=device) == 2
