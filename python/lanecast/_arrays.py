"""From whatever a caller passes to dense arrays in host memory."""

import math
import sys
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import DataError, UsageError

BF16 = np.dtype(ml_dtypes.bfloat16)
DLPACK_CPU = (1, 0)


def _dtype_named(name: str) -> np.dtype[Any]:
    if name == "bf16":
        return BF16
    return np.dtype(bool if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")


DTYPES = {scalar: _dtype_named(scalar.name) for scalar in _native.ScalarType}
_SCALAR_TYPES = {dtype: scalar for scalar, dtype in DTYPES.items()}


def scalar_type(dtype: np.dtype[Any]) -> _native.ScalarType:
    scalar = _SCALAR_TYPES.get(dtype if dtype.isnative else dtype.newbyteorder())
    if scalar is None:
        raise UsageError(f"there are no tensors of {dtype}; the types are {', '.join(map(str, DTYPES.values()))}")
    return scalar


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype == BF16


def _from_dlpack(values: Any) -> NDArray[Any]:
    if values.__dlpack_device__()[0] == DLPACK_CPU[0]:
        try:
            capsule = values.__dlpack__(max_version=(1, 0))
        except TypeError:  # The protocol's way to find a producer from before version 1.
            capsule = values.__dlpack__()
    else:
        capsule = values.__dlpack__(max_version=(1, 0), dl_device=DLPACK_CPU)
    array, is_bf16 = _native.import_dlpack(capsule)
    return array.view(BF16) if is_bf16 else array


def _exactly(values: Any, wanted: _native.ScalarType) -> NDArray[Any]:
    """Works on Python's own integers, as NumPy would round a list such as [2**63 + 1, 1] to floats."""
    dtype = DTYPES[wanted]
    lowest, highest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    numbers = np.asarray(values, object)
    for number in numbers.flat:
        if not (math.isfinite(number) and number == int(number) and lowest <= int(number) <= highest):
            raise DataError(f"{wanted.name} cannot hold {number}")
    return numbers.astype(dtype)


def _rounded(array: NDArray[Any], wanted: _native.ScalarType) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        rounded = array.astype(DTYPES[wanted])
    overflowed = array[np.isinf(rounded) & np.isfinite(array)]
    if overflowed.size:
        raise DataError(f"{overflowed[0]} would become infinite in {wanted.name}")
    return rounded


def refuse_masks(values: Any) -> None:
    """NumPy drops a mask in silence, also that of an array in a list."""
    if "numpy.ma" not in sys.modules:
        return
    if isinstance(values, np.ma.MaskedArray):
        raise UsageError("a tensor cannot hold a masked array's mask; use array.filled(VALUE) or array.data")
    if isinstance(values, list | tuple):
        for value in values:
            if not isinstance(value, int | float):
                refuse_masks(value)


def as_array(values: Any, wanted: _native.ScalarType | None = None) -> NDArray[Any]:
    """Python's own numbers and lists have no element type, so they take `wanted` if it holds them."""
    refuse_masks(values)
    if isinstance(values, np.ndarray):
        return values
    if hasattr(values, "__dlpack__"):
        return _from_dlpack(values)
    array = np.asarray(values)
    if wanted is None or not isinstance(values, list | tuple | range | int | float):
        return array
    scalar_type(array.dtype)
    return _rounded(array, wanted) if is_float(DTYPES[wanted]) else _exactly(values, wanted)


def readable(array: NDArray[Any]) -> _native.Buffer:
    """Copies only an array that is not dense and row-major in the machine's byte order."""
    scalar = scalar_type(array.dtype)
    return _native.Buffer(scalar, np.asarray(array, DTYPES[scalar], order="C"), False)
