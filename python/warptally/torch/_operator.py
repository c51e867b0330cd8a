"""Makes a function of tensors into an operator that autograd and `torch.compile` know."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from warptally._routing import is_traced, needs_gradient

Remember = Callable[..., tuple[Sequence[Tensor | None], Sequence[Any]]]
"""Takes an operator's arguments. Gives the tensors and the other values that its gradients need."""

Gradients = Callable[..., Sequence[Tensor | None]]
"""Takes the result's gradient, a flag for each argument that needs one, and what was remembered.

Gives the gradients of the leading arguments.
"""

_LIBRARY = torch.library.Library("warptally", "DEF")
# An operator may wait for the GPU, to look for an error.
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe)


def _refuse_tangents(name: str, arguments: Sequence[Any]) -> None:
    """PyTorch would drop them without a word."""
    for argument in arguments:
        is_tensor = isinstance(argument, Tensor)
        if is_tensor and torch.autograd.forward_ad.unpack_dual(argument).tangent is not None:
            raise NotImplementedError(f"{name}: forward-mode differentiation is not supported")


def define(
    name: str,
    compute: Callable[..., Any],
    describe: Callable[..., Any],
    remember: Remember = lambda *_: ((), ()),
    gradients: Gradients = lambda *_: (),
) -> Callable[..., Any]:
    """Registers `torch.ops.warptally.<name>`, and returns a function that calls it when it must.

    `describe` gives an empty result like that of `compute`, for tensors that have no values.
    """

    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        tensors, ctx.others = remember(*inputs)
        ctx.save_for_backward(*tensors)

    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        needs = ctx.needs_input_grad
        found = gradients(gradient, needs, *ctx.saved_tensors, *ctx.others)
        return *found, *[None] * (len(needs) - len(found))

    def forward(ctx: Any, *arguments: Any) -> Any:
        setup_context(ctx, arguments, None)
        return compute(*arguments)

    _LIBRARY.define(name + torch.library.infer_schema(compute, mutates_args=()), tags=_TAGS)
    _LIBRARY.impl(name, compute, "CompositeExplicitAutograd")
    operator = getattr(torch.ops.warptally, name).default
    torch.library.register_fake(operator, describe, lib=_LIBRARY)
    torch.library.register_autograd(operator, backward, setup_context=setup_context, lib=_LIBRARY)
    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    record = type(f"warptally_{name}_", (torch.autograd.Function,), members).apply  # type: ignore[attr-defined]

    def call(*arguments: Any) -> Any:
        if is_traced(torch, arguments[0]):
            _refuse_tangents(name, arguments)
            return operator(*arguments)
        # The dispatcher takes longer than a small total does.
        return record(*arguments) if needs_gradient(torch, arguments) else compute(*arguments)

    return call
