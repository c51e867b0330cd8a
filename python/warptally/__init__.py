"""Exact k-means on CPUs and NVIDIA GPUs, with the same bits everywhere."""

from warptally import _core
from warptally._devices import devices, vector_target
from warptally._kmeans import KMeansFit, assign, kmeans, representatives

__version__ = _core.version()

__all__ = ["KMeansFit", "assign", "devices", "kmeans", "representatives", "vector_target"]
