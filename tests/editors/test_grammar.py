"""The TextMate grammar's patterns, through grep's PCRE, which reads them as Oniguruma does."""

import json
import os
import subprocess
import unittest
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "editors/vscode"
LINE = "kernel σ1<T>(x: bf16[N2], n: size) -> (y: T) { y = max[i < r[0]](exp(x[i]) ?? -inf) + .5e-3 * 0xF } # for\n"


class Grammar(unittest.TestCase):
    def test_each_pattern_finds_its_words(self):
        (entry,) = json.loads((FOLDER / "package.json").read_text())["contributes"]["grammars"]
        found = {}
        for rule in json.loads((FOLDER / entry["path"]).read_text())["patterns"]:
            command = ["grep", "-oP", "(*UCP)" + rule["match"]]
            output = subprocess.check_output(command, input=LINE.encode(), env=os.environ | {"LC_ALL": "C.UTF-8"})
            found[rule.get("name", "definition").removesuffix(".lanecast")] = output.decode().splitlines()
        self.assertEqual(found["comment.line.number-sign"], ["# for"])
        self.assertEqual(found["definition"], ["kernel σ1"])
        self.assertEqual(found["storage.type"], ["bf16", "size"])
        self.assertEqual(found["constant.language"], ["inf"])
        self.assertEqual(found["constant.numeric"], ["0", ".5e-3", "0xF"])
        self.assertEqual(found["support.function.reduction"], ["max"])
        self.assertEqual(found["support.function"], ["exp"])
