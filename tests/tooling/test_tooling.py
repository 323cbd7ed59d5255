"""./dev, on a machine made of stand-ins, and the check of includes."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path


class Dev(InFolder):
    def setUp(self):
        super().setUp()
        self.log = self.write("log", "")
        self.write("project/dev", (ROOT / "dev").read_text())
        for tool in ("apt-get", "cmake", "ctest"):
            self.stand_in(f"bin/{tool}", f'echo {tool} "$@" >>{self.log}; echo noise')
        self.stand_in("bin/sudo", f'echo sudo >>{self.log}; "$@"')
        self.stand_in("bin/dpkg-query", 'case " $MISSING " in *" $4 "*) printf "rc ";; *) printf "ii ";; esac')
        self.stand_in("project/build/lanecast", 'echo "$PWD" "$#" "$@"; exit 3')
        for tool in ("cat", "dirname", "env", "nproc"):
            (self.folder / "bin" / tool).symlink_to(shutil.which(tool))

    def stand_in(self, name, script):
        self.write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)

    def dev(self, *arguments, missing=""):
        command = [shutil.which("bash"), "project/dev", *arguments]
        environment = {"PATH": f"{self.folder}/bin", "MISSING": missing}
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)

    def test_run_installs_only_what_is_missing_and_says_so(self):
        done = self.dev("run", "my kernel.lc", "N=4", missing="cmake pocl-opencl-icd oclgrind")
        self.assertIn("installing cmake pocl-opencl-icd\n", done.stderr)
        self.assertIn("--no-install-recommends cmake pocl-opencl-icd\n", self.log.read_text())
        self.assertEqual("sudo" in self.log.read_text(), os.geteuid() != 0)
        self.assertEqual((done.returncode, done.stdout), (3, f"{self.folder.resolve()} 3 run my kernel.lc N=4\n"))

    def test_a_machine_that_is_set_up_is_left_alone(self):
        self.assertEqual(self.dev("test", "-R", "golden").returncode, 0)
        self.assertNotIn("apt-get", self.log.read_text())
        self.assertRegex(self.log.read_text(), r"--preset default.*\n.*--build.*\nctest .* -R golden\n")

    def test_without_apt_it_points_to_cmake(self):
        (self.folder / "bin/apt-get").unlink()
        done = self.dev("build")
        self.assertEqual(done.returncode, 1)
        self.assertIn("cmake --preset default", done.stderr)


class Includes(InFolder):
    def test_only_what_the_table_allows_passes(self):
        for file, header, allowed in [
            ("src/schedule/a.cpp", '"ir/stmt.h"', True),
            ("src/runtime/a.cpp", "<vulkan/vulkan.h>", True),
            ("tools/a.cpp", '"lanecast/lanecast.h"', True),
            ("src/schedule/emit/nest/a.cpp", '"ir/stmt.h"', True),
            ("src/schedule/choose/a.cpp", '"schedule/terms/term.h"', True),
            ("src/schedule/choose/a.cpp", '"ir/stmt.h"', False),
            ("src/schedule/choose/a.cpp", '"schedule/emit/emit.h"', False),
            ("src/schedule/terms/a.cpp", '"schedule/graph/graph.h"', False),
            ("src/schedule/graph/a.cpp", '"schedule/schedule.h"', False),
            ("src/schedule/unlisted/a.cpp", '"support/fail.h"', False),
            ("src/runtime/a.cpp", '"ir/stmt.h"', False),
            ("src/runtime/a.cpp", "<ir/stmt.h>", False),
            ("src/runtime/a.cpp", '"../ir/stmt.h"', False),
            ("src/unlisted/a.cpp", '"support/fail.h"', False),
            ("tools/a.cpp", '"support/fail.h"', False),
            ("include/lanecast/a.h", "<fmt/core.h>", False),
        ]:
            self.write(file, f"#include {header}\n")
            check = [sys.executable, ROOT / ".ci/check_includes.py", file]
            done = subprocess.run(check, cwd=self.folder, capture_output=True, text=True)
            self.assertEqual(done.returncode == 0, allowed, (file, header))
            self.assertEqual(done.stderr.startswith(f"{file}:1: error: "), not allowed)
