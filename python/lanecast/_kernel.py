import functools
import itertools
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._arrays import DTYPES, as_array, import_dlpack, numpy_type, readable, refuse_masks, scalar_type
from ._devices import Device, describe, open_device, selector_of
from ._errors import DataError, UsageError
from ._tensor import Tensor, read_into, wrap

_PICKLE_VERSION = 2


class Recipe(NamedTuple):
    """All that another process needs to make the kernel again."""

    contents: bytes
    file: str
    kernel: str
    selector: str
    dynamic: tuple[str, ...]
    types: tuple[tuple[str, str], ...]
    vjps: int = 0


class Layout(NamedTuple):
    """A tensor's shape and type, as `Tensor.empty` takes them."""

    shape: tuple[int, ...]
    dtype: DTypeLike


class Explanation(dict[str, Any]):
    """The fields of `lanecast explain --json`. It prints as that command's text."""

    text = ""

    def __repr__(self) -> str:
        return self.text


class _Built:
    def __init__(self, recipe: Recipe) -> None:
        program = _native.read_program(recipe.contents, recipe.file, Path(recipe.file).suffix.lower())
        device = open_device(recipe.selector) if recipe.selector else None
        types = {variable: _native.ScalarType[name] for variable, name in recipe.types}
        self.handle = program.kernel(recipe.kernel, device, recipe.dynamic, types)
        for _ in range(recipe.vjps):
            self.handle = self.handle.vjp()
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
        """Starts a call, and gives its one output or a tuple of them: those of `out`, and new tensors for the rest."""
        arguments = self._arguments(inputs, named)
        if out is None:
            outputs = [wrap(handle) for handle in self._built.handle.call(arguments)]
        else:
            outputs = self._run(arguments, list(out) if isinstance(out, tuple | list) else [out])
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def vjp(self) -> "Kernel":
        """The kernel that takes the inputs, then each float output's gradient, and gives each float input's."""
        return _built_now(self._recipe._replace(vjps=self._recipe.vjps + 1))

    def shapes(self, /, *inputs: Any, **named: Any) -> Any:
        """The `Layout` of a call's one output, or a tuple of them, with no call. An input may be a `Layout` too."""
        layouts = self._built.handle.shapes(self._arguments(inputs, named))
        outputs = tuple(Layout(tuple(layout.shape), DTYPES[layout.type]) for layout in layouts)
        return outputs[0] if len(outputs) == 1 else outputs

    def source(
        self, /, *inputs: Any, emit: Literal["opencl", "spirv-asm", "ir", "plan"] | None = None, target: str = ""
    ) -> str:
        """The generated code for these inputs. Sizes that they do not bind are dynamic."""
        place = target or (self.device.api if self._recipe.selector else "")
        emit = emit or ("spirv-asm" if place.endswith("vulkan") else "opencl")
        if emit not in _native.Emit.__members__:
            raise UsageError(f"emit is one of {', '.join(_native.Emit.__members__)}, not {emit!r}")
        return "\n".join(
            self._built.handle.generate(_native.Emit[emit], self._arguments(inputs, {}), self._target(target))
        )

    def explain(self, /, *inputs: Any, target: str = "", **named: Any) -> Explanation:
        """The launches for these inputs, which may be layouts, and their costs. `target` is as for `source`."""
        fields, text = self._built.handle.explain(self._arguments(inputs, named), self._target(target))
        explanation = Explanation(json.loads(fields))
        explanation.text = text.rstrip()
        return explanation

    def _target(self, target: str) -> str:
        """The interpreter has no code of its own."""
        return target or ("portable" if self._recipe.selector and self.device.api == "host" else "")

    def __getstate__(self) -> tuple[Any, ...]:
        return _PICKLE_VERSION, *self._recipe

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] > _PICKLE_VERSION:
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

    def _run(self, arguments: list[Any], outputs: list[Any]) -> list[Any]:
        """An array's place is taken by a tensor, which is then read into it."""
        handles = [output._handle if isinstance(output, Tensor) else None for output in outputs]
        arrays = {
            place: _output_array(output)
            for place, output in enumerate(outputs)
            if not isinstance(output, Tensor | None)
        }
        if arrays:
            if any(np.shares_memory(*pair) for pair in itertools.combinations(arrays.values(), 2)):
                raise UsageError("two arrays in out overlap")
            placed = [value for value in arguments + handles if isinstance(value, _native.Tensor)]
            device = placed[0].device if placed else self._built.handle.device()
            for place, array in arrays.items():
                handles[place] = _native.Tensor.empty(device, scalar_type(array.dtype), array.shape)
        results = self._built.handle.run(arguments, handles)
        for place, array in arrays.items():
            read_into(results[place], array)
        return [wrap(result) if output is None else output for result, output in zip(results, outputs, strict=True)]


def _argument(parameter: _native.Parameter, value: Any) -> Any:
    if isinstance(value, Tensor):
        return value._handle
    if value is None:
        return None
    if isinstance(value, Layout):
        return _native.Layout(scalar_type(numpy_type(value.dtype)), value.shape)
    if isinstance(value, int | float) and not parameter.is_tensor:
        return int(value) if isinstance(value, int) else float(value)
    try:
        return readable(as_array(value, parameter.type))
    except (DataError, UsageError) as error:
        raise type(error)(f"input '{parameter.name}': {error}") from None


def _output_array(output: Any) -> NDArray[Any]:
    if not isinstance(output, np.ndarray) and not hasattr(output, "__dlpack__"):
        raise UsageError(f"out takes tensors, arrays and None, not {type(output).__name__}")
    refuse_masks(output)
    array = output if isinstance(output, np.ndarray) else import_dlpack(output, copy=False)
    if not array.flags.writeable:
        raise UsageError("an array in out is read-only")
    return array


def _make(
    contents: bytes,
    file: str,
    kernel: str | None,
    device: Device | str | None,
    dynamic: str | Iterable[str] | None,
    types: Mapping[str, DTypeLike] | None,
) -> Kernel:
    sizes = (dynamic,) if isinstance(dynamic, str) else tuple(dynamic or ())
    bound = []
    for variable, dtype in (types or {}).items():
        bound.append((variable, scalar_type(numpy_type(dtype, stacklevel=4)).name))
    return _built_now(Recipe(contents, file, kernel or "", selector_of(device), sizes, tuple(bound)))


def _built_now(recipe: Recipe) -> Kernel:
    kernel = Kernel(recipe)
    kernel._built = _Built(recipe)
    return kernel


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
