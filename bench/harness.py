"""Timing, inputs and tables, shared by the benchmarks."""

import re
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import warptally as wt
from warptally import _core


@dataclass
class Measurement:
    """Times are in milliseconds. A target applies to the fastest of `peers`, not to `others`."""

    ours: float
    peers: dict[str, float]
    others: dict[str, float] = field(default_factory=dict)
    working_bytes: int | None = None
    allowed_bytes: int | None = None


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


def run_watching_memory(call, device):
    """The call's result, and the most bytes that it held besides."""
    if device == "cpu":

        def peak():
            status = Path("/proc/self/status").read_text()
            return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])

        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    else:
        import torch

        peak = torch.cuda.max_memory_allocated
        torch.cuda.reset_peak_memory_stats()

    _core.tuning().min_lent_bytes = 0  # so that PyTorch's allocator sees all the GPU's scratch
    before, result = peak(), call()
    _core.tuning().reset()
    return result, max(0, peak() - before - result.nbytes)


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
    if device == "cpu":
        import os

        return f"{len(os.sched_getaffinity(0))} CPU threads, {wt.vector_target()}"
    import torch

    return torch.cuda.get_device_name(device)


def format_cell(cell):
    if not isinstance(cell, float):
        return cell
    return f"{cell:.3g}" if cell < 100 else f"{cell:,.0f}"


def print_row(first, *others, note=""):
    cells = "".join(f"{format_cell(cell):>11}" for cell in others)
    print(f"{first:<48}{cells}  {note}".rstrip(), flush=True)
