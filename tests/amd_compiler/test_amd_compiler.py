"""What AMD's compiler in Mesa makes of the benchmark's programs, for cards that need not be there."""

import os
import platform
import re
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

from programs import WORKLOADS, basics

CARDS = ("navi21", "gfx1100")
PRODUCTS = ("matmul", "matrix-unit")
MOST_SPILLED_REGISTERS = 8


@dataclass
class Launch:
    name: str
    kind: str
    report: str

    def figure(self, name):
        return int(re.search(rf"^{name}: (\d+)", self.report, re.M)[1])

    def count(self, instruction):
        return len(re.findall(rf"\bv_(?:dual_)?(?:{instruction})", self.report.partition("disasm:")[2]))


def job(work):
    return f'"{work.source}" {work.kernel} ' + " ".join(f"{name}={size}" for name, size in work.sizes().items())


def build(card, jobs):
    """The launches of each job. One process serves them all, since the driver takes longer to start than to compile."""
    environment = os.environ | {
        "VK_DRIVER_FILES": f"/usr/share/vulkan/icd.d/radeon_icd.{platform.machine()}.json",
        "RADV_FORCE_FAMILY": card,
        "RADV_DEBUG": "shaders,shaderstats,nocache",
    }
    # The driver writes a few bytes at a time, which is slow through a pipe.
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        command = [os.environ["BUILD_PIPELINES"]]
        done = subprocess.run(command, input="\n".join(jobs), env=environment, stderr=log, text=True)
        log.seek(0)
        reports = log.read().split("#### ")
    if done.returncode or card.upper() not in reports[-1]:
        raise AssertionError(f"RADV did not build for {card}: {reports[-1][:200]} … {reports[-1][-500:]}")
    jobs_parts = (re.split(r"^== (\w+) \((\w*)\)$", report, flags=re.M) for report in reports[1:])
    return [[Launch(*parts[at : at + 3]) for at in range(1, len(parts), 3)] for parts in jobs_parts]


class AmdCompiler(unittest.TestCase):
    def test_nothing_spills_and_products_are_fused(self):
        for card in CARDS:
            for work, launches in zip(WORKLOADS, build(card, map(job, WORKLOADS)), strict=True):
                with self.subTest(card=card, work=work.label()):
                    spills = {launch.name: launch.figure("Spilled VGPRs") for launch in launches}
                    self.assertLessEqual(max(spills.values()), MOST_SPILLED_REGISTERS, spills)
                    tiled = [launch for launch in launches if launch.kind in ("product", "stream")]
                    self.assertTrue(tiled or work.family not in PRODUCTS)
                    for launch in tiled:
                        self.assert_fused(launch)

    def assert_fused(self, launch):
        """An unfused step is a multiply and an add, and a step of another kind, such as a minimum, is neither."""
        unfused = min(launch.count("mul_f32"), launch.count("add_f32"))
        self.assertGreaterEqual(launch.count("fma|mac|mad|dot|wmma|pk_fma"), unfused, launch.name)

    def test_a_product_is_mostly_fused_multiplies(self):
        work = next(work for work in basics.WORKLOADS if work.family == "matmul")
        for card in CARDS:
            [[launch]] = build(card, [job(work)])
            self.assertGreater(launch.count("fma"), launch.figure("Instructions") / 3, card)

    def test_aligned_products_keep_two_waves_on_each_simd_of_a_vega(self):
        products = [work for work in basics.WORKLOADS if work.family in PRODUCTS]
        aligned = [work for work in products if all(int(size) % 8 == 0 for size in work.sizes().values())]
        for launches in build("vega10", map(job, aligned)):
            for launch in launches:
                self.assertGreaterEqual(launch.figure("Subgroups per SIMD"), 2, launch.name)

    def test_halves_are_converted_by_instructions(self):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "add.lc")
            source.write_text("kernel add(a: f16[N], b: f16[N]) -> (y: f16[N]) { y[i] = a[i] + b[i] }")
            for card in CARDS:
                [[launch]] = build(card, [f'"{source}" add N={1 << 20}'])
                self.assertLess(launch.figure("Instructions"), 100, card)
