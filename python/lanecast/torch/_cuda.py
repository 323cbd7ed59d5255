"""Calls on CUDA tensors, in memory that both sides map and in an order that semaphores keep."""

import collections
import functools
import math
import threading
from collections.abc import Sequence
from typing import Any

import torch

from .. import _native
from .._devices import Device, open_device, selector_of
from .._errors import DeviceError, UsageError
from .._kernel import Kernel, _argument
from . import _cuda_driver as cuda
from ._types import TORCH_TYPES, scalar_type

_LEAST_BLOCK_BYTES = 1 << 16
_IDLE_SHARE_OF_MEMORY = 1 / 8


class _Block:
    """One allocation of Lanecast's that CUDA has mapped."""

    def __init__(self, card: "_Card", capacity: int) -> None:
        self.card = card
        self.capacity = capacity
        self.memory = _native.ExternalMemory(card.device, capacity)
        self.mapping = cuda.Mapping(self.memory.export_descriptor(), self.memory.allocated_bytes)


# By address, the blocks that PyTorch holds.
_lent: dict[int, _Block] = {}


class _Loan:
    """A storage of PyTorch's holds this, and so gives the block back when it dies, on whatever thread."""

    def __init__(self, block: _Block, size: int, home: collections.deque[_Block]) -> None:
        self.block, self.home, self.lent = block, home, _lent
        address = block.mapping.address
        self.__cuda_array_interface__ = {"version": 2, "typestr": "|u1", "shape": (size,), "data": (address, False)}
        _lent[address] = block

    def __del__(self) -> None:
        del self.lent[self.block.mapping.address]
        self.home.append(self.block)


class _Stream:
    """A binary semaphore needs its signals in order, and a block is free only for work after its last use."""

    def __init__(self, device: _native.Device, handle: int) -> None:
        self.handle = handle
        self.idle: dict[int, collections.deque[_Block]] = collections.defaultdict(collections.deque)
        self.inputs_ready = _native.ExternalSemaphore(device)
        self.outputs_ready = _native.ExternalSemaphore(device)
        self.cuda_inputs_ready = cuda.Semaphore(self.inputs_ready.export_descriptor())
        self.cuda_outputs_ready = cuda.Semaphore(self.outputs_ready.export_descriptor())


class _Card:
    """A device of Lanecast's, and the same card in CUDA. Its methods need `lock`, and the context to be current."""

    def __init__(self, index: int, device_id: str) -> None:
        self.place = torch.device("cuda", index)
        self.context = _context(index)
        self.device = open_device(device_id)
        self.lock = threading.Lock()
        self.streams: dict[int, _Stream] = {}

    def present_stream(self) -> _Stream:
        if torch.cuda.is_current_stream_capturing():
            raise UsageError("a CUDA graph cannot hold a call of Lanecast's, which runs outside CUDA")
        handle = torch.cuda.current_stream(self.place).cuda_stream
        if handle not in self.streams:
            self.streams[handle] = _Stream(self.device, handle)
        return self.streams[handle]

    def empty(self, stream: _Stream, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        size = math.prod(shape) * dtype.itemsize
        if size == 0:
            return torch.empty(shape, dtype=dtype, device=self.place)
        step = max(_LEAST_BLOCK_BYTES, 1 << size.bit_length() >> 4)  # A large block wastes at most an eighth.
        capacity = -(-size // step) * step
        idle = stream.idle[capacity]
        loan = _Loan(idle.pop() if idle else self.new_block(capacity), size, idle)
        storage = torch.as_tensor(loan, device=self.place).untyped_storage()
        return torch.empty(0, dtype=dtype, device=self.place).set_(storage, 0, shape)

    def new_block(self, capacity: int) -> _Block:
        idle = sum(size * len(blocks) for stream in self.streams.values() for size, blocks in stream.idle.items())
        if idle > self.device.info.memory_bytes * _IDLE_SHARE_OF_MEMORY:
            self.free_idle_blocks()
        try:
            return _Block(self, capacity)
        except DeviceError:
            self.free_idle_blocks()
            torch.cuda.empty_cache()
            return _Block(self, capacity)

    def free_idle_blocks(self) -> None:
        lists = [blocks for stream in self.streams.values() for blocks in stream.idle.values()]
        taken = [blocks.pop() for blocks in lists for _ in range(len(blocks))]
        torch.cuda.synchronize(self.place)
        for block in taken:
            block.mapping.close()

    def block_of(self, tensor: torch.Tensor) -> _Block | None:
        block = _lent.get(tensor.untyped_storage().data_ptr())
        return block if block and block.card is self else None

    def shared(self, stream: _Stream, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_contiguous() and self.block_of(tensor):
            return tensor
        return self.empty(stream, tensor.shape, tensor.dtype).copy_(tensor.detach())

    def view(self, tensor: torch.Tensor, memories: list[_native.ExternalMemory]) -> _native.Tensor:
        """Lanecast's tensor for one that is shared or has no elements. It adds the memory to the list."""
        block = self.block_of(tensor)
        if block is None:
            return _native.Tensor.empty(self.device, scalar_type(tensor.dtype), tensor.shape)
        memories.append(block.memory)
        offset = tensor.storage_offset() * tensor.dtype.itemsize if tensor.numel() else 0
        return block.memory.tensor(scalar_type(tensor.dtype), tensor.shape, offset)


_context = functools.cache(cuda.Context)
_cards: dict[tuple[int, str], _Card] = {}
_opening = threading.Lock()


@functools.cache
def _card(index: int, selector: str) -> _Card:
    """The selector chooses only between the APIs of the card."""
    listed = [info for info in _native.devices(selector) if info.usable]
    api = next(info.api for info in listed if info.selected)
    same = [info for info in listed if info.uuid == _context(index).uuid]
    if not same:
        raise DeviceError(f"no Vulkan or OpenCL driver offers the card of cuda:{index}; see lanecast.devices()")
    key = index, next((info.id for info in same if info.api == api), same[0].id)
    with _opening:
        if key not in _cards:
            _cards[key] = _Card(*key)
        return _cards[key]


@functools.lru_cache(maxsize=1024)
def _on_card(kernel: Kernel, card: _Card) -> Kernel:
    return Kernel(kernel._recipe._replace(selector=card.device.info.id))


def share(tensor: torch.Tensor, device: Device | str | None = None) -> torch.Tensor:
    """The values of a CUDA tensor, detached, in memory that operators take with no copy. `device` is their kernels'."""
    if not tensor.is_cuda:
        return tensor.detach()
    card = _card(tensor.device.index, selector_of(device))
    with card.lock, card.context.current():
        return card.shared(card.present_stream(), tensor).detach()


def call_on_card(kernel: Kernel, place: torch.device, arguments: Sequence[Any]) -> list[torch.Tensor]:
    card = _card(place.index, kernel._recipe.selector)
    built = _on_card(kernel, card)._built
    memories: list[_native.ExternalMemory] = []
    with card.lock, card.context.current():
        stream = card.present_stream()
        # This list keeps the copies until the stream has been made to wait for the call.
        inputs = [card.shared(stream, each) if getattr(each, "is_cuda", False) else each for each in arguments]
        handles = [
            card.view(value, memories)
            if getattr(value, "is_cuda", False)
            else _argument(parameter, value.detach() if isinstance(value, torch.Tensor) else value)
            for parameter, value in zip(built.inputs, inputs, strict=False)
        ]
        outputs = [card.empty(stream, each.shape, TORCH_TYPES[each.type]) for each in built.handle.shapes(handles)]
        results = [card.view(output, memories) for output in outputs]

        stream.cuda_inputs_ready.signal(stream.handle)
        try:
            stream.inputs_ready.acquire(memories)
            built.handle.run(handles, results)
        finally:
            stream.outputs_ready.release(memories)
            stream.cuda_outputs_ready.wait(stream.handle)
        card.device.check_faults()
    return outputs
