"""Sorts, scans, kinds of scatter, random numbers, tables, constants and gradients. NumPy gives the answers."""

import numpy as np
from runner import Case, bool_, f16, f32, f64, fixed, i8, i32, i64, inf, nan, refused, signature, u8, u32, u64

rng = np.random.default_rng(5)


def several(name, body, outputs, rtol=2e-5, atol=2e-6, **inputs):
    source = f"kernel k({signature(inputs)}) -> ({signature(outputs)}) {{\n{body}\n}}\n"
    return [Case(name, source, inputs, outputs, rtol=rtol, atol=atol)]


def order():
    both = "y[m, n] = sort[n](x[m, n]); at[m, n] = argsort[n](x[m, n])"
    for shape in (37, 9), (5, 1500), (1, 200003):
        x = f32(rng.integers(-99, 99, shape))
        x[0, :6] = nan, inf, -0.0, -inf, 0, -nan
        yield several(f"sort/{shape[1]}", both, {"y": np.sort(x), "at": i64(x.argsort(kind="stable"))}, x=x)
    for kind in bool_, i8, u32, i64, u64, f16, f64:
        x = rng.integers(-(2**63), 2**63, (2, 70)).astype(kind(0).dtype) if kind not in (bool_, f16) else None
        x = kind(rng.integers(-1, 2, (2, 70))) if x is None else x
        yield several(f"sort/{x.dtype}", both, {"y": np.sort(x), "at": i64(x.argsort(kind="stable"))}, 0, 0, x=x)
    x = f16(rng.standard_normal((1100, 2, 3)))
    yield fixed("sort/first-axis", "y[n, a, b] = sort[n](x[n, a, b]) + 1", f32(np.sort(x, 0)) + 1, x=x)
    x = f32(rng.integers(0, 5000, (3, 50257)))
    body = "order[m, n] = argsort[n](-x[m, n]); y[m, r < 40] = order[m, r]"
    yield fixed("sort/top-k", body, i64((-x).argsort(kind="stable")[:, :40]), x=x)
    source = """kernel k(x: u8[N]) -> (ends: i64[2, 3], middle: u8) {
        order[n] = argsort[n](x[n]); ends[e, r] = where(e == 0, order[r], order[N - 1 - r])
        ordered[n] = sort[n](x[n]); middle = ordered[N // 2] }"""
    for length, args in (3, "--dynamic N"), (9001, "--dynamic N"), (9001, ""):
        x = u8(rng.integers(0, 256, length))
        at = i64(x.argsort(kind="stable"))
        outputs = {"ends": np.stack([at[:3], at[:-4:-1]]), "middle": u8(x[at[length // 2]])}
        yield [Case(f"sort/ends-{length}{args}", source, {"x": x}, outputs, args)]
    for shape in (4, 300), (1, 70001):
        x = f32(np.exp(rng.uniform(-0.01, 0.01, shape)))
        outputs = {"p": f32(f64(x).cumprod(1)), "low": np.minimum.accumulate(x, 1)}
        body = "p[m, n] = cumprod[n](x[m, n]); low[m, n] = cummin[n](x[m, n])"
        yield several(f"scan/product-and-least-{shape[1]}", body, outputs, 1e-4, x=x)


def scatters():
    at, v = i32([0, 0, 2, 2, 3]), f32([-7, -2, nan, 1, 5])
    for real in f16, f32:
        yield fixed(f"scatter/max-{real(0).dtype}", "y[at[i]] max= v[i] for i", real([-2, -inf, nan, 5]), at=at, v=v)
    yield fixed("scatter/min", "y[at[i]] min= v[i] for i", f32([-7, inf, nan, 5]), at=at, v=v)
    yield fixed("scatter/min-u8", "y[at[i]] min= v[i] for i", u8([3, 255, 0, 9]), at=at, v=u8([200, 3, 0, 1, 9]))
    yield fixed("scatter/max-u32", "y[at[i]] max= v[i] for i", u32([2**31, 0, 1, 9]), at=at, v=u32([2**31, 3, 0, 1, 9]))
    source = "kernel k(x: f32[N], at: i32[M]) -> (y: f32[N] = x) { y[at[i]] max= i for i }"
    yield [Case("scatter/max-from", source, {"x": f32([0, -1, 9, nan]), "at": at}, {"y": f32([1, -1, 9, nan])})]
    at, keep = i32([0, 99, 2, 0, -1]), bool_([1, 0, 1, 1, 0])
    yield fixed("scatter/if", "y[at[i]] += 1 for i if keep[i]", i32([2, 0, 1]), at=at, keep=keep)
    yield fixed(
        "scatter/if-guards", "y[i] = v[at[i]] for i < 5 if keep[i]", f16([-7, 0, nan, -7, 0]), at=at, v=v, keep=keep
    )
    x = f32(rng.standard_normal(5003))
    want = np.r_[x[x > 0], 0 * x[x <= 0]]
    yield fixed("scatter/compact", "c[i] = cumsum[i](x[i] > 0); y[c[i] - 1] = x[i] for i if x[i] > 0", want, x=x)
    source = "kernel k(at: i32[N]) -> (y: i32[3]) { y[at[i]] += 1 for i if at[i] >= 0 }"
    yield refused("scatter/if-still-checks", source, "'y' is out of range", at=at)
    yield fixed("scatter/one", "y[at] += 1", i32([0, 1]), at=i32(1))
    yield fixed("scatter/one-store", "y[at, at] = 7", i32([[0, 0], [0, 7]]), at=i32(1))
    yield fixed("scatter/one-if", "y[at] = 7 if at < 2", i32([0, 0]), at=i32(5))
    yield fixed("scatter/scalar-if", "y[] += at[i] for i if keep[i]", i32(2), at=at, keep=keep)


def philox(seed, n):
    low, n, shift = np.uint64(0xFFFFFFFF), i64(n).view("u8"), np.uint64(32)
    key, block = [seed & 0xFFFFFFFF, seed >> 32], n >> np.uint64(2)
    c = [block & low, block >> shift, 0 * block, 0 * block]
    for _ in range(10):
        a, b = c[0] * np.uint64(0xD2511F53), c[2] * np.uint64(0xCD9E8D57)
        c = [b >> shift ^ c[1] ^ np.uint64(key[0]), b & low, a >> shift ^ c[3] ^ np.uint64(key[1]), a & low]
        key = [(key[0] + 0x9E3779B9) & 0xFFFFFFFF, (key[1] + 0xBB67AE85) & 0xFFFFFFFF]
    return f32(np.choose((n % np.uint64(4)).astype("i8"), c) >> np.uint64(8)) / f32(2**24)


def small_things():
    seed = 2**40 + 9
    for n in 1031, 4096:
        yield fixed(f"random/{n}", "y[i] = random(seed, i)", philox(seed, np.arange(n)), 0, 0, seed=u64(seed))
    n = i64([-1, -6, 2**34 + 3, 2**63 - 1])
    yield fixed("random/far", "y[i] = random(-1, n[i])", philox(2**64 - 1, n), 0, 0, n=n)
    yield fixed("table/in-a-table", "y[i] = [[x[0], 7][i], 5][i]", f32([2, 5]), x=f32([2]))
    yield fixed("table/expressions", "y[i, c] = [x[i], -x[i], 1][c]", f32([[2, -2, 1], [3, -3, 1]]), x=f32([2, 3]))
    yield fixed("table/named", "t = [[a, -a], [1, a * a]]; y[i, j] = t[j, i]", f32([[3, 1], [-3, 9]]), a=f32(3))
    yield fixed("table/literals", "y[i] = [0.1, 0.2][at[i]]", f64([0.2, 0.1]), 0, 0, at=i32([1, 0]))
    source = "kernel k(at: i32[N]) -> (y: i32[N]) { y[i] = [at[i], 5][at[i]] }"
    yield refused("table/out-of-range", source, "out of range", at=i32([0, 2]))
    source = """half = 0.5; taps = [1, 2 * half]; WIDE = 2
        fn halved(v) = v * half * taps[1]
        kernel k(x: f32[WIDE]) -> (y: f32[WIDE] = x) { y[i] = halved(x[i]) + taps[i] }"""
    yield [Case("file/constants", source, {"x": f32([4, 6])}, {"y": f32([3, 4])})]
    source = """kernel three(x: f32[N]) -> (a: f32, b: f32[N], c: f32) { a = 1; b[i] = 2 * x[i]; c = 3 }
        kernel k(x: f32[N]) -> (y: f32[N] = x, z: f32) { _, y, _ = three(x); _, z = three(x) }"""
    yield [Case("call/unwanted", source, {"x": f32([4])}, {"y": f32([8]), "z": f32(3)})]
    body = """h: f32[2]; h[i] = x[i] for i if[i] = h[i]
        sort[i] = if[i]; grad = 1; random = 2; y[i] = sort[i] + grad * random"""
    yield fixed("names/stay-free", body, f32([3, 4]), x=f32([1, 2]))


def gradient(name, body, loss, wanted, real=f32, **inputs):
    """`body` defines `loss`; the function `loss` is the same in NumPy. The differences are in f64."""
    outputs = {}
    for variable in wanted:
        x, slope = inputs[variable], np.zeros(inputs[variable].shape)
        for at in np.ndindex(x.shape):
            step = np.zeros(x.shape)
            step[at] = 1e-6
            slope[at] = (loss(**{**inputs, variable: x + step}) - loss(**{**inputs, variable: x - step})) / 2e-6
        outputs[f"d{variable}"] = real(slope)
    body += f"\n{', '.join(outputs)} = grad(loss, {', '.join(wanted)})"
    narrowed = {name: real(x) if x.dtype.kind == "f" else x for name, x in inputs.items()}
    return several(name, body, outputs, *((1e-3, 1e-4) if real is f32 else (1e-5, 1e-6)), **narrowed)


def attend(q, k, v):
    e = np.exp(np.where(np.tri(len(q)), q @ k.T, -inf))
    return np.sin(e @ v / e.sum(1, keepdims=True)).sum()


def convolve(x, w):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
    return np.sin(np.einsum("ijcrs,krsc->ijk", windows[::2, ::2], w)).sum()


def gradients():
    normal = rng.standard_normal
    label = i32(rng.integers(0, 4, 6))
    body = """z[n, v] = sum[d](x[n, d] * w[v, d]); m[n] = max[v](z[n, v])
        loss = mean[n](m[n] + log(sum[v](exp(z[n, v] - m[n]))) - z[n, label[n]])"""

    def entropy(x, w, label):
        return (np.log(np.exp(x @ w.T).sum(1)) - (x @ w.T)[np.arange(6), label]).mean()

    yield gradient("grad/cross-entropy", body, entropy, "xw", x=normal((6, 5)), w=normal((4, 5)), label=label)
    yield gradient("grad/cross-entropy-f64", body, entropy, "xw", f64, x=normal((6, 5)), w=normal((4, 5)), label=label)

    def filtered(x, w):
        return (np.correlate(np.pad(x, 1), w)[::2] ** 2).sum()

    body = "t[i < 9] = sum[r](w[r] * (x[2 * i + r - 1] ?? 0)); loss = sum[i](t[i] * t[i])"
    yield gradient("grad/strided-filter", body, filtered, "xw", f64, x=normal(17), w=normal(3))
    body = """s[i, j] = where(j <= i, sum[d](q[i, d] * k[j, d]), -inf); m[i] = max[j](s[i, j])
        e[i, j] = exp(s[i, j] - m[i]); loss = sum[i, d](sin(sum[j](e[i, j] * v[j, d]) / sum[j](e[i, j])))"""
    yield gradient("grad/attention", body, attend, "qkv", **{name: normal((20, 16)) / 2 for name in "qkv"})
    body = """t[i < 4, j < 4, k] = sum[r, s, c](w[k, r, s, c] * (x[2 * i + r - 1, 2 * j + s - 1, c] ?? 0))
        loss = sum[i, j, k](sin(t[i, j, k]))"""
    yield gradient("grad/convolution", body, convolve, "xw", x=normal((8, 7, 5)), w=normal((6, 3, 3, 5)) / 6)
    body = """t[n, d] = x[label[n], d]; s[n, d] = sort[d](t[n, d]); c[n, d] = cumsum[d](s[n, d])
        loss = sum[n, d](sin(c[n, d]))"""
    yield gradient(
        "grad/gather-sort-scan",
        body,
        lambda x, label: np.sin(np.sort(x[label]).cumsum(1)).sum(),
        "x",
        x=normal((4, 5)),
        label=label,
    )
    body = "loss = sum[i](where(x[i] > 0, sqrt(x[i]), 0)); y = grad(loss, x)"
    yield fixed("grad/unchosen-side", body, f32([0, 0, 0.25]), x=f32([-1, 0, 4]))
    body = "t[i < 5] = where(i < 2, 0, x[i - 2] * x[i - 2]); y = grad(sum[i < 4](t[i + 1]), x)"
    yield fixed("grad/guarded-read", body, f32([-2, 0, 8]), x=f32([-1, 0, 4]))
    yield fixed("grad/ties", "loss = max[i](x[i]); y = grad(loss, x)", f32([0.5, 0, 0.5]), x=f32([3, 1, 3]))
    source = "kernel k(z: f32[N, V], label: i32[N]) -> (y: f32[N, V]) { y = grad(sum[n](z[n, label[n]]), z) }"
    yield refused("grad/bad-label", source, "'z' is out of range", z=f32(normal((2, 3))), label=i32([0, 3]))


GROUPS = (order, scatters, small_things, gradients)
