"""Writes NumPy's einsum notation as a kernel."""

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ._arrays import DTYPES, as_array, is_float, scalar_type
from ._devices import Device, selector_of
from ._errors import DataError, UsageError
from ._kernel import Kernel, compile
from ._tensor import Tensor

Shape = tuple[int, ...]
Path = tuple[tuple[int, ...], ...]

_MAX_RANK = 8


class _Term(NamedTuple):
    read: str  # A format string, with a field for each index.
    indices: tuple[str, ...]


def einsum(
    subscripts: str, *operands: Any, out: Any = None, optimize: Any = True, device: Device | str | None = None
) -> Any:
    """As `numpy.einsum`, on a device. It gives a tensor, or `out`."""
    if not isinstance(subscripts, str):
        raise UsageError("einsum takes its subscripts first, as text such as 'ij,jk->ik'")
    values = [operand if isinstance(operand, Tensor) else as_array(operand) for operand in operands]
    dtypes = tuple(DTYPES[scalar_type(value.dtype)] for value in values)
    shapes = tuple(value.shape for value in values)
    return _kernel(subscripts, dtypes, shapes, _path(optimize), selector_of(device))(*values, out=out)


def _path(optimize: Any) -> Path:
    """The steps that `optimize` spells out. A strategy, with or without a limit on memory, leaves them to us."""
    match optimize:
        case ["einsum_path", *steps] if all(isinstance(step, tuple | list) for step in steps):
            return tuple(map(tuple, steps))
        case None | True | False | "greedy" | "optimal" | ["greedy" | "optimal", int() | float()]:
            return ()
    raise UsageError(f"optimize is True, False, 'greedy', 'optimal' or a path from np.einsum_path, not {optimize!r}")


@functools.lru_cache(maxsize=64)
def _kernel(
    subscripts: str, dtypes: tuple[np.dtype[Any], ...], shapes: tuple[Shape, ...], path: Path, selector: str
) -> Kernel:
    inputs, output = _parse(subscripts, shapes)
    extents = _extents(inputs, shapes)
    dtype = np.result_type(*dtypes)
    result = scalar_type(dtype).name

    parameters, terms = [], []
    for number, (indices, shape) in enumerate(zip(inputs, shapes, strict=True)):
        parameters.append(f"in{number}: {scalar_type(dtypes[number]).name}{_brackets(map(str, shape))}")
        # An extent of 1 broadcasts, so it takes no index.
        places = list(zip(indices, shape, strict=True))
        read = f"in{number}" + _brackets("0" if extent == 1 else _field(index) for index, extent in places)
        read = read if dtypes[number] == dtype else f"{result}({read})"
        terms.append(_Term(read, tuple(dict.fromkeys(index for index, extent in places if extent != 1))))

    steps = _Steps(terms, output, extents, logical=result == "bool")
    value = steps.finish(path).format_map({index: index for index in extents})
    if not is_float(dtype):
        value = f"{result}({value})"  # Narrow integers were widened, and now wrap as NumPy's do.
    declared = result + _brackets(str(extents[index]) for index in output)
    body = "\n  ".join([*steps.statements, f"result{_brackets(output)} = {value}"])
    return compile(f"kernel einsum({', '.join(parameters)}) -> (result: {declared}) {{\n  {body}\n}}", device=selector)


def _brackets(items: Iterable[str]) -> str:
    text = ", ".join(items)
    return f"[{text}]" if text else ""


def _field(index: str) -> str:
    return f"{{{index}}}"


def _split(term: str) -> tuple[str, str, str]:
    """The letters before any ellipsis, the ellipsis, and the letters after it."""
    if not re.fullmatch(r"[A-Za-z]*(\.\.\.[A-Za-z]*)?", term):
        raise UsageError(f"einsum's subscripts are letters and at most one '...' for each operand, not {term!r}")
    return term.partition("...")


def _ellipsis(rank: int) -> list[str]:
    """Numbered from the right, where broadcasting aligns them."""
    return [f"axis{number}" for number in reversed(range(rank))]


def _parse(subscripts: str, shapes: tuple[Shape, ...]) -> tuple[list[list[str]], list[str]]:
    """The indices of each operand, and of the result."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes):
        raise UsageError(f"{subscripts!r} has subscripts for {len(terms)} operands, but there are {len(shapes)}")
    inputs, broadcast = [], 0
    for term, shape in zip(terms, shapes, strict=True):
        before, dots, after = _split(term)
        spare = len(shape) - len(before + after)
        if spare < 0 or (spare and not dots):
            raise DataError(f"the subscripts {term!r} do not fit an operand of shape {shape}")
        inputs.append([*before, *_ellipsis(spare), *after])
        broadcast = max(broadcast, spare)

    letters = Counter(filter(str.isalpha, left))
    if not arrow:
        return inputs, _ellipsis(broadcast) + sorted(letter for letter, count in letters.items() if count == 1)
    before, dots, after = _split(right)
    for letter, count in Counter(before + after).items():
        if count > 1 or letter not in letters:
            raise UsageError(f"the result's subscript '{letter}' is {'repeated' if count > 1 else 'in no operand'}")
    if broadcast and not dots:
        raise UsageError(f"the result of {subscripts!r} needs a '...' for the operands' other dimensions")
    return inputs, [*before, *_ellipsis(broadcast), *after]


def _extents(inputs: list[list[str]], shapes: tuple[Shape, ...]) -> dict[str, int]:
    extents: dict[str, int] = {}
    for indices, shape in zip(inputs, shapes, strict=True):
        own: dict[str, int] = {}
        for index, extent in zip(indices, shape, strict=True):
            known = own.setdefault(index, extent)
            if known == extent != 1 and extents.get(index, 1) != 1:
                known = extents[index]
            if known != extent:
                name = index if len(index) == 1 else "..."
                raise DataError(f"the subscript '{name}' has the extents {known} and {extent} in the shapes {shapes}")
            if extents.get(index, 1) == 1:
                extents[index] = extent
    return extents


class _Steps:
    """Contracts two terms at a time into temporaries, the cheapest pair first."""

    def __init__(self, terms: list[_Term], output: list[str], extents: dict[str, int], logical: bool) -> None:
        self.terms = terms
        self.extents = extents
        self.reduction, self.product = ("any", " && ") if logical else ("sum", " * ")
        self.uses = Counter(itertools.chain(output, *(term.indices for term in terms)))
        self.statements: list[str] = []

    def finish(self, path: Path) -> str:
        """The formula of the result."""
        for step in path:
            if not step or len(set(step)) != len(step) or not set(step) <= set(range(len(self.terms))):
                raise UsageError(f"the step {step} of the path does not pick from {len(self.terms)} operands")
            if len(step) < len(self.terms):
                self._store(tuple(self.terms[place] for place in step))
        if len(self.terms) > 1:
            for term in [term for term in self.terms if self._split((term,))[1]]:
                self._store((term,))
        while len(self.terms) > 2:
            self._store(min(itertools.combinations(self.terms, 2), key=self._cost))
        return self._formula(tuple(self.terms))

    def _split(self, group: tuple[_Term, ...]) -> tuple[list[str], list[str]]:
        """The group's indices that are needed later, and those that can be summed now."""
        own = Counter(index for term in group for index in term.indices)
        kept = [index for index in own if own[index] < self.uses[index]]
        return kept, [index for index in own if index not in kept]

    def _cost(self, group: tuple[_Term, ...]) -> tuple[bool, int, int]:
        """Outer products come last. Then count the growth in memory, and then the multiplications."""
        kept, summed = self._split(group)
        is_outer = len(kept + summed) == sum(len(term.indices) for term in group)
        growth = self._size(kept) - sum(self._size(term.indices) for term in group)
        return is_outer, growth, self._size(kept + summed)

    def _size(self, indices: Iterable[str]) -> int:
        return math.prod(self.extents[index] for index in indices)

    def _formula(self, group: tuple[_Term, ...]) -> str:
        product = self.product.join(term.read for term in group)
        summed = self._split(group)[1]
        return (
            f"{self.reduction}{_brackets(f'{index} < {self.extents[index]}' for index in summed)}({product})"
            if summed
            else product
        )

    def _store(self, group: tuple[_Term, ...]) -> None:
        kept = self._split(group)[0]
        axes, places = [f"{index} < {self.extents[index]}" for index in kept], list(map(_field, kept))
        meanings = {index: index for index in self.extents}
        if len(kept) > _MAX_RANK:
            # The indices past the limit share the last axis.
            merged = kept[_MAX_RANK - 1 :]
            strides = {index: self._size(merged[place + 1 :]) for place, index in enumerate(merged)}
            axes[_MAX_RANK - 1 :] = [f"merged < {self._size(merged)}"]
            places[_MAX_RANK - 1 :] = [" + ".join(f"{_field(index)} * {strides[index]}" for index in merged)]
            meanings |= {index: f"(merged // {strides[index]} % {self.extents[index]})" for index in merged}
        name = f"step{len(self.statements)}"
        stored = _Term(name + _brackets(places), tuple(kept))
        self.statements.append(f"{name}{_brackets(axes)} = {self._formula(group).format_map(meanings)}")
        for term in group:
            self.uses.subtract(term.indices)
        self.uses.update(kept)
        self.terms = [term for term in self.terms if term not in group] + [stored]
