"""Writes small .npy files of each version, order and kind of type to the folder named."""

import itertools
import sys
from pathlib import Path

import numpy as np

TYPES = ["?", "i1", "<u2", ">i4", "<f2", ">f8", "V2", "c8", "U3", "i4,f4"]
SHAPES = [(), (0, 2), (2, 3, 2)]

for number, (dtype, shape, order, version) in enumerate(itertools.product(TYPES, SHAPES, "CF", (1, 2, 3))):
    with (Path(sys.argv[1]) / f"{number}.npy").open("wb") as file:
        np.lib.format.write_array(file, np.zeros(shape, dtype, order), (version, 0))
