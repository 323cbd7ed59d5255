import enum
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

class ScalarType(enum.Enum): ...  # type: ignore[misc]
class Emit(enum.Enum): ...  # type: ignore[misc]

class DeviceInfo:
    id: str
    api: str
    type: str
    name: str
    driver: str
    card: int
    memory_bytes: int
    max_tensor_bytes: int
    capabilities: list[str]
    usable: bool
    selected: bool
    reason: str

class Device:
    info: DeviceInfo
    def wait(self) -> None: ...

class Buffer:
    def __init__(self, type: ScalarType, array: NDArray[Any], writable: bool, /) -> None: ...

class Layout:
    type: ScalarType
    shape: list[int]
    def __init__(self, type: ScalarType, shape: Sequence[int], /) -> None: ...

class Imported:
    address: int
    type: ScalarType
    shape: list[int]
    strides: list[int] | None
    read_only: bool

class Tensor:
    device: Device
    type: ScalarType
    shape: list[int]
    @staticmethod
    def upload(device: Device, values: Buffer, /) -> Tensor: ...
    @staticmethod
    def empty(device: Device, type: ScalarType, shape: Sequence[int], /) -> Tensor: ...
    @staticmethod
    def zeros(device: Device, type: ScalarType, shape: Sequence[int], /) -> Tensor: ...
    @staticmethod
    def share(device: Device, values: Buffer, /) -> Tensor | None: ...
    def slice(self, begin: int, end: int, axis: int, /) -> Tensor: ...
    def copy_from(self, source: Tensor, /) -> None: ...
    def reshape(self, shape: Sequence[int], /) -> Tensor: ...
    def to(self, device: Device, /) -> Tensor: ...
    def read(self, to: Buffer, /) -> None: ...

_Argument: TypeAlias = Tensor | Buffer | Layout | int | float | None

class Parameter:
    name: str
    type: ScalarType | None
    type_variable: str
    shape: list[str]
    has_default: bool
    is_size: bool
    is_tensor: bool

class Kernel:
    name: str
    inputs: list[Parameter]
    outputs: list[Parameter]
    def device(self) -> Device: ...
    def call(self, inputs: list[_Argument], /) -> list[Tensor]: ...
    def run(self, inputs: list[_Argument], outputs: Sequence[Tensor | None], /) -> list[Tensor]: ...
    def shapes(self, inputs: list[_Argument], /) -> list[Layout]: ...
    def explain(self, inputs: list[_Argument], target: str, /) -> tuple[str, str]: ...
    def generate(self, form: Emit, inputs: list[_Argument], target: str, /) -> list[str]: ...

class Program:
    def kernel(
        self, name: str, device: Device | None, dynamic: Sequence[str], types: Mapping[str, ScalarType]
    ) -> Kernel: ...

def version() -> str: ...
def devices(selector: str, /) -> list[DeviceInfo]: ...
def open_device(selector: str, /) -> Device: ...
def import_dlpack(capsule: object, /) -> Imported: ...
def export_dlpack(tensor: Tensor, versioned: bool, copy: bool | None) -> object: ...
def read_program(contents: bytes, name: str, ending: str, /) -> Program: ...
