"""PyTorch, CuPy and JAX arrays, read where they are and on their own streams."""

from types import SimpleNamespace

import numpy as np
import pytest

import warptally as wt
from rational import assert_same_bits, assert_same_fit

ARRAYS = ("centers", "labels", "counts")


def converted(fit, to_numpy):
    return SimpleNamespace(**vars(fit) | {name: to_numpy(getattr(fit, name)) for name in ARRAYS})


def from_torch(fit):
    return converted(fit, lambda tensor: tensor.cpu().numpy())


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "bfloat16", "float64"])
@pytest.mark.parametrize("work", ["auto", "cpu"])
def test_tensors(torch, device, rng, dtype, work):
    wide = torch.tensor(rng.integers(0, 9, (5, 3_000)), device=device).to(getattr(torch, dtype))
    x, weights = wide.T[:, 1::2], wide[0]
    host = (x.float() if dtype == "bfloat16" else x).cpu().numpy()
    fit = wt.kmeans(x, 3, weights=weights, device=work)
    assert all(getattr(fit, name).device == x.device for name in ARRAYS)
    assert_same_fit(from_torch(fit), wt.kmeans(host, 3, weights=weights.tolist()))

    labels, distances = wt.assign(x, fit.centers, return_distances=True, device=work)
    centers = fit.centers.cpu().numpy()
    assert torch.equal(labels, fit.labels)
    assert_same_bits(distances.cpu().numpy(), wt.assign(host, centers, return_distances=True)[1])
    assert wt.representatives(x, centers).tolist() == wt.representatives(host, centers).tolist()


def test_tensors_with_gradients_or_no_rows(torch, device):
    x = torch.tensor([0.0, 1.0, 9.0], device=device, requires_grad=True)
    assert wt.kmeans(x, 2).inertia == 0.5
    assert wt.assign(x[:0], x).shape == (0,)
    assert wt.assign([8.0], x).tolist() == [2]


def test_unsupported_tensors(torch, device):
    for x in (torch.ones(4, dtype=torch.complex64), torch.ones(4, 2).to_sparse()):
        with pytest.raises(TypeError, match="kmeans: x must be a dense array"):
            wt.kmeans(x.to(device), 2)


def test_a_bad_row_on_the_gpu_is_named(torch, gpu):
    x = torch.ones(3_000_000, 2, device=gpu)
    x[[2_345_678, 2_999_999], 1] = torch.nan
    with pytest.raises(ValueError, match="nan in row 2345678, column 1"):
        wt.kmeans(x, 2)


def test_work_follows_a_slow_producer_on_the_current_stream(torch, gpu, rng):
    host = rng.uniform(size=(100_000, 2))
    source, x = torch.tensor(host, device=gpu), torch.zeros(host.shape, device=gpu).double()
    wt.kmeans(source, 5)  # so that nothing below waits for the whole GPU to load a kernel
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x.copy_(source)
        fit = from_torch(wt.kmeans(x, 5))
    assert_same_fit(fit, wt.kmeans(host, 5))


def test_a_full_gpu_is_a_memory_error_and_the_next_call_works(torch, gpu, tmp_path):
    row = np.memmap(tmp_path / "sparse", np.float64, "w+", shape=(1, 2**36))
    with pytest.raises(MemoryError, match="no room for 549755813888 more bytes"):
        wt.sum(row, device=gpu)
    with pytest.raises(MemoryError):  # for the labels
        wt.kmeans(torch.ones(1, device=gpu).expand(2**35), 2)
    assert wt.kmeans([0, 1, 9], 2, device=gpu).inertia == 0.5


def test_gpu_memory_beyond_the_input_is_under_16_bytes_a_row(torch, gpu):
    torch.cuda.empty_cache()  # or x would pin a huge cached block, from which the labels come too
    x, lowest = torch.rand(100_000_000, 3, device=gpu), []
    wt.kmeans(x[:1_000], 2)
    torch.cuda.empty_cache()
    free = torch.cuda.mem_get_info()[0]
    wt.kmeans(x, 1_000, max_iter=2, callback=lambda *_: lowest.append(torch.cuda.mem_get_info()[0]))
    assert 3 < (free - min(lowest)) / len(x) < 16


def test_more_than_four_billion_rows(torch, gpu):
    if torch.cuda.mem_get_info()[0] < 25 << 30:
        pytest.skip("needs 25 GiB")
    n = 2**32 + 5
    x = torch.full((n,), 255, dtype=torch.uint8, device=gpu)
    x[-3:] = torch.tensor([0, 1, 5])
    fit = wt.kmeans(x, 2, init=[200, 100])
    assert (fit.centers.tolist(), fit.counts.tolist()) == ([[255], [2]], [n - 3, 3])
    assert (fit.moved, fit.inertia, fit.labels[-4:].tolist()) == ([n, 0], 14, [0, 1, 1, 1])
    del fit
    torch.cuda.empty_cache()
    assert wt.representatives(x, [255, 2]).tolist() == [0, n - 2]


def test_cupy_arrays(cupy, rng):
    host = rng.uniform(size=(50_000, 3)).astype(np.float32)
    with cupy.cuda.Stream(non_blocking=True):
        fit = wt.kmeans(cupy.asarray(host)[::-1, ::2], 6)
        assert all(isinstance(getattr(fit, name), cupy.ndarray) for name in ARRAYS)
        assert_same_fit(converted(fit, cupy.asnumpy), wt.kmeans(host[::-1, ::2], 6))


def test_jax_arrays(monkeypatch, rng):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    host = rng.uniform(size=(5_000, 2)).astype(np.float32)
    fit = wt.kmeans(jax.numpy.asarray(host), 6)
    assert isinstance(fit.labels, jax.Array)
    assert isinstance(fit.counts, np.ndarray)  # JAX would narrow int64
    assert_same_fit(converted(fit, np.asarray), wt.kmeans(host, 6))
