"""Sums over axes as operators, with their gradients. `axes` are counted from 0."""

import math
from collections.abc import Sequence
from inspect import unwrap
from typing import Any

import torch
from torch import Tensor

from warptally import _core, _sums
from warptally.torch._operator import define
from warptally.torch._tensors import by_row

_sum, _mean, _dot, _average = (
    unwrap(_sums.sum),
    unwrap(_sums.mean),
    unwrap(_sums.dot),
    unwrap(_sums.average),
)


def divide(numerator: Tensor, denominator: Tensor | int) -> Tensor:
    """In float64. On a GPU, PyTorch would multiply by the reciprocal of a plain number."""
    wide = numerator.double()
    return wide / (
        denominator if isinstance(denominator, Tensor) else wide.new_full((), denominator)
    )


def shape_without(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    return [length for axis, length in enumerate(shape) if axis not in axes]


def shape_keeping(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    return [1 if axis in axes else length for axis, length in enumerate(shape)]


def _describe(x: Tensor, axes: Sequence[int], dtype: torch.dtype, *_: Any) -> Tensor:
    return x.new_empty(shape_without(x.shape, axes), dtype=dtype)


def _compute_sum(
    x: Tensor, axes: list[int], dtype: torch.dtype, skip_nan: bool, device: str, threads: int | None
) -> Tensor:
    return _sum(x, axes, dtype=dtype, skip_nan=skip_nan, device=device, threads=threads)


def _compute_mean(
    x: Tensor, axes: list[int], dtype: torch.dtype, skip_nan: bool, device: str, threads: int | None
) -> Tensor:
    return _mean(x, axes, dtype=dtype, skip_nan=skip_nan, device=device, threads=threads)


def _remember(x: Tensor, axes: list[int], _dtype: Any, skip_nan: bool, *_: Any) -> Any:
    return [x if skip_nan else None], [x.shape, x.dtype, axes]


def _sum_gradients(
    gradient: Tensor,
    _needs: Any,
    x: Tensor | None,
    shape: list[int],
    dtype: torch.dtype,
    axes: list[int],
) -> list[Tensor]:
    spread = gradient.to(dtype).reshape(shape_keeping(shape, axes)).expand(shape)
    return [spread if x is None else spread.masked_fill(x.isnan(), 0)]


def _mean_gradients(
    gradient: Tensor,
    needs: Any,
    x: Tensor | None,
    shape: list[int],
    dtype: torch.dtype,
    axes: list[int],
) -> list[Tensor]:
    count = (
        math.prod(shape[axis] for axis in axes)
        if x is None
        else total(~x.isnan(), axes, torch.int64).clamp(min=1)
    )
    return _sum_gradients(divide(gradient, count), needs, x, shape, dtype, axes)


sum = define("sum", _compute_sum, _describe, _remember, _sum_gradients)
mean = define("mean", _compute_mean, _describe, _remember, _mean_gradients)


def total(x: Tensor, axes: Sequence[int], dtype: torch.dtype) -> Tensor:
    return sum(x, list(axes), dtype, False, "auto", None)


def _compute_dot(
    x: Tensor, y: Tensor, dtype: torch.dtype, device: str, threads: int | None
) -> Tensor:
    return _dot(x, y, dtype=dtype, device=device, threads=threads)


def _compute_row_dots(x: Tensor, y: Tensor, dtype: torch.dtype) -> Tensor:
    """For two tensors of one shape, the sum of products in each row."""
    return _core.row_dots(x, y, dtype)


def _remember_factors(x: Tensor, y: Tensor, *_: Any) -> Any:
    return [x, y], []


def _product_gradients(
    gradient: Tensor, needs: Sequence[bool], x: Tensor, y: Tensor
) -> list[Tensor | None]:
    # A tensor with no axes would take no part in choosing the product's type.
    gradient = by_row(gradient, x)
    return [gradient * y if needs[0] else None, gradient * x if needs[1] else None]


dot = define(
    "dot",
    _compute_dot,
    lambda x, _y, dtype, *_: x.new_empty((), dtype=dtype),
    _remember_factors,
    _product_gradients,
)
row_dots = define(
    "row_dots",
    _compute_row_dots,
    lambda x, _y, dtype: x.new_empty(x.shape[:1], dtype=dtype),
    _remember_factors,
    _product_gradients,
)


def _compute_average(
    x: Tensor,
    weights: Tensor,
    axes: list[int],
    dtype: torch.dtype,
    device: str,
    threads: int | None,
) -> Tensor:
    return _average(x, axes, weights, dtype=dtype, device=device, threads=threads)


def spread_weights(weights: Tensor, shape: Sequence[int], axes: Sequence[int]) -> Tensor:
    """Weights of `shape`, or of its summed axes in the order given, as a view of that shape."""
    if weights.shape == shape:
        return weights
    rising = weights.permute([axes.index(axis) for axis in sorted(axes)])
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    return rising.reshape(shape_keeping(shape, kept)).expand(shape)


def _average_gradients(
    gradient: Tensor, needs: Sequence[bool], x: Tensor, weights: Tensor, axes: list[int]
) -> list[Tensor | None]:
    spread, kept_shape = spread_weights(weights, x.shape, axes), shape_keeping(x.shape, axes)
    shares = divide(gradient, total(spread, axes, torch.float64)).reshape(kept_shape)
    of_x = shares * spread if needs[0] else None
    if not needs[1]:
        return [of_x]
    means = average(x, weights, axes, torch.float64, "auto", None).reshape(kept_shape)
    of_weights = (x - means) * shares
    if weights.shape == x.shape:
        return [of_x, of_weights]
    rising = total(of_weights, [axis for axis in range(x.ndim) if axis not in axes], weights.dtype)
    return [of_x, rising.permute([sorted(axes).index(axis) for axis in axes])]


average = define(
    "average",
    _compute_average,
    lambda x, _weights, *others: _describe(x, *others),
    lambda x, weights, axes, *_: ([x, weights], [axes]),
    _average_gradients,
)
