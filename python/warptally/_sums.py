"""Exact sums, means and dot products."""

from typing import Any

from warptally import _core
from warptally._routing import differentiable

Axis = int | tuple[int, ...] | None


class AxisNeededError(TypeError, ValueError):
    """It is about shapes, for which we raise ValueError, but NumPy raises TypeError."""


@differentiable
def sum(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    skip_nan: bool = False,
    device: str = "auto",
    threads: int | None = None,
    comm: Any = None,
) -> Any:
    """The exact sum, rounded once, so that it has the same bits in any order and on any device.

    Args:
        x: An array of any shape.
        axis: The axis or axes to sum over. By default, all.
        dtype: The type that the exact result is rounded to; `x` is never cast. By default floats
            keep their type, unsigned integers give uint64, and other integers and bools int64.
        keepdims: Leave the summed axes in the result, with length one.
        skip_nan: Leave NaNs out.
        device: "cpu", "cuda", "cuda:1", or "auto", which works where `x` is.
        threads: The most CPU threads to use. By default, the cores that the process may use.
        comm: An mpi4py communicator. Each rank passes its own rows, and gets the bits that one
            process would from all of them. A result with an entry for each row covers its own.

    Raises:
        TypeError: For an unsupported type, or an integer `dtype` for floats.
        OverflowError: If an integer result does not fit.

    >>> float(sum([1e308, 1e308, 1.0, -1e308, -1e308]))
    1.0
    """
    return _core.sum(x, axis, dtype, keepdims, skip_nan, device, threads, comm)


@differentiable
def mean(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    skip_nan: bool = False,
    device: str = "auto",
    threads: int | None = None,
    comm: Any = None,
) -> Any:
    """The exact sum divided by the count, rounded once. The mean of nothing is NaN.

    The arguments are those of `sum`. Integers and bools give float64, and `skip_nan` leaves NaNs
    out of the count too.

    >>> mean([[1, 2], [4, 4]], axis=0).tolist()
    [2.5, 3.0]
    """
    return _core.mean(x, axis, dtype, keepdims, skip_nan, device, threads, comm)


@differentiable
def dot(
    x: Any,
    y: Any,
    *,
    dtype: Any = None,
    device: str = "auto",
    threads: int | None = None,
    comm: Any = None,
) -> Any:
    """The exact sum of the exact products of two vectors, rounded once.

    A mix with a float promotes as in NumPy. The other arguments are those of `sum`.

    >>> float(dot([1e200, 1e200, 3.0], [1e200, -1e200, 1.0]))
    3.0
    """
    return _core.dot(x, y, dtype, device, threads, comm)


@differentiable
def average(
    x: Any,
    axis: Axis = None,
    weights: Any = None,
    returned: bool = False,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    device: str = "auto",
    threads: int | None = None,
    comm: Any = None,
) -> Any:
    """The exact weighted sum divided by the exact total weight, rounded once.

    Args:
        weights: With the shape of `x`, or of its summed axes. By default, all ones.
        returned: Also return the total weights, with the result's shape and type.

    The other arguments are those of `mean`.

    Raises:
        ZeroDivisionError: If a result's weights sum to zero.

    >>> [float(part) for part in average([1, 2], weights=[3, 1], returned=True)]
    [1.25, 4.0]
    """
    return _core.average(x, axis, weights, returned, dtype, keepdims, device, threads, comm)
