"""Timing, inputs and tables, shared by the benchmarks."""

import statistics
import time

import numpy as np


def median_ms(call, device, budget_seconds=1.0):
    """The median wall time of whole calls, after one that warms up. At least three are timed."""

    def once():
        start = time.perf_counter()
        call()
        if device != "cpu":
            import torch

            torch.cuda.synchronize()
        return time.perf_counter() - start

    once()
    times = []
    while len(times) < 3 or (sum(times) < budget_seconds and len(times) < 100):
        times.append(once())
    return 1e3 * statistics.median(times)


def mix(rows, columns, dtype, device):
    """200 Gaussian modes (deviation 2) plus unit noise, with decaying columns, rotated at random.

    A NumPy array for the CPU, and a tensor for a GPU.
    """
    rng = np.random.default_rng(0)
    modes = 2 * rng.standard_normal((200, columns))
    rotation = np.linalg.qr(rng.standard_normal((columns, columns)))[0]
    transform = (1 + np.arange(columns))[:, None] ** -0.5 * rotation
    if device == "cpu":
        noise = rng.standard_normal((rows, columns))
        return ((modes[rng.integers(0, 200, rows)] + noise) @ transform).astype(dtype)
    import torch

    torch.manual_seed(0)
    x = torch.randn(rows, columns, dtype=torch.float64, device=device)
    x += place(modes, device)[torch.randint(200, (rows,), device=device)]
    return (x @ place(transform, device)).to(getattr(torch, dtype))


def place(array, device):
    if device == "cpu":
        return array
    import torch

    return torch.tensor(array, device=device)


def on_host(array):
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def random_rows(x, count):
    return x[np.random.default_rng(1).choice(len(x), count, replace=False).tolist()]


def machine(device):
    import warptally as wt

    if device == "cpu":
        import os

        return f"{len(os.sched_getaffinity(0))} CPU threads, {wt.vector_target()}"
    import torch

    return torch.cuda.get_device_name(device)


def print_row(first, *others):
    cells = (f"{cell:.3g}" if isinstance(cell, float) and cell < 100 else cell for cell in others)
    cells = (f"{cell:,.0f}" if isinstance(cell, float) else cell for cell in cells)
    print(f"{first:<40}" + "".join(f"{cell:>12}" for cell in cells), flush=True)
