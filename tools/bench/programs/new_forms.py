"""Sizes and PyTorch's forms of new_forms.lc."""

from functools import cache
from typing import Any

from .basics import attention
from .workload import Workload, beside, torch


def decay(f: Any, a: Any, x: Any) -> Any:
    """PyTorch has no such operation. This one moves the same bytes, so it is a ceiling and not a rival."""
    return torch().addcmul(x, a, x)


@cache
def compiled(step: Any) -> Any:
    """A loop is compiled a step at a time, since torch.compile takes minutes over the unrolled whole."""
    return torch().compile(step, dynamic=False)


def escape_step(x: Any, y: Any, steps: Any, live: Any, re: Any, im: Any) -> Any:
    live = live & (x * x + y * y <= 4)
    return x * x - y * y + re, 2 * x * y + im[:, None], steps + live, live


def mandelbrot(f: Any, re: Any, im: Any) -> Any:
    x = re.new_zeros(len(im), len(re))
    state = x, x.clone(), x.int(), x == 0
    for _ in range(64):
        state = compiled(escape_step)(*state, re, im)
    return state[2]


def diffuse_step(v: Any) -> Any:
    p = torch().nn.functional.pad(v, (1, 1, 1, 1))
    return 0.25 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:])


def diffuse(f: Any, v: Any) -> Any:
    for _ in range(50):
        v = compiled(diffuse_step)(v)
    return v


def mlp_gradient(f: Any, x: Any, up: Any, down: Any) -> Any:
    return torch().func.grad(lambda u, d: f.linear(f.silu(f.linear(x, u)), d).float().square().mean(), (0, 1))(up, down)


def attention_gradient(f: Any, q: Any, k: Any, v: Any, g: Any) -> Any:
    return torch().func.vjp(lambda *qkv: attention(f, *qkv), q, k, v)[1](g)


def conv_gradient(f: Any, x: Any, w: Any, g: Any) -> Any:
    g, x, w = (t.permute(0, 3, 1, 2) for t in (g, x, w))
    return torch().ops.aten.convolution_backward(
        g, x, w, None, [1, 1], [1, 1], [1, 1], False, [0, 0], 1, [True, True, False]
    )[:2]


# fmt: off
WORKLOADS = beside(__file__, [
    Workload("sorted", "order", "N=16777216", lambda _, x: x.sort()[0]),
    Workload("row_order", "order", "M=16384 N=1024", lambda _, x: x.argsort(dim=1, stable=True)),
    Workload("top_k", "order", "M=256 N=128256 K=50", lambda _, x: x.topk(50)[1]),
    Workload("depth_buffer", "state", "N=33554432 P=2097152 pixel<P",
             lambda _, depth, pixel: depth.new_full((1 << 21,), float("inf")).scatter_reduce_(0, pixel, depth, "amin")),
    Workload("dropout", "state", "N=134217728", lambda f, x: f.dropout(x, 0.1)),
    Workload("decay", "state", "B=4 T=8192 D=2048", decay),
    Workload("mandelbrot", "state", "H=4096 W=4096", mandelbrot, compiles_itself=True),
    Workload("diffuse", "state", "H=1024 W=1024", diffuse, compiles_itself=True),
    Workload("mlp_gradient", "gradient", "M=8192 K=1024 N=4096", mlp_gradient),
    Workload("attention_gradient", "gradient", "B=64 S=2048 D=64", attention_gradient),
    Workload("conv_gradient", "gradient", "N=64 H=56 W=56 C=128 K=128", conv_gradient),
])
# fmt: on
