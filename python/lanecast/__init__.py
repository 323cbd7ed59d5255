"""Compiles tensor expressions to OpenCL C and SPIR-V, and runs them on the best device."""

import importlib
from types import ModuleType

from ._devices import Device, devices
from ._einsum import einsum
from ._errors import DataError, DeviceError, Error, ProgramError, UsageError
from ._kernel import Explanation, Kernel, Layout, compile, load
from ._native import version as _version
from ._tensor import Tensor, from_dlpack

__version__ = _version()
__all__ = [
    "DataError",
    "Device",
    "DeviceError",
    "Error",
    "Explanation",
    "Kernel",
    "Layout",
    "ProgramError",
    "Tensor",
    "UsageError",
    "compile",
    "devices",
    "einsum",
    "from_dlpack",
    "load",
]

# Pickles and tracebacks name the public module.
for _name in __all__:
    globals()[_name].__module__ = __name__


def __getattr__(name: str) -> ModuleType:
    """PyTorch is optional, and slow to import."""
    if name == "torch":
        return importlib.import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
