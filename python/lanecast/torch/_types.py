import torch

from .. import _native
from .._arrays import DTYPES
from .._errors import UsageError

TORCH_TYPES: dict[_native.ScalarType, torch.dtype] = {
    scalar: getattr(torch, dtype.name) for scalar, dtype in DTYPES.items()
}
_SCALAR_TYPES = {dtype: scalar for scalar, dtype in TORCH_TYPES.items()}


def scalar_type(dtype: torch.dtype) -> _native.ScalarType:
    if dtype not in _SCALAR_TYPES:
        raise UsageError(f"there are no tensors of {dtype}; the types are {', '.join(map(str, _SCALAR_TYPES))}")
    return _SCALAR_TYPES[dtype]


def layout_of(tensor: torch.Tensor) -> _native.Layout:
    """Under a tracer, this fixes any symbolic extent at its present value."""
    return _native.Layout(scalar_type(tensor.dtype), [int(extent) for extent in tensor.shape])
