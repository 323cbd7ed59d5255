"""The benchmark's workloads: their sizes, and the same maths as a PyTorch or tinygrad user would write it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent

# Takes the library's namespace (torch.nn.functional, or tinygrad's Tensor), then the inputs.
Formula = Callable[..., Any]


@dataclass
class Workload:
    kernel: str
    family: str
    sizes: dict[str, int]
    cpu_sizes: dict[str, int]
    formula: Formula | None
    torch_formula: Formula | None = None
    source: Path = HERE / "workloads.lc"


def work(
    kernel: str,
    family: str,
    sizes: str,
    formula: Formula | None,
    torch: Formula | None = None,
    source: str = "workloads",
) -> Workload:
    """`sizes` is "M=8192/2048 N=64": each size on a GPU and, where it differs, on a CPU."""
    pairs = [(name, values.split("/")) for name, values in (size.split("=") for size in sizes.split())]
    gpu, cpu = ({name: int(values[which]) for name, values in pairs} for which in (0, -1))
    return Workload(kernel, family, gpu, cpu, formula, torch, HERE / f"{source}.lc")


def other(kernel: str, family: str, sizes: str, torch: Formula) -> Workload:
    return work(kernel, family, sizes, None, torch, "others")


def laplacian(f: Any, u: Any) -> Any:
    p = f.pad(u, (1, 1, 1, 1))
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u


def gravity(_: Any, position: Any, mass: Any) -> Any:
    r = position[None] - position[:, None]
    inv = ((r * r).sum(-1) + 0.01).rsqrt()
    return ((mass[None] * inv * inv * inv)[..., None] * r).sum(1)


def nearest_centre(_: Any, point: Any, centre: Any) -> Any:
    diff = point[:, None] - centre[None]
    return (diff * diff).sum(-1).argmin(1)


def conv_relu(f: Any, x: Any, w: Any) -> Any:
    return f.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), padding=1).relu().permute(0, 2, 3, 1)


def adam(_: Any, w: Any, g: Any, m: Any, v: Any) -> Any:
    m, v = 0.9 * m + 0.1 * g, 0.99 * v.abs() + 0.01 * g * g
    return m, v, w - 0.001 * m / (v.sqrt() + 1e-8)


def add_rms_norm(f: Any, x: Any, skip: Any, gain: Any) -> Any:
    h = x + skip
    return h, f.rms_norm(h, gain.shape, gain, 1e-6)


def transpose(_: Any, x: Any) -> Any:
    return x.T.contiguous()


def softmax(f: Any, x: Any) -> Any:
    return f.softmax(x, -1)


def product(_: Any, a: Any, b: Any) -> Any:
    return a @ b


# fmt: off
MAIN = [
    work("axpy", "stream", "N=67108864/16777216", lambda _, x, y: 2.5 * x + y, lambda _, x, y: y.add(x, alpha=2.5)),
    work("masked_select", "stream", "N=67108864/8388608",
         lambda _, flag, a, b, x: ((flag != 0) & (a < b)).where(x, -x),
         lambda _, flag, a, b, x: x.where((flag != 0) & (a < b), -x)),
    work("bias_gelu", "stream", "N=32768/2048 D=4096",
         lambda _, x, b: (x + b).gelu(), lambda f, x, b: f.gelu(x + b, approximate="tanh")),
    work("transpose", "stream", "M=8192/4096 N=8192/4096", transpose),
    work("laplacian", "stream", "H=8192/4096 W=8192/4096", laplacian),
    work("embedding", "stream", "V=50257/1000 D=1024 N=131072/16384",
         lambda _, t, i: t[i], lambda f, t, i: f.embedding(i, t)),
    work("total", "reduce", "N=134217728/16777216", lambda _, x: x.sum()),
    work("column_sum", "reduce", "M=32768/4096 N=4096", lambda _, x: x.sum(0)),
    work("row_argmax", "reduce", "M=4096/512 N=32000", lambda _, x: x.argmax(1)),
    work("softmax", "reduce", "N=65536/4096 D=2048", softmax),
    work("layer_norm", "reduce", "N=32768/2048 D=4096",
         lambda _, x, g, b: (x.float().layernorm() * g + b).half(), lambda f, x, g, b: f.layer_norm(x, g.shape, g, b)),
    work("matvec", "reduce", "M=28672/4096 K=8192", product),
    work("row_cumsum", "irregular", "M=8192/2048 N=8192/2048", lambda _, x: x.cumsum(1)),
    work("histogram", "irregular", "N=268435456/16777216", None, lambda _, x: x.bincount(minlength=256)),
    work("depthwise", "irregular", "N=128/8 C=128 H=56 W=56",
         lambda f, x, w: f.conv2d(x, w[:, None], padding=1, groups=w.shape[0]).relu()),
    work("nearest_centre", "irregular", "N=131072/4096 K=512 D=16", nearest_centre),
    work("gravity", "irregular", "N=16384/2048", gravity),
    work("matmul", "matmul", "M=4096/1024 K=4096/1024 N=4096/1024", product),
    work("matmul", "matmul", "M=3001/751 K=2999/749 N=3003/753", product),
    work("linear_relu", "matrix-unit", "M=4096/512 K=4096/512 N=4096/512",
         lambda _, x, w, b: (x @ w.T + b).relu(), lambda f, x, w, b: f.linear(x, w, b).relu()),
    work("conv_relu", "matrix-unit", "N=64/1 H=56/28 W=56/28 C=128 K=128", conv_relu),
    work("attention", "matrix-unit", "B=64/4 S=2048/512 D=64",
         lambda f, q, k, v: f.scaled_dot_product_attention(q[None], k[None], v[None])[0]),
]

OTHERS = [
    other("swiglu", "stream", "N=8191/512 D=11008", lambda f, g, u: f.silu(g) * u),
    other("adam", "stream", "N=33554431/4194303", adam),
    other("channels_last", "stream", "N=128/8 C=256 H=56 W=56", lambda _, x: x.permute(0, 2, 3, 1).contiguous()),
    other("grey", "stream", "H=8192/2048 W=8192/2048",
          lambda _, x: 0.299 * x[..., 0] + 0.587 * x[..., 1] + 0.114 * x[..., 2]),
    other("max_pool", "stream", "N=128/8 C=64 H=112 W=112", lambda f, x: f.max_pool2d(x, 2)),
    work("transpose", "stream", "M=8191/2047 N=8193/2049", transpose),
    work("laplacian", "stream", "H=8191/2047 W=8193/2049", laplacian),
    work("bias_gelu", "stream", "N=32768/2048 D=4099", None, lambda f, x, b: f.gelu(x + b, approximate="tanh")),
    other("add_rms_norm", "reduce", "N=16384/1024 D=5120", add_rms_norm),
    other("log_sum_exp", "reduce", "N=4096/256 D=32000", lambda _, x: x.logsumexp(1)),
    other("channel_mean", "reduce", "N=256/16 C=128 H=56 W=56", lambda _, x: x.mean((0, 2, 3))),
    other("channel_softmax", "reduce", "N=32/2 C=150 P=16384", lambda _, x: x.softmax(1)),
    other("channel_variance", "reduce", "N=128/8 H=56 W=56 C=256", lambda _, x: x.var((0, 1, 2), correction=0)),
    work("softmax", "reduce", "N=1024/64 D=128256", softmax),
    other("vecmat", "reduce", "K=8192/2048 N=28672/8192", product),
    other("dot", "reduce", "N=67108867/8388611", product),
    work("softmax", "reduce", "N=1048576/65536 D=128", softmax),
    work("softmax", "reduce", "N=131072/8192 D=1001", softmax),
    work("column_sum", "reduce", "M=1000003/100003 N=101", lambda _, x: x.sum(0)),
    other("column_cumsum", "irregular", "M=8192/2048 N=8192/2048", lambda _, x: x.cumsum(0)),
    other("long_cumsum", "irregular", "N=67108864/4194304", lambda _, x: x.cumsum(0)),
    other("segment_sum", "irregular", "N=1048576/65536 D=64",
          lambda _, x, b: x.new_zeros(100, x.shape[1]).index_add_(0, b, x)),
    work("nearest_centre", "irregular", "N=65536/2048 K=1000 D=64", nearest_centre),
    other("batched_matmul", "matmul", "B=32/2 K=1024/512 M=1024/512 N=1024/512", lambda _, a, b: a.mT @ b),
    other("matmul_f16", "matrix-unit", "M=8192/512 K=2048/512 N=3072/512", product),
    other("causal_attention", "matrix-unit", "B=32/2 S=4096/512 D=128",
          lambda f, q, k, v: f.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]),
]
# fmt: on
