"""Totals by key as operators, with their gradients."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from warptally import _core
from warptally.torch._operator import define
from warptally.torch._sum_operators import divide, row_dots
from warptally.torch._tensors import by_row


def threads() -> int | None:
    """PyTorch's own limit, which is one in a data loader's worker."""
    return None if torch.compiler.is_dynamo_compiling() else torch.get_num_threads()


def _compute_num_groups(keys: Tensor, function: str, argument: str) -> int:
    return _core.num_groups(function, argument, keys)


num_groups = define(
    "num_groups", _compute_num_groups, lambda *_: torch.library.get_ctx().new_dynamic_size()
)


def _compute_gather(table: Tensor, keys: Tensor) -> Tensor:
    """Each key's row of `table`. A key that a total dropped gets zeros."""
    if keys.dtype not in (torch.int32, torch.int64):
        keys = keys.long()
    return _core.look_up_rows(table.contiguous(), keys, torch.get_num_threads())


def _define_look_up(name: str, compute: Callable[..., Tensor]) -> Callable[..., Any]:
    return define(
        name,
        compute,
        lambda table, keys: table.new_empty((keys.shape[0], *table.shape[1:])),
        lambda table, keys: ([keys], [table.shape[0]]),
        lambda gradient, _needs, keys, size: [total(gradient, keys, size)],
    )


def _compute_select(table: Tensor, keys: Tensor) -> Tensor:
    """The same for keys that have not been checked, which PyTorch does without waiting."""
    return table.index_select(0, keys if keys.dtype == torch.int32 else keys.long())


gather = _define_look_up("gather", _compute_gather)
select = _define_look_up("select", _compute_select)


def _compute_bincount(
    keys: Tensor,
    weights: Tensor | None,
    length: int,
    dtype: torch.dtype,
    invalid: str,
    device: str,
    threads: int | None,
    minlength: int,
) -> Tensor:
    return _core.bincount(keys, weights, minlength, length, dtype, invalid, device, threads, None)


bincount = define(
    "bincount",
    _compute_bincount,
    lambda keys, _weights, length, dtype, *_: keys.new_empty(length, dtype=dtype),
    lambda keys, *_: ([keys], []),
    lambda gradient, _needs, keys: [None, gather(gradient, keys)],
)


def compute_group_sum(
    values: Tensor,
    weights: Tensor | None,
    keys: Tensor,
    size: int,
    dtype: torch.dtype,
    invalid: str,
    device: str,
    threads: int | None,
) -> Tensor:
    return _core.group_sum(values, keys, size, weights, dtype, invalid, None, device, threads, None)


def _compute_group_mean(
    values: Tensor,
    weights: Tensor | None,
    keys: Tensor,
    size: int,
    dtype: torch.dtype,
    invalid: str,
    device: str,
    threads: int | None,
    empty: float,
) -> Tensor:
    return _core.group_mean(
        values, keys, size, weights, dtype, invalid, empty, device, threads, None
    )


def _describe(
    values: Tensor, _weights: Any, _keys: Any, size: int, dtype: torch.dtype, *_: Any
) -> Tensor:
    return values.new_empty((size, *values.shape[1:]), dtype=dtype)


def _remember(
    values: Tensor, weights: Tensor | None, keys: Tensor, _size: int, _dtype: Any, *options: Any
) -> Any:
    """The values are large, and only the weights' gradient needs them."""
    needs_values = weights is not None and weights.requires_grad
    return [values if needs_values else None, weights, keys], [values.dtype, options[0]]


def _sum_gradients(
    gradient: Tensor,
    needs: Sequence[bool],
    values: Tensor | None,
    weights: Tensor | None,
    keys: Tensor,
    dtype: torch.dtype,
    invalid: str,
) -> list[Tensor | None]:
    if weights is None:
        return [gather(gradient if gradient.dtype == dtype else gradient.to(dtype), keys)]
    rows = gather(gradient, keys)
    found = [
        rows * by_row(weights, rows) if needs[0] else None,
        row_dots(values, rows, weights.dtype) if needs[1] else None,
    ]
    if invalid == "raise":
        return found
    # A dropped row may hold a NaN, which a factor of zero would not remove.
    is_dropped = ~gather(gradient.new_ones(gradient.shape[0], dtype=torch.bool), keys)
    return [None if f is None else f.masked_fill(by_row(is_dropped, f), 0) for f in found]


def _mean_gradients(
    gradient: Tensor,
    needs: Sequence[bool],
    values: Tensor | None,
    weights: Tensor | None,
    keys: Tensor,
    dtype: torch.dtype,
    invalid: str,
) -> list[Tensor | None]:
    size = gradient.shape[0]
    totals = by_row(counts(keys, weights, size), gradient)
    is_empty = totals == 0
    shares = divide(gradient, totals.masked_fill(is_empty, 1)).masked_fill(is_empty, 0)
    if values is not None:
        centers = group_mean(values, weights, keys, size, torch.float64, "drop", "auto", None, 0.0)
        values = values - gather(centers, keys)
    return _sum_gradients(shares, needs, values, weights, keys, dtype, invalid)


group_sum = define("group_sum", compute_group_sum, _describe, _remember, _sum_gradients)
group_mean = define("group_mean", _compute_group_mean, _describe, _remember, _mean_gradients)


# These are for keys that have been checked, or are meant to be dropped. None waits for a GPU.


def total(values: Tensor, keys: Tensor, size: int, weights: Tensor | None = None) -> Any:
    return group_sum(values, weights, keys, size, values.dtype, "drop", "auto", threads())


def means(values: Tensor, keys: Tensor, size: int) -> Any:
    return group_mean(values, None, keys, size, values.dtype, "drop", "auto", threads(), 0.0)


def counts(keys: Tensor, weights: Tensor | None, size: int) -> Any:
    return bincount(keys, weights, size, torch.float64, "drop", "auto", threads(), 0)
