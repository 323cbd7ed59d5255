"""Sizes and peers' forms of basics.lc."""

from typing import Any

from .workload import Formula, Workload, beside


def common(kernel: str, family: str, spec: str, formula: Formula) -> Workload:
    """PyTorch and tinygrad spell it alike."""
    return Workload(kernel, family, spec, formula, formula)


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


def transpose(_: Any, x: Any) -> Any:
    return x.T.contiguous()


def softmax(f: Any, x: Any) -> Any:
    return f.softmax(x, -1)


def product(_: Any, a: Any, b: Any) -> Any:
    return a @ b


def attention(f: Any, q: Any, k: Any, v: Any) -> Any:
    return f.scaled_dot_product_attention(q[None], k[None], v[None])[0]


def bias_gelu(f: Any, x: Any, bias: Any) -> Any:
    return f.gelu(x + bias, approximate="tanh")


# fmt: off
WORKLOADS = beside(__file__, [
    Workload("axpy", "stream", "N=67108864/16777216", lambda _, x, y: y.add(x, alpha=2.5), lambda _, x, y: 2.5 * x + y),
    Workload("masked_select", "stream", "N=67108864/8388608",
             lambda _, flag, a, b, x: x.where((flag != 0) & (a < b), -x),
             lambda _, flag, a, b, x: ((flag != 0) & (a < b)).where(x, -x)),
    Workload("bias_gelu", "stream", "N=32768/2048 D=4096", bias_gelu, lambda _, x, b: (x + b).gelu()),
    Workload("bias_gelu", "stream", "N=32768 D=4099", bias_gelu),
    common("transpose", "stream", "M=8192/4096 N=8192/4096", transpose),
    Workload("transpose", "stream", "M=8191 N=8193", transpose),
    common("laplacian", "stream", "H=8192/4096 W=8192/4096", laplacian),
    Workload("laplacian", "stream", "H=8191 W=8193", laplacian),
    Workload("embedding", "stream", "V=50257/1000 D=1024 N=131072/16384",
             lambda f, t, i: f.embedding(i, t), lambda _, t, i: t[i]),
    common("total", "reduce", "N=134217728/16777216", lambda _, x: x.sum()),
    common("column_sum", "reduce", "M=32768/4096 N=4096", lambda _, x: x.sum(0)),
    Workload("column_sum", "reduce", "M=1000003 N=101", lambda _, x: x.sum(0)),
    common("row_argmax", "reduce", "M=4096/512 N=32000", lambda _, x: x.argmax(1)),
    common("softmax", "reduce", "N=65536/4096 D=2048", softmax),
    Workload("softmax", "reduce", "N=1024 D=128256", softmax),
    Workload("softmax", "reduce", "N=1048576 D=128", softmax),
    Workload("softmax", "reduce", "N=131072 D=1001", softmax),
    Workload("layer_norm", "reduce", "N=32768/2048 D=4096", lambda f, x, g, b: f.layer_norm(x, g.shape, g, b),
             lambda _, x, g, b: (x.float().layernorm() * g + b).half()),
    common("matvec", "reduce", "M=28672/4096 K=8192", product),
    common("row_cumsum", "irregular", "M=8192/2048 N=8192/2048", lambda _, x: x.cumsum(1)),
    Workload("histogram", "irregular", "N=268435456/16777216", lambda _, x: x.bincount(minlength=256),
             can_replay=False),
    common("depthwise", "irregular", "N=128/8 C=128 H=56 W=56",
           lambda f, x, w: f.conv2d(x, w[:, None], padding=1, groups=w.shape[0]).relu()),
    common("nearest_centre", "irregular", "N=131072/4096 K=512 D=16", nearest_centre),
    Workload("nearest_centre", "irregular", "N=65536 K=1000 D=64", nearest_centre),
    common("gravity", "irregular", "N=16384/2048", gravity),
    common("matmul", "matmul", "M=4096/1024 K=4096/1024 N=4096/1024", product),
    common("matmul", "matmul", "M=3001/751 K=2999/749 N=3003/753", product),
    Workload("linear_relu", "matrix-unit", "M=4096/512 K=4096/512 N=4096/512",
             lambda f, x, w, b: f.linear(x, w, b).relu(), lambda _, x, w, b: (x @ w.T + b).relu()),
    common("conv_relu", "matrix-unit", "N=64/1 H=56/28 W=56/28 C=128 K=128", conv_relu),
    common("attention", "matrix-unit", "B=64/4 S=2048/512 D=64", attention),
])
# fmt: on
