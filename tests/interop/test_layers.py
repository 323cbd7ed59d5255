"""Runs what shares an application's Vulkan device, and the runtime's queues, under the validation layers."""

import os
import subprocess
import tempfile
import unittest


class Layers(unittest.TestCase):
    def run_checked(self, *command):
        layers = {
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
            "VK_LAYER_MESSAGE_ID_FILTER": "0x7f1922d7",  # Newer layers remark that the last has another name now.
            "VK_LOADER_DEBUG": "layer",
            "XDG_RUNTIME_DIR": self.enterContext(tempfile.TemporaryDirectory()),
        }
        done = subprocess.run(command, env=os.environ | layers, capture_output=True, text=True, timeout=120)
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertRegex(done.stderr, "device layer.*VK_LAYER_KHRONOS_validation")
        self.assertNotRegex(done.stdout, "VUID|SYNC-|Validation")
        return done.stdout

    def test_the_example(self):
        self.assertRegex(self.run_checked(os.environ["VULKAN_FILTER"]), "^2 3 3 3 3 2 on")

    def test_replays_and_transfers(self):
        tests = ":".join(f"*.{name}*/vulkan*" for name in ("Repeated", "TransfersNeed", "ReadsWhat"))
        self.assertIn("[  PASSED  ] 6 tests", self.run_checked(os.environ["RUNTIME_TEST"], f"--gtest_filter={tests}"))

    def test_the_tests(self):
        self.assertIn(
            "[       OK ] OwnVulkan.",
            self.run_checked(os.environ["INTEROP_TEST"], "--gtest_filter=OwnVulkan.*:External.*"),
        )
