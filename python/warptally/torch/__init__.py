"""Exact grouped totals for PyTorch, with exact gradients."""

from warptally._optional import require

require("torch", "PyTorch")

from warptally.torch._exact import exact  # noqa: E402
from warptally.torch._indexing import index_add, index_select, scatter  # noqa: E402

__all__ = ["exact", "index_add", "index_select", "scatter"]
