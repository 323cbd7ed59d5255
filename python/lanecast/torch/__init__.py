"""Kernels as PyTorch operators."""

from ._cuda import share
from ._operator import op

__all__ = ["op", "share"]
