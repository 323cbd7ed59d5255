import json
import os

from command_case import AXPY, CommandCase


class Explain(CommandCase):
    def setUp(self):
        super().setUp()
        self.write("k.lc", AXPY)

    def test_it_needs_no_device_and_takes_the_values_of_dynamic_sizes(self):
        bare = os.environ | {"OCL_ICD_VENDORS": str(self.folder), "VK_DRIVER_FILES": "none.json"}
        for flags in "", "--dynamic N":
            done = self.lanecast(f"explain k.lc N=4096 {flags} --target h100-vulkan --json", env=bare)
            found = json.loads(done.stdout)
            self.assertEqual((found["target"], found["launches"][0]["stores"][0]["shape"]), ("h100-vulkan", [4096]))
        self.assertIn(found["launches"][0]["name"], self.lanecast("explain k.lc N=4096 -d opencl").stdout)

    def test_what_has_no_schedule_is_refused(self):
        self.lanecast("compile k.lc --emit ir -o k.lcir")
        self.assert_refused("explain k.lcir", 2, "kernel IR")
        self.assert_refused("explain k.lc -d host", 2, "host")
        self.assert_refused("explain k.lc --target cpu -d opencl", 2, "one --target or one -d")
