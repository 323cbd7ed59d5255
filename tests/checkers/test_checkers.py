"""Runs generated kernels under Oclgrind and the Vulkan validation layers, and fails on any finding.

Both checkers only print, and leave the exit status alone.
"""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path


def gtest(tests):
    return [os.environ["CHECKED_KERNELS"], "--gtest_brief=1", f"--gtest_filter={tests}"]


def findings(command):
    """Runs the command, which must succeed, and gives whatever is printed that is not GoogleTest's."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "oclgrind.icd").write_text(os.environ["OCLGRIND_ICD"])
        checkers = {
            "LANECAST_CACHE_DIR": folder,
            "OCL_ICD_VENDORS": folder,
            "OCLGRIND_DATA_RACES": "1",
            "OCLGRIND_CHECK_API": "1",
            # Every access as it is written; and the optimiser makes intrinsics that Oclgrind lacks.
            "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
            "OCLGRIND_MAX_ERRORS": "10",
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
            # Newer layers honour that setting, but remark that it has another name now.
            "VK_LAYER_MESSAGE_ID_FILTER": "0x7f1922d7",
            "XDG_RUNTIME_DIR": folder,  # Mesa complains without one.
        }
        run = subprocess.run(command, env=os.environ | checkers, capture_output=True, text=True)
    output = run.stdout + run.stderr
    assert run.returncode == 0 and "[  PASSED  ] 0 tests" not in output, output
    own = ("Running main()", "[==========]", "[  PASSED  ]")
    return "\n".join(line for line in output.splitlines() if line and not line.startswith(own))


class Oclgrind(unittest.TestCase):
    def test_generated_kernels_are_clean(self):
        report = findings(gtest("OpenCl.*"))
        self.assertFalse(report, report)

    def test_a_planted_race_is_caught(self):
        self.assertIn("data race", findings(gtest("Planted.Race")))

    def test_a_planted_write_out_of_bounds_is_caught(self):
        self.assertIn("Invalid write", findings(gtest("Planted.WriteOutOfBounds")))


class Layers(unittest.TestCase):
    def test_generated_kernels_are_clean(self):
        report = findings(gtest("Vulkan.*"))
        self.assertFalse(report, report)

    def test_a_planted_missing_barrier_is_caught(self):
        self.assertIn("SYNC-HAZARD", findings([os.environ["PLANTED_HAZARD"]]))
