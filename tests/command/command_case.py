"""Runs the command in a folder of the test's own."""

import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

LANECAST = str(Path(os.environ["LANECAST"]).resolve())
ROOT = Path(__file__).resolve().parents[2]
APIS = ("opencl", "vulkan")

COPY = "kernel k<T>(x: T[M, N]) -> (y: T[M, N]) { y[i, j] = x[i, j] }"
AXPY = "kernel axpy(x: f32[N], y: f32[N], alpha: f32) -> (z: f32[N]) { z[i] = alpha * x[i] + y[i] }"
GRID = np.arange(12, dtype="f4").reshape(3, 4)


class CommandCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, contents):
        path = self.folder / name
        if isinstance(contents, np.ndarray | np.generic):
            np.save(path, contents)
        else:
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)

    def lanecast(self, line, status=0, **options):
        command = [LANECAST, *shlex.split(line)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        done = subprocess.run(command, cwd=self.folder, text=True, timeout=120, check=False, **options)
        self.assertEqual(done.returncode, status, f"lanecast {line}\n{done.stderr}")
        return done

    def output(self, line, name="y"):
        self.lanecast(f"run {line} -o out")
        return np.load(self.folder / "out" / f"{name}.npy")

    def assert_same(self, got, want):
        np.testing.assert_array_equal(got, want, strict=True)

    def assert_refused(self, line, status, *words, **options):
        """The command fails, says why, and leaves no file."""
        before = self.files()
        done = self.lanecast(line, status, **options)
        for word in words:
            self.assertIn(word, done.stderr, line)
        self.assertEqual(self.files(), before, line)

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
