"""Trains the network of train.lc, on a new batch at each step, and prints its loss as it falls."""

from pathlib import Path

import lanecast
import numpy as np

HIDDEN = 32
STEPS = 400

step = lanecast.load(Path(__file__).with_suffix(".lc"))
rng = np.random.default_rng(0)
weights = [rng.normal(0, 0.5, shape).astype("f4") for shape in [(HIDDEN, 2), (HIDDEN,), (2, HIDDEN)]]
for seed in range(STEPS + 1):
    *weights, loss = step(*weights, seed)
    if seed % 100 == 0:
        print(f"step {seed}: loss {float(loss):.3f}")
