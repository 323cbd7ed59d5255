"""Sizes and PyTorch's forms of assorted.lc."""

from typing import Any

from .workload import Formula, Workload, beside, torch


def linear_attention(f: Any, q: Any, k: Any, v: Any) -> Any:
    q, k = f.elu(q) + 1, f.elu(k) + 1
    return q @ (k.mT @ v) / (q * k.sum(1, keepdim=True)).sum(2, keepdim=True)


def batch_norm(_: Any, x: Any, gain: Any, bias: Any) -> Any:
    y, mean, inverse = torch().native_batch_norm(x, gain, bias, None, None, True, 0.1, 1e-5)
    return y.relu(), mean, inverse


def capped_attention(_: Any, q: Any, k: Any, v: Any) -> Any:
    from torch.nn.attention.flex_attention import flex_attention

    q, k, v = (t.transpose(0, 1)[None] for t in (q, k, v))
    return flex_attention(q, k, v, lambda score, *_: 30 * (score / 30).tanh())


def distillation(f: Any, student: Any, teacher: Any) -> Any:
    return f.kl_div(student.float().log_softmax(1), teacher.float().log_softmax(1), log_target=True, reduction="sum")


def masked_mean(_: Any, x: Any, length: Any) -> Any:
    kept = torch().arange(x.shape[1], device="cuda") <= length[:, None]
    return x.where(kept[..., None], 0).sum(1) / (length[:, None] + 1)


def covariance(_: Any, x: Any) -> Any:
    centred = x - x.mean(0)
    return centred.T @ centred / (len(x) - 1)


def dilated_conv(f: Any, x: Any, w: Any) -> Any:
    x, w = (t[:, None].permute(0, 3, 1, 2) for t in (x, w))
    return f.conv2d(x, w, padding=(0, 6), dilation=3).tanh()


def squeeze_excite(f: Any, x: Any, down: Any, up: Any) -> Any:
    return x * f.linear(f.linear(x.mean(1), down).relu(), up).sigmoid()[:, None]


def chamfer(_: Any, a: Any, b: Any) -> Any:
    apart = sum((a[:, :, None, c] - b[:, None, :, c]) ** 2 for c in range(3))
    return torch().amin(apart, 2).mean(1) + torch().amin(apart, 1).mean(1)


def edges(_: Any, x: Any) -> Any:
    x = x.short()
    dx, dy = x[:, 2:] - x[:, :-2], x[2:] - x[:-2]
    gx, gy = dx[:-2] + 2 * dx[1:-1] + dx[2:], dy[:, :-2] + 2 * dy[:, 1:-1] + dy[:, 2:]
    return (gx.abs() + gy.abs()).clamp(max=255).byte()


def sinkhorn_step(_: Any, cost: Any, g: Any) -> Any:
    rows = -(g - cost).logsumexp(1)
    return rows, -(rows[:, None] - cost).logsumexp(0)


def moving_average(_: Any, x: Any) -> Any:
    total = x.cumsum(1)
    return (total[:, 200:] - total[:, :-200]) / 200


def quantise_rows(_: Any, x: Any) -> Any:
    scale = x.abs().amax(1, keepdim=True).float() / 127
    return (x / scale).round().char(), scale


def power_spectrum(_: Any, x: Any) -> Any:
    """The same two products; an FFT would be another algorithm."""
    at = torch().arange(x.shape[1], device="cuda")
    angle = 6.283185307 * (at[:, None] * at % len(at)) / len(at)
    return (x @ angle.cos()) ** 2 + (x @ angle.sin()) ** 2


# fmt: off
ROWS: list[tuple[str, str, Formula]] = [
    ("cosine_similarity", "M=8192 N=8192 D=768", lambda f, a, b: f.normalize(a) @ f.normalize(b).T),
    ("distances", "M=4096 N=8192 D=256", lambda _, a, b: torch().cdist(a, b)),
    ("linear_attention", "B=128 S=4096 D=64", linear_attention),
    ("low_rank_adapter", "M=4096 K=4096 N=4096 R=16", lambda f, x, w, a, b: (x @ w.T).addmm(x @ a.T, b.T, alpha=2)),
    ("batch_norm", "N=128 C=256 P=3136", batch_norm),
    ("window_attention", "B=2048 H=6 S=49 D=32",
     lambda f, q, k, v, bias: f.scaled_dot_product_attention(q, k, v, bias[None])),
    ("capped_attention", "S=4096 H=16 D=128", capped_attention),
    ("distillation", "N=2048 V=50257", distillation),
    ("masked_mean", "B=512 S=512 D=768 length<S", masked_mean),
    ("covariance", "N=200000 D=256", covariance),
    ("dilated_conv", "B=16 L=16000 C=128 K=128", dilated_conv),
    ("patch_embedding", "N=256 G=14 K=768",
     lambda _, x, w: x.view(-1, 3, 14, 16, 14, 16).permute(0, 2, 4, 1, 3, 5).flatten(3) @ w.flatten(1).T),
    ("squeeze_excite", "N=256 P=784 C=512 R=32", squeeze_excite),
    ("bilinear_form", "N=65536 D=512", lambda _, x, a, z: ((x @ a).float() * z).sum(1)),
    ("shortest_paths", "N=1024", lambda _, d: (d[:, :, None] + d[None]).amin(1)),
    ("density", "M=16384 N=16384 D=8", lambda _, a, s: (-0.5 * ((a[:, None] - s) ** 2).sum(2)).exp().mean(1)),
    ("chamfer", "B=32 N=4096", chamfer),
    ("logistic_gradient", "N=500000 D=256", lambda _, x, w, label: ((x @ w).sigmoid() - label) @ x / len(x)),
    ("pixel_shuffle", "N=16 C=64 H=180 W=320", lambda f, x: f.pixel_shuffle(x, 2)),
    ("edges", "H=16384 W=16384", edges),
    ("sinkhorn_step", "M=8192 N=8192", sinkhorn_step),
    ("moving_average", "N=4096 T=16384", moving_average),
    ("quantise_rows", "N=32768 D=4096", quantise_rows),
    ("power_spectrum", "B=16384 N=400", power_spectrum),
]
# fmt: on
WORKLOADS = beside(
    __file__,
    [Workload(kernel, "assorted", spec, formula, can_check=kernel != "distillation") for kernel, spec, formula in ROWS],
)
