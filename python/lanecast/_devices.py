from dataclasses import dataclass, field, fields

from . import _native
from ._errors import UsageError


@dataclass(frozen=True)
class Device:
    """An entry of `devices()`. `device=` takes one, or a selector such as its `id`."""

    id: str
    api: str
    type: str
    name: str
    driver: str = field(repr=False)
    card: int = field(repr=False)
    memory_bytes: int = field(repr=False)
    max_tensor_bytes: int = field(repr=False)
    capabilities: list[str] = field(repr=False, compare=False)
    usable: bool = field(repr=False, compare=False)
    selected: bool = field(repr=False, compare=False)
    reason: str = field(repr=False, compare=False)


def describe(info: _native.DeviceInfo) -> Device:
    return Device(*(getattr(info, member.name) for member in fields(Device)))


def selector_of(device: Device | str | None) -> str:
    if not isinstance(device, Device | str | None):
        raise UsageError(f"a device is a selector such as 'gpu' or an entry of devices(), not {device!r}")
    return device.id if isinstance(device, Device) else device or ""


def devices(selector: str | None = None) -> list[Device]:
    """Every device, best first. The one that `selector` or else the default would give is `selected`."""
    return [describe(info) for info in _native.devices(selector_of(selector))]


# A device closes with its last handle, and opening it again is slow.
_kept_open: dict[str, _native.Device] = {}


def open_device(device: Device | str | None) -> _native.Device:
    opened = _native.open_device(selector_of(device))
    _kept_open[opened.info.id] = opened
    return opened
