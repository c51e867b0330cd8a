"""PyTorch's own operators within `exact()`."""

import runpy
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
wtt = pytest.importorskip("warptally.torch")
F = torch.nn.functional

pytestmark = pytest.mark.filterwarnings("ignore:index_reduce", "ignore:The reduce argument")

# Each takes x of shape (4, 3, 2), y of shape (5, 3, 2), a vector i of 5 indices below 4, and e,
# indices below 2 in y's shape.
OPERATIONS = {
    "index_add": lambda x, y, i, e: x.index_add(0, i, y, alpha=2),
    "index_add_ on a view": lambda x, y, i, e: x.clone().mT.index_add_(2, i[:3] % 3, y[:4].mT),
    "index_add_ on a long table": lambda x, y, i, e: x.repeat(20, 1, 1).index_add_(0, i.int(), y),
    "index_select": lambda x, y, i, e: x.index_select(0, i),
    "scatter_add": lambda x, y, i, e: x.scatter_add(0, e, y),
    "scatter_add of a part": lambda x, y, i, e: x.scatter_add(2, e[:2, :2], y[:2, :2]),
    "scatter_add of rows": lambda x, y, i, e: x.scatter_add(0, i[:, None, None].expand_as(y), y),
    "scatter a number": lambda x, y, i, e: x.detach().scatter(0, e, 3, reduce="add") + x,
    "plain scatter": lambda x, y, i, e: x.scatter(0, e[:1], y[:1]),
    "scatter_reduce": lambda x, y, i, e: x.scatter_reduce(0, e, y, "sum", include_self=False),
    "scatter_reduce mean": lambda x, y, i, e: x.scatter_reduce(0, e, y, "mean"),
    "scatter_reduce amax": lambda x, y, i, e: x.scatter_reduce(0, e, y, "amax"),
    "index_reduce": lambda x, y, i, e: x.index_reduce(0, i, y, "mean", include_self=False),
    "gather": lambda x, y, i, e: x.gather(1, e[:4]),
    "rows": lambda x, y, i, e: x[i - 4],
    "a matrix of rows": lambda x, y, i, e: x[:, e[0]],
    "neighbouring indices": lambda x, y, i, e: x[:, e[:, :1, 0], e[0, 0] - 1],
    "parted indices": lambda x, y, i, e: x[i, :, e[:, 0, 0]],
    "a mask": lambda x, y, i, e: x[:, e[0] > 0],
    "index_put": lambda x, y, i, e: x.index_put((i,), y[0, 0], accumulate=True),
    "plain index_put": lambda x, y, i, e: x.index_put((i[:1],), y[0]),
    "put": lambda x, y, i, e: x.mT.put(e - 1, y, accumulate=True),
    "take": lambda x, y, i, e: x.take(e),
    "repeat_interleave": lambda x, y, i, e: x.repeat_interleave(i[:4], 0),
    "bincount": lambda x, y, i, e: i.bincount(y.detach()[:, 0, 0], 9) + i.bincount()[0] * x.sum(),
    "histc": lambda x, y, i, e: y.detach().histc(2) * x,
    "embedding": lambda x, y, i, e: F.embedding(e, x.flatten(1)),
    "embedding with options": lambda x, y, i, e: F.embedding(
        i, x.flatten(1), padding_idx=1, scale_grad_by_freq=True
    ),
    "bags": lambda x, y, i, e: F.embedding_bag(
        e[..., 0], x[:, 0], mode="sum", per_sample_weights=y[..., 0]
    ),
    "bag means": lambda x, y, i, e: F.embedding_bag(
        i, x[:, 0], i.new_tensor([0, 0, 3, 5]), padding_idx=1, include_last_offset=True
    ),
    "bag maxima": lambda x, y, i, e: F.embedding_bag(
        i, x[:, 0], i.new_tensor([0, 0, 3]), mode="max"
    ),
}


@pytest.fixture
def tensor(device):
    return lambda values, **options: torch.tensor(values, device=device, **options)


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_results_and_gradients_mean_what_pytorchs_do(operation, tensor, rng):
    x, y = (tensor(rng.normal(size=(n, 3, 2)), requires_grad=True) for n in (4, 5))
    indices = tensor([3, 1, 3, 0, 3]), tensor(rng.integers(0, 2, (5, 3, 2)))

    def run():
        result = operation(x, y, *indices)
        return result, torch.autograd.grad(result, [x, y], result + 1, materialize_grads=True)

    expected = run()
    with wtt.exact():
        found = run()
    torch.testing.assert_close(found, expected, rtol=1e-13, atol=1e-13)
    assert found[0].stride() == expected[0].stride()


def gradient_of(read, shape, gradient):
    table = gradient.new_zeros(shape, requires_grad=True)
    result = read(table)
    return torch.autograd.grad(result, table, gradient.view(result.shape))[0]


# Each totals v into one place, through the indices z.
TOTALS = {
    "index_add": lambda v, z: v.new_zeros(1).index_add(0, z, v),
    "index_add to a value": lambda v, z: v[:1].clone().index_add_(0, z[1:], v[1:]),
    "index_add with out": lambda v, z: torch.index_add(v[:1], 0, z[1:], v[1:], out=v.new_empty(0)),
    "scatter_add": lambda v, z: v.new_zeros(1).scatter_add_(0, z, v),
    "scatter": lambda v, z: v.new_zeros(1).scatter_(0, z, v, reduce="add"),
    "scatter_reduce": lambda v, z: v.new_zeros(1).scatter_reduce(0, z, v, "mean") * (len(v) + 1),
    "index_put": lambda v, z: v.new_zeros(1).index_put_((z,), v, accumulate=True),
    "put": lambda v, z: v.new_zeros(1).put_(z, v, accumulate=True),
    "bincount": lambda v, z: z.bincount(v),
    "bag": lambda v, z: F.embedding_bag(z.new_tensor([range(len(v))]), v[:, None], mode="sum"),
}
GRADIENTS = {
    "index": lambda v, z: gradient_of(lambda t: t[z], 1, v),
    "index_select": lambda v, z: gradient_of(lambda t: t.index_select(0, z), 1, v),
    "gather": lambda v, z: gradient_of(lambda t: t.gather(0, z), 1, v),
    "embedding": lambda v, z: gradient_of(lambda t: F.embedding(z, t), (1, 1), v),
    "bags": lambda v, z: gradient_of(lambda t: F.embedding_bag(z[:, None], t), (1, 1), v),
}


@pytest.fixture
def cancelling(tensor):
    """Values that sum to 1, of which any order of float additions makes 0."""
    values = [2.0**120, 2.0**60, 1, -(2.0**120), 0, -(2.0**60), 0]
    return tensor(values), tensor([0] * len(values))


@pytest.mark.parametrize("name", [*TOTALS, *GRADIENTS])
def test_each_total_is_exact(name, cancelling):
    with wtt.exact():
        assert (TOTALS | GRADIENTS)[name](*cancelling).item() == 1


@pytest.mark.parametrize(
    "read",
    [
        lambda table, z: table[z],
        lambda table, z: table[z].mul_(1).flatten(),
        lambda table, z: table.index_select(0, z),
        lambda table, z: table.gather(0, z[:, None]),
        lambda table, z: table.take(z),
        lambda table, z: table.repeat_interleave(z.new_tensor([len(z)])),
        lambda table, z: F.embedding(z, table),
        lambda table, z: F.embedding_bag(z[:, None], table),
    ],
)
def test_a_backward_pass_after_the_block_is_exact(read, cancelling):
    values, index = cancelling
    assert gradient_of(lambda table: wtt.exact()(read)(table, index), (1, 1), values).item() == 1
    assert torch._C._len_torch_dispatch_stack() == 0


@pytest.mark.parametrize("total", TOTALS.values(), ids=TOTALS)
def test_so_it_is_in_inference_mode(total, cancelling):
    with torch.inference_mode(), wtt.exact():
        assert total(*cancelling).item() == 1


def test_code_that_was_compiled_outside_is_exact_inside(cancelling):
    compiled = torch.compile(lambda v, z: v.new_zeros(2).index_add(0, z, v)[0])
    compiled(*cancelling)
    with wtt.exact():
        assert compiled(*cancelling).item() == 1


def test_pytorch_is_itself_again_afterwards():
    values, index = torch.tensor([1e16, 1, -1e16]), torch.tensor([0, 0, 0])
    with pytest.raises(IndexError), wtt.exact():
        torch.zeros(1).index_add(0, index + 1, values)
    assert torch.zeros(1).index_add(0, index, values).item() == 0


def test_what_cannot_be_exact_raises_and_changes_nothing(tensor):
    x, index = tensor([1.0, 2.0]), tensor([0, 0])
    table = torch.nn.Parameter(x[:, None].clone())
    for error, call in [
        (NotImplementedError, lambda: x.scatter_reduce_(0, index, x, "prod")),
        (NotImplementedError, lambda: x.scatter_(0, index, 2.0, reduce="multiply")),
        (NotImplementedError, lambda: x.index_reduce_(0, index, x, "prod")),
        (NotImplementedError, lambda: index.scatter_reduce(0, index, index, "mean")),
        (NotImplementedError, lambda: F.embedding(index, table, sparse=True)),
        (NotImplementedError, lambda: F.embedding_bag(index[None], table, sparse=True)),
        (NotImplementedError, lambda: torch.segment_reduce(x, "sum", lengths=index + 1)),
        (NotImplementedError, lambda: torch.histogram(x.cpu(), 2, weight=x.cpu())),
        (NotImplementedError, lambda: torch.ones(300, dtype=torch.bfloat16).histc(1)),
        (TypeError, lambda: x.cfloat().index_add(0, index, x.cfloat())),
        (TypeError, lambda: x.index_add_(0, index, x.to_sparse())),
        (OverflowError, lambda: index.char().index_add(0, index, (index + 100).char())),
        (IndexError, lambda: x.index_add_(0, tensor([0, 2]), x.clone())),
        (IndexError, lambda: x.index_put_((tensor([0, -3]),), x.clone(), accumulate=True)),
        (IndexError, lambda: x[None].scatter_add_(0, tensor([[0, 1]]), x[None].clone())),
    ]:
        with wtt.exact(), pytest.raises(error):
            call()
        assert x.tolist() == [1, 2]


def test_the_example_trains_to_the_same_bits(device, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["graph_network.py", device])
    runpy.run_path(
        str(Path(__file__).parents[2] / "examples/graph_network.py"), run_name="__main__"
    )
    assert "Within exact(): 0 of" in capsys.readouterr().out
