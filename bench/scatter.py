"""Times `warptally.torch.scatter`, forward and backward, beside PyTorch's `index_add_`.

The targets are a ratio of 1 to its inexact form, and on a GPU 10 to its deterministic one.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch

import warptally.torch
from harness import machine, median_ms, print_row

EDGES = {"cpu": 2**21, "cuda": 2**24}
EDGES_PER_NODE = 16


def graphs(device, files):
    """Each one's name, the node that each edge leads to, and the number of nodes."""
    for path in files:
        edges = torch.from_numpy(np.load(path)).to(device, torch.int64)
        yield path.stem, edges[:, 1].contiguous(), int(edges.max()) + 1
    count = EDGES[device]
    nodes = count // EDGES_PER_NODE
    yield f"{count:,} uniform edges", torch.randint(nodes, (count,), device=device), nodes
    ranks = (nodes ** torch.rand(count, dtype=torch.float64, device=device)).long()
    yield f"{count:,} Zipf edges", ranks * 1_000_003 % nodes, nodes


def ours(source, index, nodes):
    return warptally.torch.scatter(source, index, 0, nodes)


def theirs(source, index, nodes):
    return source.new_zeros(nodes, source.shape[1]).index_add_(0, index, source)


def forward_and_backward(total, source, index, gradient):
    result = total(source, index, len(gradient))
    return result, torch.autograd.grad(result, source, gradient)[0]


def check(source, index, gradient):
    sums, spread = forward_and_backward(ours, source, index, gradient)
    wide = theirs(source.detach().double(), index, len(gradient))
    torch.testing.assert_close(sums.double(), wide, rtol=torch.finfo(sums.dtype).eps, atol=1e-9)
    assert torch.equal(spread, gradient[index])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="real graphs: .npy of shape (edges, 2)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--widths", type=int, nargs="+", default=[1, 16, 64])
    arguments = parser.parse_args()
    device = arguments.device

    def time(total, *inputs):
        return median_ms(partial(forward_and_backward, total, *inputs), device, 0.1)

    torch.manual_seed(0)
    print(machine(device))
    print_row("", "ours, ms", "inexact", "ratio", "determin.", "ratio")
    for name, index, nodes in graphs(device, arguments.files):
        for width in arguments.widths:
            for dtype in (torch.float32, torch.bfloat16):
                options = {"dtype": dtype, "device": device}
                source = torch.randn(len(index), width, requires_grad=True, **options)
                inputs = source, index, torch.randn(nodes, width, **options)
                check(*inputs)
                exact, inexact = time(ours, *inputs), time(theirs, *inputs)
                cells = [exact, inexact, inexact / exact]
                if device == "cuda":  # on a CPU it is deterministic already
                    torch.use_deterministic_algorithms(True)
                    deterministic = time(theirs, *inputs)
                    torch.use_deterministic_algorithms(False)
                    cells += [deterministic, deterministic / exact]
                print_row(f"{name} x {width}, {str(dtype).removeprefix('torch.')}", *cells)


if __name__ == "__main__":
    main()
