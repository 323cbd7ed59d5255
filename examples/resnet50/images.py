"""Prepares an image file as timm does for `resnet50.a1_in1k`."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

SIDE = 224
RESIZED_SIDE = int(SIDE / 0.95)
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)


def as_seen(path: Path) -> Image.Image:
    """In RGB, upright, and on white where it is transparent."""
    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def prepare(path: Path) -> NDArray[np.float32]:
    """A batch of one: the middle of the image, normalised."""
    image = as_seen(path)
    width, height = (side * RESIZED_SIDE // min(image.size) for side in image.size)
    left, top = round((width - SIDE) / 2), round((height - SIDE) / 2)
    middle = image.resize((width, height), Image.Resampling.BICUBIC).crop((left, top, left + SIDE, top + SIDE))
    return ((np.asarray(middle)[None] / 255 - MEAN) / DEVIATION).astype(np.float32)
