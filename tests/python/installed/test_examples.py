import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import lanecast
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
sys.path.append(str(EXAMPLES / "resnet50"))
import images  # noqa: E402
import network  # noqa: E402

SOURCE = EXAMPLES / "resnet50/resnet50.lc"
RANDOM = np.random.default_rng(0)


def random_layer(convolution, norm, inputs, outputs, side):
    weights = RANDOM.standard_normal((outputs, inputs, side, side), np.float32) / (inputs**0.5 * side)
    statistics = ("weight", "bias", "running_mean", "running_var")
    return {f"{convolution}.weight": weights} | {
        f"{norm}.{name}": RANDOM.random(outputs, np.float32) + 0.5 for name in statistics
    }


def random_block(block, inputs, width):
    return (
        random_layer(f"{block}.conv1", f"{block}.bn1", inputs, width, 1)
        | random_layer(f"{block}.conv2", f"{block}.bn2", width, width, 3)
        | random_layer(f"{block}.conv3", f"{block}.bn3", width, 4 * width, 1)
        | random_layer(f"{block}.downsample.0", f"{block}.downsample.1", inputs, 4 * width, 1)
    )


def windows(x, side, stride, padding):
    padded = np.pad(x, [(0, 0), (side // 2,) * 2, (side // 2,) * 2, (0, 0)], constant_values=padding)
    return sliding_window_view(padded, (side, side), (1, 2))[:, ::stride, ::stride]


def layer(state, convolution, norm, x, stride=1):
    weights = state[f"{convolution}.weight"]
    y = np.einsum("bijcrs,kcrs->bijk", windows(x, weights.shape[-1], stride, 0), weights)
    y = (y - state[f"{norm}.running_mean"]) / np.sqrt(state[f"{norm}.running_var"] + 1e-5)
    return y * state[f"{norm}.weight"] + state[f"{norm}.bias"]


class ResNet(unittest.TestCase):
    def test_a_block_matches_numpy(self):
        state, x = random_block("b", 8, 4), RANDOM.standard_normal((2, 7, 6, 8), np.float32)
        y = layer(state, "b.conv1", "b.bn1", x).clip(0)
        y = layer(state, "b.conv2", "b.bn2", y, 2).clip(0)
        y = layer(state, "b.conv3", "b.bn3", y) + layer(state, "b.downsample.0", "b.downsample.1", x, 2)
        inputs = *network.fold(state, "b.downsample.0", "b.downsample.1"), *network.fold_block(state, "b")
        for api in ("vulkan", "opencl"):
            assert_allclose(lanecast.load(SOURCE, "entry", device=api)(x, *inputs, 2), y.clip(0), atol=1e-4)
            pooled = lanecast.load(SOURCE, "max_pool", device=api)(x)
            assert_array_equal(pooled, windows(x, 3, 2, -np.inf).max(axis=(4, 5)))

    def test_the_folded_weights_fit_the_network(self):
        state = {"fc.weight": np.zeros((1000, 2048), np.float32), "fc.bias": np.zeros(1000, np.float32)}
        state |= random_layer("conv1", "bn1", 3, 64, 7)
        channels = 64
        for stage, count in enumerate(network.BLOCKS):
            for block in range(count):
                state |= random_block(f"layer{stage + 1}.{block}", channels, 64 << stage)
                channels = 256 << stage
        inputs = network.kernel_inputs(state) | {"image": np.zeros((1, 224, 224, 3), np.float32)}
        kernel = lanecast.load(SOURCE)
        self.assertCountEqual(inputs, kernel.inputs)
        plan = json.loads(kernel.source(*map(inputs.get, kernel.inputs), emit="plan"))
        self.assertEqual(plan["outputs"][0]["shape"], [1, 1000])

    def test_images_are_read_as_they_are_seen(self):
        file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "image.png"

        def prepared(pixels, **options):
            Image.fromarray(pixels).save(file, **options)
            return images.prepare(file)

        grey = RANDOM.integers(0, 256, (30, 41), np.uint8)
        grey[:9] = 255
        expected = prepared(np.dstack([grey] * 3))
        self.assertEqual((expected.shape, expected.dtype), ((1, 224, 224, 3), np.float32))
        turned = Image.Exif()
        turned[ExifTags.Base.Orientation] = 6
        opaque = (grey != 255).astype(np.uint8)
        assert_array_equal(prepared(grey), expected)
        assert_array_equal(prepared(grey.astype(np.uint16) * 257), expected)
        assert_array_equal(prepared(np.rot90(grey), exif=turned), expected)
        assert_array_equal(prepared(np.dstack([grey * opaque] * 3 + [opaque * 255])), expected)


class Dask(unittest.TestCase):
    def test_two_workers_on_two_devices_match_numpy(self):
        command = [sys.executable, EXAMPLES / "dask_softmax.py", "vulkan", "opencl"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        self.assertIn("matches NumPy's", done.stdout, done.stderr)
        workers = dict(re.findall(r"process (\d+) runs on (\w+)", done.stdout))
        self.assertCountEqual(workers.values(), ["vulkan", "opencl"])


class Scripts(unittest.TestCase):
    def output_of(self, script, *arguments):
        return subprocess.check_output([sys.executable, EXAMPLES / script, *arguments], text=True, timeout=300)

    def test_mandelbrot_saves_a_picture(self):
        file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "set.png"
        self.output_of("mandelbrot.py", file, "--height=30", "--width=40")
        with Image.open(file) as picture:
            self.assertEqual((picture.size, picture.getpixel((25, 15))), ((40, 30), (0, 0, 0)))
            self.assertNotEqual(picture.getpixel((0, 0)), (0, 0, 0))

    def test_training_lowers_the_loss(self):
        losses = [float(line.split()[-1]) for line in self.output_of("train.py").splitlines()]
        self.assertLess(losses[-1], losses[0] / 3)
