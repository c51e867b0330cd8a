"""Exact totals of data that arrives in pieces, or on several machines."""

import functools
import math
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from warptally import _core
from warptally._bins import read_bins
from warptally._call import Call
from warptally._core import mean_type, sum_type
from warptally._routing import is_dask_array, opaque


class _Accumulator:
    """The core's totals never change. So readers need no lock, and a failure leaves no trace."""

    _core_class: ClassVar[Any]

    def _start(self, call: Call, totals: Any, device: str, threads: int | None) -> None:
        _core.check_device(call.run_options(device, threads))
        self._totals = totals
        self._device, self._threads = device, threads
        self._locks: dict[int, threading.Lock] = {}
        self._like: Any = None  # an empty array of the library that results go to

    def _writing(self) -> threading.Lock:
        """A forked child gets its own, since it inherits no thread to release its parent's."""
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def _call(self, method: str, first: object) -> Call:
        return Call(f"{type(self).__name__}.{method}", first)

    def _arguments(self) -> tuple[Any, ...]:
        """Those that make an empty accumulator like this."""
        raise NotImplementedError

    def _add(self, **arrays: Any) -> None:
        first = next(iter(arrays.values()))
        if is_dask_array(first):
            from warptally._dask.accumulate import accumulate

            where = {"device": self._device, "threads": self._threads or 1}
            make = functools.partial(type(self), *self._arguments(), **where)
            self.merge(accumulate(f"{type(self).__name__}.add", make, arrays))
            return
        call = self._call("add", first)
        views = [
            None if name == "weights" and array is None else call.array(name, array)
            for name, array in arrays.items()
        ]
        run = call.run_options(self._device, self._threads)
        with self._writing():
            like = call.library.example() if self._like is None else self._like
            self._totals, self._like = self._totals.added(*views, run), like

    def _read(
        self, call: Call, read: Callable[..., None], shape: Sequence[int], dtype: str, *more: Any
    ) -> Any:
        result, out = call.result(shape, dtype)
        read(out, *more, call.run_options("auto", self._threads))
        return call.finished(result)

    @opaque
    def merge(self, other: Self) -> None:
        """Adds everything that `other` holds, and leaves `other` as it is.

        Raises:
            ValueError: If it has another size, type or set of edges.
        """
        call = self._call("merge", None)
        if not isinstance(other, _Accumulator) or other._core_class is not self._core_class:
            kind = ValueError if isinstance(other, _Accumulator) else TypeError
            raise kind(call.message("other", f"be a {type(self).__name__}", type(other).__name__))
        with self._writing():
            merged = self._totals.merged(other._totals, call.run_options("auto", self._threads))
            self._totals, self._like = merged, other._like if self._like is None else self._like

    def to_bytes(self) -> bytes:
        """The contents, in a format that later versions read. Equal contents give equal bytes."""
        stored: bytes = self._totals.to_bytes()
        return stored

    @classmethod
    @opaque
    def from_bytes(cls, data: Any, *, device: str = "auto", threads: int | None = None) -> Self:
        """The accumulator that `to_bytes` stored.

        Raises:
            ValueError: If the bytes are damaged, of a newer version, or another kind's.
        """
        call = Call(f"{cls.__name__}.from_bytes", None)
        try:
            stored = data if type(data) is bytes else memoryview(data).tobytes()
        except TypeError:
            raise TypeError(call.message("data", "be bytes", type(data).__name__)) from None
        accumulator = cls.__new__(cls)
        accumulator._start(call, cls._core_class.from_bytes(stored), device, threads)
        return accumulator

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin.__dict__.update(self.__dict__, _locks={})
        return twin

    def __deepcopy__(self, _memo: object) -> Self:
        return self.__copy__()


class Sum(_Accumulator):
    """The exact sum and count of all the values added so far.

    Args:
        dtype: The type of the values. `add` refuses any that it cannot hold exactly.
        device, threads: Where and how each piece is added, as in `sum`.

    >>> total = Sum()
    >>> total.add([1e16, 1.0])
    >>> total.add([-1e16])
    >>> float(total.result()), total.count
    (1.0, 3)
    """

    _core_class = _core.Sum
    _totals: _core.Sum

    @opaque
    def __init__(
        self, dtype: Any = "float64", *, device: str = "auto", threads: int | None = None
    ) -> None:
        call = Call("Sum", None)
        self._start(call, _core.Sum(call.element_type(dtype)), device, threads)

    @opaque
    def add(self, x: Any) -> None:
        """Adds every element of `x`."""
        self._add(x=x)

    def _arguments(self) -> tuple[Any, ...]:
        return (self._totals.type,)

    @opaque
    def result(self, *, dtype: Any = None) -> Any:
        """What `sum` gives for all the pieces together."""
        call, totals = self._call("result", self._like), self._totals
        return self._read(call, totals.result, [], call.dtype(dtype, sum_type(totals.type)))

    @opaque
    def mean(self, *, dtype: Any = None) -> Any:
        """What `mean` gives for all the pieces together."""
        call, totals = self._call("mean", self._like), self._totals
        name = call.dtype(dtype, mean_type(totals.type))
        return self._read(call, totals.mean, [], name)

    @property
    def count(self) -> int:
        return self._totals.count

    def __repr__(self) -> str:
        return f"<Sum of {self.count:,} {self._totals.type} values>"


class GroupSum(_Accumulator):
    """The exact sum and count of each key's rows. The arguments are those of `group_sum` and `Sum`.

    >>> totals = GroupSum(2)
    >>> totals.add([0.5, 2.0], [0, 1])
    >>> totals.add([1.0], [0])
    >>> totals.mean().tolist(), totals.counts.tolist()
    ([0.75, 2.0], [2, 1])
    """

    _core_class = _core.GroupSum
    _totals: _core.GroupSum

    @opaque
    def __init__(
        self,
        num_groups: int,
        dtype: Any = "float64",
        *,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        call = Call("GroupSum", None)
        size = call.integer("num_groups", num_groups, 0, bits=31)
        self._start(call, _core.GroupSum(size, call.element_type(dtype)), device, threads)

    @opaque
    def add(self, values: Any, keys: Any) -> None:
        """Adds each row of `values` to its key's group. The first call fixes a row's shape."""
        self._add(values=values, keys=keys)

    def _arguments(self) -> tuple[Any, ...]:
        return self._totals.shape[0], self._totals.type

    @opaque
    def result(self, *, dtype: Any = None) -> Any:
        """What `group_sum` gives for all the pieces together."""
        call, totals = self._call("result", self._like), self._totals
        name = call.dtype(dtype, sum_type(totals.type))
        return self._read(call, totals.result, totals.shape, name)

    @opaque
    def mean(self, *, dtype: Any = None, empty: float = math.nan) -> Any:
        """What `group_mean` gives for all the pieces together."""
        call, totals = self._call("mean", self._like), self._totals
        name = call.dtype(dtype, mean_type(totals.type))
        return self._read(call, totals.mean, totals.shape, name, call.empty_mean(empty, name))

    @property
    @opaque
    def counts(self) -> Any:
        """The rows in each group, as int64."""
        totals = self._totals
        return self._read(
            self._call("counts", self._like), totals.counts, totals.shape[:1], "int64"
        )

    def __repr__(self) -> str:
        return f"<GroupSum of {self._totals.type} values, shape {tuple(self._totals.shape)}>"


class Histogram(_Accumulator):
    """The count or exact total weight in each bin.

    Args:
        bins: Edges, or a number of even bins, whose edges are float64.
        range: The outer edges of even bins.
        device, threads: Where and how each piece is added, as in `sum`.

    >>> counts = Histogram(2, (0, 10))
    >>> counts.add([1, 7])
    >>> counts.add([10, 11])
    >>> [part.tolist() for part in counts.result()]
    [[1, 2], [0.0, 5.0, 10.0]]
    """

    _core_class = _core.Histogram
    _totals: _core.Histogram

    @opaque
    def __init__(
        self, bins: Any, range: Any = None, *, device: str = "auto", threads: int | None = None
    ) -> None:
        call = Call("Histogram", None)
        cut = read_bins(call, bins, range, [call.array("x", np.empty(0))], in_sample_type=True)
        self._start(call, _core.Histogram(cut.bins), device, threads)

    @opaque
    def add(self, x: Any, weights: Any = None) -> None:
        """Adds every element of `x`. Without weights, each counts as 1."""
        self._add(x=x, weights=weights)

    def _arguments(self) -> tuple[Any, ...]:
        return (self._call("add", None).copy_to_host(self._totals.edges),)

    @opaque
    def result(self, *, dtype: Any = None) -> tuple[Any, Any]:
        """The totals and the edges. The totals are int64 until weights arrive, then float64."""
        call, totals = self._call("result", self._like), self._totals
        edges = call.copy_to_host(totals.edges)
        name = call.dtype(dtype, "float64" if totals.has_weights else "int64")
        found = self._read(call, totals.result, [len(edges) - 1], name)
        return found, call.library.from_numpy(edges)

    def __repr__(self) -> str:
        return f"<Histogram of {self._totals.edges.shape[0] - 1:,} bins>"
