"""PyTorch's operators that add into a tensor by index, done exactly. Each changes `target`."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from warptally.torch import _group_operators
from warptally.torch._indexing import (
    add_rows,
    as_vector,
    check_range,
    element_keys,
    rows_to_add,
    with_table_rows,
)
from warptally.torch._tensors import check_index_type, check_same_type, check_tensors, from_zero

# A table with this many rows for each that is added has only those that change totalled.
_SPARSE_RATIO = 8


def _update(
    function: str,
    table: Tensor,
    rows: Tensor,
    keys: Tensor,
    reduce: str = "sum",
    include_self: bool = True,
    alpha: Any = 1,
) -> None:
    if reduce == "sum" and include_self and len(table) <= _SPARSE_RATIO * len(rows):
        table.copy_(add_rows(function, table, rows, keys, alpha))
        return
    check_range(function, keys, len(table))
    changed, keys = keys.long().unique(return_inverse=True)
    before = table.index_select(0, changed)
    if reduce == "sum":
        after = add_rows(function, before if include_self else before.zero_(), rows, keys, alpha)
    else:
        if include_self:
            rows, keys = with_table_rows(before, rows, keys)
        after = _group_operators.means(rows, keys, len(changed))
    table.index_copy_(0, changed, after)


def _update_flat(
    function: str, target: Tensor, num_axes: int, rows: Tensor, keys: Tensor, *how: Any
) -> None:
    """The keys count through the first `num_axes` axes of `target`."""
    table = target.reshape(math.prod(target.shape[:num_axes]), *target.shape[num_axes:])
    _update(function, table, rows, keys, *how)
    if table.data_ptr() != target.data_ptr():
        target.copy_(table.view(target.shape))


def index_add(target: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any = 1) -> None:
    _update("index_add", *rows_to_add("index_add", target, dim, index, source, alpha), alpha=alpha)


def index_reduce(
    target: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool = True
) -> None:
    parts = rows_to_add("index_reduce", target, dim, index, source)
    _update("index_reduce", *parts, reduce, include_self)


def scatter_reduce(
    target: Tensor,
    dim: int,
    index: Tensor,
    source: Any,
    reduce: str = "sum",
    include_self: bool = True,
) -> None:
    function = "scatter_add" if reduce == "sum" else "scatter_reduce"
    if not isinstance(source, Tensor):
        source = target.new_full((), source).expand(index.shape)
    check_tensors(function, input=target, index=index, source=source)
    check_same_type(function, target, source)
    dim = from_zero(function, dim, target)
    if index.numel() == 0:
        return
    check_index_type(function, index)
    target, index, source = torch.atleast_1d(target, index, source)
    if not target.ndim == index.ndim == source.ndim or any(
        length > source.shape[axis] or (axis != dim and length > target.shape[axis])
        for axis, length in enumerate(index.shape)
    ):
        rule = f"fit within source, {tuple(source.shape)}, and input, {tuple(target.shape)}"
        raise ValueError(f"{function}: index must {rule}, got shape {tuple(index.shape)}")

    reached = [slice(length) for length in index.shape]
    rows = source[tuple(reached)].movedim(dim, 0)
    reached[dim] = slice(None)
    table, how = target[tuple(reached)].movedim(dim, 0), (reduce, include_self)
    if (keys := as_vector(index, dim)) is not None:
        _update(function, table, rows, keys, *how)
        return
    check_range(function, index, len(table))
    keys = element_keys(index.movedim(dim, 0), len(table), table.shape[1:])
    _update_flat(function, table, table.ndim, rows.flatten(), keys, *how)


def _wrapped(function: str, index: Tensor, size: int) -> Tensor:
    """A negative index counts from the end."""
    check_index_type(function, index)
    keys = index.long()
    return torch.where((keys < 0) & (keys >= -size), keys + size, keys)


def put(target: Tensor, index: Tensor, source: Tensor, *_accumulate: bool) -> None:
    check_tensors("put", input=target, index=index, source=source)
    check_same_type("put", target, source)
    keys = _wrapped("put", index, target.numel()).flatten()
    if source.numel() != len(keys):
        raise ValueError(f"put: source must have {len(keys)} elements, got {source.numel()}")
    _update_flat("put", target, target.ndim, source.flatten(), keys)


def _indices_by_axis(target: Tensor, indices: Sequence[Tensor | None]) -> dict[int, Tensor]:
    """A mask becomes one index for each axis that it covers."""
    found: dict[int, Tensor] = {}
    axis = 0
    for index in indices:
        if index is not None and index.dtype in (torch.bool, torch.uint8):
            if index.shape != target.shape[axis : axis + index.ndim]:
                rule = f"match input's shape, {tuple(target.shape)}, from axis {axis}"
                raise IndexError(f"index_put: a mask must {rule}, got {tuple(index.shape)}")
            found |= dict(enumerate(index.nonzero().unbind(1), axis))
            axis += index.ndim
        else:
            found |= {} if index is None else {axis: index}
            axis += 1
    if axis > target.ndim:
        raise IndexError(f"index_put: there must be at most {target.ndim} indices, got {axis}")
    return found


def index_put(
    target: Tensor, indices: Sequence[Tensor | None], values: Tensor, *_accumulate: bool
) -> None:
    values = values.to(target.device) if values.ndim == 0 else values
    check_tensors("index_put", input=target, values=values)
    check_same_type("index_put", target, values)
    by_axis = _indices_by_axis(target, indices)
    keys = torch.zeros((), dtype=torch.int64, device=target.device)
    for axis, index in by_axis.items():
        wrapped = _wrapped("index_put", index.to(target.device), target.shape[axis])
        if len(by_axis) == 1:
            keys = wrapped
        else:
            check_range("index_put", wrapped, target.shape[axis])
            keys = keys * target.shape[axis] + wrapped

    # Where the indexed axes are neighbours, the values have the indices' axes in their place.
    axes = list(by_axis)
    place = axes[0] if axes and axes[-1] - axes[0] == len(axes) - 1 else 0
    front = target.movedim(axes, list(range(len(axes))))
    row_shape = front.shape[len(axes) :]
    spread = values.expand([*row_shape[:place], *keys.shape, *row_shape[place:]])
    rows = spread.movedim(list(range(place, place + keys.ndim)), list(range(keys.ndim)))
    rows = rows.reshape(keys.numel(), *row_shape)
    _update_flat("index_put", front, len(axes), rows, keys.flatten())
