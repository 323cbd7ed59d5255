"""What `lanecast explain` says of each kind of launch is as in the files here. `./dev goldens` rewrites them."""

import os
import re
import subprocess
import unittest
from pathlib import Path

HERE = Path(__file__).parent
PROGRAMS = HERE.parents[1] / "tools/bench/programs"
CASES = {
    "map": "basics.lc -k bias_gelu N=32768 D=4096",
    "rows": "basics.lc -k softmax N=65536 D=2048",
    "rows_dynamic": "basics.lc -k softmax",
    "split_reduction": "basics.lc -k total N=134217728",
    "one_pass_statistics": "spellings.lc -k variance_in_steps N=256 C=96 P=3136",
    "scan": "layouts.lc -k long_cumsum N=67108864",
    "scan_in_reduction": "spellings.lc -k peak_of_walk N=500000 T=256",
    "stencil": "real_work.lc -k gaussian H=8192 W=8192 T=13",
    "band": "real_work.lc -k layer_norm_backward N=16384 D=4096",
    "twin_products": "real_work.lc -k gated_mlp M=2048 K=4096 N=14336",
    "scatter": "real_work.lc -k embedding_backward N=65536 D=768 V=50257",
    "product_f32": "basics.lc -k matmul M=4096 K=4096 N=4096",
    "product_on_units": "basics.lc -k linear_relu M=4096 K=4096 N=4096",
    "product_in_parts": "spellings.lc -k normed_linear M=4096 K=4096 N=4096",
    "product_sliced": "real_work.lc -k conv_weight_gradient N=64 H=56 W=56 C=128 K=128",
    "stream": "spellings.lc -k attention_by_logs B=32 S=2048 D=64",
    "stream_sliced": "real_work.lc -k decode_attention B=1 H=32 G=8 S=32768 D=128",
    "slabs": "spellings.lc -k head_gradient N=16384 D=576 V=49152",
    "sort": "new_forms.lc -k top_k M=256 N=128256 K=50",
    "recurrence": "new_forms.lc -k decay B=4 T=8192 D=2048",
    "loop_of_elements": "new_forms.lc -k mandelbrot H=4096 W=4096",
    "loop_of_launches": "new_forms.lc -k diffuse H=1024 W=1024",
}


def explain(arguments):
    command = [os.environ["LANECAST"], "explain", *arguments.split(), "--target", "h100"]
    return subprocess.run(command, cwd=PROGRAMS, stdout=subprocess.PIPE, text=True, check=True).stdout


class Explanations(unittest.TestCase):
    def test_each_matches_its_golden(self):
        for name, arguments in CASES.items():
            with self.subTest(name):
                golden, text = HERE / f"{name}.txt", explain(arguments)
                if os.environ.get("LANECAST_UPDATE_GOLDENS"):
                    golden.write_text(text)
                self.assertEqual(text, golden.read_text())

    def test_every_kind_of_launch_has_one(self):
        text = "".join(path.read_text() for path in HERE.glob("*.txt"))
        kinds = {"map", "reduction", "scan", "scatter", "product", "stream", "sort", "recurrence", "loop"}
        kinds |= {"stencil", "band", "setup"}
        self.assertEqual(set(re.findall(r"^\w+: (\w+),", text, re.M)), kinds)


if __name__ == "__main__":
    unittest.main()
