"""The package's totals in terms of operators, for calls that autograd or a tracer has to see.

Each is given every argument, so the defaults are those of its public namesake.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from warptally._call import Call
from warptally._core import count_type, mean_type, sum_type
from warptally._routing import opaque
from warptally.torch import _group_operators, _sum_operators
from warptally.torch._tensors import element_type

_DEFAULT_TYPES: dict[str, Callable[..., str]] = {
    "bincount": count_type,
    "mean": mean_type,
    "average": mean_type,
    "group_mean": mean_type,
}


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _result_type(function: str, dtype: Any, types: dict[str, torch.dtype | None]) -> torch.dtype:
    kinds = [element_type(function, name, kind) for name, kind in types.items() if kind is not None]
    default = _DEFAULT_TYPES.get(function, sum_type)(*kinds)
    chosen: torch.dtype = getattr(torch, Call(function, None).dtype(dtype, default))
    return chosen


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _axes(function: str, axis: Any, rank: int) -> tuple[int, ...]:
    return tuple(range(rank) if axis is None else Call(function, None).axes(axis, "x", rank))


@opaque
def _to_tensor(function: str, argument: str, value: Any) -> Tensor:
    return torch.from_numpy(np.array(Call(function, None).on_host(argument, value)))


def _beside(first: Tensor, function: str, argument: str, value: Any) -> Any:
    """`value` as a tensor on the device of `first`. None stays None."""
    if value is None:
        return None
    tensor = value if isinstance(value, Tensor) else _to_tensor(function, argument, value)
    return tensor.to(first.device)


def _type_of(tensor: Tensor | None) -> torch.dtype | None:
    return None if tensor is None else tensor.dtype


def _shaped(result: Tensor, x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    return result.reshape(_sum_operators.shape_keeping(x.shape, axes)) if keepdims else result


def _reducer(function: str, operator: Any) -> Any:
    def reduce(
        x: Tensor,
        axis: Any,
        *,
        dtype: Any,
        keepdims: bool,
        skip_nan: bool,
        device: Any,
        threads: int | None,
    ) -> Tensor:
        axes = list(_axes(function, axis, x.ndim))
        dtype = _result_type(function, dtype, {"x": x.dtype})
        result = operator(x, axes, dtype, bool(skip_nan), str(device), threads)
        return _shaped(result, x, axes, keepdims)

    return reduce


sum = _reducer("sum", _sum_operators.sum)
mean = _reducer("mean", _sum_operators.mean)


def dot(x: Tensor, y: Any, *, dtype: Any, device: Any, threads: int | None) -> Any:
    y = _beside(x, "dot", "y", y)
    dtype = _result_type("dot", dtype, {"x": x.dtype, "y": _type_of(y)})
    return _sum_operators.dot(x, y, dtype, str(device), threads)


def average(
    x: Tensor,
    axis: Any,
    weights: Any,
    returned: bool,
    *,
    dtype: Any,
    keepdims: bool,
    device: Any,
    threads: int | None,
) -> Any:
    axes = list(_axes("average", axis, x.ndim))
    weights = _beside(x, "average", "weights", weights)
    dtype = _result_type("average", dtype, {"x": x.dtype, "weights": _type_of(weights)})
    if weights is None:
        result = _sum_operators.mean(x, axes, dtype, False, str(device), threads)
    else:
        result = _sum_operators.average(x, weights, axes, dtype, str(device), threads)
    result = _shaped(result, x, axes, keepdims)
    if not returned:
        return result
    spread = (
        x.new_ones((), dtype=torch.bool).expand(x.shape)
        if weights is None
        else _sum_operators.spread_weights(weights, x.shape, axes)
    )
    return result, _shaped(_sum_operators.total(spread, axes, dtype), x, axes, keepdims)


def bincount(
    x: Tensor,
    weights: Any,
    minlength: int,
    *,
    length: int | None,
    dtype: Any,
    invalid: str,
    device: Any,
    threads: int | None,
) -> Any:
    weights = _beside(x, "bincount", "weights", weights)
    dtype = _result_type("bincount", dtype, {"weights": _type_of(weights)})
    if length is None:
        length = torch.sym_max(minlength, _group_operators.num_groups(x, "bincount", "x"))
    options = dtype, invalid, str(device), threads
    return _group_operators.bincount(x, weights, length, *options, minlength)


def _total_groups(
    function: str,
    values: Tensor,
    keys: Any,
    num_groups: int | None,
    *,
    weights: Any,
    dtype: Any,
    invalid: str,
    device: Any,
    threads: int | None,
) -> tuple[Any, ...]:
    """The arguments of the operator."""
    keys = _beside(values, function, "keys", keys)
    weights = _beside(values, function, "weights", weights)
    dtype = _result_type(function, dtype, {"values": values.dtype, "weights": _type_of(weights)})
    if num_groups is None:
        num_groups = _group_operators.num_groups(keys, function, "keys")
    return values, weights, keys, num_groups, dtype, invalid, str(device), threads


def group_sum(*args: Any, **kwargs: Any) -> Any:
    return _group_operators.group_sum(*_total_groups("group_sum", *args, **kwargs))


def group_mean(*args: Any, empty: float, **kwargs: Any) -> Any:
    return _group_operators.group_mean(*_total_groups("group_mean", *args, **kwargs), empty)
