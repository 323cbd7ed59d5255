"""Sizes and PyTorch's forms of spellings.lc."""

from typing import Any

from .basics import attention
from .workload import Workload, beside, torch


def head_gradient(f: Any, x: Any, w: Any, label: Any) -> Any:
    g = f.softmax((x @ w.T).float(), 1) - (label[:, None] == torch().arange(len(w), device="cuda")).float()
    return g.bfloat16() @ w


# fmt: off
WORKLOADS = beside(__file__, [
    *(Workload(kernel, "spellings", "B=32 S=2048 D=64", attention)
      for kernel in ("attention", "attention_base_two", "attention_by_logs")),
    Workload("attention_over_a_grid", "spellings", "B=32 S=2048 D=64 H=32 W=64",
             lambda f, q, k, v: attention(f, q, k.flatten(1, 2), v.flatten(1, 2))),
    *(Workload(kernel, "spellings", "N=256 C=96 P=3136", lambda _, x: x.var((0, 2), correction=0))
      for kernel in ("variance", "variance_reversed", "variance_in_steps")),
    Workload("head_gradient", "spellings", "N=3072 D=576 V=49152 label<V", head_gradient),
    Workload("normed_linear", "spellings", "M=4096 K=4096 N=4096",
             lambda f, x, gain, w: f.linear(f.rms_norm(x, gain.shape, gain, 1e-5), w)),
    Workload("quadrature", "spellings", "P=268435456",
             lambda _, width: width * (torch().arange(1 << 28, device="cuda") / (1 << 28)).sin().mean()),
    Workload("peak_of_walk", "spellings", "N=500000 T=256", lambda _, step: step.cumsum(1).amax(1)),
])
# fmt: on
