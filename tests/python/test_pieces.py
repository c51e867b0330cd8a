"""Host arrays that stream through the device in pieces."""

import numpy as np
import pytest

import warptally as wt
from rational import assert_same_bits, assert_same_fit
from spread_cases import CASES, accumulated_bytes, assert_same_results


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("piece_rows", [333, 4_999])
def test_pieces_change_no_bit(name, piece_rows, device, tuning):
    expected = CASES[name].run()
    assert name.startswith("error") == (expected[0].dtype.kind == "U")
    tuning.piece_rows = piece_rows
    assert_same_results(CASES[name].run(device=device), expected)


def test_accumulators_take_pieces_too(device, tuning):
    expected = accumulated_bytes()
    tuning.piece_rows = 333
    assert accumulated_bytes(device=device) == expected
    totals, rows = wt.GroupSum(2, "int8", device=device), np.arange(1_000) == 777
    with pytest.raises(ValueError, match=r"got 300 at index \(777,\)"):
        totals.add(rows * 300, rows)
    with pytest.raises(ValueError, match="got 2 in row 777"):
        totals.add(rows, rows * 2)
    assert totals.counts.tolist() == [0, 0]


@pytest.fixture
def capped(gpu, monkeypatch, tmp_path):
    """256 MiB of rows in a file, of which a tenth may be on the GPU."""
    rows = np.memmap(tmp_path / "rows", np.float32, "w+", shape=(2**22, 16))
    np.random.default_rng(0).random(out=rows, dtype=np.float32)
    monkeypatch.setenv("WARPTALLY_GPU_MEMORY", str(rows.nbytes // 10))
    return rows


def test_totals_keep_within_the_cap(capped, gpu):
    keys = (capped[:, 0] * 1_000).astype(np.int32)
    for total in [
        lambda **where: wt.mean(capped, 0, **where),
        lambda **where: wt.sum(capped, 1, **where),
        lambda **where: wt.group_mean(capped, keys, **where),
        lambda **where: wt.group_sum(capped[:, 1], keys * 50, **where),
        lambda **where: wt.histogram(capped, 1_000, weights=capped, **where)[0],
    ]:
        assert_same_bits(total(device=gpu), total())


@pytest.mark.parametrize("columns", [3, 16])
def test_kmeans_keeps_within_the_cap(capped, gpu, columns):
    x = capped[:, :columns]
    assert_same_fit(wt.kmeans(x, 20, max_iter=3, device=gpu), wt.kmeans(x, 20, max_iter=3))


def test_too_little_room_says_how_much_is_needed(gpu, monkeypatch):
    monkeypatch.setenv("WARPTALLY_GPU_MEMORY", "1000")
    with pytest.raises(MemoryError, match=r"needs at least \d+ bytes .* is 1000"):
        wt.bincount([5], length=10_000, device=gpu)
    monkeypatch.setenv("WARPTALLY_GPU_MEMORY", "2 GB")
    with pytest.raises(ValueError, match="must be a number of bytes, got 2 GB"):
        wt.sum([1], device=gpu)


def test_a_long_upload_arrives_whole(gpu, rng):
    x = rng.integers(-99, 99, 25_000_003, np.int32)
    assert wt.dot(x, np.arange(len(x)), device=gpu) == x @ np.arange(len(x))
