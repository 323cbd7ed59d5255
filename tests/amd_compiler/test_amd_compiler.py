"""What AMD's compiler in Mesa makes of the benchmark's programs, for cards that need not be there."""

import os
import platform
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from programs import basics, layouts

CARDS = ("navi21", "gfx1100")
PRODUCTS = ("matmul", "matrix-unit")
MOST_SPILLED_REGISTERS = 8
MULTIPLY_ADD = r"\bv_(dual_)?(fma|mac|mad|dot|wmma|pk_fma)\w*"


def build(card, source, kernel, sizes):
    """Each launch's assembly and statistics."""
    environment = os.environ | {
        "VK_DRIVER_FILES": f"/usr/share/vulkan/icd.d/radeon_icd.{platform.machine()}.json",
        "RADV_FORCE_FAMILY": card,
        "RADV_DEBUG": "shaders,shaderstats,nocache",
    }
    command = [os.environ["BUILD_PIPELINES"], source, kernel, *(f"{name}={size}" for name, size in sizes.items())]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode or card.upper() not in done.stderr:
        raise AssertionError(f"RADV did not build {kernel} for {card}: {done.stderr[-500:]}")
    return [launch[launch.index("disasm:") :] for launch in re.split(r"^== .*$", done.stderr, flags=re.M)[1:]]


def count(pattern, launches):
    return sum(len(re.findall(pattern, launch)) for launch in launches)


class AmdCompiler(unittest.TestCase):
    def test_nothing_spills_and_products_are_fused(self):
        for card in CARDS:
            for work in basics.WORKLOADS + layouts.WORKLOADS:
                with self.subTest(card=card, kernel=work.kernel, sizes=work.sizes()):
                    launches = build(card, work.source, work.kernel, work.sizes())
                    spilled = max(int(re.search(r"Spilled VGPRs: (\d+)", launch)[1]) for launch in launches)
                    self.assertLessEqual(spilled, MOST_SPILLED_REGISTERS)
                    if work.family in PRODUCTS:
                        self.assertGreater(count(MULTIPLY_ADD, launches), count(r"\bv_(dual_)?mul_f32", launches))

    def test_aligned_products_keep_two_waves_on_each_simd_of_a_vega(self):
        for work in basics.WORKLOADS:
            if work.family in PRODUCTS and all(int(size) % 8 == 0 for size in work.sizes().values()):
                tiles = max(build("vega10", work.source, work.kernel, work.sizes()), key=len)
                self.assertGreaterEqual(int(re.search(r"Subgroups per SIMD: (\d+)", tiles)[1]), 2, work.kernel)

    def test_halves_are_converted_by_instructions(self):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "add.lc")
            source.write_text("kernel add(a: f16[N], b: f16[N]) -> (y: f16[N]) { y[i] = a[i] + b[i] }")
            for card in CARDS:
                launches = build(card, source, "add", {"N": 1 << 20})
                self.assertLess(count(r"\n\s+[vs]_\w+", launches), 100, card)
