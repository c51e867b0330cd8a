"""Totals of numbers or of their products, by a key whose range grows as a file is read.

They are kept unrounded, so that a total of decimals can be divided by its scale, and a mean by its
weight, with one rounding.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import warptally as wt
from warptally.cli.table import Numbers, any_of

Floats = NDArray[np.float64]
# Products of two such pieces are exact floats, unless they are near the ends of the range.
_PIECE_MASK = np.int64(-(1 << 27))
_LEAST_PRODUCT, _GREATEST_PRODUCT = 1e-270, 1e300
# A call of GroupSum.add has a cost for each group. Rows wait to share it, at 12 bytes each.
_ROWS_PER_GROUP, _MOST_WAITING_ROWS = 8, 1 << 19


@dataclass(frozen=True)
class Exact:
    """Each total is numerator / denominator, unless its entry in `not_finite` is not zero."""

    numerators: NDArray[np.object_]
    denominator: int
    not_finite: Floats

    @staticmethod
    def whole(numbers: NDArray[np.int64]) -> "Exact":
        return Exact(numbers.astype(object), 1, np.zeros(len(numbers)))

    def regrouped(self, groups: NDArray[np.intp], count: int) -> "Exact":
        """Total i goes to groups[i], or if that is negative, nowhere."""
        numerators, not_finite, kept = np.zeros(count, object), np.zeros(count), groups >= 0
        np.add.at(numerators, groups[kept], self.numerators[kept])
        with np.errstate(invalid="ignore"):
            np.add.at(not_finite, groups[kept], self.not_finite[kept])
        return Exact(numerators, self.denominator, not_finite)

    def rounded(self) -> list[int | float]:
        """Whole numbers of up to 128 bits stay as they are."""
        below, limit = self.denominator, self.denominator << 128
        return [
            special
            or (
                above // below
                if above % below == 0 and abs(above) < limit
                else _quotient(above, below)
            )
            for above, special in self._items()
        ]

    def divided_by(self, other: "Exact") -> list[float]:
        quotients = []
        for (above, special), (below, is_bad) in zip(self._items(), other._items(), strict=True):
            if is_bad or below == 0:
                quotients.append(math.nan)
            elif special:
                quotients.append(special if below > 0 else -special)
            else:
                quotients.append(_quotient(above * other.denominator, below * self.denominator))
        return quotients

    def _items(self) -> Iterator[tuple[int, float]]:
        return zip(self.numerators.tolist(), self.not_finite.tolist(), strict=True)


def _quotient(above: int, below: int) -> float:
    try:
        return above / below if above else 0.0  # which Python rounds correctly
    except OverflowError:
        return math.inf if (above > 0) == (below > 0) else -math.inf


class _Part:
    """An accumulator, and the terms that wait until they are worth a pass over its groups."""

    def __init__(self, size: int, where: dict[str, Any]) -> None:
        self._totals = wt.GroupSum(size, **where)
        self._enough_rows = min(_ROWS_PER_GROUP * size, _MOST_WAITING_ROWS)
        self._waiting: list[tuple[Floats, NDArray[Any]]] = []

    def add(self, terms: Floats, keys: NDArray[Any]) -> None:
        if not self._waiting and len(keys) >= self._enough_rows:
            self._totals.add(terms, keys)
            return
        self._waiting.append((terms, keys))
        if sum(len(keys) for _, keys in self._waiting) >= self._enough_rows:
            self.totals()

    def totals(self) -> wt.GroupSum:
        if self._waiting:
            self._totals.add(*map(np.concatenate, zip(*self._waiting, strict=True)))
        self._waiting = []
        return self._totals


class GrowingTotals:
    def __init__(self, where: dict[str, Any]) -> None:
        self._where = where
        # By scale and size. An accumulator's size is fixed, so more groups take a larger one.
        self._parts: dict[tuple[int, int], _Part] = {}

    def add(
        self, keys: NDArray[Any], num_groups: int, values: Numbers, weights: Numbers | None = None
    ) -> None:
        scale = values.scale + (weights.scale if weights else 0)
        size = 1 << (num_groups - 1).bit_length()
        if (scale, size) not in self._parts:
            self._parts[scale, size] = _Part(size, self._where)
        addends = _products(values.values, weights.values) if weights else _as_floats(values.values)
        for terms in addends:
            self._parts[scale, size].add(terms, keys)

    def result(self, num_groups: int) -> Exact:
        not_finite, terms = np.zeros(num_groups), []
        for (scale, _), one in self._parts.items():
            totals = one.totals()
            with np.errstate(invalid="ignore"):
                rounded = totals.result()[:num_groups]
                not_finite[: len(rounded)] += np.where(np.isfinite(rounded), 0, rounded)
            terms += [(scale, *np.frexp(part[:num_groups])) for part in _expansion(totals)]
        most_scale = max((scale for scale, _ in self._parts), default=0)
        shift = max([0, *(53 - int(exponents.min()) for _, _, exponents in terms)])
        numerators = np.zeros(num_groups, object)
        for scale, fractions, exponents in terms:
            integers = np.ldexp(fractions, 53).astype(np.int64).astype(object)
            integers <<= (exponents + shift - 53).astype(object)
            numerators[: len(integers)] += integers * 10 ** (most_scale - scale)
        return Exact(numerators, 10**most_scale << shift, not_finite)


def _expansion(totals: wt.GroupSum) -> Iterator[Floats]:
    """Arrays whose sum is exactly the finite totals."""
    rest = copy.copy(totals)
    while (part := np.nan_to_num(rest.result(), nan=0, posinf=0, neginf=0)).any():
        yield part
        rest.add(-part, np.arange(len(part)))


def _as_floats(values: NDArray[Any]) -> list[Floats]:
    """Arrays whose sum is exactly `values`."""
    is_long = values.dtype.kind in "iu" and values.itemsize == 8
    if is_long and max(int(values.max(initial=0)), -int(values.min(initial=0))) > 2**53:
        return [(values - values % 2048).astype(np.float64), (values % 2048).astype(np.float64)]
    return [values.astype(np.float64, copy=False)]


def _pieces(values: NDArray[Any]) -> list[Floats]:
    pieces = []
    for rest in _as_floats(values):
        while rest.any():
            pieces.append((rest.view(np.int64) & _PIECE_MASK).view(np.float64))
            rest = rest - pieces[-1]
    return pieces


def _products(values: NDArray[Any], weights: NDArray[Any]) -> Iterator[Floats]:
    with np.errstate(all="ignore"):
        nearly = np.multiply(values, weights, dtype=np.float64)
    is_finite = np.isfinite(values) & np.isfinite(weights)
    sizes = np.abs(nearly[is_finite & (values != 0) & (weights != 0)])
    if sizes.min(initial=1) < _LEAST_PRODUCT or sizes.max(initial=1) > _GREATEST_PRODUCT:
        raise ValueError(
            "a value times its weight must be 0, "
            f"or from {_LEAST_PRODUCT} to {_GREATEST_PRODUCT} in size"
        )
    if "f" not in (values.dtype.kind, weights.dtype.kind) and sizes.max(initial=1) < 2**53:
        yield nearly
        return
    if not is_finite.all():
        yield np.where(is_finite, 0, nearly)
    others = _pieces(np.where(is_finite, weights, 0))
    for piece in _pieces(np.where(is_finite, values, 0)):
        yield from (piece * other for other in others)


class RowCounts:
    def __init__(self, where: dict[str, Any]) -> None:
        self._where = where
        self._counts = np.zeros(0, np.int64)
        self._waiting: list[NDArray[Any]] = []  # until they are worth a pass over the counts

    def add(self, keys: NDArray[Any], num_groups: int, *left_out: NDArray[np.bool_] | None) -> None:
        mask = any_of(*left_out)
        self._waiting.append(keys if mask is None else keys[~mask])
        if sum(map(len, self._waiting)) >= num_groups:
            self.counts(num_groups)

    def counts(self, num_groups: int) -> NDArray[np.int64]:
        keys = np.concatenate(self._waiting or [np.zeros(0, np.int32)])
        counts: NDArray[np.int64] = wt.bincount(keys, length=num_groups, **self._where)
        counts[: len(self._counts)] += self._counts
        self._counts, self._waiting = counts, []
        return counts
