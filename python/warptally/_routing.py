"""Sends a call to PyTorch's operators when autograd or a tracer has to see it."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def is_traced(torch: Any, tensor: Any) -> bool:
    """Whether something records the operations on `tensor`, which may then have no values."""
    return bool(
        torch.compiler.is_dynamo_compiling()
        or type(tensor) not in (torch.Tensor, torch.nn.Parameter)
        or tensor.is_meta
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


def needs_gradient(torch: Any, arguments: tuple[Any, ...]) -> bool:
    for argument in arguments:
        if isinstance(argument, torch.Tensor) and argument.requires_grad:
            return bool(torch.is_grad_enabled())
    return False


def opaque(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Keeps `torch.compile` out of a function, whose NumPy calls it would replace with its own."""
    shielded: list[Callable[Parameters, Result]] = []

    @functools.wraps(function)
    def run(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if "torch._dynamo" not in sys.modules:
            return function(*args, **kwargs)
        if not shielded:
            shielded.append(sys.modules["torch"].compiler.disable(function))
        return shielded[0](*args, **kwargs)

    return run


def differentiable(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a function that has a namesake in `warptally.torch._totals`."""
    name, first_name = function.__name__, function.__code__.co_varnames[0]
    untraced = opaque(function)

    @functools.wraps(function)
    def route(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
        torch = sys.modules.get("torch")
        if torch is None:
            return function(*args, **kwargs)
        first = args[0] if args else kwargs.get(first_name)
        if not isinstance(first, torch.Tensor):
            return untraced(*args, **kwargs)
        if not is_traced(torch, first) and not needs_gradient(torch, (*args, *kwargs.values())):
            return function(*args, **kwargs)
        from warptally.torch import _totals

        return getattr(_totals, name)(*args, **kwargs)

    return route
