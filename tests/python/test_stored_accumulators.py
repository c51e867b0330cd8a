"""The byte format, as docs/accumulators.md gives it."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

import warptally as wt

# Never rewrite these: they stand for what users have stored.
STORED = Path(__file__).parent.parent / "stored"
SAMPLES = {wt.Sum: "sum_v1.bin", wt.GroupSum: "group_sum_v1.bin", wt.Histogram: "histogram_v1.bin"}


def opened(kind):
    return kind.from_bytes((STORED / SAMPLES[kind]).read_bytes())


def sealed(kind, body, version=1):
    start = b"WARPTALY" + struct.pack("<HB", version, kind) + body
    return start + struct.pack("<I", zlib.crc32(start))


def test_the_stored_sum_opens():
    total = opened(wt.Sum)
    assert (total.count, total.result()) == (3, 1e300)
    total.add([-1e300, 2.5])
    assert total.result() == 5e-324


def test_the_stored_group_sum_opens():
    totals = opened(wt.GroupSum)
    expected = np.float32([[1.75, np.inf], [0, 0], [-np.inf, np.nan], [-3, 2.0**100]])
    np.testing.assert_array_equal(totals.result(), expected, strict=True)
    assert totals.counts.tolist() == [2, 0, 1, 1]


def test_the_stored_histogram_opens():
    totals, edges = opened(wt.Histogram).result()
    assert (totals.tolist(), edges.tolist()) == ([2, 0, 1.25], [-5, 0, 7, 2**60 + 1])


def test_the_layout_is_as_documented():
    total, groups, histogram = wt.Sum("float32"), wt.GroupSum(2, "int8"), wt.Histogram(1, (0, 2))
    total.add([-300.5, 0])
    groups.add([[6]], [1])
    histogram.add([1], weights=[np.inf])
    assert total.to_bytes() == sealed(1, struct.pack("<BqBhHH", 11, 2, 5, -1, 2, 601))
    one, six = (struct.pack("<BhHB", 4, *parts) for parts in [(0, 1, 1), (1, 1, 3)])
    header = struct.pack("<BqBqq", 1, 2, 1, 1, 1)
    assert groups.to_bytes() == sealed(2, header + b"\0" + one + b"\0" + six)
    assert histogram.to_bytes() == sealed(3, struct.pack("<BqddBB", 12, 1, 0, 2, 1, 1))


@pytest.mark.parametrize("kind", SAMPLES)
def test_every_cut_and_flipped_bit_is_refused(kind):
    stored = opened(kind).to_bytes()
    damaged = [stored[:length] for length in range(len(stored))] + [stored + b"\0"]
    whole = int.from_bytes(stored, "little")
    damaged += [
        (whole ^ 1 << bit).to_bytes(len(stored), "little") for bit in range(8 * len(stored))
    ]
    for data in damaged:
        with pytest.raises(ValueError, match="from_bytes: the bytes"):
            kind.from_bytes(data)


def test_other_bytes_are_refused_by_name():
    with pytest.raises(ValueError, match="format version 2"):
        wt.Sum.from_bytes(sealed(1, b"", version=2))
    with pytest.raises(ValueError, match="hold a Histogram"):
        wt.Sum.from_bytes(bytearray(opened(wt.Histogram).to_bytes()))
    with pytest.raises(ValueError, match="end too soon"):
        wt.GroupSum.from_bytes(sealed(2, struct.pack("<BqBq", 12, 2**31 - 1, 1, 0)))
    with pytest.raises(TypeError, match="be bytes, got str"):
        wt.Sum.from_bytes("sum.bin")
