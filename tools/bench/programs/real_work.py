"""Sizes and PyTorch's forms of real_work.lc. Each form is the fastest that a PyTorch user would reach for."""

from functools import cache
from typing import Any

from .basics import attention
from .workload import Workload, beside, torch


@cache
def packed_int4(n: int, k: int) -> Any:
    """Weights as PyTorch's own 4-bit kernel takes them: as many bytes, but for a zero point in each block."""
    t = torch()
    weights = t._convert_weight_to_int4pack(t.randint(256, (n, k // 2), dtype=t.uint8, device="cuda"), 8)
    return weights, t.randn(k // 32, n, 2, dtype=t.bfloat16, device="cuda")


def q4_few_rows(_: Any, x: Any, q: Any, *rest: Any) -> Any:
    """PyTorch has one 4-bit format, so its kernel stands for every packing of as many weights."""
    depth = x.shape[1]
    weights, scales = packed_int4(2 * q.numel() * q.element_size() // depth, depth)
    return torch()._weight_int4pack_mm(x.view(torch().bfloat16), weights, 32, scales)


def q4_many_rows(f: Any, x: Any, q: Any, scale: Any) -> Any:
    return f.linear(x, ((torch().cat([q & 15, q >> 4], -1).half() - 8) * scale[..., None]).flatten(1))


def rope(f: Any, x: Any, cosine: Any, sine: Any) -> Any:
    a, b = x.chunk(2, -1)
    c, s = cosine[:, None], sine[:, None]
    return torch().cat([a * c - b * s, b * c + a * s], -1).half()


def layer_norm_backward(f: Any, dy: Any, x: Any, gain: Any, centre: Any, inverse: Any) -> Any:
    return torch().ops.aten.native_layer_norm_backward(
        dy, x, gain.shape, centre[:, None], inverse[:, None], gain, gain, [True] * 3
    )


def conv_weight_gradient(f: Any, x: Any, dy: Any) -> Any:
    x, dy = x.permute(0, 3, 1, 2), dy.permute(0, 3, 1, 2)
    w = x.new_empty(dy.shape[1], 3, 3, x.shape[1]).permute(0, 3, 1, 2)
    return torch().ops.aten.convolution_backward(
        dy, x, w, None, [1, 1], [1, 1], [1, 1], False, [0, 0], 1, [False, True, False]
    )[1]


def attention_backward(f: Any, q: Any, k: Any, v: Any, o: Any, g: Any, lse: Any, is_causal: bool = False) -> Any:
    seed = torch().empty(2, dtype=torch().uint64, device="cuda")
    return torch().ops.aten._scaled_dot_product_flash_attention_backward(
        g[None],
        q[None],
        k[None],
        v[None],
        o[None],
        lse[None],
        None,
        None,
        q.shape[1],
        q.shape[1],
        0.0,
        is_causal,
        seed,
        seed[0],
    )


def gaussian(f: Any, x: Any, tap: Any) -> Any:
    (h, w), n = x.shape, len(tap)
    padded = f.pad(x[None], (n // 2,) * 4, mode="replicate")[0]
    down: Any = sum(tap[t] * padded[t : t + h] for t in range(n))
    return sum(tap[t] * down[:, t : t + w] for t in range(n))


def box(x: Any, n: int) -> Any:
    return sum(x[r : x.shape[0] - n + 1 + r, s : x.shape[1] - n + 1 + s] for r in range(n) for s in range(n))


def harris(f: Any, x: Any) -> Any:
    dx, dy = x[:, 2:] - x[:, :-2], x[2:] - x[:-2]
    gx, gy = dx[:-2] + 2 * dx[1:-1] + dx[2:], dy[:, :-2] + 2 * dy[:, 1:-1] + dy[:, 2:]
    xx, yy, xy = box(gx * gx, 3), box(gy * gy, 3), box(gx * gy, 3)
    return xx * yy - xy * xy - 0.04 * (xx + yy) ** 2


def heat3d(f: Any, u: Any) -> Any:
    m = slice(1, -1)
    return 0.4 * u[m, m, m] + 0.1 * (
        u[:-2, m, m] + u[2:, m, m] + u[m, :-2, m] + u[m, 2:, m] + u[m, m, :-2] + u[m, m, 2:]
    )


def linear(f: Any, x: Any, w: Any) -> Any:
    return f.linear(x, w)


def decode(f: Any, q: Any, k: Any, v: Any) -> Any:
    return f.scaled_dot_product_attention(q[:, :, None], k, v, enable_gqa=True)


def experts(_: Any, x: Any, w: Any, pick: Any) -> Any:
    return (w @ x.T).permute(2, 0, 1).gather(1, pick.long()[..., None].expand(-1, -1, w.shape[1]))


def prefill_attention(f: Any, q: Any, k: Any, v: Any) -> Any:
    return f.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True, enable_gqa=True)


def conv(f: Any, x: Any, w: Any) -> Any:
    return f.conv2d(x, w, padding=1)


def depthwise7(f: Any, x: Any, w: Any) -> Any:
    return f.conv2d(x.permute(0, 3, 1, 2), w.view(-1, 7, 7, 1).permute(0, 3, 1, 2), padding=3, groups=x.shape[3])


# fmt: off
WORKLOADS = beside(__file__, [
    Workload("q4_linear", "decode", "M=1 B=128 N=128256 q<256", q4_few_rows),
    Workload("q4_linear", "decode", "M=16 B=128 N=28672 q<256", q4_few_rows),
    Workload("linear", "decode", "T=f16 M=8 K=4096 N=28672", linear),
    Workload("decode_attention", "decode", "B=1 H=32 G=8 S=32768 D=128", decode),
    Workload("decode_attention", "decode", "B=32 H=32 G=8 S=2048 D=128", decode),
    Workload("experts", "decode", "T=64 P=2 E=8 K=2048 N=4096 pick<E", experts),

    Workload("q4_linear", "prefill", "M=512 B=128 N=14336 q<256", q4_many_rows),
    Workload("q4_linear_rounded", "prefill", "M=512 B=128 N=14336 q<256", q4_many_rows),
    Workload("linear", "prefill", "T=bf16 M=200 K=4096 N=14336", linear),
    Workload("linear", "prefill", "T=bf16 M=8192 K=8192 N=8192", linear),
    Workload("int8_linear", "prefill", "M=4096 K=4096 N=4096", lambda _, x, w: torch()._int_mm(x, w.T)),
    Workload("gated_mlp", "prefill", "M=2048 K=4096 N=14336",
             lambda f, x, gate, up: f.silu(f.linear(x, gate)) * f.linear(x, up)),
    Workload("prefill_attention", "prefill", "H=32 G=8 S=4096 D=128", prefill_attention),
    Workload("plain_attention", "prefill", "T=f16 B=64 S=2048 D=64", attention),
    Workload("rope", "prefill", "S=16384 H=32 R=64", rope),

    Workload("layer_norm_backward", "train", "N=16384 D=4096", layer_norm_backward),
    Workload("embedding_backward", "train", "N=65536 D=768 V=50257 token<V",
             lambda _, dy, token: dy.new_zeros(50257, 768).index_add_(0, token, dy)),
    Workload("conv_weight_gradient", "train", "N=64 H=56 W=56 C=128 K=128", conv_weight_gradient),
    Workload("attention_backward", "train", "B=64 S=2048 D=64", attention_backward),

    Workload("conv_nchw", "vision", "T=f32 N=32 C=128 H=56 W=56 K=128", conv),
    Workload("conv_nchw", "vision", "T=f16 N=2 C=320 H=128 W=128 K=320", conv),
    Workload("upconv", "vision", "N=16 H=64 W=64 C=256 K=128",
             lambda f, x, w: f.conv_transpose2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), stride=2, padding=1)),
    Workload("depthwise7", "vision", "N=128 H=56 W=56 C=96", depthwise7),
    Workload("group_norm_silu", "vision", "N=8 C=320 P=16384",
             lambda f, x, gain, bias: f.silu(f.group_norm(x, 32, gain, bias))),
    Workload("resize", "vision", "C=24 H=1080 W=1920 OH=1440 OW=2560",
             lambda f, x: f.interpolate(x[None], (1440, 2560), mode="bilinear")),

    Workload("gaussian", "image", "H=8192 W=8192 T=13", gaussian),
    Workload("harris", "image", "H=8192 W=8192", harris),
    Workload("blur_rgb", "image", "H=8640 W=7680", lambda _, x: (box(x.short(), 5) // 25).byte()),
    Workload("integral_image", "image", "H=4320 W=7680",
             lambda _, x: x.cumsum(1, dtype=torch().int32).cumsum(0, dtype=torch().int32)),

    Workload("heat3d", "science", "X=512 Y=512 Z=512", heat3d),
    Workload("fir", "science", "N=33554432 T=127", lambda f, x, tap: f.conv1d(x[None, None], tap[None, None])),
    Workload("neighbour_sum", "science", "N=500000 K=16 D=128 neighbour<N", lambda _, x, at: x[at].sum(1)),
    Workload("gram", "science", "N=2000000 D=64", lambda _, x: x.T @ x),
    Workload("small_products", "science", "B=500000 N=8", lambda _, a, b: (a[..., None] * b[:, None]).sum(2)),
    Workload("tensor_contraction", "science", "N=56", lambda _, s, t: torch().einsum("aebf,dfce->abcd", s, t)),
    Workload("linear", "science", "T=f64 M=4096 K=4096 N=4096", linear),
    Workload("best_match", "science", "Q=256 N=1000000 D=384", lambda _, q, item: (q @ item.T).argmax(1)),
    Workload("compact", "science", "N=67108864", lambda _, x: x[x > 0], can_replay=False),
])
# fmt: on
