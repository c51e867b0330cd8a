"""Seeded values and keys, made where they are used: by NumPy on the CPU, by PyTorch on a GPU."""

import numpy as np


class Inputs:
    def __init__(self, device):
        self.device = device
        if device == "cpu":
            self.xp, self._rng = np, np.random.default_rng(0)
        else:
            import torch

            self.xp = torch
            torch.manual_seed(0)

    def cast(self, array, dtype):
        return self.xp.asarray(array, dtype=getattr(self.xp, dtype))

    def normal(self, shape, dtype="float32"):
        if self.xp is np:
            return self._rng.standard_normal(shape, dtype)
        return self.xp.randn(shape, dtype=getattr(self.xp, dtype), device=self.device)

    def fractions(self, length, dtype="float32"):
        if self.xp is np:
            return self._rng.random(length, dtype)
        return self.xp.rand(length, dtype=getattr(self.xp, dtype), device=self.device)

    def every_magnitude(self, length):
        """float64 from the subnormals up, stopping just short of totals that overflow."""
        exponents = self.fractions(length, "float64") * (1074 + 1015) - 1074
        return self.normal(length, "float64") * self.xp.exp2(exponents)

    def uniform_keys(self, length, groups):
        if self.xp is np:
            return self._rng.integers(groups, size=length, dtype=np.int32)
        return self.xp.randint(groups, (length,), dtype=self.xp.int32, device=self.device)

    def zipf_keys(self, length, groups):
        """Frequencies of about 1/rank. A prime multiplier scatters the ranks over the range."""
        ranks = self.cast((groups + 1.0) ** self.fractions(length, "float64"), "int64") - 1
        return self.cast(ranks * 2_654_435_761 % groups, "int32")

    def sorted_keys(self, length, groups):
        return self.cast(self.xp.arange(length, device=self.device) * groups // length, "int32")

    def equal_keys(self, length, groups):
        return self.xp.full((length,), groups // 2, dtype=self.xp.int32, device=self.device)

    def balanced_keys(self, length, groups):
        """Equally many rows for each group, shuffled."""
        return self.sorted_keys(length, groups)[self.xp.argsort(self.fractions(length))]
