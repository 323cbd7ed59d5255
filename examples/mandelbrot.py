"""Saves the picture of mandelbrot.lc.

pip install pillow
python examples/mandelbrot.py mandelbrot.png
"""

import argparse
from pathlib import Path

import lanecast
import numpy as np
from PIL import Image

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("picture", type=Path)
parser.add_argument("--height", type=int, default=900)
parser.add_argument("--width", type=int, default=1200)
args = parser.parse_args()

mandelbrot = lanecast.load(Path(__file__).with_suffix(".lc"))
Image.fromarray(np.asarray(mandelbrot(args.height, args.width))).save(args.picture)
