"""Trains the network of train.lc, on a new batch at each step, and prints its loss as it falls."""

from pathlib import Path

import lanecast
import numpy as np

HIDDEN = 32
STEPS = 400

step = lanecast.compile(Path(__file__).with_suffix(".lc").read_text(encoding="utf-8"))
rng = np.random.default_rng(0)
weights = [rng.normal(0, 0.5, shape).astype("f4") for shape in [(HIDDEN, 2), (HIDDEN,), (2, HIDDEN)]]
for seed in range(STEPS + 1):
    *weights, loss = step(*weights, seed)
    if seed % 100 == 0:
        print(f"step {seed}: loss {float(np.asarray(loss)):.3f}")
