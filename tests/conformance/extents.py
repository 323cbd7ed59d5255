"""Extents that come from data or follow an index, and products that show only behind them, picks or scatters."""

import numpy as np
from runner import f32, fixed, i32, i64, inf, nan, refused

rng = np.random.default_rng(5)


def normal(*shape):
    return rng.standard_normal(shape).astype("f4")


def lengths():
    v = i32(rng.integers(-9, 9, 50000))
    for n in (-3, 0, 1, 4097, 50000):
        yield fixed(f"length/scalar-{n}", "y = sum[k < n](v[k])", i32(v[: max(n, 0)].sum()), n=i32(n), v=v)
    p = i32([0, 0, 30001, 30002, 50000])
    spans = [v[a:b] for a, b in zip(p, p[1:], strict=False)]
    body = "y[i < 4] = sum[k < p[i + 1] - p[i]](v[p[i] + k])"
    yield fixed("length/few-rows", body, i32([span.sum() for span in spans]), p=p, v=v)
    body = "y[i < 3] = argmax[k < p[i + 2] - p[i + 1]](v[p[i + 1] + k])"
    yield fixed("length/few-rows-argmax", body, i64([span.argmax() for span in spans[1:]]), p=p, v=v)

    x, n = normal(3, 40, 16), i32([40, 0, 17])
    x[1], x[2, 17:] = nan, inf
    gram = "y[b, i, j] = sum[t < n[b]](x[b, t, i] * x[b, t, j])"
    want = f32([row[:count].T @ row[:count] for row, count in zip(x, n, strict=True)])
    yield fixed("length/padded-product", gram, want, atol=1e-4, x=x, n=n)
    source = f"kernel k(x: f32[B, S, D], n: i32[B]) -> (y: f32[B, D, D]) {{ {gram} }}"
    yield refused("length/past-the-padding", source, r"\bx\b", "range", "40", x=x, n=i32([40, 0, 41]))


def guarded_reductions():
    x, at = normal(50), i32(rng.integers(0, 50, (3, 40)))
    body = "y[i, j < 30] = where(j < n[i], sum[k](x[at[i, k]]), 0)"
    want = f32(np.where(np.arange(30) < i32([[30], [0], [5]]), x[at].sum(1, keepdims=True), 0))
    at[1, 7] = 50
    yield fixed("guard/unused-row", body, want, atol=1e-5, x=x, at=at, n=i32([30, 0, 5]))
    source = f"kernel k(x: f32[N], at: i32[3, K], n: i32[3]) -> (y: f32[3, 30]) {{ {body} }}"
    yield refused("guard/used-row", source, r"\bx\b", "range", x=x, at=at, n=i32([30, 1, 5]))


def hidden_products():
    a, b, p = normal(100, 24), normal(24, 20), i32(rng.integers(0, 100, 12))
    product = "z[i, j] = sum[k](a[i, k] * b[k, j]) + 1\n"
    yield fixed("part/picked-rows", product + "y[i, j] = z[p[i], j]", (a @ b + 1)[p], atol=1e-5, a=a, b=b, p=p)
    want = np.concatenate([(a @ b + 1)[95:], np.zeros((5, 20), "f4")])
    yield fixed("part/past-the-end", product + "y[i, j] = z[95 + i, j] ?? 0", want, atol=1e-5, a=a, b=b)
    yield fixed("scatter/product", "y[i, j] += a[i, k] * b[k, j] for i, j, k", a @ b, atol=1e-5, a=a, b=b)
    yield fixed("scatter/row-maxima", "y[i] max= a[i, k] for i, k", a.max(1), a=a)
    x, label = normal(70000, 8), i32(rng.integers(0, 9, 70000))
    x[5, 3] = nan
    want = f32([x[label == k].sum(0, dtype="f8") for k in range(9)])
    yield fixed("mask/labels", "y[k, d] = sum[n](where(label[n] == k, x[n, d], 0))", want, atol=1e-2, x=x, label=label)


GROUPS = lengths, guarded_reductions, hidden_products
