"""Bindings, random inputs, exit statuses, `devices` and `bench`."""

import json
import os

import numpy as np
from command_case import APIS, AXPY, COPY, GRID, ROOT, CommandCase


class RandomInputs(CommandCase):
    def fill(self, line, count=300_000):
        self.write("k.lc", COPY)
        return self.output(f"k.lc M=1 N={count} {line} -d host")[0]

    def test_floats_are_normal(self):
        for name in "f16", "f32", "f64":
            x = self.fill(f"T={name} --random 1").astype("f8")
            moments = [x.mean(), x.var(), (x**4).mean() / 3, (x[1:] * x[:-1]).mean(), (abs(x) > 3).mean() / 0.027]
            np.testing.assert_allclose(moments, [0, 1, 1, 0, 0.1], atol=0.02)

    def test_they_depend_on_the_seed_and_the_place_alone(self):
        x = self.fill("T=f32 --random 1")
        self.assert_same(self.fill("T=f32 --random 1", 70_001), x[:70_001])
        self.assertLess((self.fill("T=f32 --random 2") == x).mean(), 0.001)

    def test_ranges_hold_low_and_stay_below_high(self):
        for line, values in [
            ("T=i64 --random 0", range(100)),
            ("T=bool --random 0", [False, True]),
            ("T=i8 x=random:-128:128", range(-128, 128)),
            (f"T=u64 x=random:{2**64 - 2}:{2**64}", [2**64 - 2, 2**64 - 1]),
            ("T=f16 x=random:2048:2052", [2048, 2050]),
            ("T=f32 x=random:16777216:16777220", [16777216, 16777218]),
        ]:
            self.assertEqual(np.unique(self.fill(line, 9999)).tolist(), list(values), line)


class Statuses(CommandCase):
    def test_wrong_usage(self):
        self.write("k.lc", AXPY)
        self.write("copy.lc", COPY)
        for line, word in [
            ("", "Usage"),
            ("launch k.lc", "'launch' is not devices, selftest"),
            ("run", "FILE"),
            ("run k.lc --fast", "--fast; see 'lanecast run --help'"),
            ("run k.lc --random N=4", "as in --random 0"),
            ("run k.lc z=z.npy", "is an output"),
            ("run k.lc x=[1,2.5]", "x=FILE.npy"),
            ("run k.lc alpha=+-2", "2.5"),
            ("run k.lc N=4 alpha=1", "'x'"),
            ("run k.lc N=4 --random 0", "'alpha'"),
            ("run k.lc alpha=1 --random 0", "'N'"),
            ("run k.lc n=4", "it has N, alpha, x, y"),
            ("run k.lc N = 4", "NAME=VALUE"),
            ("run k.lc N=4 N=5", "twice"),
            ("run k.lc N=4,096", "whole number"),
            ("run k.lc alpha=2,5", "2.5"),
            ("run k.lc x=3", "tensor"),
            ("run k.lc x=random:1", "LOW:HIGH"),
            ("run k.lc -k other", "axpy"),
            ("run k.lc --dynamic M", "no size 'M'"),
            ("run k.lc N=4 alpha=1 --random 0 -d vulkan:x:y", "vulkan:x:y"),
            ("run copy.lc M=1 N=1 --random 0", "'T'"),
            ("run copy.lc T=float", "f32"),
            ("run copy.lc M=1 N=1 T=u8 x=random:0:257 -d host", "u8"),
            ("run copy.lc M=1 N=1 T=f32 x=random:2:1 -d host", "below"),
            ("bench k.lc N=4 alpha=1 --set speed=11", "speed=11"),
            ("compile k.lc", "--emit"),
            ("compile k.lc --emit ir --target moon", "portable-opencl"),
            ("compile k.lc --emit opencl --target cpu-vulkan", "OpenCL C"),
            ("compile k.lc --emit opencl -d host", "host"),
        ]:
            self.assert_refused(line, 2, word)

    def test_a_fault_in_the_program_has_its_place_and_a_caret(self):
        self.write("k.lc", "kernel k(x: f32[N]) -> (y: f32[N]) {\n  y[i] = z[i]\n}\n")
        for line in ("check k.lc", "run k.lc N=1 --random 0 -o out", "compile k.lc --emit spirv -o out"):
            self.assertRegex(self.lanecast(line, 1).stderr, r"^k\.lc:2:10: error: .*\n.*z\[i\]\n.*\^")
        self.assert_refused("check none.lc", 1, "none.lc")

    def test_faults_in_the_data(self):
        self.write("k.lc", AXPY)
        self.write("x.npy", GRID[0])
        self.write("grid.npy", GRID)
        self.write("gather.lc", "kernel k(x: f32[N], at: i32[N]) -> (y: f32[N]) { y[i] = x[at[i]] }")
        self.assert_refused("run k.lc x=x.npy N=5 alpha=1 --random 0", 1, "N is 5", "4")
        self.assert_refused("run k.lc x=grid.npy alpha=1 --random 0", 1, "rank 2")
        self.assert_refused("run k.lc N=4 alpha=x.npy --random 0", 1, "one number")
        self.assert_refused("run k.lc N=-1 alpha=1 --random 0", 1, "negative")
        for device in *APIS, "host":
            self.assert_refused(f"run gather.lc x=x.npy at=random:4:5 -d {device} -o out", 1, "range")
            self.assert_refused(f"run k.lc N={2**45} alpha=1 --random 0 -d {device}", 1, f"{2**47} bytes", "limit")
            self.assert_refused(f"run k.lc N={2**62} alpha=1 --random 0 -d {device}", 1, "too large")

    def test_a_tensor_that_no_memory_could_hold_gets_no_code(self):
        self.write("k.lc", "kernel k<T>(x: T[A, B, C]) -> (y: f64[A, B, C]) { y[a, b, c] = f64(x[a, b, c]) }")
        for command in "explain", "compile --emit opencl", "compile --emit bundle":
            for sizes, tensor in (f"A={2**32} B={2**32}", "x: T"), (f"A={2**30} B={2**30} C=1", "y: f64"):
                self.assert_refused(f"{command} k.lc T=u8 {sizes}", 1, f"{tensor}[A, B, C] is too large")
        self.lanecast(f"compile k.lc --emit plan T=u8 A={2**32} B={2**32} C=0")

    def test_flags_that_change_nothing_say_so(self):
        self.write("k.lc", AXPY)
        self.assertIn("--lines has no effect", self.lanecast("compile k.lc --emit bundle --lines").stderr)
        self.assertEqual(self.lanecast("compile k.lc --emit spirv --lines").stderr, "")
        for flag in "--plain", "--dynamic N":
            done = self.lanecast(f"run k.lcb N=4 alpha=1 --random 0 -d vulkan {flag}")
            self.assertIn(f"{flag.split()[0]} has no effect on a bundle", done.stderr)

    def test_a_failed_check(self):
        """The interpreter's sine is not the device's to the last bit, and integers must be equal."""
        self.write(
            "k.lcir",
            """lcir 1
            kernel k(x: f32[N]) -> (y: u32[N]) workgroup(1) groups(N) {
              y[group_id.x] = bitcast(u32, sin(x[group_id.x]))
            }""",
        )
        self.assert_refused("run k.lcir N=999 --random 0 --check -o out", 1, "check failed", "interpreter gives")

    def test_tensors_that_only_fit_one_by_one(self):
        self.write("k.lc", AXPY)
        memory = json.loads(self.lanecast("devices --json").stdout)[-1]["memory_bytes"]
        self.assert_refused(f"run k.lc N={memory // 8} alpha=1 --random 0 -d host", 1, "together")

    def test_no_such_device(self):
        self.write("k.lc", AXPY)
        self.assert_refused("run k.lc N=1 alpha=1 --random 0 -d name=abacus", 3, "vulkan:0", "opencl:0")
        self.assert_refused("run k.lc N=1 alpha=1 --random 0", 3, env=os.environ | {"LANECAST_DEVICE": "opencl:9"})

    def test_output_that_cannot_be_written(self):
        with open("/dev/full", "w") as full:
            self.assert_refused("targets", 1, "cannot write", stdout=full)

    def test_notes_and_progress_that_cannot_be_shown_stop_nothing(self):
        self.write("k.lc", AXPY)
        self.write("x.npy", np.float64(GRID[0]))
        with open("/dev/full", "w") as full:
            self.lanecast("run k.lc x=x.npy y=x.npy alpha=1 -v -d vulkan -o out", stderr=full)
            self.lanecast("bench k.lc N=9 alpha=1 -d vulkan --json --tune --tune-seconds 0.1", stderr=full)
        self.assert_same(np.load(self.folder / "out/z.npy"), 2 * GRID[0])


class Reports(CommandCase):
    def test_help_has_examples(self):
        for command in "", "devices", "targets", "check", "run", "bench", "compile":
            self.assertRegex(self.lanecast(f"{command} --help").stdout, rf"Examples?:\n  lanecast {command}")

    def test_devices_are_ranked_and_one_is_selected(self):
        listed = json.loads(self.lanecast("devices --json").stdout)
        self.assertLessEqual({"vulkan:0", "opencl:0", "host"}, {device["id"] for device in listed})
        self.assertLessEqual({"id", "api", "type", "name", "uuid", "selected"}, set(listed[0]))
        self.assertEqual([device for device in listed if device["selected"]], listed[:1])
        self.assertRegex(self.lanecast("devices -d HOST").stdout, r"(?s)queues .*\(used\).*\n\* \d  host")

    def test_a_portability_driver_is_listed(self):
        driver = {"library_path": "libvulkan_lvp.so", "api_version": "1.3.0", "is_portability_driver": True}
        self.write("driver.json", json.dumps({"file_format_version": "1.0.1", "ICD": driver}))
        only_it = os.environ | {"VK_DRIVER_FILES": str(self.folder / "driver.json")}
        self.assertIn("llvmpipe", self.lanecast("devices -d vulkan", env=only_it).stdout)

    def test_run_shows_the_outputs(self):
        self.write("k.lc", COPY)
        self.write("x.npy", np.int32(GRID))
        self.assertIn("y: i32[3, 4] =\n[[0, 1, 2, 3],\n [4, 5", self.lanecast("run k.lc x=x.npy -d host").stdout)

    def test_a_second_start_compiles_nothing(self):
        self.write("k.lc", AXPY)
        cache = os.environ | {"LANECAST_CACHE_DIR": str(self.folder / "cache")}
        logs = [self.lanecast("run k.lc N=9 alpha=1 --random 0 -v", env=cache).stderr for _ in range(2)]
        self.assertEqual(["compiling" in log for log in logs], [True, False])

    def test_bench_checks_times_sweeps_and_tunes(self):
        line = f"bench {ROOT}/examples/softmax.lc N=64 D=256 --check --json"
        cache = os.environ | {"LANECAST_CACHE_DIR": str(self.folder / "cache")}
        for api in APIS:
            result = json.loads(self.lanecast(f"{line} -d {api}", env=cache).stdout)
            self.assertEqual((result["device"], result["checked"]), (f"{api}:0", True))
            self.assertEqual(result["launches"], len(result["launch_times"]))
            for key in "seconds", "compile_seconds", "driver_seconds":
                self.assertGreater(result[key], 0)

        name, value = next(iter(result["knobs"].items()))
        done = self.lanecast(f"{line} -d vulkan --sweep {name}={value},-7 --tune --tune-seconds 1", env=cache)
        result = json.loads(done.stdout)
        self.assertIn("100%", done.stderr)
        self.assertTrue(result["tuning"]["stored"])
        self.assertEqual([bool(trial["problem"]) for trial in result["sweep"]], [False, True])


class Tables(CommandCase):
    def test_large_ones_and_many_small_ones_stay_out_of_the_code(self):
        large, small = np.arange(40_000, dtype="f4") / 2, np.arange(6 * 50).reshape(6, 50) * 7 % 1000
        at = np.array([39_999, 0, 777, 20_001], "i4")
        self.write("at.npy", at)
        tables = "\n".join(f"t{n} = {table.tolist()}" for n, table in enumerate(small))
        total = " + ".join(f"t{n}[at[i] % 50]" for n in range(len(small)))
        body = f"w = {large.tolist()}\n{tables}\n y[i] = w[at[i]] + ({total})"
        self.write("k.lc", f"kernel k(at: i32[N]) -> (y: f32[N]) {{ {body} }}")
        self.assertLess(len(self.lanecast("compile k.lc N=4 --emit opencl").stdout), 8_000)
        self.lanecast("compile k.lc N=4 --emit ir -o k.lcir")
        self.lanecast("compile k.lc --target minimal --emit bundle")
        want = (large[at] + small[:, at % 50].sum(axis=0)).astype("f4")
        for line in "k.lc -d opencl", "k.lc -d vulkan --dynamic N", "k.lcir -d host", "k.lcb -d vulkan":
            self.assert_same(self.output(f"{line} at=at.npy"), want)
