from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._arrays import BF16, DLPACK_CPU, DTYPES, as_array, readable
from ._devices import Device, describe, open_device


class Tensor:
    """A dense row-major tensor on a device. `np.asarray` waits for it, and gives a copy."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, values: Any, device: Device | str | None = None) -> None:
        """Copies an array, or anything with DLPack, to the device."""
        self._handle = _native.Tensor.upload(open_device(device), readable(as_array(values)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._handle.shape)

    @property
    def ndim(self) -> int:
        return len(self._handle.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._handle.type]

    @property
    def device(self) -> Device:
        return describe(self._handle.device.info)

    def to(self, device: Device | str | None) -> "Tensor":
        """The same elements if they are on that device, or else a copy."""
        return wrap(self._handle.to(open_device(device)))

    def reshape(self, shape: tuple[int, ...]) -> "Tensor":
        """The same elements under another shape."""
        return wrap(self._handle.reshape(shape))

    def wait(self) -> None:
        """Waits for all work on the tensor's device."""
        self._handle.device.wait()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("reading a tensor from its device makes a copy")
        array = np.empty(self.shape, self.dtype)
        read_into(self._handle, array)
        return np.asarray(array, dtype)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if copy is False:
            raise BufferError("reading a tensor from its device makes a copy")
        array = np.asarray(self)
        return (_native.export_bf16(array.view(np.uint16)) if array.dtype == BF16 else array).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __int__(self) -> int:
        return int(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (np.asarray(self), self.device.id)

    def __repr__(self) -> str:
        return f"<lanecast.Tensor {self._handle.type.name}{self._handle.shape} on {self.device.id}>"


def wrap(handle: _native.Tensor) -> Tensor:
    tensor = object.__new__(Tensor)
    tensor._handle = handle
    return tensor


def read_into(handle: _native.Tensor, array: NDArray[Any]) -> None:
    if array.flags.c_contiguous and array.dtype.isnative:
        handle.read(_native.Buffer(handle.type, array, True))
    else:
        array[...] = np.asarray(wrap(handle))
