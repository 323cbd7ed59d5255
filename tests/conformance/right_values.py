"""Ordinary programs whose values are easily got wrong: by regrouping, fusing, wrapping or drifting."""

import numpy as np
from runner import Case, bool_, f16, f32, f64, fixed, i8, i32, i64, inf, nan, pointwise, refused, u8, u32, u64

rng = np.random.default_rng(11)
SOFTMAX = "top[n] = max[d](s[n, d]); e[n, d] = exp(s[n, d] - top[n]); y[n, d] = e[n, d] / sum[c](e[n, c])"


def normal(*shape, scale=1.0):
    return f32(rng.standard_normal(shape) * scale)


def softmax(s):
    e = np.exp(f64(s) - s.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def regrouping():
    gram = "y[i, j] = sum[p](u[i, p] * u[j, p])"
    for scale in 1e-25, 1e19:
        x = f32(rng.uniform(1, 2, (64, 96)) * scale)
        unit = f64(x) / x.max(1, keepdims=True)
        body = "m[i] = max[p](abs(a[i, p])); u[i, p] = a[i, p] / m[i]; " + gram
        yield fixed(f"regroup/scale-{scale}", body, f32(unit @ unit.T), 1e-4, a=x)
    keep = f32(np.arange(64) % 3 > 0)
    x = f32(rng.uniform(1, 2, (64, 96)) * np.where(keep, 1, 1e30)[:, None])
    masked = f64(x) * keep[:, None]
    yield fixed("regroup/masked", "u[i, p] = a[i, p] * m[i]; " + gram, f32(masked @ masked.T), 1e-4, a=x, m=keep)
    variance = "m = mean[i](x[i]); y = mean[i]((x[i] - m) * (x[i] - m))"
    x = f32(1000 + normal(70000))
    yield fixed("regroup/variance-far-from-0", variance, f32(f64(x).var()), 1e-3, x=x)
    x = f32(np.r_[1e6, normal(69999)])
    yield fixed("regroup/variance-after-an-outlier", variance, f32(f64(x).var()), 1e-3, x=x)
    s = f32(np.where(np.arange(70000) < 60000, -inf, normal(2, 70000)))
    yield fixed("regroup/long-masked-softmax", SOFTMAX, f32(softmax(s)), 1e-4, 1e-12, s=s)


def fusing():
    x, t = normal(4, 1000, scale=1e4), f32(3.3e7)
    yield fixed("fuse/scaled-softmax", "s[n, d] = x[n, d] * t; " + SOFTMAX, f32(softmax(x * t)), x=x, t=t)
    x, mask = normal(4, 1000), f32(np.ones(1000))
    body = "s[n < 4, d] = mask[d] * -3.3e30; " + SOFTMAX.replace("e[n, d] /", "x[n, d] * e[n, d] /")
    yield fixed("fuse/masked-softmax", body, x / 1000, x=x, mask=f32(mask * 1.1))
    a, b = normal(64), normal(64)
    yield pointwise("fuse/equal-products", "sqrt(a * b - b * a)", f32([0]), 0, 0, a=a, b=b)
    yield pointwise("fuse/equal-products-f64", "a * b - b * a", f64([0]), 0, 0, a=f64(a) / 3, b=f64(b) / 7)
    yield pointwise("fuse/cross-product", "a * d - b * c", f32([0]), 0, 0, a=a, b=b, c=a, d=b)
    body = "p[i] = a[i] * b[i]; low = min[i](p[i]); y = min[i](sqrt(p[i] - low))"
    yield fixed("fuse/own-minimum", body, f32(0), 0, 0, a=a, b=b)


def remainders():
    edges = [
        0.0,
        -0.0,
        0.1,
        -0.1,
        0.2,
        0.9,
        1,
        -1,
        2,
        5.5,
        -9,
        7,
        360,
        86400017,
        1e9,
        -7e12,
        3e38,
        1e-20,
        inf,
        -inf,
        nan,
    ]
    for real in f32, f64:
        a, b = (real(side.ravel()) for side in np.meshgrid(edges, edges))
        with np.errstate(all="ignore"):
            rest, whole = a % b, a // b
        yield pointwise(f"remainder/{a.dtype}", "a % b", rest, 0, 0, a=a, b=b)
        near = ~(np.abs(whole) > 2**20)
        yield pointwise(f"remainder/quotient-{a.dtype}", "a // b", whole[near], 0, 0, a=a[near], b=b[near])
    yield pointwise("remainder/tiny-quotient", "a // b", f32([-1, 0]), a=f32([-1e-30, 1e-30]), b=f32([1e10]))
    x = f32([1e9, -0.25, 16777216, 3.75])
    yield pointwise("remainder/by-constants", "x % 7 + x % 1", x % 7 + x % 1, 0, 0, x=x)
    yield fixed("remainder/literals", "t = [1e9 % 7, 5.5 % inf, 1 // 0.1]; y[i] = t[i]", f32([6, 5.5, 9]))


def functions():
    x = f32(np.r_[7e6, -1e7, 3e12, 3e38, 2.0 ** np.arange(18, 128) * 1.37])
    wide = f64(np.r_[2 * np.pi * 1.7e9 * 50, -1e22, 2.0 ** np.arange(28, 1024, 7) * 1.37])
    for name in "sin", "cos", "tan":
        function = getattr(np, name)
        yield pointwise(f"function/far-{name}", f"{name}(x)", f32(function(f64(x))), x=x)
        yield pointwise(f"function/far-{name}-f64", f"{name}(x)", function(wide), 2e-12, 2e-12, x=wide)
    k = np.arange(-126, 128)
    yield pointwise("function/exact-log2", "log2(x)", f32(k), 0, 0, x=f32(2.0**k))
    k = np.arange(-1022, 1024, 3)
    yield pointwise("function/exact-log2-f64", "log2(x)", f64(k), 0, 0, x=2.0**k)
    yield fixed("function/nan-times-zero", "y[i] = x[i] * f32(i % 2)", f32([nan, 1, nan, 1]), x=f32([nan, 1, inf, 1]))


def roundings():
    x = f64([1 + 2**-11 + 2**-40, 2049.0000001, 65519.999999, 2**-25 + 2**-60, -2050.9999999])
    yield pointwise("rounding/f16", "f16(x)", f16(x), 0, 0, x=x)
    yield pointwise("rounding/f16-output", "x", f16(x), 0, 0, x=x)
    yield pointwise("rounding/bf16", "bf16(x)", f32([258, -1 - 2**-7]), 0, 0, x=f64([257.0000001, -1 - 2**-8 - 2**-40]))
    yield pointwise("rounding/bf16-of-integer", "bf16(x)", f32([2**30 + 2**23]), 0, 0, x=i32([2**30 + 2**22 + 1]))
    yield pointwise("rounding/literal", "f16(where(c, 2049.0000001, 1))", f16([2050, 1]), 0, 0, c=bool_([1, 0]))


def totals():
    image = u8(np.full((3000, 3000), 250))
    yield fixed("total/image", "y = sum[i, j](x[i, j])", i64(2250000000), x=image)
    yield fixed("total/by-rows", "row[i] = sum[j](x[i, j]); y = sum[i](row[i]) // 1000", i64(2250000), x=image)
    yield fixed("total/to-a-float", "t = sum[i, j](x[i, j]); y = f32(t) / 9e6", f32(250), x=image)
    x = i32([2**30 + 5, 2**30, 2**29, 7])
    yield fixed("total/scan", "y[i] = cumsum[i](x[i])", i64(x).cumsum(), x=x)
    yield fixed("total/shifted-scan", "c[i] = cumsum[i](x[i]); y[i] = c[i - 1] ?? 0", i64(x).cumsum() - x, x=x)
    yield fixed("total/cast", "y = i64(sum[i](x[i])) > 2147483647", bool_(True), x=x)
    yield fixed("total/scatter", "y[i % 2] += sum[j](x[j]) for i < 4", i64([2, 2]) * i64(x).sum(), x=x)
    yield fixed("total/unsigned", "y = sum[i](x[i])", u64(3 * (2**32 - 1)), x=u32([2**32 - 1] * 3))
    yield fixed("total/product", "y = prod[i](x[i])", i64(-(100**8)), x=i8([100] * 7 + [-100]))
    yield fixed("total/asked-to-wrap", "y = i32(sum[i](x[i]))", i64(x.sum(dtype="i4")), x=x)
    source = "kernel k(x: i32[N]) -> (y: i64, low: i32) { t = sum[i](x[i]); y = t; low = t }"
    yield [Case("total/dynamic", source, {"x": x}, {"y": i64(i64(x).sum()), "low": x.sum(dtype="i4")}, "--dynamic N")]


def long_sums():
    for shape in (1, 300000), (40, 3001):
        p = f32(rng.random(shape) * (rng.random(shape) < 0.3))
        body = "c[r, i] = cumsum[i](p[r, i]); y = sum[r, i](c[r, i] < (c[r, i - 1] ?? 0))"
        yield fixed(f"scan/never-falls-{shape[1]}", body, i32(0), p=p / p.sum())
        body = "c[r, i] = cumsum[i](p[r, i]); y = sum[r, i](p[r, i] == 0 && c[r, i] != (c[r, i - 1] ?? 0))"
        yield fixed(f"scan/zeros-add-nothing-{shape[1]}", body, i32(0), p=p / p.sum())
    for size in 3, 20000:
        want = f32((np.arange(size) == 0) * 200000.0)
        yield fixed(f"drift/{size}", "y[at[i]] += w for i", want, 1e-3, at=np.zeros(2000000, "u2"), w=f32(0.1))


def files():
    source = "kernel k(x: f16[N]) -> (y: f16[N]) { y[i] = x[i] }"
    yield refused("file/overflows", source, "70,?000", "f16", x=f32([1, 70000]))


GROUPS = (regrouping, fusing, remainders, functions, roundings, totals, long_sums, files)
