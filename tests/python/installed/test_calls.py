import pickle
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import lanecast
import ml_dtypes
import numpy as np
from numpy.testing import assert_array_equal

ROOT = Path(__file__).resolve().parents[3]
APIS = ("vulkan", "opencl", "host")
COPY = "kernel copy<T>(x: T[M, N]) -> (y: T[M, N]) { y[i, j] = x[i, j] }"
AXPY = "kernel axpy(x: f32[N], y: f32[N], a: f32 = 2) -> (z: f32[N]) { z[i] = a * x[i] + y[i] }"
PAIR = "kernel pair(x: f32[N]) -> (back: f32[N], total: f32) { back[i] = x[N - 1 - i]  total = sum[i](x[i]) }"
DTYPES = [
    *map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]),
    np.dtype(ml_dtypes.bfloat16),
]
X = np.arange(4, dtype=np.float32)


class Foreign:
    """Has DLPack and nothing else."""

    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


class OldForeign(Foreign):
    def __init__(self, values):
        super().__init__(values)
        self.__dlpack__ = lambda stream=None: values.__dlpack__()


class OnGpu:
    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, max_version, dl_device):
        return X[None].__dlpack__(max_version=max_version, dl_device=dl_device)


class Calls(unittest.TestCase):
    def check(self, tensor, expected):
        assert_array_equal(np.asarray(tensor), expected, strict=True)

    def test_the_manual(self):
        blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
        self.assertGreater(len(blocks), 5)
        exec("\n".join(blocks), {})

    def test_arrays_of_any_layout(self):
        a = np.arange(24, dtype=np.int32).reshape(4, 6)
        unaligned = np.frombuffer(b"\0" + a.tobytes(), np.int32, offset=1).reshape(4, 6)
        layouts = [a, a.T, a[::-1, ::2], a[:0], a[1:, 1:2], np.broadcast_to(a[0], (3, 6)), unaligned]
        for api in APIS:
            copy = lanecast.compile(COPY, device=api, dynamic=["M", "N"])
            self.assertEqual(copy(a).device.api, api)
            self.check(copy(a.astype(">i4")), a)
            for array in layouts:
                self.check(copy(array), array)
                self.check(copy(copy(Foreign(array))), array)

    def test_every_type(self):
        copy = lanecast.compile(COPY, device="host")
        for dtype in DTYPES:
            array = np.arange(6).reshape(2, 3).astype(dtype)
            self.check(copy(array.T), array.T)
            self.check(copy(Foreign(lanecast.Tensor(array))), array)
            self.check(pickle.loads(pickle.dumps(lanecast.Tensor(array))), array)

    def test_other_producers_and_consumers_of_dlpack(self):
        copy = lanecast.compile(COPY, device="host")
        self.check(copy(OldForeign(X[None])), X[None])
        self.check(np.from_dlpack(copy(OnGpu())), X[None])

    def test_inputs_by_name_and_as_numbers(self):
        axpy = lanecast.compile(AXPY, device="host")
        self.assertEqual((axpy.name, axpy.inputs, axpy.outputs), ("axpy", ("x", "y", "a"), ("z",)))
        self.check(axpy(y=X, x=[1, 1, 1, 1]), X + 2)
        for a in (3, 3.0, np.float16(3), np.int8(3), np.float64(3), np.array(3.0), lanecast.Tensor(3, "host")):
            self.check(axpy(X, X, a=a), 4 * X)
        fill = "kernel fill<T>(n: size, v: u64) -> (y: T[n]) { y[i] = T(v) }"
        fill = lanecast.compile(fill, device="host", types={"T": np.uint64})
        self.check(fill(2, 2**64 - 1), np.full(2, 2**64 - 1, np.uint64))
        self.check(fill(np.int64(1), True), np.ones(1, np.uint64))

    def test_names_match_in_any_unicode_form(self):
        source = (
            "kernel \u00e9<\u00c9>(caf\u00e9: f32[\u00d1], \u00b5: f32) -> (y: \u00c9) { y = caf\u00e9[0] + \u00b5 }"
        )
        kernel = lanecast.compile(source, "e\u0301", device="host", dynamic="N\u0303", types={"E\u0301": np.float64})
        self.assertEqual(float(kernel(**{"cafe\u0301": [1], "\u00b5": 2})), 3)
        self.assertEqual(float(eval("kernel(cafe\u0301=[1], \u00b5=3)")), 4)

    def test_lists_of_integers_keep_every_bit(self):
        def copied(name, values):
            copy = lanecast.compile(f"kernel k(x: {name}[N]) -> (y: {name}[N]) {{ y[i] = x[i] }}", device="host")
            return np.asarray(copy(values)).tolist()

        for name, values in [
            ("u64", [2**63 + 1, 1]),
            ("u64", [2**64 - 1, 0]),
            ("i64", [2**53 + 1, 1.0]),
            ("i8", [np.int64(-128), np.float32(2), np.True_]),
            ("bool", [0, True]),
            ("i32", []),
        ]:
            self.assertEqual(copied(name, values), values)
        for name, number in ("i64", 2**63), ("u8", -1), ("i32", 0.5), ("i32", np.nan), ("bool", 2):
            self.assertRaisesRegex(lanecast.DataError, f"{name} cannot hold {number}", copied, name, [0, number])

    def test_the_names_of_the_language_are_not_silently_taken_for_numpys(self):
        copy = "kernel k<T>() -> (y: T) { y = T(1) }"
        with self.assertWarnsRegex(RuntimeWarning, "int64.*'int8'") as caught:
            self.assertEqual(lanecast.compile(copy, device="host", types={"T": "i8"})().dtype, np.int64)
        self.assertEqual(caught.filename, __file__)
        self.assertRaisesRegex(lanecast.UsageError, "'float16'", lanecast.compile, copy, types={"T": "f16"})
        for name in "bool", "int8", "bfloat16":
            self.assertEqual(lanecast.compile(copy, device="host", types={"T": name})().dtype.name, name)

    def test_out(self):
        for api in APIS:
            pair = lanecast.compile(PAIR)
            tensor, total = lanecast.Tensor(X, api), np.zeros((), np.float32)
            self.assertIs(pair(tensor, out=(tensor, total))[0], tensor)
            self.check(tensor, X[::-1])
            self.assertEqual(total, 6)
        wide = np.zeros(8, ">f4")
        pair(tensor, out=(wide[::2], total))
        self.assertEqual(wide.tolist(), [0, 0, 1, 0, 2, 0, 3, 0])

    def test_mistakes(self):
        axpy, pair = (lanecast.compile(source, device="host") for source in (AXPY, PAIR))
        gather = lanecast.compile("kernel g(x: f32[N], at: u8[M]) -> (y: f32[M]) { y[i] = x[at[i]] }")
        data, usage, spare = lanecast.DataError, lanecast.UsageError, X.copy()
        mistakes = [
            (lanecast.ProgramError, "<string>:1:", lambda: lanecast.compile("kernel (")),
            (lanecast.ProgramError, "'w'", lambda: lanecast.compile(AXPY.replace("a * x", "a * w"))),
            (usage, "'x'.*mask", lambda: axpy(np.ma.masked_less(X, 2), X)),
            (usage, "'y'.*mask", lambda: axpy(X, [1, 2, 3, np.ma.masked])),
            (usage, "mask", lambda: axpy(X, X, out=np.ma.array(spare))),
            (usage, "mask", lambda: lanecast.Tensor([np.ma.array(X)])),
            (usage, "mask", lambda: lanecast.einsum("i", np.ma.array(X))),
            (data, "'x'.*1e\\+39 would become infinite", lambda: axpy([np.inf, 1e39, 0, 0], X)),
            (data, "'a'.*would become infinite", lambda: axpy(X, X, 1e39)),
            (data, "'a'.*would become infinite", lambda: axpy(X, X, np.array(1e39))),
            (lanecast.DeviceError, "nothing", lambda: lanecast.compile(AXPY, device="name=nothing")),
            (usage, "selector", lambda: lanecast.compile(AXPY, device=0)),
            (usage, "no size 'Rows'", lambda: lanecast.compile(AXPY, dynamic="Rows")),
            (usage, "no kernel 'k'", lambda: lanecast.compile(AXPY, "k")),
            (usage, "lanecast.load", lambda: lanecast.compile(Path("a.lc"))),
            (usage, "lanecast.load", lambda: lanecast.compile("kernels/a.lc")),
            (usage, "needs a value for 'y", lambda: axpy(X)),
            (usage, "takes 3 inputs", lambda: axpy(X, X, 1, 2)),
            (usage, "no input 'b'", lambda: axpy(X, X, b=1)),
            (usage, "two values", lambda: axpy(X, X, x=X)),
            (usage, "'y'.*complex", lambda: axpy(X, X * 1j)),
            (usage, "'a'", lambda: axpy(X, X, "1")),
            (usage, "is on vulkan", lambda: axpy(X, lanecast.Tensor(X, "vulkan"))),
            (usage, "read-only", lambda: axpy(X, X, out=np.broadcast_to(X, 4))),
            (usage, "not str", lambda: axpy(X, X, out="z")),
            (usage, "has 2 outputs", lambda: pair(X, out=spare)),
            (usage, "overlap", lambda: pair(X, out=(spare, spare[:1].reshape(())))),
            (usage, "emit is one of", lambda: axpy.source(emit="cuda")),
            (data, "got a tensor of f64", lambda: axpy(X, np.zeros(4))),
            (data, "N", lambda: axpy(X, X[:3])),
            (data, r"output 'z' is f32\[4\]", lambda: axpy(X, X, out=spare[:3])),
            (data, "u8 cannot hold 256", lambda: gather(X, [0, 256])),
            (data, "'x'", lambda: np.asarray(gather(X, [4]))),
            (data, "'x'", lambda: gather(X, [4], out=spare[:1])),
        ]
        for kind, message, mistake in mistakes:
            with self.subTest(message), self.assertRaisesRegex(kind, message) as caught:
                mistake()
            self.assertIsInstance(pickle.loads(pickle.dumps(caught.exception)), kind)
        self.check(spare, X)
        self.check(gather(X, [3]), X[3:])

    def test_files_and_the_command(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "axpy.lc").write_text(AXPY + "\r\n", encoding="utf-8-sig")
        command = [Path(sys.executable).with_name("lanecast"), "compile", "axpy.lc"]
        for form, file in (("ir", "axpy.lcir"), ("bundle", "axpy.lcb")):
            subprocess.run([*command, "--emit", form, "-o", file], cwd=folder, check=True)
        self.assertEqual(subprocess.run(command, capture_output=True).returncode, 2)
        pickles = [pickle.dumps(lanecast.load(file)) for file in folder.iterdir()]
        self.assertEqual(len(pickles), 3)
        for kept in pickles:
            self.check(pickle.loads(kept)(X, X), 3 * X)

    def test_a_pickle_of_version_1(self):
        kept = b"\x80\x03clanecast\nKernel\n)\x81(K\x01C$kernel k() -> (y: i32) { y = 6 * 7 }V<string>\nV\nVhost\n))tb."
        self.assertEqual(int(pickle.loads(kept)()), 42)
        elsewhere = pickle.loads(kept.replace(b"Vhost", b"Vname=nothing"))
        self.assertRaises(lanecast.DeviceError, pickle.loads(pickle.dumps(elsewhere)))

    def test_explain(self):
        axpy = lanecast.compile(AXPY, device="host", dynamic="N")
        explanation = axpy.explain(y=lanecast.Layout((4096,), np.float32))
        self.assertEqual((explanation["target"], explanation["sizes"]), ("portable-opencl", {"N": 4096}))
        self.assertIn(explanation["launches"][0]["name"], str(explanation))

    def test_source_follows_the_device(self):
        self.assertIn("OpEntryPoint", lanecast.compile(AXPY, device="vulkan").source())
        self.assertIn("kernel void", lanecast.compile(AXPY, device="opencl").source(X, X))
        self.assertIn("kernel void", lanecast.compile(AXPY, device="host").source())

    def test_the_types_are_shipped(self):
        shipped = {file.name for file in Path(lanecast.__file__).parent.iterdir()}
        self.assertLessEqual({"py.typed", "_native.pyi"}, shipped)
