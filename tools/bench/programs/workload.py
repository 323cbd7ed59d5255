"""A row of the benchmark: a kernel, its sizes, and the same maths as a peer's user would write it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Takes the library's namespace (torch.nn.functional, or tinygrad's Tensor), then the tensor inputs.
Formula = Callable[..., Any]


def torch() -> Any:
    """Only PyTorch's own runners need it installed."""
    import torch

    return torch


@dataclass
class Input:
    name: str
    dtype: str
    shape: list[int]
    bound: int  # Integers lie below it.


@dataclass
class Workload:
    kernel: str
    family: str
    spec: str  # "T=f16 M=8192/2048 pick<E": types, sizes on a GPU and perhaps on a CPU, and integers' bounds.
    formula: Formula
    tinygrad: Formula | None = None
    can_replay: bool = True  # A CUDA graph cannot hold a result whose shape depends on the data.
    can_check: bool = True  # One number from very many terms is more work than `--check` may do.
    compiles_itself: bool = False
    set_up: Callable[[], Any] | None = None  # Gives what the formula takes ahead of the inputs.
    ranges: dict[str, str] | None = None  # "LOW:HIGH" for Lanecast's float inputs, where the default would overflow.
    source: Path = Path()

    @property
    def suits_cpu(self) -> bool:
        return "/" in self.spec

    def label(self, on_cpu: bool = False) -> str:
        return f"{self.kernel} {'×'.join(self.sizes(on_cpu).values())}"

    def sizes(self, on_cpu: bool = False) -> dict[str, str]:
        pairs = re.findall(r"(\w+)=(\S+)", self.spec)
        return {name: values.split("/")[-1 if on_cpu else 0] for name, values in pairs}

    def bounds(self, on_cpu: bool = False) -> dict[str, int]:
        sizes = self.sizes(on_cpu)
        return {name: int(sizes.get(bound, bound)) for name, bound in re.findall(r"(\w+)<(\w+)", self.spec)}

    def bindings(self, on_cpu: bool = False) -> list[str]:
        """As the command takes them."""
        ranges = {name: f"0:{bound}" for name, bound in self.bounds(on_cpu).items()} | (self.ranges or {})
        sizes = [f"{name}={value}" for name, value in self.sizes(on_cpu).items()]
        return sizes + [f"{name}=random:{limits}" for name, limits in ranges.items()]

    def inputs(self, on_cpu: bool = False) -> list[Input]:
        sizes, bounds = self.sizes(on_cpu), self.bounds(on_cpu)
        numbers = {name: int(value) for name, value in sizes.items() if value.isdigit()}
        parameters = re.split(rf"kernel {self.kernel}\b", self.source.read_text())[1].split("->")[0]
        return [
            Input(name, sizes.get(dtype, dtype), eval(f"[{extents}]", {}, numbers), bounds.get(name, 100))
            for name, dtype, extents in re.findall(r"(\w+): (\w+)\[(.*?)\]", parameters)
        ]


def beside(module_file: str, workloads: list[Workload]) -> list[Workload]:
    """Gives the workloads the `.lc` file that is named as their module is."""
    for work in workloads:
        work.source = Path(module_file).with_suffix(".lc")
    return workloads
