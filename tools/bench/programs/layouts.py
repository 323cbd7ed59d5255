"""Sizes and PyTorch's forms of layouts.lc."""

from typing import Any

from .basics import product
from .workload import Workload, beside


def adam(_: Any, w: Any, g: Any, m: Any, v: Any) -> Any:
    m, v = 0.9 * m + 0.1 * g, 0.99 * v.abs() + 0.01 * g * g
    return m, v, w - 0.001 * m / (v.sqrt() + 1e-8)


def add_rms_norm(f: Any, x: Any, skip: Any, gain: Any) -> Any:
    h = x + skip
    return h, f.rms_norm(h, gain.shape, gain, 1e-6)


# fmt: off
WORKLOADS = beside(__file__, [
    Workload("swiglu", "stream", "N=8191 D=11008", lambda f, g, u: f.silu(g) * u),
    Workload("adam", "stream", "N=33554431", adam),
    Workload("channels_last", "stream", "N=128 C=256 H=56 W=56", lambda _, x: x.permute(0, 2, 3, 1).contiguous()),
    Workload("grey", "stream", "H=8192 W=8192", lambda _, x: 0.299 * x[..., 0] + 0.587 * x[..., 1] + 0.114 * x[..., 2]),
    Workload("max_pool", "stream", "N=128 C=64 H=112 W=112", lambda f, x: f.max_pool2d(x, 2)),
    Workload("add_rms_norm", "reduce", "N=16384 D=5120", add_rms_norm),
    Workload("log_sum_exp", "reduce", "N=4096 D=32000", lambda _, x: x.logsumexp(1)),
    Workload("channel_mean", "reduce", "N=256 C=128 H=56 W=56", lambda _, x: x.mean((0, 2, 3))),
    Workload("channel_softmax", "reduce", "N=32 C=150 P=16384", lambda _, x: x.softmax(1)),
    Workload("channel_variance", "reduce", "N=128 H=56 W=56 C=256", lambda _, x: x.var((0, 1, 2), correction=0)),
    Workload("vecmat", "reduce", "K=8192 N=28672", product),
    Workload("dot", "reduce", "N=67108867", product),
    Workload("column_cumsum", "irregular", "M=8192 N=8192", lambda _, x: x.cumsum(0)),
    Workload("long_cumsum", "irregular", "N=67108864", lambda _, x: x.cumsum(0)),
    Workload("segment_sum", "irregular", "N=1048576 D=64",
             lambda _, x, b: x.new_zeros(100, x.shape[1]).index_add_(0, b, x)),
    Workload("batched_matmul", "matmul", "B=32 K=1024 M=1024 N=1024", lambda _, a, b: a.mT @ b),
    Workload("matmul_f16", "matrix-unit", "M=8192 K=2048 N=3072", product),
    Workload("causal_attention", "matrix-unit", "B=32 S=4096 D=128",
             lambda f, q, k, v: f.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)),
])
# fmt: on
