"""Exact counts, sums and means by key."""

import math
from typing import Any

from warptally import _core
from warptally._routing import differentiable


@differentiable
def bincount(
    x: Any,
    weights: Any = None,
    minlength: int = 0,
    *,
    length: int | None = None,
    dtype: Any = None,
    invalid: str = "raise",
    device: str = "auto",
    threads: int | None = None,
    comm: Any = None,
) -> Any:
    """How often each key occurs, or the exact sum of its weights.

    Args:
        x: The keys: a vector of integers or bools, in any order.
        weights: One for each key.
        minlength: The least size of the result.
        length: The size of the result. By default, the largest key plus one.
        dtype: By default int64, or float64 for float weights.
        invalid: For a key outside the result, "raise" a ValueError, or "drop" its row.

    The other arguments and the errors are those of `sum`.

    >>> bincount([1, 3, 1]).tolist()
    [0, 2, 0, 1]
    """
    return _core.bincount(x, weights, minlength, length, dtype, invalid, device, threads, comm)


@differentiable
def group_sum(
    values: Any,
    keys: Any,
    num_groups: int | None = None,
    *,
    weights: Any = None,
    dtype: Any = None,
    invalid: str = "raise",
    device: str = "auto",
    threads: int | None = None,
    comm: Any = None,
) -> Any:
    """The exact sum of each key's rows, rounded once.

    Args:
        values: Shape (n,) or (n, ...). The result has one such row for each group.
        keys: A vector of n integers or bools, in any order.
        num_groups: By default, the largest key plus one.
        weights: One factor for each row.
        invalid: For a key outside the result, "raise" a ValueError, or "drop" its row.

    The other arguments, the result's type and the errors are those of `sum` and `dot`.

    >>> group_sum([0.5, 2.0, 0.25], [0, 2, 0]).tolist()
    [0.75, 0.0, 2.0]
    """
    return _core.group_sum(
        values, keys, num_groups, weights, dtype, invalid, None, device, threads, comm
    )


@differentiable
def group_mean(
    values: Any,
    keys: Any,
    num_groups: int | None = None,
    *,
    weights: Any = None,
    dtype: Any = None,
    invalid: str = "raise",
    empty: float = math.nan,
    device: str = "auto",
    threads: int | None = None,
    comm: Any = None,
) -> Any:
    """The exact mean of each key's rows, rounded once.

    A group with no rows, or with weights that sum to zero, gets `empty`. The other arguments are
    those of `group_sum`, and the result's type is that of `average`.

    >>> group_mean([1, 5, 2], [0, 2, 0], empty=0).tolist()
    [1.5, 0.0, 5.0]
    """
    return _core.group_mean(
        values, keys, num_groups, weights, dtype, invalid, empty, device, threads, comm
    )
