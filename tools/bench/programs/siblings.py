"""The rows of real_work.py in other formats, layouts and sizes, which show whether their speed is general."""

from dataclasses import replace
from typing import Any

from . import real_work
from .real_work import box, q4_few_rows
from .workload import Workload, beside, torch


def resized(kernel: str, family: str, spec: str) -> Workload:
    original = next(work for work in real_work.WORKLOADS if (work.kernel, work.family) == (kernel, family))
    return replace(original, spec=spec)


def q4_words(_: Any, x: Any, q: Any, scale: Any, zero: Any) -> Any:
    shifts = torch().arange(0, 32, 4, device=q.device, dtype=q.dtype)
    levels = ((q[:, None] >> shifts[:, None]) & 15).view(len(scale), 128, -1)
    return x @ ((levels - zero[:, None]).half() * scale[:, None]).flatten(0, 1)


def q8_blocks(f: Any, x: Any, q: Any, scale: Any) -> Any:
    return f.linear(x, (q.half() * scale[..., None]).flatten(1))


def q8_rows(f: Any, x: Any, q: Any, scale: Any) -> Any:
    return f.linear(x, q.to(x.dtype)) * scale


def dense(_: Any, x: Any, w: Any, bias: Any) -> Any:
    return torch().addmm(bias, x, w)


def int8_scaled(_: Any, x: Any, w: Any, row: Any, column: Any) -> Any:
    return (torch()._int_mm(x, w.T) * row[:, None] * column).bfloat16()


def gated_halves(f: Any, x: Any, w: Any) -> Any:
    gate, up = f.linear(x, w).chunk(2, -1)
    return f.gelu(gate, approximate="tanh") * up


def mixed_experts(_: Any, x: Any, w: Any, pick: Any, share: Any) -> Any:
    picked = (x @ w).transpose(0, 1).gather(1, pick[..., None].expand(-1, -1, w.shape[2]))
    return (picked * share[..., None]).sum(1).bfloat16()


def decode_by_token(f: Any, q: Any, k: Any, v: Any) -> Any:
    return real_work.decode(f, q, k.transpose(1, 2), v.transpose(1, 2))


def decode_paged(f: Any, q: Any, k: Any, v: Any, _: Any) -> Any:
    """PyTorch has no pages, so it reads as many keys in order."""
    shape = (len(q), k.shape[1], -1, q.shape[2])
    return real_work.decode(f, q, k.view(shape), v.view(shape))


def causal_by_token(f: Any, q: Any, k: Any, v: Any) -> Any:
    return real_work.prefill_attention(f, *(x.transpose(0, 1) for x in (q, k, v)))


def rope_paired(_: Any, x: Any, cosine: Any, sine: Any) -> Any:
    a, b = x[..., 0::2], x[..., 1::2]
    return torch().stack([a * cosine - b * sine, b * cosine + a * sine], -1).bfloat16()


def rms_norm_backward(_: Any, dy: Any, x: Any, gain: Any) -> Any:
    inverse = (x.float().square().mean(1, keepdim=True) + 1e-6).rsqrt()
    u, g = x * inverse, dy.float() * gain
    return ((g - u * (g * u).mean(1, keepdim=True)) * inverse).to(x.dtype), (dy * u).sum(0)


def batch_embedding_backward(_: Any, dy: Any, token: Any) -> Any:
    return torch().zeros(32000, dy.shape[2], device=dy.device).index_add_(0, token.flatten(), dy.flatten(0, 1).float())


def weight_gradient_nchw(_: Any, x: Any, dy: Any) -> Any:
    w, stride = x.new_empty(dy.shape[1], x.shape[1], 3, 3), x.shape[2] // dy.shape[2]
    return torch().ops.aten.convolution_backward(
        dy, x, w, None, [stride] * 2, [1, 1], [1, 1], False, [0, 0], 1, [False, True, False]
    )[1]


def causal_backward(f: Any, q: Any, k: Any, v: Any, o: Any, g: Any, lse: Any) -> Any:
    return real_work.attention_backward(f, q, k, v, o, g, lse, is_causal=True)


def strided_conv(stride: int) -> Any:
    return lambda f, x, w: f.conv2d(x, w, stride=stride, padding=w.shape[2] // 2)


def depthwise_nchw(stride: int) -> Any:
    return lambda f, x, w: f.conv2d(x, w[:, None], stride=stride, padding=w.shape[2] // 2, groups=len(w))


def group_norm_nhwc(f: Any, x: Any, gain: Any, bias: Any) -> Any:
    return f.silu(f.group_norm(x.transpose(1, 2), 32, gain, bias)).transpose(1, 2).contiguous()


def resize_rgb(f: Any, x: Any) -> Any:
    return f.interpolate(x.permute(0, 3, 1, 2).float(), (720, 1280), mode="bilinear").byte()


def gaussian_rgb(f: Any, x: Any, tap: Any) -> Any:
    (h, w, _), n = x.shape, len(tap)
    padded = f.pad(x, (0, 0, *[n // 2] * 4))
    across: Any = sum(tap[t] * padded[:, t : t + w] for t in range(n))
    return sum(tap[t] * across[t : t + h] for t in range(n))


def least_eigenvalue(_: Any, x: Any) -> Any:
    x = x.float()
    gx, gy = x[1:-1, 2:] - x[1:-1, :-2], x[2:, 1:-1] - x[:-2, 1:-1]
    xx, yy, xy = box(gx * gx, 5), box(gy * gy, 5), box(gx * gy, 5)
    return xx + yy - ((xx - yy) ** 2 + 4 * xy * xy).sqrt()


def box_blur(width: int) -> Any:
    return lambda _, x: (box(x.short(), width) // width**2).byte()


def stencil27(_: Any, u: Any, w: Any) -> Any:
    x, y, z = (extent - 2 for extent in u.shape)
    return sum(w[a, b, c] * u[a : a + x, b : b + y, c : c + z] for a in range(3) for b in range(3) for c in range(3))


def causal_fir(f: Any, x: Any, tap: Any) -> Any:
    return f.conv1d(f.pad(x, (len(tap) - 1, 0))[:, None], tap.flip(0)[None, None])


# fmt: off
ROWS = [
    resized("q4_linear", "decode", "M=4 B=128 N=57344 q<256"),
    resized("linear", "decode", "T=bf16 M=24 K=14336 N=8192"),
    resized("decode_attention", "decode", "B=8 H=28 G=4 S=10000 D=128"),
    resized("decode_attention", "decode", "B=16 H=32 G=32 S=2048 D=64"),
    resized("experts", "decode", "T=32 P=4 E=16 K=2048 N=2816 pick<E"),
    resized("q4_linear_rounded", "prefill", "M=2048 B=128 N=4096 q<256"),
    resized("linear", "prefill", "T=f16 M=96 K=8192 N=8192"),
    resized("linear", "prefill", "T=bf16 M=4096 K=768 N=50257"),
    resized("prefill_attention", "prefill", "H=32 G=32 S=3000 D=96"),
    resized("plain_attention", "prefill", "T=bf16 B=32 S=2048 D=128"),
    resized("layer_norm_backward", "train", "N=65536 D=768"),
    resized("conv_weight_gradient", "train", "N=128 H=14 W=14 C=512 K=512"),
    resized("attention_backward", "train", "B=32 S=2048 D=128"),
    resized("upconv", "vision", "N=32 H=16 W=16 C=512 K=256"),
    resized("depthwise7", "vision", "N=256 H=14 W=14 C=384"),
    resized("group_norm_silu", "vision", "N=32 C=1280 P=1024"),
    resized("gaussian", "image", "H=4320 W=7680 T=31"),
    resized("harris", "image", "H=6001 W=8003"),
    resized("fir", "science", "N=8388608 T=512"),
    resized("gram", "science", "N=4000000 D=24"),
    resized("small_products", "science", "B=4000000 N=3"),
    resized("small_products", "science", "B=100000 N=16"),
    resized("linear", "science", "T=f64 M=3000 K=5000 N=2000"),
    *beside(__file__, [
        Workload("q4_paired", "decode", "M=1 B=64 N=128256 q<256", q4_few_rows),
        Workload("q4_paired", "decode", "M=8 B=64 N=28672 q<256", q4_few_rows),
        Workload("q4_words", "decode", "M=1 B=64 N=28672 q<2147483647 zero<16", q4_few_rows),
        Workload("q4_words", "decode", "M=16 B=32 N=28672 q<2147483647 zero<16", q4_few_rows),
        Workload("q4_across", "decode", "M=4 B=64 W=3584 q<2147483647", q4_few_rows),
        Workload("q4_table", "decode", "M=1 B=64 N=57344 q<256", q4_few_rows),
        Workload("q8_blocks", "decode", "M=1 B=128 N=57344", q8_blocks),
        Workload("q8_rows", "decode", "M=16 K=4096 N=28672", q8_rows),
        Workload("dense", "decode", "T=bf16 M=4 K=4096 N=28672", dense),
        Workload("mixed_experts", "decode", "T=48 P=2 E=8 K=4096 N=2048 pick<E", mixed_experts),
        Workload("decode_by_token", "decode", "B=16 H=32 G=8 S=4096 D=128", decode_by_token),
        Workload("decode_paged", "decode", "B=16 H=32 G=8 P=4096 L=256 D=128 page<P", decode_paged),

        Workload("q4_words", "prefill", "M=512 B=32 N=14336 q<2147483647 zero<16", q4_words),
        Workload("q8_blocks", "prefill", "M=512 B=128 N=14336", q8_blocks),
        Workload("q8_rows", "prefill", "M=1024 K=4096 N=11008", q8_rows),
        Workload("dense", "prefill", "T=f16 M=1000 K=5120 N=13824", dense),
        Workload("int8_scaled", "prefill", "M=2048 K=4096 N=11008", int8_scaled),
        Workload("gated_halves", "prefill", "M=4096 K=2048 N=8192", gated_halves),
        Workload("windowed_attention", "prefill", "S=8192 H=16 G=4 D=64 W=8192", causal_by_token),
        Workload("rope_paired", "prefill", "H=32 S=16384 R=64", rope_paired),

        Workload("rms_norm_backward", "train", "T=bf16 N=8192 D=8192", rms_norm_backward),
        Workload("rms_norm_backward", "train", "T=f32 N=32768 D=1000", rms_norm_backward),
        Workload("batch_embedding_backward", "train", "B=16 S=2048 D=2048 V=32000 token<V", batch_embedding_backward),
        Workload("weight_gradient_nchw", "train", "N=64 C=128 H=56 W=56 K=256 S=2", weight_gradient_nchw),
        Workload("causal_backward", "train", "B=32 S=4096 D=64", causal_backward),

        Workload("strided_conv", "vision", "T=f16 N=64 C=3 H=224 W=224 K=64 R=7 S=2", strided_conv(2)),
        Workload("strided_conv", "vision", "T=bf16 N=64 C=128 H=56 W=56 K=256 R=3 S=2", strided_conv(2)),
        Workload("strided_conv", "vision", "T=f32 N=32 C=64 H=56 W=56 K=96 R=5 S=1", strided_conv(1)),
        Workload("conv3d", "vision", "N=4 Z=16 H=56 W=56 C=64 K=64",
                 lambda f, x, w: f.conv3d(x.permute(0, 4, 1, 2, 3), w.permute(0, 4, 1, 2, 3), padding=1)),
        Workload("upconv_nchw", "vision", "N=16 C=256 H=64 W=64 K=128",
                 lambda f, x, w: f.conv_transpose2d(x, w, stride=2, padding=1, output_padding=1)),
        Workload("depthwise_nchw", "vision", "T=f16 N=128 C=96 H=56 W=56 R=7 S=1", depthwise_nchw(1)),
        Workload("depthwise_nchw", "vision", "T=f32 N=128 C=144 H=56 W=56 R=5 S=2", depthwise_nchw(2)),
        Workload("group_norm_nhwc", "vision", "N=8 P=16384 C=320", group_norm_nhwc),
        Workload("resize_rgb", "vision", "N=32 H=1080 W=1920 OH=720 OW=1280 x<256", resize_rgb),

        Workload("gaussian_rgb", "image", "H=4320 W=7680 C=3 T=9", gaussian_rgb),
        Workload("least_eigenvalue", "image", "H=8192 W=8192", least_eigenvalue),
        Workload("box_blur", "image", "H=4320 W=7680 C=4 R=7", box_blur(7)),
        Workload("box_blur", "image", "H=8640 W=7680 C=3 R=3", box_blur(3)),
        Workload("integral_planes", "image", "C=16 H=1080 W=1920", lambda _, x: x.cumsum(1).cumsum(2)),

        Workload("heat_padded", "science", "T=f64 X=400 Y=400 Z=400",
                 lambda f, u: real_work.heat3d(f, f.pad(u, (1,) * 6))),
        Workload("stencil27", "science", "X=384 Y=384 Z=384", stencil27),
        Workload("causal_fir", "science", "B=64 N=480000 T=63", causal_fir),
        Workload("weighted_neighbours", "science", "N=1000000 K=10 D=64 neighbour<N",
                 lambda _, x, at, weight: (x[at] * weight[..., None]).sum(1)),
        Workload("gram_of_rows", "science", "T=f32 D=100 N=1000000", lambda _, x: x @ x.T),
        Workload("ladder", "science", "N=48", lambda _, s, t: torch().einsum("eafc,bedf->abcd", s, t)),
        Workload("nearest_item", "science", "Q=1000 N=500000 D=128",
                 lambda _, q, item, norm: (norm - 2 * (q @ item.T)).argmin(1)),
        Workload("positions", "science", "N=67108864", lambda _, x: (x > 0.5).nonzero(), can_replay=False),
    ]),
]
# fmt: on
WORKLOADS = [replace(work, family=f"{work.family} siblings") for work in ROWS]
