"""Packs the present build as a wheel, installs it outside the checkout, and runs the tests of installed/ there."""

import os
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

    def test_the_installed_package(self):
        prefix, python = self.folder / "prefix", self.folder / "venv/bin/python"
        pip = (python, "-m", "pip", "--quiet")
        self.run_command(CMAKE, "--install", os.environ["LANECAST_BUILD"], "--strip", "--prefix", prefix)
        self.run_command(sys.executable, "-m", "venv", "venv")
        settings = (f"cmake.define.lanecast_ROOT={prefix}", "cmake.build-type=Debug")
        self.run_command(*pip, "wheel", "--no-deps", ROOT, *(f"--config-settings={setting}" for setting in settings))
        prefix.rename(self.folder / "gone")

        self.run_command(*pip, "install", "--no-compile", *self.folder.glob("lanecast-*.whl"))
        version = self.run_command(python, "-c", "import lanecast; print(lanecast.__version__)")
        self.assertIn(version.strip(), self.run_command(python.with_name("lanecast"), "--version"))

        self.run_command(*pip, "install", "--no-compile", "dask[array,distributed]", "pillow")
        print(self.run_command(python, "-m", "unittest", "discover", "-s", HERE / "installed"))
