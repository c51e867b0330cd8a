"""Reroutes a model's own totals by index, as they pass through PyTorch's dispatcher."""

from collections.abc import Callable
from contextlib import ContextDecorator
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils import _python_dispatch

from warptally import _groups
from warptally.torch import _accumulating, _embeddings, _group_operators
from warptally.torch._indexing import written
from warptally.torch._tensors import check_index_type, check_tensors

Route = Callable[..., Any]
"""Takes the operator and then its arguments, of which PyTorch leaves out trailing defaults."""


def _refuse(what: str, advice: str) -> NoReturn:
    raise NotImplementedError(f"warptally.torch.exact: {what} cannot be made exact; {advice}")


def _name(operator: Any) -> str:
    return str(operator.overloadpacket.__name__)


def _accumulate(update: Callable[..., None], operator: Any, *args: Any, **kwargs: Any) -> Any:
    """Runs an update for any form of an operator: in place, with `out=`, or with a new result."""
    target = args[0]
    if target.dtype == torch.bool:  # a logical or, in any order
        return operator(*args, **kwargs)
    check_tensors(_name(operator), input=target)
    out = kwargs.pop("out", None)
    result = target if _name(operator).endswith("_") else target.clone()
    update(result, *args[1:], **kwargs)
    return result if out is None else written(result, out)


def _always(update: Callable[..., None]) -> Route:
    return lambda *args, **kwargs: _accumulate(update, *args, **kwargs)


def _if_accumulating(update: Callable[..., None]) -> Route:
    def route(operator: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) > 3 and args[3]:
            return _accumulate(update, operator, *args, **kwargs)
        return operator(*args, **kwargs)

    return route


def _by_reduction(update: Callable[..., None]) -> Route:
    def route(operator: Any, *args: Any, **kwargs: Any) -> Any:
        reduce, target = args[4] if len(args) > 4 else kwargs.get("reduce"), args[0]
        if reduce in (None, "amax", "amin", "max", "min") or target.dtype == torch.bool:
            return operator(*args, **kwargs)
        if reduce not in ("sum", "add", "mean"):
            _refuse(f"{_name(operator)} with reduce={reduce!r}", "only sums and means can")
        if reduce == "mean" and not target.is_floating_point():
            _refuse(f"a mean in {target.dtype}", "use a float type")
        kwargs["reduce"] = "mean" if reduce == "mean" else "sum"
        return _accumulate(update, operator, *args[:4], **kwargs)

    return route


def _bincount(
    _operator: Any,
    keys: Tensor,
    weights: Tensor | None = None,
    minlength: int = 0,
    out: Tensor | None = None,
) -> Tensor:
    check_tensors("bincount", input=keys, **({} if weights is None else {"weights": weights}))
    check_index_type("bincount", keys)
    dtype = torch.int64
    if weights is not None and keys.numel() > 0:  # PyTorch's choice of type
        dtype = torch.float32 if weights.dtype == torch.float32 else torch.float64
    weights = weights if keys.numel() > 0 else None
    threads = _group_operators.threads()
    totals: Tensor = _groups.bincount(keys, weights, minlength, dtype=dtype, threads=threads)
    return totals if out is None else written(totals, out)


def _check_dense_gradient(table: Tensor, is_sparse: bool) -> None:
    if is_sparse and table.requires_grad and torch.is_grad_enabled():
        _refuse("a sparse embedding gradient", "pass sparse=False")


def _embedding(operator: Any, *args: Any, **kwargs: Any) -> Any:
    _check_dense_gradient(args[0], len(args) > 4 and args[4])
    return operator(*args, **kwargs)


def _embedding_bag(operator: Any, *args: Any) -> Any:
    _check_dense_gradient(args[0], len(args) > 5 and args[5])
    return _embeddings.total_bags(operator(*args), *args)


def _segment_reduce(operator: Any, data: Tensor, reduce: str, **kwargs: Any) -> Any:
    if reduce not in ("max", "min"):
        _refuse(f"segment_reduce with reduce={reduce!r}", "use warptally.torch.scatter")
    return operator(data, reduce, **kwargs)


def _histogram(operator: Any, *args: Any, **kwargs: Any) -> Any:
    """PyTorch counts in the samples' type, which is exact until adding one changes nothing."""
    if kwargs.get("weight") is not None or kwargs.get("density"):
        _refuse(f"{_name(operator)} with weights or a density", "use warptally.histogram")
    result = operator(*args, **kwargs)
    counts = result if isinstance(result, Tensor) else result[0]
    if counts.is_floating_point() and (counts >= 2 / torch.finfo(counts.dtype).eps).any():
        _refuse(f"a count this large in {counts.dtype}", "use warptally.histogram")
    return result


def _instead(replacement: Callable[..., Any]) -> Route:
    return lambda _operator, *args: replacement(*args)


def _unsupported(operator: Any, *_args: Any, **_kwargs: Any) -> NoReturn:
    _refuse(_name(operator), "call the public function that it serves")


# By an operator's name, less the underscore that ends its in-place form.
_ROUTES: dict[str, Route] = {
    "index_add": _always(_accumulating.index_add),
    "scatter_add": _always(_accumulating.scatter_reduce),
    "index_reduce": _by_reduction(_accumulating.index_reduce),
    "scatter_reduce": _by_reduction(_accumulating.scatter_reduce),
    "scatter": _by_reduction(_accumulating.scatter_reduce),
    "index_put": _if_accumulating(_accumulating.index_put),
    "_index_put_impl": _if_accumulating(_accumulating.index_put),
    "_unsafe_index_put": _if_accumulating(_accumulating.index_put),
    "put": _if_accumulating(_accumulating.put),
    "bincount": _bincount,
    "embedding": _embedding,
    "embedding_dense_backward": _instead(_embeddings.table_gradient),
    "_embedding_bag": _embedding_bag,
    "_embedding_bag_forward_only": _embedding_bag,
    "_embedding_bag_backward": _instead(_embeddings.bag_table_gradient),
    "_embedding_bag_per_sample_weights_backward": _instead(_embeddings.bag_weights_gradient),
    "segment_reduce": _segment_reduce,
    "histc": _histogram,
    "histogram": _histogram,
    "_histogramdd_from_bin_cts": _histogram,
    "_histogramdd_from_bin_tensors": _histogram,
    "_embedding_bag_dense_backward": _unsupported,
    "_unsafe_masked_index_put_accumulate": _unsupported,
}
# These are made of the above. Autograd takes them apart, but not in inference mode.
_COMPOSITES = ("embedding_bag", "histogramdd")


# The gradients of these are totals by index.
_READERS = (
    "index", "_unsafe_index", "index_select", "gather", "take", "embedding", "_embedding_bag",
    "index_reduce", "scatter_reduce",
)  # fmt: skip


def _run_node_exactly(_gradients: object) -> None:
    """Autograd puts the thread's modes back after each node."""
    if not isinstance(_python_dispatch._get_current_dispatch_mode(), _ExactMode):
        _python_dispatch._push_mode(_ExactMode())


class _ExactMode(_python_dispatch.TorchDispatchMode, ContextDecorator):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._results: list[Tensor] = []

    def __exit__(self, *error: Any) -> Any:
        self._mark_gradients()
        return super().__exit__(*error)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        self._mark_gradients()
        name = _name(func).removesuffix("_") if func.namespace == "aten" else ""
        result = self._run(name, func, types, args, kwargs or {})
        if name in _READERS and result is not NotImplemented and torch.is_grad_enabled():
            self._results.append(result if isinstance(result, Tensor) else result[0])
        return result

    def _run(self, name: str, func: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if name in _COMPOSITES:
            with self:
                return func.decompose(*args, **kwargs)
        if name not in _ROUTES or args[0].is_meta:
            return func(*args, **kwargs)
        if any(kind is not Tensor for kind in types):
            return NotImplemented  # a subclass unwraps itself, and its plain tensors come back here
        return _ROUTES[name](func, *args, **kwargs)

    def _mark_gradients(self) -> None:
        """So that a backward pass after the block is exact too. A result has its node only once its
        operator has returned."""
        results, self._results = self._results, []
        for result in results:
            if result.grad_fn is not None:
                result.grad_fn.register_prehook(_run_node_exactly)


def exact() -> _ExactMode:
    """Within it, PyTorch's own totals by index are exact, and so are their gradients.

    It covers `index_add`, `scatter_add`, `bincount`, accumulating `index_put`, embeddings and their
    kin. One that cannot be made exact raises NotImplementedError. It holds for this thread, and
    for the gradients of what it computes, wherever `backward` is called. It is a decorator too.

    >>> with exact():
    ...     torch.zeros(1).index_add_(0, torch.tensor([0, 0, 0]), torch.tensor([1e16, 1, -1e16]))
    tensor([1.])
    """
    return _ExactMode()
