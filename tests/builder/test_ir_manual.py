"""The examples of docs/kernel-ir.md."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
from command_case import APIS, LANECAST, ROOT, CommandCase

PAGE = (ROOT / "docs/kernel-ir.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


class Manual(CommandCase):
    def setUp(self):
        super().setUp()
        self.write("scale.lcir", blocks("lcir")[0])

    def test_the_commands_work(self):
        shutil.copy(ROOT / "examples/softmax.lc", self.folder)
        lines = re.findall(r"^\| `lanecast (.*?)`", PAGE, re.MULTILINE)
        self.assertGreater(len(lines), 5)
        for line in lines:
            self.lanecast(line)

    def test_the_program_adds_up(self):
        self.write("total.lcir", blocks("lcir")[1])
        self.write("x.npy", np.arange(100, dtype="i4"))
        for device in (*APIS, "host"):
            self.assertEqual(self.output(f"total.lcir x=x.npy -d {device}"), 4950)

    def test_what_the_scheduler_and_the_passes_print_reads_back(self):
        kernel = f"{ROOT}/examples/softmax.lc"
        scheduled = self.lanecast(f"compile {kernel} --emit ir").stdout
        self.write("scheduled.lcir", scheduled)
        self.assertEqual(self.lanecast("compile scheduled.lcir --emit ir").stdout, scheduled)
        passes = self.lanecast("compile scale.lcir --target minimal-vulkan --emit plan --print-passes").stderr
        self.write("legal.lcir", re.split(r"^# after .*\n", passes, flags=re.MULTILINE)[-1])
        self.write("x.npy", np.arange(3, dtype="f4"))
        self.assert_same(self.output("legal.lcir x=x.npy -d host"), np.array([0, 2, 4], "f4"))

    def test_a_golden_holds_until_the_kernel_changes(self):
        keep, compare = blocks("sh")[0].splitlines()
        path = f"{Path(LANECAST).parent}:{os.environ['PATH']}"

        def shell(line):
            environment = os.environ | {"PATH": path}
            return subprocess.run(line, shell=True, cwd=self.folder, env=environment, capture_output=True, text=True)

        self.assertEqual((shell(keep).returncode, shell(compare).returncode), (0, 0))
        self.write("scale.lcir", blocks("lcir")[0].replace("a * x", "a + x"))
        self.assertRegex(shell(compare).stdout, r"\n\+ +y\[i\] = a \+ ")

    def test_the_builder_needs_only_its_own_library(self):
        self.write("build.cpp", blocks("cpp")[0])
        library = Path(os.environ["LANECAST_IR_LIBRARY"])
        compiler = [os.environ["CXX"], *shlex.split(os.environ["CXXFLAGS"]), "-std=c++20", f"-I{ROOT}/include"]
        subprocess.run([*compiler, "build.cpp", library, f"-Wl,-rpath,{library.parent}"], cwd=self.folder, check=True)
        printed = subprocess.check_output(self.folder / "a.out", text=True)
        self.assertIn("kernel void scale_kernel(", printed)
        self.assertIn('"entry": "scale_kernel"', printed)
