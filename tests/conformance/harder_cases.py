"""Programs that combine the language's features, against NumPy."""

import numpy as np
from runner import Case, bool_, f16, f32, f64, fixed, i8, i16, i32, i64, inf, nan, refused, u8, u16, u32, u64

rng = np.random.default_rng(2)


def normal(*shape, dtype="f4"):
    return rng.standard_normal(shape).astype(dtype)


def softmax(x):
    e = np.exp(f64(x) - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def dynamic(name, source, inputs, outputs, sizes, args="", **tolerances):
    flags = " ".join(f"--dynamic {size}" for size in sizes.split())
    return [Case(name, source, inputs, outputs, f"{flags} {args}", **tolerances)]


def arithmetic():
    a = i64([-(2**63), -7, 2**40 + 1, 2**63 - 1, 0, -(2**33)] * 7)
    b = i64([-1, 2**33, -3, 10, 0, 2**33] * 7)
    with np.errstate(all="ignore"):
        want = np.stack([a // b, a % b, a * b, np.abs(a), a >> (b & 127).clip(0, 63)], 1)
    body = """y[i, c] = where(c == 0, a[i] // b[i], where(c == 1, a[i] % b[i], where(c == 2, a[i] * b[i],
                        where(c == 3, abs(a[i]), a[i] >> (b[i] & 127)))))"""
    yield fixed("hard/i64", body, want, a=a, b=b)
    keys = u64(rng.integers(0, 2**63, 257))
    mixed = (keys ^ (keys >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    body = "t[i] = (k[i] ^ (k[i] >> 30)) * 0xBF58476D1CE4E5B9; y[i] = t[i] % 1000003 + t[i] // 3"
    yield fixed("hard/hash", body, mixed % u64(1000003) + mixed // u64(3), k=keys)
    x = f32([-1, 0.99, 2**63, 2**64, nan, -inf, 1e19])
    want = u64([0, 0, 2**63, 2**64 - 1, 0, 0, int(x[6])])
    yield fixed("hard/float-to-u64", "y[i] = u64(x[i])", want, x=x)
    signed = np.resize(np.array([-1, -128, 0, 127, -3], "i1"), 4096)
    want = signed.astype("u4").astype("f4") + signed.astype("u8").astype("f4") / 2**32
    yield fixed("hard/wrapped-to-float", "y[i] = f32(u32(x[i])) + f32(u64(x[i])) / 4294967296.0", want, x=signed)
    grid = np.arange(95 * 95, dtype="f4").reshape(95, 95)
    want = grid[np.arange(95) // 2 + np.arange(95) % 3]
    yield fixed("hard/divided-subscripts", "y[i < 95, j] = x[i // 2 + i % 3, j]", want, x=grid)
    bits = u16(np.arange(0x7C01))
    body = "y[i] = bitcast_u16(f16(-bitcast_f16(b[i])))"
    yield fixed("hard/every-f16", body, (bits | u16(0x8000))[1:], b=bits[1:])
    x = f32([-7.25, -0.5, 0.3, 7.25, 100.75])
    yield fixed("hard/float-floor", "y[i] = x[i] // -2 * 100 + x[i] % 3", x // -2 * 100 + x % 3, x=x)


def folds():
    x = i16(rng.integers(-99, 99, (5, 67, 9)))
    yield fixed(
        "hard/outer-axes",
        "y[j] = sum[i, k](x[i, j, k]) * max[i](min[k](x[i, j, k]))",
        i32(x.sum((0, 2)) * x.min(2).max(0)),
        x=x,
    )
    yield fixed(
        "hard/scan-of-scan",
        "y[i, j, k] = cummax[k](cumsum[j](x[i, j, k])) - cumsum[i](x[i, j, k] > 0)",
        i32(np.maximum.accumulate(x.cumsum(1), 2) - (x > 0).cumsum(0)),
        x=x,
    )
    x = u8(rng.integers(0, 3, (1300, 7)))
    yield fixed(
        "hard/argmin-down",
        "y[j] = argmin[i](x[1299 - i, j] + (i < 700) + 0 * x[i, j])",
        (x[::-1] + (np.arange(1300) < 700)[:, None]).argmin(0),
        x=x,
    )
    yield fixed("hard/any-all", "y[i] = any[j](x[i, j] == 2) ^ all[j](x[i, j])", bool_((x == 2).any(1) ^ x.all(1)), x=x)
    x = normal(70)
    yield fixed(
        "hard/triangle", "y[i] = mean[j < i](x[j])", f32([nan, *(f64(x).cumsum() / np.arange(1, 71))[:-1]]), x=x
    )
    yield fixed("hard/rank", "y[i] = sum[j](x[j] < x[i])", i32(x.argsort().argsort()), x=x)
    x = f32(1000 + normal(6, 3001))
    body = "m[i] = mean[j](x[i, j]); y[i] = mean[j]((x[i, j] - m[i]) * (x[i, j] - m[i]))"
    yield fixed("hard/variance-far-from-zero", body, f32(f64(x).var(1)), 1e-3, x=x)
    a, b = normal(65, 40), normal(40, 33)
    yield fixed("hard/min-plus", "y[i, j] = min[k](a[i, k] + b[k, j])", (a[:, :, None] + b).min(1), a=a, b=b)
    q, k, v = (normal(2, 77, 24, dtype="f2") for _ in range(3))
    scores = np.where(np.tri(77, dtype=bool), f64(q) @ f64(k).transpose(0, 2, 1) / 24**0.5, -inf)
    body = """s[b, i, j] = where(j <= i, sum[d](q[b, i, d] * k[b, j, d]) * rsqrt(24), -inf)
              e[b, i, j] = exp(s[b, i, j] - max[a](s[b, i, a]))
              y[b, i, d] = sum[j](f16(e[b, i, j]) * v[b, j, d]) / sum[j](e[b, i, j])"""
    yield fixed("hard/causal-attention", body, f16(softmax(scores) @ f64(v)), 2e-3, 2e-3, q=q, k=k, v=v)


def scatters():
    x, keep = normal(999), bool_(rng.integers(0, 2, 999))
    body = """at[i] = cumsum[i](keep[i]); packed: f32[1000]
              packed[where(keep[i], at[i], 0)] = x[i] for i; y[i] = packed[i + 1]"""
    yield fixed("hard/compaction", body, x[keep], x=x, keep=keep)
    group, x = i8(rng.integers(0, 5, 3000)), normal(3000, 6, dtype="f8")
    body = """total: f64[5, 6]; count: u64[5]; total[g[i], d] += x[i, d] for i, d; count[g[i]] += 1 for i
              y[c, d] = total[c, d] / count[c]"""
    yield fixed(
        "hard/group-means", body, np.stack([x[group == c].mean(0) for c in range(5)]), 1e-9, 1e-12, g=group, x=x
    )
    order, x = u32(rng.permutation(1001)), u8(rng.integers(0, 256, 1001))
    yield fixed("hard/byte-stores", "y[order[i]] = x[i] for i", x[order.argsort()], order=order, x=x)


def guards():
    x = i32([5, 6, 7])
    body = "y[i] = where(i > 0 && i < 4, x[i - 1], 0) + where(i == 2, x[i - 1], 1) + (i < 3 && x[i] > 5)"
    yield fixed("hard/one-read-two-guards", body, i32([1, 7, 13, 8, 1]), x=x)
    at = i64([0, 2**32, -(2**32) + 1, 2, -1])
    yield fixed("hard/far-subscripts", "y[i] = x[at[i]] ?? -1", i32([5, -1, -1, 7, -1]), x=x, at=at)
    yield fixed("hard/each-axis-is-checked", "y[i] = m[0, i] ?? 0", i32([1, 2, 0, 0]), m=i32([[1, 2], [3, 4]]))
    yield fixed("hard/fallback-from-nothing", "y[i] = e[i] ?? x[i]", x, e=i32([]), x=x)
    body = "y[i] = where(i < 2, sum[j < 2](x[i + j]), -1)"
    yield fixed("hard/guarded-reduction", body, i32([11, 13, -1, -1]), x=x)
    body = "t[i < 1 << 40, j < 1 << 20] = i - j; y[i < 4] = t[i << 38, i]"
    yield fixed("hard/huge-temporary", body, i64([n * 2**38 - n for n in range(4)]))
    one = "kernel k(x: i32[N]) -> (y: i64[N]) {{ {} }}".format
    yield refused("hard/scatter-range", one("y[x[i]] += 1 for i"), r"\by\b", "range", x=x)
    yield refused("hard/temporary-range", one("t[i] = x[i] * 2; y[i] = t[i + 1]"), r"\bt\b", "range", x=x)
    yield refused("hard/empty-argmax", one("y[i] = argmax[j < i](x[j])"), "argmax", x=x)
    yield refused("hard/dynamic-require", one("require N > 3; y[i] = 0"), "require", args="--dynamic N", x=x)


def sizes():
    source = """kernel conv<T>(x: T[H, W], w: T[R, R], stride: size = 1)
                    -> (y: T[(H - R) // stride + 1, (W - R) // stride + 1]) {
                  y[i, j] = sum[r, s](x[i * stride + r, j * stride + s] * w[r, s])
                }
                kernel k(x: f32[H, W], w: f32[2, 3, 3], step: size)
                    -> (y: f32[(H - 3) // step - 1, (W - 3) // step - 1]) {
                  t = conv(x, w[0], step)
                  y = conv(t, w[1])
                }"""

    def conv(x, w, stride):
        return (np.lib.stride_tricks.sliding_window_view(f64(x), w.shape)[::stride, ::stride] * w).sum((2, 3))

    x, w = normal(21, 34), normal(2, 3, 3)
    want = f32(conv(conv(x, w[0], 2), w[1], 1))
    yield dynamic("hard/dynamic-calls", source, dict(x=x, w=w), dict(y=want), "H W step", "step=2", atol=1e-4)
    source = """kernel k(x: f32[M, N]) -> (y: f32[M, N], at: i64[M]) {
                  e[i, j] = exp(x[i, j] - max[a](x[i, a])); y[i, j] = e[i, j] / sum[a](e[i, a])
                  at[i] = argmax[j](x[i, j])
                }"""
    for shape in (3, 5003), (0, 4):
        x = normal(*shape)
        yield dynamic(
            f"hard/dynamic-softmax-{shape[0]}", source, dict(x=x), dict(y=f32(softmax(x)), at=x.argmax(1)), "M N"
        )
    x = i8(rng.integers(-99, 99, (2, 3, 1, 2, 3, 2, 1, 5)))
    yield fixed("hard/rank-8", "y[h, g, f, e, d, c, b, a] = x[a, b, c, d, e, f, g, h]", x.T, x=x)


GROUPS = arithmetic, folds, scatters, guards, sizes
