"""`compile`, with every form, and what runs its output."""

import json
import os
import re

import numpy as np
from command_case import APIS, AXPY, COPY, GRID, ROOT, CommandCase

TWO_STEPS = "kernel k(x: f32[M, N]) -> (y: f32[M, N]) { y[i, j] = x[i, j] - sum[a, b](x[a, b]) }"
NO_DRIVERS = os.environ | {"VK_DRIVER_FILES": "/nonexistent", "OCL_ICD_VENDORS": "/nonexistent"}


class Compiling(CommandCase):
    def setUp(self):
        super().setUp()
        self.write("k.lc", TWO_STEPS)
        self.write("x.npy", GRID)

    def test_a_bundle_of_two_dynamic_kernels_for_two_families_is_small(self):
        self.write("two.lc", "".join((ROOT / "examples" / name).read_text() for name in ("attention.lc", "matmul.lc")))
        self.lanecast("compile two.lc --target portable,h100 --emit bundle")
        self.assertLess((self.folder / "two.lcb").stat().st_size, 1_000_000)

    def test_every_target_gives_valid_code_with_no_device(self):
        for line in self.lanecast("targets").stdout.splitlines():
            target = line.split()[0]
            form = "opencl" if target.endswith("opencl") else "spirv-asm"
            done = self.lanecast(f"compile k.lc M=9 N=99 --target {target} --emit {form} --validate", env=NO_DRIVERS)
            self.assertIn("kernel " if form == "opencl" else "OpEntryPoint", done.stdout)

    def test_code_has_the_statements_names_and_lines(self):
        softmax = f"compile {ROOT / 'examples/softmax.lc'} N=64 D=512"
        code = self.lanecast(f"{softmax} --emit opencl").stdout
        self.assertIn("// top[n] = max[d](x[n, d])\n// e[n, d] = exp(x[n, d] - top[n])\n", code)
        for name in "top", "e", "total":
            self.assertRegex(code, rf"const float\d* {name} = ")
        self.assertNotIn("OpLine", self.lanecast(f"{softmax} --emit spirv-asm").stdout)
        assembly = self.lanecast(f"{softmax} --emit spirv-asm --lines").stdout
        self.assertIn('"total"', assembly)
        self.assertEqual(len(set(re.findall(r"OpLine \S+ (\d+)", assembly))), 4)

        self.write("k.lc", "kernel k(x: f32[N]) -> (y: f32[N]) {\n  y[i] = x[i]  # one \\\n    + 1 }")
        self.assertIn("// y[i] = x[i] + 1\n", self.lanecast("compile k.lc N=4 --emit opencl").stdout)

    def test_a_long_chain_is_cut(self):
        steps = "\n".join(f"t{n + 1}[i] = max(t{n}[i], -1) + 1" for n in range(3000))
        self.write("k.lc", f"kernel k(t0: f32[N]) -> (y: f32[N]) {{ {steps} y[i] = t3000[i] }}")
        self.write("x.npy", np.arange(8, dtype="f4"))
        plan = json.loads(self.lanecast("explain k.lc N=8 --json").stdout)
        self.assertGreater(len(plan["launches"]), 6)
        self.assert_same(self.output("k.lc t0=x.npy -d vulkan"), np.arange(3000, 3008, dtype="f4"))

    def test_the_plan_names_the_files_of_its_launches(self):
        for api, form in ("opencl", "opencl"), ("vulkan", "spirv"):
            plan = json.loads(self.lanecast(f"compile k.lc N=4 --target portable-{api} --emit plan").stdout)
            self.assertEqual((plan["api"], plan["sizes"], plan["inputs"][0]["shape"]), (api, ["M"], ["M", 4]))
            self.lanecast(f"compile k.lc N=4 --emit {form} -o {api}/")
            named = {launch["file"] for variant in plan["variants"] for launch in variant["launches"]}
            self.assertEqual(named, {file.name for file in (self.folder / api).iterdir()})

    def test_text_goes_to_a_file_as_to_standard_output(self):
        self.lanecast("compile k.lc x=x.npy --emit opencl -o k.cl")
        self.assertEqual((self.folder / "k.cl").read_text(), self.lanecast("compile k.lc M=3 N=4 --emit opencl").stdout)

    def test_a_knob_that_is_not_offered_is_named_and_changes_nothing(self):
        for form in "opencl", "bundle":
            usual = self.lanecast(f"compile k.lc M=3 N=4 --emit {form}")
            done = self.lanecast(f"compile k.lc M=3 N=4 --emit {form} --set speed=11")
            self.assertIn("the schedule does not offer speed=11", done.stderr)
            self.assertEqual((usual.stderr, usual.stdout), ("", done.stdout))

    def test_a_kernel_with_no_launch_gives_an_empty_folder(self):
        self.write("k.lc", COPY)
        for form, folder in ("spirv", "modules"), ("opencl", "programs/"):
            self.lanecast(f"compile k.lc T=f32 M=0 N=4 --emit {form} -o {folder}")
            self.assertEqual(list((self.folder / folder).iterdir()), [])

    def test_the_source_is_not_replaced(self):
        for form in "ir", "opencl", "bundle":
            self.assert_refused(f"compile k.lc --emit {form} -o ./k.lc", 2, "replace the source")
        self.lanecast("compile k.lc M=3 N=4 --emit ir -o k.lcir")
        self.lanecast("compile k.lcir --emit ir -o k.lcir")

    def test_emitted_ir_runs(self):
        self.lanecast("compile k.lc N=4 --emit ir -o k.lcir")
        self.lanecast("check k.lcir")
        for device in *APIS, "host":
            self.assert_same(self.output(f"k.lcir x=x.npy --check -d {device}"), GRID - 66)

    def test_the_ir_is_shown_after_each_pass(self):
        done = self.lanecast("compile k.lc M=3 N=4 --emit opencl --print-passes")
        self.assertRegex(done.stderr, r"(?s)^# after schedule\nlcir 1.*# after cast_to\nlcir 1")

    def test_a_bundle_holds_the_kernels_of_a_file(self):
        self.write("k.lc", f"{COPY.replace('k<', 'copy<')}\n{AXPY}\n{TWO_STEPS}")
        self.assertIn("'copy' is left out", self.lanecast("compile k.lc --emit bundle -o k.lcb").stderr)
        self.write("row.npy", GRID[1])
        for api in APIS:
            self.assert_same(self.output(f"k.lcb x=x.npy -d {api}"), GRID - 66)
        self.assert_same(self.output("k.lcb -k axpy x=row.npy y=row.npy alpha=2", "z"), 3 * GRID[1])
        self.assertGreater(json.loads(self.lanecast("bench k.lcb M=3 N=4 --json").stdout)["seconds"], 0)
        self.assert_refused("run k.lcb x=x.npy -d host", 3, "bundle")
        self.write("k.lcb", (self.folder / "k.lcb").read_bytes()[:-1])
        self.assert_refused("run k.lcb x=x.npy", 1, "k.lcb is damaged")

    def test_a_bundle_keeps_the_sizes_and_types_that_were_bound(self):
        self.write("k.lc", COPY)
        self.lanecast("compile k.lc x=x.npy --dynamic M -d opencl --emit bundle -o k.lcb")
        self.write("x.npy", np.tile(GRID, (2, 1)))
        self.assert_same(self.output("k.lcb x=x.npy"), np.tile(GRID, (2, 1)))
        self.assertEqual(self.output("k.lcb M=7 --random 0").shape, (7, 4))
        self.assert_refused("run k.lcb T=f32 M=3 N=5 --random 0", 1, "N=5", "N=4")

    def test_a_bundle_refuses_files_that_disagree(self):
        self.write("k.lc", "kernel k<T>(x: T[N], y: T[N]) -> (z: T[N]) { z[i] = x[i] + y[i] }")
        self.write("row.npy", GRID[0])
        self.write("whole.npy", np.int32(GRID[0]))
        for bindings, words in [
            ("x=row.npy N=9", "N is 9, but 4 from 'x'"),
            ("x=row.npy y=whole.npy", "T is f32, but i32 from 'y'"),
        ]:
            self.assert_refused(f"compile k.lc {bindings} --emit bundle", 1, words)
        self.assertIn("binds no size", self.lanecast("compile k.lc x=x.npy --emit bundle").stderr)
        self.assert_same(self.output("k.lcb x=row.npy y=row.npy -d vulkan", "z"), 2 * GRID[0])

    def test_a_bundle_goes_into_a_folder_and_says_that_it_drops_a_scalar(self):
        self.write("k.lc", AXPY)
        self.assertIn("give 'alpha'", self.lanecast("compile k.lc N=4 alpha=5 --emit bundle -o made/").stderr)
        self.write("row.npy", GRID[1])
        self.assert_same(self.output("made/k.lcb x=row.npy y=row.npy alpha=2 -d vulkan", "z"), 3 * GRID[1])

    def test_without_drivers_the_host_runs_it_and_warns(self):
        done = self.lanecast("run k.lc x=x.npy", env=NO_DRIVERS)
        self.assertIn("on host", done.stdout)
        self.assertIn("warning", done.stderr)
