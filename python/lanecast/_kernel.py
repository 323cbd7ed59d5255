import functools
import itertools
import os
import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arrays import DTYPES, as_array, readable, refuse_masks, scalar_type
from ._devices import Device, describe, open_device, selector_of
from ._errors import DataError, UsageError
from ._tensor import Tensor, read_into, wrap

_PICKLE_VERSION = 1


class Recipe(NamedTuple):
    """All that another process needs to make the kernel again."""

    contents: bytes
    file: str
    kernel: str
    selector: str
    dynamic: tuple[str, ...]
    types: tuple[tuple[str, str], ...]


class _Built:
    def __init__(self, recipe: Recipe) -> None:
        program = _native.read_program(recipe.contents, recipe.file, Path(recipe.file).suffix.lower())
        device = open_device(recipe.selector) if recipe.selector else None
        types = {variable: _native.ScalarType[name] for variable, name in recipe.types}
        self.handle = program.kernel(recipe.kernel, device, recipe.dynamic, types)
        self.inputs = self.handle.inputs
        self.positions = {parameter.name: position for position, parameter in enumerate(self.inputs)}

    def position_of(self, keyword: str) -> int:
        """Python's parser gives keywords in the form NFKC, and keys of a dictionary come in any form."""
        if keyword in self.positions:
            return self.positions[keyword]
        for form in ("NFC", "NFKC"):
            wanted = unicodedata.normalize(form, keyword)
            found = [place for name, place in self.positions.items() if unicodedata.normalize(form, name) == wanted]
            if len(found) == 1:
                return found[0]
        names = ", ".join(self.positions) or "none"
        raise UsageError(f"kernel '{self.handle.name}' has no input '{keyword}'; it has {names}")


# A worker unpickles a kernel for every task, and should compile it once.
_shared = functools.lru_cache(maxsize=128)(_Built)


class Kernel:
    """What `compile` and `load` give. It compiles when it first meets a device, a set of types and a set of sizes."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    @functools.cached_property
    def _built(self) -> _Built:
        """Not made by unpickling, so that a kernel can pass through a scheduler that lacks its device."""
        return _shared(self._recipe)

    @property
    def name(self) -> str:
        return self._built.handle.name

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self._built.positions)

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self._built.handle.outputs)

    @property
    def device(self) -> Device:
        """Where a call without tensors runs."""
        return describe(self._built.handle.device().info)

    def __call__(self, /, *inputs: Any, out: Any = None, **named: Any) -> Any:
        """Starts a call, and gives its one output or a tuple of them: new tensors, or else those of `out`."""
        arguments = self._arguments(inputs, named)
        if out is None:
            outputs = [wrap(handle) for handle in self._built.handle.call(arguments)]
        else:
            outputs = list(out) if isinstance(out, tuple | list) else [out]
            self._run(arguments, outputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def source(
        self, /, *inputs: Any, emit: Literal["opencl", "spirv-asm", "ir", "plan"] | None = None, target: str = ""
    ) -> str:
        """The generated code for these inputs. Sizes that they do not bind are dynamic."""
        place = target or (self.device.api if self._recipe.selector else "")
        if place == "host":
            target = "portable"  # The interpreter has no code of its own.
        emit = emit or ("spirv-asm" if place.endswith("vulkan") else "opencl")
        if emit not in _native.Emit.__members__:
            raise UsageError(f"emit is one of {', '.join(_native.Emit.__members__)}, not {emit!r}")
        return "\n".join(self._built.handle.generate(_native.Emit[emit], self._arguments(inputs, {}), target))

    def __getstate__(self) -> tuple[Any, ...]:
        return _PICKLE_VERSION, *self._recipe

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != _PICKLE_VERSION:
            raise DataError("this kernel was pickled by a later version of Lanecast")
        self._recipe = Recipe(*state[1:])

    def __repr__(self) -> str:
        # The device may be absent here, so this builds nothing.
        name = self.name if "_built" in vars(self) else self._recipe.kernel
        return f"<lanecast.Kernel {name!r} of {self._recipe.file}>"

    def _arguments(self, inputs: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        parameters = self._built.inputs
        if len(inputs) > len(parameters):
            raise UsageError(f"kernel '{self.name}' takes {len(parameters)} inputs, but got {len(inputs)}")
        values = [*inputs, *[None] * (len(parameters) - len(inputs))]
        for name, value in named.items():
            position = self._built.position_of(name)
            if position < len(inputs) or values[position] is not None:
                raise UsageError(f"kernel '{self.name}' got two values for '{name}'")
            values[position] = value
        return list(map(_argument, parameters, values))

    def _run(self, arguments: list[Any], outputs: list[Any]) -> None:
        """A NumPy array's place is taken by a tensor, which is then read into it."""
        arrays = [output for output in outputs if not isinstance(output, Tensor)]
        if not arrays:
            self._built.handle.run(arguments, [output._handle for output in outputs])
            return
        _check_output_arrays(arrays)
        handles = [output._handle if isinstance(output, Tensor) else None for output in outputs]
        placed = [value for value in arguments + handles if isinstance(value, _native.Tensor)]
        device = placed[0].device if placed else self._built.handle.device()
        tensors = [
            handle or _native.Tensor.empty(device, scalar_type(output.dtype), output.shape)
            for handle, output in zip(handles, outputs, strict=True)
        ]
        for tensor, output in zip(self._built.handle.run(arguments, tensors), outputs, strict=True):
            if not isinstance(output, Tensor):
                read_into(tensor, output)


def _argument(parameter: _native.Parameter, value: Any) -> Any:
    if isinstance(value, Tensor):
        return value._handle
    if value is None:
        return None
    if isinstance(value, int | float) and not parameter.is_tensor:
        return int(value) if isinstance(value, int) else float(value)
    try:
        return readable(as_array(value, parameter.type))
    except (DataError, UsageError) as error:
        raise type(error)(f"input '{parameter.name}': {error}") from None


def _check_output_arrays(arrays: list[Any]) -> None:
    for array in arrays:
        if not isinstance(array, np.ndarray):
            raise UsageError(f"out takes tensors and NumPy arrays, not {type(array).__name__}")
        refuse_masks(array)
        if not array.flags.writeable:
            raise UsageError("an array in out is read-only")
    if any(np.shares_memory(first, second) for first, second in itertools.combinations(arrays, 2)):
        raise UsageError("two arrays in out overlap")


def _type_name(dtype: DTypeLike) -> str:
    """`types` takes NumPy's types, whose codes count bytes where the language's names count bits."""
    if isinstance(dtype, str) and dtype != "bool" and dtype in _native.ScalarType.__members__:
        meant = DTYPES[_native.ScalarType[dtype]].name
        advice = f"types takes NumPy's types, so write {meant!r} for the language's {dtype}"
        if dtype not in ("i8", "u8"):
            raise UsageError(advice)
        warnings.warn(f"{dtype!r} is NumPy's {np.dtype(dtype)}; {advice}", RuntimeWarning, stacklevel=4)
    return scalar_type(np.dtype(dtype)).name


def _make(
    contents: bytes,
    file: str,
    kernel: str | None,
    device: Device | str | None,
    dynamic: str | Iterable[str] | None,
    types: Mapping[str, DTypeLike] | None,
) -> Kernel:
    sizes = (dynamic,) if isinstance(dynamic, str) else tuple(dynamic or ())
    types = types or {}
    bound = tuple(zip(types, map(_type_name, types.values()), strict=True))
    made = Kernel(Recipe(contents, file, kernel or "", selector_of(device), sizes, bound))
    made._built = _Built(made._recipe)
    return made


def compile(
    source: str,
    kernel: str | None = None,
    *,
    device: Device | str | None = None,
    dynamic: str | Iterable[str] | None = None,
    types: Mapping[str, DTypeLike] | None = None,
) -> Kernel:
    """The kernel of that name in `source`, or else the last one.

    Without `device`, a call runs where its tensors are or on the best device. One compilation serves every value of
    the sizes in `dynamic`. `types` binds type variables that no input does.
    """
    if not isinstance(source, str):
        raise UsageError(f"compile takes source text, not {type(source).__name__}; lanecast.load reads a file")
    if re.fullmatch(r"[^{\n]*\.lc(ir|b)?", source):
        raise UsageError(f"compile takes source text; lanecast.load({source!r}) reads a file")
    return _make(source.encode(), "<string>", kernel, device, dynamic, types)


def load(
    path: str | os.PathLike[str],
    kernel: str | None = None,
    *,
    device: Device | str | None = None,
    dynamic: str | Iterable[str] | None = None,
    types: Mapping[str, DTypeLike] | None = None,
) -> Kernel:
    """As `compile`, from a `.lc`, `.lcir` or `.lcb` file."""
    name = os.fsencode(path).decode(errors="replace")
    return _make(Path(path).read_bytes(), name, kernel, device, dynamic, types)
