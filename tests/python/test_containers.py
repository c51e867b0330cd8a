"""Lists and tables reach the core with their values unchanged, or not at all."""

import array
from collections import deque

import numpy as np
import pytest

import warptally as wt

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")

ODD = 2**53 + 1  # the first integer that float64 cannot hold


@pytest.mark.parametrize(
    ("x", "total"),
    [
        ([2**63, 1], 2**63 + 1),
        ([2**64 - 1, 0], 2**64 - 1),
        ([np.uint64(2**53), 1], ODD),
        ([np.array([2**53], "u8"), [1]], ODD),
        (range(2**63 - 1, 2**63 + 1), 2**64 - 1),
        (array.array("q", [2**53, 1]), ODD),
        (2**63 + 1, 2**63 + 1),
        (pd.DataFrame({"a": np.array([ODD, 1], "u8"), "b": [-1, 0]}), ODD),
        (pa.table({"a": np.array([ODD, 1], "u8"), "b": [-1, 0]}), ODD),
    ],
)
def test_integers_stay_integers(x, total):
    assert wt.sum(x).item() == total


@pytest.mark.parametrize(
    "x",
    [
        [ODD, 0.5],
        [[np.int64(ODD)], [0.5]],
        [np.array(ODD), 0.5],
        [np.array([ODD]), np.array([0.5])],
        deque([ODD, 0.5]),
        [2**63 + 1, -1],
        pd.DataFrame({"a": [ODD], "b": [0.5]}),
        pa.table({"a": [ODD], "b": [0.5]}),
        pa.record_batch({"a": [ODD], "b": [0.5]}),
    ],
)
def test_an_integer_that_would_be_rounded_is_refused(x):
    with pytest.raises(ValueError, match=r"can hold, got \d+ in row 0"):
        wt.sum(x)


def test_large_numbers_that_need_no_rounding_are_taken():
    assert wt.sum([2**60, -(2.0**60), np.float32(1e20), -np.float32(1e20), 3]) == 3


@pytest.mark.parametrize(
    "x",
    [
        pa.array([1, None]),
        pa.table({"a": [1.0, 2.0], "b": [1, None]}),
        pa.record_batch({"a": [1.0, None]}),
        [pa.array([1, None])],
        [pd.Series([1, None], dtype="Int64")],
    ],
)
def test_a_missing_value_is_refused(x):
    with pytest.raises(ValueError, match="no missing values, got one in row 1"):
        wt.sum(x)


@pytest.mark.parametrize(
    ("x", "words"),
    [
        ([[1.0, 2.0], np.ma.array([1.0, 2.0], mask=[0, 1])], "masked"),
        ([[np.ma.array([1.0, 2.0], mask=[0, 1])]], "masked"),
        (pa.array([[1, 2], [3, 4]]), "got object"),
        (pd.Series([np.ones(2), np.ones(2)]), "got object"),
        ([1, pd.NA], "got object"),
    ],
)
def test_what_is_not_numbers_is_refused(x, words):
    with pytest.raises(TypeError, match=words):
        wt.sum(x)
