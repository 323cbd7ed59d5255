"""The commands that the README, the examples and docs/command.md show."""

import json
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

    def test_the_readme_shows_the_kernel_that_its_command_runs(self):
        readme = (ROOT / "README.md").read_text()
        kernel = re.search(r"^kernel .*?^}\n", readme, re.MULTILINE | re.DOTALL)[0]
        # `./dev run` passes its arguments on, as tests/tooling shows.
        file, arguments = re.search(r"^\./dev run (\S+) (.*)$", readme, re.MULTILINE).groups()
        self.assertIn(kernel, (ROOT / file).read_text())
        self.assertIn("check passed", self.lanecast(f"run {file} {arguments}").stdout)

        sizes = " ".join(word for word in arguments.split() if "=" in word)
        for family in "portable", "cpu", "h100":
            plan = json.loads(self.lanecast(f"compile {file} {sizes} --target {family} --emit plan").stdout)
            self.assertEqual([len(variant["launches"]) for variant in plan["variants"]], [1], family)

    def test_each_example_passes_its_check(self):
        for path in sorted((ROOT / "examples").glob("*.lc*")):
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
