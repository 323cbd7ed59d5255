"""Packs the present build as a wheel, installs it outside the checkout, and runs the tests of installed/ there."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CMAKE = os.environ["CMAKE"]


class Wheel(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_command(self, *command, status=0):
        done = subprocess.run(
            command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900
        )
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def assert_needs_only_the_system(self, package):
        for file in package / "lanecast", package / "_native.abi3.so":
            for library, path in re.findall(r"(\S+) => (.*)", self.run_command("ldd", file)):
                if not path.startswith(str(package.parent)):
                    self.assertRegex(library, r"^lib(c|m|z|dl|pthread|gcc_s|stdc\+\+)\.so")

    def test_the_installed_package(self):
        python = self.folder / "venv/bin/python"
        pip = (python, "-m", "pip", "--quiet")
        build = os.environ["LANECAST_BUILD"]
        dist = Path(build, "tests/python/dist")  # It stays for .ci/pytorch.
        shutil.rmtree(dist, ignore_errors=True)
        self.run_command(sys.executable, ROOT / "python/make_wheel.py", build, dist, "--cmake", CMAKE)
        (wheel,) = dist.iterdir()
        self.assertRegex(wheel.name, r"-cp311-abi3-manylinux")

        self.run_command(sys.executable, "-m", "venv", "venv")
        self.run_command(*pip, "install", "--no-compile", "--only-binary", ":all:", wheel)
        self.assert_needs_only_the_system(next(self.folder.glob("venv/lib/*/site-packages/lanecast")))
        kernel = re.search(r"^kernel .*?^}\n", (ROOT / "README.md").read_text(), re.MULTILINE | re.DOTALL)[0]
        script = f"import lanecast, numpy; print(numpy.asarray(lanecast.compile({kernel!r})([[7, 7, 7, 7]])))"
        bare = ("env", "PATH=", "LANECAST_DEVICE=vulkan")  # PoCL itself needs a linker.
        self.assertIn("[[0.25 0.25 0.25 0.25]]", self.run_command(*bare, python, "-c", script))
        version = self.run_command(python, "-c", "import lanecast; print(lanecast.__version__)")
        self.assertIn(version.strip(), self.run_command(python.with_name("lanecast"), "--version"))

        self.run_command(*pip, "install", "--no-compile", "dask[array,distributed]", "pillow")
        print(self.run_command(python, "-m", "unittest", "discover", "-s", HERE / "installed"))
