"""The few functions of CUDA's driver API that import memory and semaphores."""

import contextlib
import ctypes
import functools
import os
import uuid
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_uint, c_ulonglong, c_void_p
from typing import Any

from .._errors import DeviceError

_OPAQUE_FD = 1
# The parameters of a signal or a wait, which for a binary semaphore are all 0.
_NO_PARAMETERS = (c_ulonglong * 18)()


class _Handle(ctypes.Union):
    _fields_ = (("fd", c_int), ("widest", c_void_p * 2))


class _MemoryDescription(ctypes.Structure):
    _fields_ = (("type", c_int), ("handle", _Handle), ("size", c_ulonglong), ("flags", c_uint), ("_", c_uint * 16))


class _BufferDescription(ctypes.Structure):
    _fields_ = (("offset", c_ulonglong), ("size", c_ulonglong), ("flags", c_uint), ("_", c_uint * 16))


class _SemaphoreDescription(ctypes.Structure):
    _fields_ = (("type", c_int), ("handle", _Handle), ("flags", c_uint), ("_", c_uint * 16))


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise DeviceError(f"tensors on a GPU need NVIDIA's driver: {error}") from None


def _call(function: str, *arguments: Any) -> None:
    status = getattr(_library(), function)(*arguments)
    if status != 0:
        name = c_char_p()
        _library().cuGetErrorName(status, byref(name))
        raise DeviceError(f"{function} gave {name.value.decode() if name.value else status}")


def _import(function: str, description: Any) -> c_void_p:
    """CUDA owns the descriptor once this succeeds."""
    handle = c_void_p()
    try:
        _call(function, byref(handle), byref(description))
    except DeviceError:
        os.close(description.handle.fd)
        raise
    return handle


class Context:
    """A card's primary context, which is the one that PyTorch uses. The functions below need it to be current."""

    def __init__(self, index: int) -> None:
        device, identity = c_int(), ctypes.create_string_buffer(16)
        self._handle = c_void_p()
        _call("cuInit", 0)
        _call("cuDeviceGet", byref(device), index)
        _call("cuDeviceGetUuid_v2", identity, device)
        _call("cuDevicePrimaryCtxRetain", byref(self._handle), device)
        self.uuid = str(uuid.UUID(bytes=identity.raw))

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        _call("cuCtxPushCurrent_v2", self._handle)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent_v2", byref(c_void_p()))


class Mapping:
    def __init__(self, descriptor: int, size: int) -> None:
        self._memory = _import("cuImportExternalMemory", _MemoryDescription(_OPAQUE_FD, _Handle(descriptor), size))
        address = c_ulonglong()
        try:
            _call("cuExternalMemoryGetMappedBuffer", byref(address), self._memory, byref(_BufferDescription(0, size)))
        except DeviceError:
            _call("cuDestroyExternalMemory", self._memory)
            raise
        self.address = address.value

    def close(self) -> None:
        """No work may be using it."""
        _call("cuMemFree_v2", c_ulonglong(self.address))
        _call("cuDestroyExternalMemory", self._memory)


class Semaphore:
    def __init__(self, descriptor: int) -> None:
        self._handle = _import("cuImportExternalSemaphore", _SemaphoreDescription(_OPAQUE_FD, _Handle(descriptor)))

    def signal(self, stream: int) -> None:
        _call("cuSignalExternalSemaphoresAsync", byref(self._handle), _NO_PARAMETERS, 1, c_void_p(stream))

    def wait(self, stream: int) -> None:
        _call("cuWaitExternalSemaphoresAsync", byref(self._handle), _NO_PARAMETERS, 1, c_void_p(stream))
