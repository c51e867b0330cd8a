"""NumPy's `bins` and `range` arguments, as the core's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warptally import _core
from warptally._call import Call, numpy_type
from warptally._float_mode import in_default_float_mode
from warptally._libraries import type_name

_FLOAT64 = np.dtype(np.float64)


@dataclass
class Cut:
    """How one coordinate is cut into bins."""

    bins: _core.Bins
    count: int
    given_edges: NDArray[Any] | None = None

    def edges(self, call: Call, even: NDArray[np.floating]) -> Any:
        """What to return, from the edges that the core gave."""
        given = self.given_edges
        return call.library.from_numpy(even if given is None else given)


def is_sequence(value: Any) -> bool:
    has_length = hasattr(value, "__len__") and getattr(value, "ndim", 1) != 0
    return has_length and not isinstance(value, str)


def _range_end(call: Call, end: Any) -> Any:
    if is_sequence(end) or not hasattr(end, "dtype"):
        return call.number("range", end)
    return call.on_host("range", end)[()]


def range_ends(call: Call, span: Any) -> tuple[Any, Any] | None:
    """As Python or NumPy scalars, since NumPy's edges depend on which they are."""
    if span is None:
        return None
    try:
        low, high = span
    except (TypeError, ValueError) as error:
        raise type(error)(call.message("range", "be two numbers", repr(span))) from None
    low, high = _range_end(call, low), _range_end(call, high)
    # The core widens an empty range too, but NumPy's scalars do it in their own types.
    has_scalars = isinstance(low, np.generic) or isinstance(high, np.generic)
    return (low - 0.5, high + 0.5) if has_scalars and low == high else (low, high)


def _float_type(*parts: Any) -> np.dtype[Any]:
    promoted = np.result_type(*parts)
    return promoted if promoted.kind == "f" else _FLOAT64


@in_default_float_mode
def read_bins(
    call: Call, bins: Any, span: Any, samples: list[_core.Array], *, in_sample_type: bool
) -> Cut:
    """Even edges take their type from all of `samples` together, as in NumPy.

    NumPy's histogram rounds them to that type. Its histogramdd does not, if it has a range.
    """
    if is_sequence(bins):
        given = call.on_host("bins", bins).copy()
        return Cut(_core.Bins(call.array("bins", given)), max(len(given) - 1, 0), given)

    if not in_sample_type and isinstance(bins, float) and bins < 1:
        raise ValueError(call.message("bins", "be at least 1", str(bins)))
    count = call.integer("bins", bins, 1, bits=31)
    ends = range_ends(call, span)
    types = [numpy_type(array.type) for array in samples]
    sources: Any = ends or ((0, 1) if 0 in call.whole_shape(samples[0]) else types)
    working_type = _float_type(*sources)
    edge_type = _float_type(*sources, *types) if in_sample_type else working_type
    even = _core.Bins(
        count,
        ends and (float(ends[0]), float(ends[1])),
        type_name(working_type),
        type_name(edge_type),
    )
    return Cut(even, count)
