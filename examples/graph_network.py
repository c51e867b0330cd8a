"""Trains a small graph network twice, and counts the weights that differ between the two runs.

The model is plain PyTorch. On a GPU its `index_add_`, and the gradients of its indexing and its
embedding, add in another order on each run. One `with` line makes them exact.

    python examples/graph_network.py [cuda|cpu]
"""

import sys

import torch
from torch import nn

import warptally.torch

NODES, EDGES, CLASSES, WIDTH, STEPS = 2_000, 40_000, 4, 32, 30


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(NODES, WIDTH)
        self.layers = nn.ModuleList(nn.Linear(2 * WIDTH, WIDTH) for _ in range(2))
        self.classify = nn.Linear(WIDTH, CLASSES)

    def forward(self, nodes, source, target):
        state = self.embedding(nodes)
        degree = target.bincount(minlength=NODES).clamp(min=1)[:, None]
        for layer in self.layers:
            received = torch.zeros_like(state).index_add_(0, target, state[source])
            state = layer(torch.cat([state, received / degree], 1)).relu()
        return self.classify(state)


def train(device):
    """Learns each node's class, in a graph whose edges stay within a class."""
    torch.manual_seed(0)
    nodes = torch.arange(NODES)
    source = torch.randint(NODES, (EDGES,))
    target = torch.randint(NODES // CLASSES, (EDGES,)) * CLASSES + source % CLASSES
    graph = [part.to(device) for part in (nodes, source, target)]
    network = Network().to(device)
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(*graph), graph[0] % CLASSES)
        loss.backward()
        optimizer.step()
    return nn.utils.parameters_to_vector(network.parameters()), loss.item()


def compare_two_runs(title, device):
    (first, loss), (second, _) = train(device), train(device)
    different = int((first != second).sum())
    print(f"{title}: {different:,} of {len(first):,} weights differ; the loss is {loss:.6f}")
    return different


if __name__ == "__main__":
    device = sys.argv[1] if len(sys.argv) > 1 else "cuda" if torch.cuda.is_available() else "cpu"
    compare_two_runs("Plain PyTorch", device)
    with warptally.torch.exact():
        if compare_two_runs("Within exact()", device):
            sys.exit(1)
