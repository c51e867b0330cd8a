"""Adding a Dask array to an accumulator."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import dask

from warptally._dask.rows import reduce_in_tree, split_rows


def _filled(make: Callable[[], Any], chunk: dict[str, Any], first_row: int) -> Any:
    accumulator = make()
    try:
        accumulator.add(**chunk)
    except ValueError as error:
        raise ValueError(f"{error} of the chunk that starts at row {first_row}") from None
    return accumulator


def _merged(make: Callable[[], Any], *parts: Any) -> Any:
    accumulator = make()
    for part in parts:
        accumulator.merge(part)
    return accumulator


def accumulate(method: str, make: Callable[[], Any], arrays: dict[str, Any]) -> Any:
    """A new accumulator from `make`, which holds the arrays."""
    rows = split_rows(method, arrays)[0]
    starts = itertools.accumulate(rows.lengths, initial=0)
    parts = [
        dask.delayed(_filled)(make, *chunk) for chunk in zip(rows.chunks, starts, strict=False)
    ]
    return reduce_in_tree(functools.partial(_merged, make), parts)
