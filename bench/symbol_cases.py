"""The rows of the benchmark for bits and codes.

A run is 20 iterations from the same random rows, with tol=0. No peer has a whole Hamming k-means,
so its time is that of one search for each of our assignments, with nothing for the updates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import cuda_peers
import warptally as wt
from harness import Measurement, median_ms, on_host, place, random_rows

ITERATIONS = 20
K = 1_024


@dataclass
class Case:
    name: str
    measure: Callable[[bool], Measurement]
    target: float | None = None


def noisy_copies(rows, bits, device):
    """Of 200 random rows, with a quarter of the bits flipped."""
    rng = np.random.default_rng(0)
    ancestors = place(rng.integers(0, 256, (200, bits // 8), np.uint8), device)
    if device == "cpu":
        noise = partial(rng.integers, 0, 256, (rows, bits // 8), np.uint8)
    else:
        import torch

        torch.manual_seed(0)
        noise = partial(torch.randint, 256, (rows, bits // 8), dtype=torch.uint8, device=device)
    return ancestors[place(rng.integers(0, 200, rows), device)] ^ (noise() & noise())


def faiss_search(x, centers):
    import faiss

    index = faiss.IndexBinaryFlat(8 * x.shape[1])
    index.add(centers)
    return lambda: index.search(x, 1)[1][:, 0]


def hamming(rows, bits, k, device, is_whole_run, with_peers):
    x = noisy_copies(rows, bits, device)
    centers = random_rows(x, k)
    if is_whole_run:
        ours = partial(wt.kmeans, x, k, metric="hamming", init=centers, max_iter=ITERATIONS, tol=0)
        fit = ours()
        labels, centers, num_searches = fit.labels, fit.centers, len(fit.moved)
    else:
        ours = partial(wt.assign, x, centers, metric="hamming")
        labels, num_searches = ours(), 1
    sample = on_host(x[:: rows // 300])
    nearest = np.bitwise_count(sample[:, None] ^ on_host(centers)).sum(2).argmin(1)
    assert np.array_equal(on_host(labels[:: rows // 300]), nearest), "a label is not the nearest"
    timed = partial(median_ms, device=device, budget_seconds=0.2)
    if not with_peers:
        return Measurement(timed(ours), {})
    name, search = (
        ("FAISS", faiss_search) if device == "cpu" else ("__popc", cuda_peers.popcount_labels)
    )
    peer = search(x, centers)
    assert device == "cpu" or (peer() == labels).all(), "the popcount kernel disagrees"
    return Measurement(timed(ours), {name: num_searches * timed(peer)})


def categorical(path, k, device, with_peers):
    """Both run until no row moves."""
    bits = np.array([list(map(int, line)) for line in path.read_text().split()], np.uint8)
    codes = bits.reshape(len(bits), -1, 4).argmax(2).astype(np.uint8)
    start = random_rows(np.unique(codes, axis=0), k)
    x = place(codes, device)
    ours = median_ms(lambda: wt.kmeans(x, k, metric="categorical", init=start, tol=0), device)
    if not with_peers or device != "cpu":
        return Measurement(ours, {})
    from kmodes.kmodes import KModes

    peer = KModes(k, init=start, n_init=1)
    return Measurement(ours, {"kmodes": median_ms(lambda: peer.fit(codes), device)})


def cases(device, sequence_files):
    rows, target = (10**6, 4) if device == "cpu" else (2**24, 6)
    shapes = [
        (rows, 256, K),
        (rows, 64, K),
        (rows, 192, K),
        (rows // 8, 1_024, K),
        (rows // 8, 2_048, K),
    ]
    for rows, bits, k in [*shapes, (shapes[0][0] + 3, 256, 10), (18_634, 192, 859)]:
        for is_whole_run, job in enumerate(["assignment", "k-means"]):
            has_target = (bits, k) == (256, K) and is_whole_run == (device == "cpu")
            measure = partial(hamming, rows, bits, k, device, is_whole_run)
            yield Case(
                f"Hamming {job} {rows:,} x {bits}, k={k}", measure, target if has_target else None
            )
    for path in sequence_files:
        for k in (20, 200):
            yield Case(
                f"categorical {path.stem}, k={k}", partial(categorical, path, k, device), 100
            )
