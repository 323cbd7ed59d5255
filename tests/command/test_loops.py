"""What loops and recurrences compile to, their stored forms, and the examples that use them."""

import json

import numpy as np
from command_case import APIS, ROOT, CommandCase

SOURCE = """
kernel diffuse(x: f32[H, W], n: size) -> (y: f32[H, W]) {
  y = loop[t < n](v = x) { v'[i, j] = 0.5 * v[i, j] + 0.25 * ((v[i - 1, j] ?? 0) + (v[i, j + 1] ?? 0)) }
}
kernel wave(x: f32[N]) -> (y: f32[N]) {
  y = loop[t < 9](v = x, old = x) { v'[i] = (v[i - 1] ?? 0) + (v[i + 1] ?? 0) - old[i]; old' = v }
}
kernel layer(x: f32[N], w: f32[N, N]) -> (y: f32[N]) { y[n] = tanh(sum[c](w[n, c] * x[c])) }
kernel layers(x: f32[N], w: f32[L, N, N], log: f32[L, N]) -> (y: f32[N], log2: f32[L, N] = log) {
  y, log2 = loop[l < L](h = x, seen = log) { h' = layer(h, w[l]); seen'[l, n] = h'[n] for n }
}
kernel collatz(x: i64[N], limit: size) -> (y: i32[N]) {
  y[i] = loop[k < limit](n = 0, v = x[i]) while v != 1 { v' = where(v % 2 == 0, v // 2, 3 * v + 1); n' = n + 1 }
}
kernel decay(x: f32[B, T]) -> (y: f32[B, T]) { y[b, t] = 0.5 * (y[b, t - 1] ?? 0) + x[b, t] }
kernel state_space(x: f32[B, T], c: f32[T, N]) -> (y: f16[B, T]) {
  h: f32[B, T, N]
  h[b, t, n] = c[t, n] * (h[b, t - 1, n] ?? 0) + x[b, t]
  y[b, t] = sum[n](h[b, t, n] * c[t, n])
}
kernel together(x: i32[B, T], rounds: i32) -> (y: i32[B, T]) {
  y = loop[a < rounds](u = x) while max[b, t](u[b, t]) > 3 {
    digits[b, t] = loop[k < 32](n = 0, v = u[b, t]) while v > 0 { v' = v // 2; n' = n + 1 }
    u' = loop[c < 2](v = digits) { v'[b, t] = (v'[b, t + 1] ?? 0) % 2 + v[b, t] }
  }
}
"""


class Loops(CommandCase):
    def setUp(self):
        super().setUp()
        self.write("k.lc", SOURCE)

    def plan(self, line):
        return json.loads(self.lanecast(f"compile k.lc -k {line} --target h100-vulkan --emit plan").stdout)["variants"][
            0
        ]

    def body(self, plan):
        """The kernels that a step launches."""
        (loop,) = plan["loops"]
        return {launch["entry"] for launch in plan["launches"][loop["first"] : loop["end"]]}

    def test_a_body_is_compiled_once_and_its_state_is_swapped_without_a_wait(self):
        for steps in 50, 10**9 + 1:
            plan = self.plan(f"diffuse H=1024 W=1024 n={steps}")
            self.assertEqual(len(self.body(plan)), 1)
            self.assertLessEqual(len(plan["launches"]), 3)
            self.assertEqual([scratch["elements"] for scratch in plan["scratch"] if scratch["type"] == "f32"], [2**20])
            self.assertNotIn("progress", plan["loops"][0])

    def test_a_state_that_trails_another_needs_no_buffer(self):
        self.assertEqual(len(self.plan("wave N=1000000")["scratch"]), 1)

    def test_a_slice_is_read_and_a_state_is_updated_where_they_lie(self):
        plan = self.plan("layers N=2048 L=40")
        self.assertEqual(len(self.body(plan)), 2)
        self.assertLessEqual(sum(scratch["elements"] for scratch in plan["scratch"]), 2048)
        self.assertIn(1, [launch.get("initialises_output") for launch in plan["launches"]])
        self.assertIn("repeats   40 times", self.lanecast("explain k.lc -k layers N=2048 L=40 --target h100").stdout)

    def test_small_states_stay_in_one_launch(self):
        for line in "diffuse H=32 W=32 n=1000", "layers N=32 L=40":
            plan = self.plan(line)
            self.assertEqual([launch for launch in plan["launches"] if "initialises_output" not in launch][1:], [])
            self.assertFalse(plan.get("loops"))

    def test_a_long_loop_is_cut_into_launches(self):
        self.assertEqual(len(self.plan("collatz N=1000 limit=1000")["launches"]), 1)
        for line in "collatz N=1000 limit=100000000000", "diffuse H=32 W=32 n=100000000000":
            self.assertGreater(self.plan(line)["loops"][0]["count"], 1000)
        self.write("x.npy", np.array([1, 6, 27]))
        for api in APIS:
            self.assert_same(self.output(f"k.lc -k collatz x=x.npy limit={10**11} -d {api}"), np.int32([0, 8, 111]))

    def test_a_loop_that_a_driver_would_cut_short_is_right_or_an_error(self):
        self.write("k.lc", "kernel k(n: i32[N]) -> (y: u32[N]) { y[i] = loop[k < n[i]](s = u32(1)) { s' = s * 3 } }")
        self.write("n.npy", np.int32([5, 100000]))
        try:
            self.assert_same(self.output("k.lc n=n.npy -d vulkan"), np.uint32([243, pow(3, 100000, 2**32)]))
        except AssertionError as failure:
            self.assertIn("loop iterations that the driver", str(failure))

    def test_one_long_linear_row_fills_the_device(self):
        launches = self.plan(f"decay B=1 T={2**24}")["launches"]
        self.assertGreater(max(np.prod(launch["groups"]) for launch in launches), 100)

    def test_a_recurrence_that_one_map_reads_is_not_stored(self):
        for sizes in "B=16384 T=4096 N=16", "B=64 T=65536 N=2":
            self.assertLess(sum(scratch["elements"] for scratch in self.plan(f"state_space {sizes}")["scratch"]), 10**5)

    def test_bundles_and_kernel_ir_keep_loops(self):
        self.write("x.npy", np.random.default_rng(0).integers(0, 10**6, (3, 700), "i4"))
        want = self.output("k.lc x=x.npy rounds=3 -d host")
        self.lanecast("compile k.lc -k together --target minimal --emit bundle -o k.lcb")
        for api in APIS:
            self.assert_same(self.output(f"k.lcb x=x.npy rounds=3 -d {api}"), want)
        self.lanecast("compile k.lc -d vulkan --emit ir -o k.lcir")
        self.assertRegex((self.folder / "k.lcir").read_text(), r"(?s)\n( *)for step.*\n\1 +for step")
        self.lanecast("compile k.lcir -d vulkan --emit ir -o k.lcir")
        self.assert_same(self.output("k.lcir x=x.npy rounds=3 -d vulkan"), want)


class Examples(CommandCase):
    def test_conjugate_gradients_solve_their_system(self):
        f = np.random.default_rng(0).standard_normal((60, 70), "f4")
        self.write("f.npy", f)
        u = np.pad(self.output(f"{ROOT}/examples/conjugate_gradients.lc f=f.npy -d vulkan", "u"), 1)
        np.testing.assert_allclose(
            4 * u[1:-1, 1:-1] - u[:-2, 1:-1] - u[2:, 1:-1] - u[1:-1, :-2] - u[1:-1, 2:], f, atol=1e-3
        )
        self.assertLess(np.load(self.folder / "out/steps.npy"), 4 * 130)

    def test_the_mandelbrot_set_is_black_and_has_its_area(self):
        picture = self.output(f"{ROOT}/examples/mandelbrot.lc H=300 W=400 -d vulkan", "rgb")
        self.assertAlmostEqual((picture == 0).all(2).mean() * 3.2 * 2.4, 1.51, delta=0.05)
