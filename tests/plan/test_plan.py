"""`--emit plan` tells another host all that it needs."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
from bare_opencl import Host

COMMAND = os.environ["LANECAST"]
CASES = Path(__file__).parent.parent / "golden" / "cases"


def run(file, sizes, *inputs):
    with tempfile.TemporaryDirectory() as folder:
        emit = [COMMAND, "compile", file, "--target", "portable-opencl", "--emit"]
        plan = json.loads(subprocess.check_output([*emit, "plan"]))
        subprocess.check_call([*emit, "opencl", "-o", f"{folder}/"])
        sources = {source.name: source.read_text() for source in Path(folder).iterdir()}
    return Host().run(plan, sources, sizes, inputs)


class Plan(unittest.TestCase):
    def test_scalars_and_sizes(self):
        x = np.arange(100, dtype=np.float32)
        [y] = run(CASES / "scale.lcir", {"N": 100}, x, np.float32(3))
        np.testing.assert_array_equal(y, 3 * x + 0.125)

    def test_order_and_scratch(self):
        x = np.arange(7, dtype=np.int32)
        [y] = run(CASES / "two_launches.lcir", {"N": 7}, x)
        np.testing.assert_array_equal(y, -x[::-1])

    def test_a_loop(self):
        x = np.arange(10, dtype=np.int32)
        [y] = run(CASES.parents[1] / "ir/version_2.lcir", {"N": 10}, x, np.int32(100))
        np.testing.assert_array_equal(y, 2 * x + 100 + x // 4 * 4)

    def test_a_large_table(self):
        table, at = np.arange(-500, 500) * 4099, np.array([999, 0, 501], np.int32)
        with tempfile.NamedTemporaryFile("w", suffix=".lc") as file:
            file.write(f"kernel k(at: i32[N]) -> (y: i32[N]) {{ w = {table.tolist()}  y[i] = w[at[i]] }}")
            file.flush()
            [y] = run(file.name, {"N": 3}, at)
        np.testing.assert_array_equal(y, table[at])

    def test_faults(self):
        table, at = np.arange(16, dtype=np.float32), np.arange(16, dtype=np.uint32)
        with self.assertRaisesRegex(ValueError, "a read of table is out of range"):
            run(CASES / "checked_gather.lcir", {"N": 15}, table[:15], at)

    def test_variants_of_a_scheduled_kernel(self):
        for rows, columns in [(3, 4096), (129, 37)]:
            x = np.random.default_rng(0).integers(-9, 9, (rows, columns)).astype(np.float32)
            [y] = run(CASES / "row_sum.lc", {"N": rows, "D": columns}, x)
            np.testing.assert_array_equal(y, x.sum(axis=1))
