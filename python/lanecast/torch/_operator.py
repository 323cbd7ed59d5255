"""Registers a kernel with PyTorch: its schema, its calls, its shapes and its gradient."""

import contextlib
import functools
import hashlib
import keyword
import re
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from .. import _native
from .._devices import devices
from .._errors import UsageError
from .._kernel import Kernel, Recipe
from ._cuda import call_on_card
from ._shapes import output_layouts
from ._types import TORCH_TYPES

_operators: dict[tuple[Recipe, frozenset[str]], "_Operator"] = {}
_registering = threading.RLock()


def op(kernel: Kernel, *, tensor_scalars: Iterable[str] = ()) -> Any:
    """The kernel as a custom operator, which takes its inputs and gives its one output or a tuple of them.

    Scalars are Python's numbers, but for those named in `tensor_scalars`: they are tensors of rank 0, with gradients.
    """
    if not isinstance(kernel, Kernel):
        raise UsageError(f"op takes what lanecast.compile or load gives, not {type(kernel).__name__}")
    names = frozenset([tensor_scalars] if isinstance(tensor_scalars, str) else tensor_scalars)
    scalars = [each.name for each in kernel._built.inputs if not each.is_tensor and not each.is_size]
    for name in sorted(names.difference(scalars)):
        raise UsageError(f"kernel '{kernel.name}' has no scalar '{name}'; it has {', '.join(scalars) or 'none'}")
    operator = _operator_for(kernel, names)
    # A graph that torch.compile takes from its disk cache names the gradient's operator with no tracing.
    with contextlib.suppress(UsageError):  # If it has none, a backward pass will say so.
        operator.gradient()
    return operator.definition


def _operator_for(kernel: Kernel, tensor_scalars: frozenset[str]) -> "_Operator":
    with _registering:
        key = kernel._recipe, tensor_scalars
        if key not in _operators:
            _operators[key] = _Operator(kernel, tensor_scalars)
        return _operators[key]


def _may_be_float(parameter: _native.Parameter) -> bool:
    return not parameter.is_size and (parameter.type is None or TORCH_TYPES[parameter.type].is_floating_point)


def _schema_type(parameter: _native.Parameter, is_tensor: bool) -> str:
    if is_tensor:
        return "Tensor"
    if parameter.is_size:
        return "SymInt?"
    if _may_be_float(parameter):
        name = "Scalar"  # A `float` would take a tensor that needs a gradient, and give it none.
    else:
        name = "bool" if parameter.type == _native.ScalarType["bool"] else "SymInt"
    return name + "?" * parameter.has_default


def _schema(kernel: Kernel, tensor_scalars: frozenset[str]) -> str:
    """Only trailing arguments have defaults. `None` stands for the kernel's own."""
    taken = set(kernel.inputs)
    arguments: list[str] = []
    is_trailing = True
    for position, parameter in reversed(list(enumerate(kernel._built.inputs))):
        name = parameter.name
        if not name.isascii() or keyword.iskeyword(name):
            name = f"input{position}"
            while name in taken:
                name += "_"
        kind = _schema_type(parameter, parameter.is_tensor or parameter.name in tensor_scalars)
        is_trailing = is_trailing and kind.endswith("?")
        arguments.insert(0, f"{kind} {name}" + "=None" * is_trailing)
    return f"({', '.join(arguments)}) -> ({', '.join(['Tensor'] * len(kernel.outputs))})"


@functools.cache
def _cpu_selector() -> str:
    """The default device, unless that would take a copy and a CPU device would not."""
    usable = [device for device in devices() if device.usable]
    default = next(device for device in usable if device.selected)
    if default.type in ("cpu", "host"):
        return default.id
    return next((device.id for device in usable if device.type == "cpu"), default.id)


class _Operator:
    def __init__(self, kernel: Kernel, tensor_scalars: frozenset[str]) -> None:
        self.kernel = kernel
        self.tensor_scalars = tensor_scalars
        self.output_count = len(kernel.outputs)
        # PyTorch's caches know an operator by its name alone.
        digest = hashlib.sha256(repr((tuple(kernel._recipe), sorted(tensor_scalars))).encode()).hexdigest()[:16]
        name = f"lanecast::k_{re.sub('[^A-Za-z0-9_]', '_', kernel.name)}_{digest}"
        self.definition = torch.library.custom_op(
            name,
            self.call,
            mutates_args=(),
            schema=_schema(kernel, tensor_scalars),
            tags=[torch.Tag.cudagraph_unsafe],
        )
        self.definition.register_fake(self.trace)
        self.definition.register_autograd(self.backward, setup_context=self.keep_inputs)

    @functools.cached_property
    def on_cpu(self) -> Kernel:
        recipe = self.kernel._recipe
        return self.kernel if recipe.selector else Kernel(recipe._replace(selector=_cpu_selector()))

    def gradient(self) -> "_Operator":
        backward = self.kernel.vjp()
        seeds = backward._built.inputs[len(self.kernel.inputs) :]
        return _operator_for(backward, self.tensor_scalars.union(seed.name for seed in seeds if not seed.is_tensor))

    def device_of(self, arguments: Sequence[Any]) -> torch.device:
        """As in PyTorch's own operators, a CPU tensor of rank 0 may go with any others."""
        tensors = [value for value in arguments if isinstance(value, torch.Tensor)]
        places = {tensor.device for tensor in tensors if tensor.ndim > 0 or not tensor.is_cpu}
        if len(places) > 1:
            raise UsageError(f"kernel '{self.kernel.name}' got tensors on {' and '.join(sorted(map(str, places)))}")
        return places.pop() if places else torch.device("cpu")

    def call(self, *arguments: Any) -> Any:
        device = self.device_of(arguments)
        if device.type == "cuda":
            outputs = call_on_card(self.kernel, device, arguments)
        elif device.type == "cpu":
            results = self.on_cpu(*(each.detach() if isinstance(each, torch.Tensor) else each for each in arguments))
            outputs = [torch.from_dlpack(result) for result in (results if self.output_count > 1 else [results])]
        else:
            raise UsageError(f"kernel '{self.kernel.name}' takes tensors on the CPU or CUDA, not on {device}")
        return tuple(outputs) if self.output_count > 1 else outputs[0]

    def trace(self, *arguments: Any) -> Any:
        device = self.device_of(arguments)
        layouts = output_layouts(self.kernel, arguments)
        outputs = [torch.empty(shape, dtype=dtype, device=device) for shape, dtype in layouts]
        return tuple(outputs) if self.output_count > 1 else outputs[0]

    @staticmethod
    def keep_inputs(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.save_for_backward(*(value if isinstance(value, torch.Tensor) else None for value in inputs))
        ctx.numbers = [None if isinstance(value, torch.Tensor) else value for value in inputs]

    def backward(self, ctx: Any, *seeds: Any) -> tuple[Any, ...]:
        tensors = ctx.saved_tensors
        inputs = [number if tensor is None else tensor for tensor, number in zip(tensors, ctx.numbers, strict=True)]
        inputs += [seed for seed, is_float in zip(seeds, self.float_outputs, strict=True) if is_float]
        results = self.backward_definition(*inputs)
        gradients = iter(results if isinstance(results, tuple) else [results])
        in_order = [next(gradients) if _may_be_float(each) else None for each in self.kernel._built.inputs]
        return tuple(
            gradient.to(tensor.device) if needed and gradient is not None else None
            for gradient, tensor, needed in zip(in_order, tensors, ctx.needs_input_grad, strict=False)
        )

    @functools.cached_property
    def float_outputs(self) -> list[bool]:
        return [_may_be_float(output) for output in self.kernel._built.handle.outputs]

    @functools.cached_property
    def backward_definition(self) -> Any:
        return self.gradient().definition
