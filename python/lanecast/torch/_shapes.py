"""The shapes and types of a call's outputs, for PyTorch's tracers."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _native
from .._kernel import Kernel
from ._types import TORCH_TYPES, layout_of

_Outputs = list[tuple[list[Any], torch.dtype]]

_OPERATORS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS = {"min": torch.sym_min, "max": torch.sym_max}


def output_layouts(kernel: Kernel, arguments: Sequence[Any]) -> _Outputs:
    """Symbolic extents stay so where the outputs' formulas allow, and one traced graph then serves all their values."""
    numbers = [
        number for value in arguments for number in (value.shape if isinstance(value, torch.Tensor) else [value])
    ]
    if any(isinstance(number, torch.SymInt) for number in numbers):
        try:
            return _symbolic(kernel, arguments)
        except (LookupError, SyntaxError):
            pass  # Only the library can work these out, and it takes plain numbers.
    inputs: list[Any] = [
        layout_of(value) if parameter.is_tensor else int(value) if parameter.is_size and value is not None else None
        for parameter, value in zip(kernel._built.inputs, arguments, strict=False)
    ]
    return [(layout.shape, TORCH_TYPES[layout.type]) for layout in kernel._built.handle.shapes(inputs)]


def _symbolic(kernel: Kernel, arguments: Sequence[Any]) -> _Outputs:
    types = {variable: TORCH_TYPES[_native.ScalarType[name]] for variable, name in kernel._recipe.types}
    sizes: dict[str, Any] = {}
    for parameter, value in zip(kernel._built.inputs, arguments, strict=False):
        if parameter.is_tensor:
            types.setdefault(parameter.type_variable, value.dtype)
            sizes = dict(zip(parameter.shape, value.shape, strict=False)) | sizes
        elif parameter.is_size and value is not None:
            sizes[parameter.name] = value
    return [
        (
            [_evaluate(ast.parse(formula, mode="eval").body, sizes) for formula in output.shape],
            types[output.type_variable] if output.type is None else TORCH_TYPES[output.type],
        )
        for output in kernel._built.handle.outputs
    ]


def _evaluate(formula: ast.expr, sizes: dict[str, Any]) -> Any:
    match formula:
        case ast.Constant(number):
            return number
        case ast.Name(name):
            return sizes[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand, sizes)
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)](_evaluate(left, sizes), _evaluate(right, sizes))
        case ast.Call(ast.Name(name), operands):
            return _FUNCTIONS[name](*(_evaluate(operand, sizes) for operand in operands))
    raise LookupError(formula)
