"""From whatever a caller passes to dense arrays in host memory."""

import math
import sys
import warnings
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._errors import DataError, UsageError

BF16 = np.dtype(ml_dtypes.bfloat16)
DLPACK_CPU = (1, 0)
_DLPACK_HOST_MEMORY = (1, 3, 11)  # Plain, and pinned by CUDA or ROCm.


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


def numpy_type(dtype: DTypeLike, stacklevel: int = 3) -> np.dtype[Any]:
    """NumPy's codes count bytes where the language's names count bits."""
    if isinstance(dtype, str) and dtype != "bool" and dtype in _native.ScalarType.__members__:
        meant = DTYPES[_native.ScalarType[dtype]].name
        advice = f"Python takes NumPy's types, so write {meant!r} for the language's {dtype}"
        if dtype not in ("i8", "u8"):
            raise UsageError(advice)
        warnings.warn(f"{dtype!r} is NumPy's {np.dtype(dtype)}; {advice}", RuntimeWarning, stacklevel=stacklevel)
    return np.dtype(dtype)


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype == BF16


class _Imported:
    """Shows NumPy a producer's memory, and keeps that alive."""

    def __init__(self, imported: _native.Imported) -> None:
        self.imported = imported
        size = DTYPES[imported.type].itemsize
        self.__array_interface__ = {
            "version": 3,
            "typestr": f"|V{size}",
            "data": (imported.address, imported.read_only),
            "shape": tuple(imported.shape),
            "strides": tuple(stride * size for stride in imported.strides) if imported.strides else None,
        }


def import_dlpack(values: Any, copy: bool | None = None) -> NDArray[Any]:
    """An array over the producer's memory, or over its copy of that in host memory."""
    if values.__dlpack_device__()[0] in _DLPACK_HOST_MEMORY:
        try:
            capsule = values.__dlpack__(max_version=(1, 0), **({"copy": False} if copy is False else {}))
        except TypeError:  # The protocol's way to find a producer from before version 1.
            capsule = values.__dlpack__()
    elif copy is False:
        raise BufferError("an array on a GPU comes through host memory, which makes a copy")
    else:
        capsule = values.__dlpack__(max_version=(1, 0), dl_device=DLPACK_CPU)
    imported = _native.import_dlpack(capsule)
    if 0 in imported.shape:  # It need have no address.
        return np.empty(imported.shape, DTYPES[imported.type])
    return np.asarray(_Imported(imported)).view(DTYPES[imported.type])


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
        return import_dlpack(values)
    array = np.asarray(values)
    if wanted is None or not isinstance(values, list | tuple | range | int | float):
        return array
    scalar_type(array.dtype)
    return _rounded(array, wanted) if is_float(DTYPES[wanted]) else _exactly(values, wanted)


def readable(array: NDArray[Any]) -> _native.Buffer:
    """Copies only an array that is not dense and row-major in the machine's byte order."""
    scalar = scalar_type(array.dtype)
    return _native.Buffer(scalar, np.asarray(array, DTYPES[scalar], order="C"), False)
