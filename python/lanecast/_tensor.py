import math
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._arrays import DLPACK_CPU, DTYPES, as_array, import_dlpack, numpy_type, readable, refuse_masks, scalar_type
from ._devices import Device, describe, open_device
from ._errors import UsageError


class Tensor:
    """A row-major tensor on a device. `np.asarray` waits for it, and gives a copy."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, values: Any, device: Device | str | None = None) -> None:
        """Copies an array, or anything with DLPack, to the device."""
        self._handle = _native.Tensor.upload(open_device(device), readable(as_array(values)))

    @staticmethod
    def empty(
        shape: int | Iterable[int], dtype: DTypeLike = np.float32, device: Device | str | None = None
    ) -> "Tensor":
        """With arbitrary contents."""
        return wrap(_native.Tensor.empty(open_device(device), scalar_type(numpy_type(dtype)), _extents(shape)))

    @staticmethod
    def zeros(
        shape: int | Iterable[int], dtype: DTypeLike = np.float32, device: Device | str | None = None
    ) -> "Tensor":
        return wrap(_native.Tensor.zeros(open_device(device), scalar_type(numpy_type(dtype)), _extents(shape)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._handle.shape)

    @property
    def ndim(self) -> int:
        return len(self._handle.shape)

    @property
    def size(self) -> int:
        return math.prod(self._handle.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._handle.type]

    @property
    def device(self) -> Device:
        return describe(self._handle.device.info)

    def to(self, device: Device | str | None) -> "Tensor":
        """The same elements if they are on that device, or else a copy."""
        return wrap(self._handle.to(open_device(device)))

    def reshape(self, *shape: Any) -> "Tensor":
        """A view under another shape, given as a tuple or as its extents. One may be -1."""
        return wrap(self._handle.reshape(_extents(shape[0] if len(shape) == 1 else shape)))

    def __getitem__(self, key: int | slice | tuple[int | slice, ...]) -> "Tensor":
        """A view. Any leading axes take an index, and the next two a slice or an index."""
        view, axis = self._handle, 0
        for item in key if isinstance(key, tuple) else (key,):
            shape = view.shape
            if axis == len(shape):
                raise IndexError(f"too many subscripts for a tensor of shape {self.shape}")
            begin, end = _bounds(item, shape[axis])
            if end - begin != shape[axis]:
                view = view.slice(begin, end, axis)
            if isinstance(item, slice):
                axis += 1
            else:
                view = view.reshape(shape[:axis] + shape[axis + 1 :])
        return wrap(view)

    def __setitem__(self, key: int | slice | tuple[int | slice, ...], values: Any) -> None:
        """Copies a tensor of the view's shape to it, or anything else that broadcasts to that."""
        view = self[key]._handle
        if not isinstance(values, Tensor):
            array = np.broadcast_to(as_array(values, view.type), view.shape)
            values = wrap(_native.Tensor.upload(view.device, readable(array)))
        view.copy_from(values._handle)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return map(self.__getitem__, range(len(self)))

    def wait(self) -> None:
        """Waits for all work on the tensor's device."""
        self._handle.device.wait()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("reading a tensor from its device makes a copy")
        array = np.empty(self.shape, self.dtype)
        read_into(self._handle, array)
        return np.asarray(array, dtype)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Waits, and gives host memory: the tensor's own on a CPU, and otherwise a copy."""
        if stream is not None or tuple(dl_device or DLPACK_CPU) != DLPACK_CPU:
            raise BufferError("a tensor leaves only through host memory, which has no streams")
        return _native.export_dlpack(self._handle, max_version is not None and max_version[0] >= 1, copy)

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


def from_dlpack(values: Any, /, *, device: Device | str | None = None, copy: bool | None = None) -> Tensor:
    """A tensor that shares the array's memory where it can. `copy=True` never does, and `copy=False` must."""
    refuse_masks(values)
    opened = open_device(device)
    array = import_dlpack(values, copy)
    if not copy and array.flags.c_contiguous and array.flags.writeable:
        shared = _native.Tensor.share(opened, _native.Buffer(scalar_type(array.dtype), array, True))
        if shared is not None:
            return wrap(shared)
    if copy is False:
        raise BufferError(
            "sharing takes a CPU device, and a dense, writable array whose address and size are multiples of 16"
        )
    return wrap(_native.Tensor.upload(opened, readable(array)))


def _extents(shape: Any) -> list[int]:
    return [operator.index(extent) for extent in (shape if np.iterable(shape) else [shape])]


def _bounds(item: Any, extent: int) -> tuple[int, int]:
    if isinstance(item, slice):
        chosen = range(extent)[item]
        if chosen.step != 1:
            raise UsageError("a view takes no step; write a kernel that gathers the elements")
        return chosen.start, chosen.start + len(chosen)
    if isinstance(item, bool) or not hasattr(item, "__index__"):
        raise UsageError(f"a tensor's subscripts are integers and slices, not {type(item).__name__}")
    index = operator.index(item)
    if not -extent <= index < extent:
        raise IndexError(f"the index {index} is out of range for an axis of {extent}")
    return index % extent, index % extent + 1


def wrap(handle: _native.Tensor) -> Tensor:
    tensor = object.__new__(Tensor)
    tensor._handle = handle
    return tensor


def read_into(handle: _native.Tensor, array: NDArray[Any]) -> None:
    if array.flags.c_contiguous and array.dtype.isnative:
        handle.read(_native.Buffer(handle.type, array, True))
    else:
        array[...] = np.asarray(wrap(handle))
