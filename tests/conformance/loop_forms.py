"""Loops and recurrences. NumPy gives the answers."""

import numpy as np
from more_forms import gradient, several
from runner import Case, bool_, f16, f32, f64, fixed, i32, i64, inf, nan, refused, u8, u32

rng = np.random.default_rng(7)
normal = rng.standard_normal


def both_ways(name, source, inputs, outputs, dynamic, **tolerances):
    """With static sizes, and with those dynamic."""
    return [Case(name + args, source, inputs, outputs, args, **tolerances) for args in ("", f" --dynamic {dynamic}")]


def escape_steps(re, im, limit):
    x = y = steps = np.zeros((len(im), len(re)), "f4")
    for _ in range(limit):
        live = x * x + y * y <= 4
        x, y, steps = np.where(live, x * x - y * y + re, x), np.where(live, 2 * x * y + im[:, None], y), steps + live
    return i32(steps)


def element_loops():
    table, key = np.sort(f32(normal(1001))), f32(normal(333) * 3)
    source = """kernel k(table: f32[N], key: f32[Q]) -> (y: i64[Q]) {
        y[q] = loop[step < N](low = i64(0), high = N) while low < high {
          middle = (low + high) // 2
          low’ = where(table[middle] < key[q], middle + 1, low)
          high′ = where(table[middle] < key[q], high, middle)
        } }"""
    yield both_ways("loop/search", source, {"table": table, "key": key}, {"y": i64(table.searchsorted(key))}, "N,Q")
    a, b = i32(rng.integers(0, 10000, 257)), i32(rng.integers(0, 10000, 257))
    body = "y[i] = loop[k < 99](p = a[i], q = b[i]) while q != 0 { p' = q; q' = p % q }"
    yield fixed("loop/gcd", body, np.gcd(a, b), a=a, b=b)
    yield fixed("loop/no-steps", "y[i] = loop[k < n[i]](s = 7) { s' = s + 1 }", i32([7, 7, 10]), n=i32([0, -4, 3]))
    re, im = f32(np.arange(-16, 8) / 8), f32([-1.25, 0, 0.25, 0.5])
    body = """t[i, j] = loop[k < limit](n = 0, u = 0.0, v = 0.0) while u * u + v * v <= 4 {
        u' = u * u - v * v + re[j]; v' = 2 * u * v + im[i]; n' = n + 1 }
        y[i, j] = u8(3 * t[i, j])"""
    yield fixed("loop/escape", body, u8(3 * escape_steps(re, im, 12)), re=re, im=im, limit=i32(12))
    x = f32(rng.uniform(1, 9, (5, 40)))
    body = """root[i], _, count[i] = loop[k < 6](r = 1, unused = x[i, 0], n = 0) {
        r' = r / 2 + sum[j](x[i, j] / r) / 2
        n' = loop[m < k](t = n) while t < 12 { t' = t + 1 + m } }"""
    r = np.ones(5)
    for _ in range(6):
        r = r / 2 + x.sum(1) / r / 2
    yield several("loop/nested", body, {"root": f32(r), "count": i64([13] * 5)}, x=x)
    body = "y[i] = loop[k < 2](s = 0.1, t = 0) { s' = t + s; t' = x[i] }"
    yield fixed("loop/types-spread", body, f64([0.1 + 1e-12]), 1e-15, 0, x=f64([1e-12]))
    data = u8(rng.integers(0, 256, (3, 50)))
    want = u32([sum(int(byte) * 31 ** (49 - k) for k, byte in enumerate(row)) % 2**32 for row in data])
    yield fixed("loop/hash", "y[i] = loop[k < 50](h = 0) { h' = h * 31 + u32(x[i, k]) }", want, x=data)
    body = "y[i] = loop[k < 3](s = f16(x[i])) { s' = s + 1 }"
    yield fixed("loop/half-rounds", body, f32([2048, 4]), x=f32([2048, 1]))
    body = "y[i] = loop[k < 9](s = 0) while k < n[i] { s' = s + x[k] + x[at[i]] + sum[j < 20](x[at[i] + j // 20]) }"
    yield fixed("loop/untaken-raises-nothing", body, i32([0, 87]), n=i32([0, 2]), at=i32([99, 1]), x=i32([1, 2]))
    source = "kernel k(x: i32[N]) -> (y: i32[N]) { y[i] = loop[k < 3](s = 0) { s' = s + x[i + k] } }"
    yield refused("loop/taken-raises", source, "'x' is out of range", x=i32([1, 2, 3]))
    yield fixed("loop/scalar", "y = loop[k < 10](a = 0, b = i64(1)) { a' = b; b' = a + b }", i64(55))
    # The body is costly enough for these steps to take several stretches.
    body = """y[i], taken[i] = loop[k < n[i]](s = i64(0), t = 0) while s >= 0 && k != 700 * i {
        s' = s + k + where(k < 0, sum[a < m[i], b < m[i]](a * b * s), 0); t' = t + 1 }"""
    taken = i32([0, 64, 1025, 2100])
    outputs = {"y": i64(taken * (taken - 1) // 2), "taken": taken}
    yield several("loop/stretches", body, outputs, n=i32([5, 64, 1025, 9999]), m=i32([0] * 4))
    # Each step of these holds a long reduction.
    x = i32(np.arange(900).reshape(3, 300) % 7)
    body = "y[b] = loop[k < 3](m = 0) { m' = sum[i](i32(x[b, i] > m % 5 + k)) }"
    m = np.zeros((3, 1), "i4")
    for k in range(3):
        m = i32((x > m % 5 + k).sum(1, keepdims=True))
    yield fixed("loop/reduces", body, m[:, 0], x=x)
    body = """y[b], taken[b] = loop[k < n[b]](m = 0, t = 0) while sum[i](i32(x[b, i] >= m)) > 100 {
        m' = m + max[i < 300](min(x[b, i + k // 6], 1)); t' = t + 1 }"""
    yield several("loop/reduces-while", body, {"y": i32([5, 0, 2]), "taken": i32([5, 0, 2])}, n=i32([9, 0, 2]), x=x)
    body = "y[b] = loop[k < 3](m = 2) { m' = sum[i](max(x[b, i], k)) % 5 + sum[j < m](sum[h < j + m % 2](1)) }"
    m = np.full(3, 2)
    for k in range(3):
        m = np.maximum(x, k).sum(1) % 5 + m * (m - 1) // 2 + m * (m % 2)
    yield fixed("loop/reduces-to-a-state", body, i64(m), x=x)
    body = """y[i] = loop[k < n[i]](s = 0) { s' = s + max[j < n[0]](where(i + j < 3, x[i + 2 * j], 0)) }"""
    yield fixed("loop/guard-in-stretches", body, i32([6, 4]), n=i32([2, 1]), x=i32([1, 2, 3, 4]))
    body = "loop[i] = x[i]; while = 2; if[i] = loop[i] * while; sort[i] = if[i]; grad = 1; y[i] = sort[i] + grad"
    yield fixed("loop/names-stay-free", body, f32([3, 5]), x=f32([1, 2]))


def diffused(v, steps):
    for _ in range(steps):
        p = np.pad(v, 1)
        v = 0.25 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:])
    return v


DIFFUSE = "v'[i, j] = 0.25 * ((v[i - 1, j] ?? 0) + (v[i + 1, j] ?? 0) + (v[i, j - 1] ?? 0) + (v[i, j + 1] ?? 0))"


def tensor_loops():
    x, w = f32(normal(24)), f32(normal((5, 24, 24)) / 5)
    h, seen = f64(x), np.zeros((5, 24))
    for layer in range(5):
        h = seen[layer] = np.tanh(w[layer] @ h)
    source = """kernel layer(x: f32[C], w: f32[N, C]) -> (y: f32[N]) { y[n] = tanh(sum[c](w[n, c] * x[c])) }
        kernel k(x: f32[N], w: f32[L, N, N], none: f32[L, N]) -> (y: f32[N], seen: f32[L, N] = none) {
          y, seen = loop[l < L](h = x, all = none) { h' = layer(h, w[l]); all'[l, n] = h'[n] for n } }"""
    inputs, outputs = {"x": x, "w": w, "none": np.zeros((5, 24), "f4")}, {"y": f32(h), "seen": f32(seen)}
    yield both_ways("steps/layers", source, inputs, outputs, "L,N", rtol=1e-4, atol=1e-5)
    source = """kernel k(x: f32[N]) -> (y: f32[N], steps: i32) {
        y, steps = loop[k < 1000000](v = x, n = 0, top = f32(inf)) while top >= 1 {
          v'[i] = v[i] / 2; top' = max[i](v'[i]); n' = n + 1 } }"""
    for top, steps in (1000, 10), (2000, 11):
        outputs = {"y": f32([3, top]) / 2**steps, "steps": i32(steps)}
        yield both_ways(f"steps/until-{steps}", source, {"x": f32([3, top])}, outputs, "N")
    x = f32(normal((150, 200)))
    for kind, counts in ("size", (0, 3, 4)), ("i32", (-1, 3, 20)):
        source = f"kernel k(x: f32[H, W], n: {kind}) -> (y: f32[H, W]) {{ y = loop[t < n](v = x) {{ {DIFFUSE} }} }}"
        for n in counts:
            args = f"n={n}" + (" --dynamic n" if kind == "size" and n != 3 else "")
            yield [Case(f"steps/diffuse-{kind}-{n}", source, {"x": x}, {"y": diffused(x, n)}, args)]
    source = f"""kernel k(x: f32[H, W]) -> (y: f32[H, W], total: i32) {{
        y, total = loop[a < 3](u = x, n = 0) {{
          u', n' = loop[b < 1000000000](v = u, m = n) while b <= a {{ {DIFFUSE}; m' = m + 1 }} }} }}"""
    for part in x, x[:5, :7]:
        yield [Case(f"steps/nested-{len(part)}", source, {"x": part}, {"y": diffused(part, 6), "total": i32(6)})]
    source = """kernel k(x: i32[N]) -> (y: i32[N] = x) { y = loop[a < 3](u = x) {
        u' = loop[b < 2](v = u) { v'[2 * a + b + 1] += v[2 * a + b] } } }"""
    yield both_ways("steps/nested-in-place", source, {"x": i32([1] * 8)}, {"y": i32([1, 2, 3, 4, 5, 6, 7, 1])}, "N")
    source = """kernel k(x: i32[N], z: i32[N]) -> (a: i32[N], b: i32[N], c: i32[N]) {
        a, b, c = loop[t < 5](a = x, b = z, same = x) { a' = b; b'[i] = a[i] + b[i] * same[i] } }"""
    outputs = {"a": i32([8, 3]), "b": i32([13, 0]), "c": i32([1, 0])}
    yield both_ways("steps/rotate", source, {"x": i32([1, 0]), "z": i32([1, 3])}, outputs, "N")
    # Each scatter reads what the other starts from.
    x, z = i32([1, 2, 3, 4]), i32([10, 20, 30, 40])
    source = """kernel k(x: i32[N], z: i32[N]) -> (a: i32[N], b: i32[N]) { a, b = loop[t < 3](u = x, v = z) {
        u'[2 * i] = v[2 * i] + 1 for i < N // 2; v'[2 * i] = u[2 * i] * 2 for i < N // 2 } }"""
    outputs = {"a": i32([23, 2, 63, 4]), "b": i32([6, 20, 14, 40])}
    yield both_ways("steps/crossed-scatters", source, {"x": x, "z": z}, outputs, "N")
    # The second scatter works in the first one's result, and reads what that started from.
    source = """kernel k(x: i32[N], z: i32[N]) -> (y: i32[N]) { a: i32[N] = x; a[2 * i] += z[2 * i] for i < N // 2
        b: i32[N] = a; b[2 * i] max= x[2 * i] * 20 for i < N // 2; y[i] = b[i] }"""
    yield both_ways("steps/chained-scatters", source, {"x": x, "z": z}, {"y": i32([20, 2, 60, 4])}, "N")
    x = f32(normal((150, 200)))
    for kind, n in ("size", 4), ("size", 5), ("i32", 3):
        source = f"""kernel k(x: f32[H, W], n: {kind}) -> (y: f32[H, W]) {{ z[i, j] = x[i, j] / 2
            y = loop[t < n](v = x, old = z) {{ old' = v; {DIFFUSE} - old[i, j] }} }}"""
        want, old = x, x / 2
        for _ in range(n):
            want, old = diffused(want, 1) - old, want
        yield [Case(f"steps/wave-{n}", source, {"x": x}, {"y": want}, f"n={n} --dynamic H", atol=1e-5)]
    body = """y = loop[t < 4](a = x, b = x, c = x) { a'[i] = a[29999 - i] + 2 * b[i] + c[i]; b' = a; c' = b }"""
    a = b = c = i32(rng.integers(0, 99, 30000))
    x = a
    for _ in range(4):
        a, b, c = a[::-1] + 2 * b + c, a, b
    yield fixed("steps/wave-of-three", body, a, x=x)
    a, b = f32(normal((40, 40))), f32(normal(40))
    a = a @ a.T / 40 + np.eye(40, dtype="f4")
    source = """kernel k(a: f32[N, N], b: f32[N]) -> (y: f32[N]) {
        zero[i < N] = 0.0
        y = loop[k < 4 * N](x = zero, r = b, p = b) while sum[i](r[i] * r[i]) > 1e-10 {
          q[i] = sum[j](a[i, j] * p[j]); before = sum[i](r[i] * r[i]); alpha = before / sum[i](p[i] * q[i])
          x'[i] = x[i] + alpha * p[i]; r'[i] = r[i] - alpha * q[i]
          p'[i] = r'[i] + sum[j](r'[j] * r'[j]) / before * p[i] } }"""
    outputs = {"y": f32(np.linalg.solve(f64(a), b))}
    yield both_ways("steps/conjugate-gradients", source, {"a": a, "b": b}, outputs, "N", rtol=1e-3, atol=1e-4)
    body = """y = loop[t < 30](w = start) {
        miss[n] = w[n] - goal[n]; dw = grad(sum[n](miss[n] * miss[n]), w); w'[n] = w[n] - dw[n] / 4 }"""
    yield fixed("steps/descent", body, f32([1, -2]), start=f32([9, 9]), goal=f32([1, -2]))
    x = f32(rng.integers(0, 99, 1500))
    body = "y = loop[t < 3](v = x) { s[i] = sort[i](v[i]); v'[i] = (v'[i - 1] ?? 0) % 7 - s[i] }"
    want = x
    for _ in range(3):
        want = -np.sort(want)
        for i in range(1, 1500):
            want[i] += want[i - 1] % 7
    yield fixed("steps/sort-and-recurrence", body, want, x=x)
    body = "y = loop[t < 2](v = x) { s[i] = sort[i](v[i]); v'[i] = 9 - s[i] }"
    yield fixed("steps/short-sort", body, np.sort(x[:48])[::-1], x=x[:48])
    yield fixed(
        "steps/many", "y = loop[t < 70001](v = x) { v'[i] = v[1 - i] + i32(i) }", i32([35005, 35001]), x=i32([0, 5])
    )
    body = "y = loop[t < 9](v = x) while t < n { v'[i] = v[i] + x[t] }"
    yield fixed("steps/untaken-raise-nothing", body, i32([4, 5]), x=i32([1, 2]), n=i32(2))
    source = "kernel k(x: i32[N]) -> (y: i32[N]) { y = loop[t < 3](v = x) { v'[i] = v[i] + x[t] } }"
    yield refused("steps/taken-raise", source, "'x' is out of range", x=i32([1, 2]))


def recur(a, x, axis=1):
    a, h = np.moveaxis(f64(a), axis, 0), np.moveaxis(f64(x), axis, 0)
    for t in range(1, len(h)):
        h[t] += a[t] * h[t - 1]
    return np.moveaxis(h, 0, axis)


def recurrences():
    source = (
        "kernel k(a: f32[B, T], x: f32[B, T]) -> (y: f32[B, T]) { y[b, t] = a[b, t] * (y[b, t - 1] ?? 0) + x[b, t] }"
    )
    for shape in (70, 33), (2, 100003), (3, 1024):
        a, x = f32(rng.uniform(0, 1, shape)), f32(normal(shape))
        inputs, outputs = {"a": a, "x": x}, {"y": f32(recur(a, x))}
        yield both_ways(f"recurrence/linear-{shape[1]}", source, inputs, outputs, "B,T", rtol=1e-4, atol=1e-5)
    a, x = f32(np.full((1, 999), 1e10)), f32([[0] * 997 + [1, 0]])
    yield [Case("recurrence/factors-overflow", source, {"a": a, "x": x}, {"y": f32(recur(a, x))})]
    a, x = f32(np.full((1, 500), 1e-5)), f32([[0] * 127 + [1e36] + [0] * 372])
    yield [Case("recurrence/factors-underflow", source, {"a": a, "x": x}, {"y": f32(recur(a, x))}, atol=1e-36)]
    a, x = f32(rng.uniform(0, 1, (2, 700, 48))), f32(normal((2, 700, 48)))
    body = "y[b, t, d] = (1 - a[b, t, d]) * (y[b, t + 1, d] ?? x[b, 0, d]) + x[b, t, d]"
    ends = f64(x[:, ::-1])
    ends[:, 0] += (1 - a[:, -1]) * x[:, 0]
    yield fixed("recurrence/across-backward", body, f32(recur(1 - a[:, ::-1], ends)[:, ::-1]), 1e-4, 1e-5, a=a, x=x)
    rhs, matrix = normal((3, 50)), 4 * np.eye(50) + np.eye(50, k=1) + np.eye(50, k=-1)
    body = """c: f64[50]; d: f64[3, 50]
        c[i] = 1 / (4 - (c[i - 1] ?? 0))
        d[b, i] = (rhs[b, i] - (d[b, i - 1] ?? 0)) * c[i]
        y[b, i] = d[b, i] - c[i] * (y[b, i + 1] ?? 0)"""
    yield fixed("recurrence/tridiagonal", body, np.linalg.solve(matrix, rhs.T).T, 1e-10, 1e-12, rhs=rhs)
    x = f32(normal(20011))
    for name, near, far in ("biquad", 1, 2), ("third", 2, 3), ("string", 1, 100), ("echo", 441, 882):
        want = np.zeros(len(x) + far)
        for t in range(len(x)):
            want[t + far] = x[t] + 0.9 * want[t + far - near] - 0.09 * want[t]
        body = f"y[t] = x[t] + 0.9 * (y[t - {near}] ?? 0) - 0.09 * (y[t - {far}] ?? 0)"
        yield fixed(f"recurrence/{name}", body, f32(want[far:]), 1e-4, 1e-4, x=x)
    source = "kernel k(x: i32[T], lag: size) -> (y: i32[T]) { y[t] = where(t < lag, 0, y[t - lag]) + x[t] }"
    for args in "lag=3", "lag=3 --dynamic lag,T":
        yield [Case(f"recurrence/{args}", source, {"x": i32([1] * 300)}, {"y": i32(np.arange(300) // 3 + 1)}, args)]
    x = u8(rng.integers(0, 256, 70001))
    hashes, states, table = [0], [0], u8(rng.integers(0, 5, (5, 256)))
    for byte in x:
        hashes.append((hashes[-1] * 31 + int(byte)) % 2**64)
        states.append(table[states[-1], byte])
    body = "h[t] = (h[t - 1] ?? 0) * 31 + x[t]; s[t] = table[s[t - 1] ?? 0, x[t]]"
    outputs = {"h": np.array(hashes[1:], "u8").view("i8"), "s": u8(states[1:])}
    yield several("recurrence/integers", body, outputs, x=x, table=table)
    yield fixed(
        "recurrence/half-rounds", "y[t] = (y[t - 1] ?? 2046) + x[t]", f16([2047] + [2048] * 299), x=f16([1] * 300)
    )
    x = f32([1] * 200 + [inf, 1, -inf] + [1] * 97)
    body = "y[t] = where(reset[t], 0, y[t - 1] ?? 0) + x[t]"
    want = f32([*range(1, 201), inf, inf, *[nan] * 48, *range(1, 51)])
    yield fixed("recurrence/infinities", body, want, x=x, reset=bool_(np.arange(300) == 250))
    w, want = f32(normal((6, 100)) / 9), [0.0]
    for row in w:
        want.append(np.tanh(row * want[-1] + 1).sum() / 100)
    yield fixed("recurrence/reduces", "y[t] = mean[k](tanh(w[t, k] * (y[t - 1] ?? 0) + 1))", f32(want[1:]), w=w)
    source = """kernel k(a: f32[B, T, N], x: f32[B, T, N]) -> (y: f32[B, T]) { h: f32[B, T, N]
        h[b, t, n] = a[b, t, n] * (h[b, t + 1, n] ?? 0) + x[b, t, n]; y[b, t] = sum[n](h[b, t, n] * a[b, t, n]) }"""
    for shape in (40, 50, 8), (1, 70001, 2):
        a, x = f32(rng.uniform(0, 1, shape)), f32(normal(shape))
        outputs = {"y": f32((recur(a[:, ::-1], x[:, ::-1])[:, ::-1] * a).sum(2))}
        yield both_ways(f"recurrence/summed-{shape[2]}", source, {"a": a, "x": x}, outputs, "B,T", rtol=1e-4, atol=1e-4)
    x = i32(rng.integers(1, 99, (3, 300)) * 6)
    body = "y[b, t] = loop[k < 99](p = x[b, t], q = y[b, t - 1] ?? 0) while q != 0 { p' = q; q' = p % q }"
    yield fixed("recurrence/of-a-loop", body, np.gcd.accumulate(x, 1), x=x)
    body = "y[t] = loop[k < 3](s = 0) { s' = s + (y[t + 1] ?? 1) % 7 + k }"
    yield fixed("recurrence/in-a-loop", body, i64([3, 21, 6]))
    x = u8(rng.integers(0, 256, (8, 140001)))
    body = "h: u8[8, 140001]; h[b, t] = (h[b, t - 2] ?? 0) ^ x[b, t]; y[b, t] = h[b, t] > x[b, t]"
    want = np.zeros_like(x)
    for first in 0, 1:
        want[:, first::2] = np.bitwise_xor.accumulate(x[:, first::2], 1)
    yield fixed("recurrence/compared-in-stretches", body, want > x, x=x)
    source = "kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = y[i - 1] + x[i] }"
    yield refused("recurrence/no-fallback", source, "'y' is out of range", "-1", x=f32([1, 2]))
    source = "kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = (y[i - 1] ?? 0) + (y[i + 1] ?? x[i]) }"
    yield refused("recurrence/both-ways", source, r"case\.lc:1:", "earlier|later", x=f32([1, 2]))
    for name, real, n in ("f32", f32, 200), ("f64", f64, 7):
        body = f"h: {name}[2, {n}]; h[b, t] = a[b, t] * (h[b, t - 1] ?? 0) + x[b, t]; loss = sum[b, t](sin(h[b, t]))"
        inputs = {"a": rng.uniform(0, 1, (2, n)), "x": normal((2, n))}
        yield gradient(f"grad/recurrence-{name}", body, lambda a, x: np.sin(recur(a, x)).sum(), "ax", real, **inputs)


GROUPS = (element_loops, tensor_loops, recurrences)
