"""The commands that the examples and docs/command.md show."""

import os
import re
import shutil

import numpy as np
from command_case import GRID, ROOT, CommandCase

# Of the drivers that every test machine has, this one compiles quickest.
ON_VULKAN = os.environ | {"LANECAST_DEVICE": "vulkan"}


class Manual(CommandCase):
    def setUp(self):
        super().setUp()
        shutil.copytree(ROOT / "examples", self.folder / "examples")

    def test_each_example_passes_its_check(self):
        for path in sorted((ROOT / "examples").glob("*.lc")):
            with self.subTest(path.name):
                (line,) = re.findall(r"^#   lanecast (run .*--check)$", path.read_text(), re.MULTILINE)
                self.assertIn("check passed", self.lanecast(line, env=ON_VULKAN).stdout)

    def test_each_command_of_the_page_works(self):
        self.write("a.npy", GRID)
        self.write("b.npy", GRID.T)
        lines = re.findall(r"^\$ lanecast (.*)$", (ROOT / "docs/command.md").read_text(), re.MULTILINE)
        self.assertGreater(len(lines), 5)
        for line in lines:
            self.lanecast(line, env=ON_VULKAN)
        self.assert_same(np.load(self.folder / "results/c.npy"), GRID @ GRID.T)
