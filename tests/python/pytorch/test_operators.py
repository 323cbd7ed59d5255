"""Needs PyTorch and the installed package. TORCH_DEVICE=cuda runs the same tests on a GPU."""

import os
import re
import subprocess
import sys
import unittest
import unittest.mock
from pathlib import Path

import lanecast
import torch

DEVICE = os.environ.get("TORCH_DEVICE", "cpu")

NORM = """
kernel norm<T>(x: T[N, D], gain: T[D], eps: f64 = 1e-5) -> (y: T[N, D]) {
  scale[n] = rsqrt(mean[d](x[n, d] * x[n, d]) + eps)
  y[n, d] = T(x[n, d] * scale[n] * gain[d])
}"""
POOL = """
kernel pool(x: f64[N], pick: i32[K], stride: size) -> (y: f64[(N - 1) // stride + 1], top: i32, total: f64) {
  y[i] = x[i * stride] * x[i * stride]
  top = max[k](pick[k])
  total = sum[k](x[pick[k]] * x[pick[k]])
}"""
TWICE = "kernel twice<T>(x: T[N]) -> (y: T[N]) { y[i] = T(x[i] + x[i]) }"


def operator(source, **options):
    return lanecast.torch.op(lanecast.compile(source), **options)


def values(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, device=DEVICE, requires_grad=True)


def norm(x, gain, eps=1e-5):
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + eps) * gain


def picks(*numbers):
    return torch.tensor(numbers, dtype=torch.int32, device=DEVICE)


class Operators(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def test_values_for_any_strides_and_keywords(self):
        x, gain = values(5, 3).T, values(5)
        torch.testing.assert_close(operator(NORM)(x, gain), norm(x, gain))
        torch.testing.assert_close(operator(NORM)(x, eps=0.5, gain=gain), norm(x, gain, 0.5))

    def test_types_and_empty_tensors(self):
        for dtype in torch.bfloat16, torch.float16, torch.int64, torch.uint8:
            x = torch.arange(7, device=DEVICE).to(dtype)
            torch.testing.assert_close(operator(TWICE)(x), x + x)
        self.assertEqual(operator(TWICE)(values(0)).shape, (0,))

    def test_results_and_their_views_are_inputs(self):
        twice, x = operator(TWICE), values(12, dtype=torch.float32)
        y = twice(x)
        torch.testing.assert_close(twice(y[5:] + 1), 4 * x[5:] + 2)
        torch.testing.assert_close(twice(y[5:]), 4 * x[5:])
        torch.testing.assert_close(twice(lanecast.torch.share(x)), y)

    def test_opcheck(self):
        for result in (
            torch.library.opcheck(operator(NORM), (values(3, 5), values(5))),
            torch.library.opcheck(operator(POOL), (values(7), picks(1, 1, 4), 2)),
        ):
            self.assertEqual(set(result.values()), {"SUCCESS"})

    def test_first_and_second_gradients(self):
        inputs = values(3, 5), values(5)
        self.assertTrue(torch.autograd.gradcheck(operator(NORM), inputs))
        self.assertTrue(torch.autograd.gradgradcheck(operator(NORM), inputs))
        self.assertTrue(torch.autograd.gradcheck(lambda x: operator(POOL)(x, picks(1, 1, 4), 2)[::2], values(7)))

    def test_a_scalar_that_is_a_tensor_has_a_gradient(self):
        eps = torch.tensor(0.3, dtype=torch.float64, device=DEVICE, requires_grad=True)
        self.assertTrue(
            torch.autograd.gradcheck(operator(NORM, tensor_scalars=["eps"]), (values(3, 5), values(5), eps))
        )

    def test_any_other_scalar_refuses_to_drop_a_gradient(self):
        with self.assertRaisesRegex(RuntimeError, "'eps'"):
            operator(NORM)(values(3, 5), values(5), values())

    def test_torch_compile(self):
        ours, x, gain = operator(NORM), values(3, 5), values(5)
        loss = torch.compile(lambda x, gain: ours(x + 1, gain).sum(), fullgraph=True)(x, gain)
        expected = norm(x + 1, gain).sum()
        torch.testing.assert_close(loss, expected)
        torch.testing.assert_close(torch.autograd.grad(loss, (x, gain)), torch.autograd.grad(expected, (x, gain)))

    def test_one_graph_serves_every_size(self):
        pool, graphs = operator(POOL), []
        traced = torch.compile(
            lambda x, pick: pool(x, pick, 2)[0], backend=lambda graph, _: graphs.append(graph) or graph, dynamic=True
        )
        for count in 7, 10:
            x = values(count)
            torch.testing.assert_close(traced(x, picks(1, 1, 4)), x[::2] ** 2)
        self.assertEqual(len(graphs), 1)

    def test_mistakes(self):
        with self.assertRaisesRegex(lanecast.DataError, "out of range"):
            operator(POOL)(values(7), picks(1, 7, 4), 2)
        self.assertEqual(int(operator(POOL)(values(7), picks(1, 6, 4), 2)[1]), 6)
        with self.assertRaisesRegex(lanecast.DataError, "gain"):
            operator(NORM)(values(3, 5), values(4))
        with self.assertRaisesRegex(lanecast.UsageError, "no scalar 'x'; it has eps"):
            operator(NORM, tensor_scalars="x")

    def test_names_that_a_schema_cannot_hold(self):
        scaled = operator("kernel σ(λ: f64[N], in: f64, input0: f64 = 1) -> (y: f64[N]) { y[i] = λ[i] * in + input0 }")
        x = values(3)
        torch.testing.assert_close(scaled(x, 2.0), 2 * x + 1)

    def test_cpu_tensors_are_not_copied(self):
        x, seen = torch.ones(16), []
        call = lanecast.Kernel.__call__

        def watched(kernel, tensor):
            seen.extend([lanecast.from_dlpack(tensor, device=kernel.device, copy=False), call(kernel, tensor)])
            return seen[-1]

        with unittest.mock.patch.object(lanecast.Kernel, "__call__", watched):
            y = lanecast.torch.op(lanecast.compile(TWICE, device="cpu,host"))(x)
        self.assertEqual([torch.from_dlpack(each).data_ptr() for each in seen], [x.data_ptr(), y.data_ptr()])

    def test_the_manual(self):
        page = (Path(__file__).resolve().parents[3] / "docs/pytorch.md").read_text()
        (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
        exec(example, {})

    def test_pytorch_is_optional(self):
        script = "import lanecast, sys; assert 'torch' not in sys.modules"
        self.assertEqual(subprocess.run([sys.executable, "-c", script], check=False).returncode, 0)
