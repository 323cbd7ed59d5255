"""Classifies an image with ResNet-50. The first run downloads 100 MB of weights from Hugging Face.

pip install huggingface_hub safetensors pillow
python examples/resnet50/classify.py photo.jpg
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lanecast
import numpy as np
from huggingface_hub import hf_hub_download
from images import prepare
from network import Array, kernel_inputs
from safetensors.numpy import load_file

SOURCE = Path(__file__).with_name("resnet50.lc")
CACHES = "LANECAST_CACHE_DIR POCL_CACHE_DIR MESA_SHADER_CACHE_DIR CUDA_CACHE_PATH __GL_SHADER_DISK_CACHE_PATH"
MODEL = "timm/resnet50.a1_in1k"
CLASS_NAMES = "microsoft/resnet-50"  # Its configuration names ImageNet's classes; timm's does not.


def load_network(weights_file: str, device: str | None) -> tuple[Callable[[Array], lanecast.Tensor], lanecast.Device]:
    """From images to logits, with the weights on the device."""
    kernel = lanecast.load(SOURCE, device=device)
    inputs = kernel_inputs(load_file(weights_file))
    weights = {name: lanecast.Tensor(values, kernel.device) for name, values in inputs.items()}
    return functools.partial(kernel, **weights), kernel.device


def classify(path: Path, selector: str | None) -> None:
    image = prepare(path)
    weights_file = hf_hub_download(MODEL, "model.safetensors")
    names = json.loads(Path(hf_hub_download(CLASS_NAMES, "config.json")).read_bytes())["id2label"]

    start = time.perf_counter()
    network, device = load_network(weights_file, selector)
    logits = np.asarray(network(image))[0]
    first = time.perf_counter()
    np.asarray(network(image))
    second = time.perf_counter()

    odds = np.exp(logits - logits.max())
    for index in np.argsort(-logits)[:5]:
        print(f"{odds[index] / odds.sum():6.1%}  {names[str(index)]}")
    print(f"{first - start:.2f} s to the first result and {(second - first) * 1e3:.1f} ms to the next, on {device.id}")


def report_starts(path: Path, selector: str | None) -> None:
    command = [sys.executable, __file__, f"--device={selector or ''}", "--", str(path)]
    with tempfile.TemporaryDirectory() as caches:
        for title in ("Cold start, with every kernel cache empty:", "Warm start, in a second process:"):
            print(title, flush=True)
            if status := subprocess.call(command, env=os.environ | dict.fromkeys(CACHES.split(), caches)):
                sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("image", type=Path)
    parser.add_argument("-d", "--device", help="a selector, such as gpu or vulkan")
    parser.add_argument("--starts", action="store_true", help="run twice, to time a cold and a warm start")
    args = parser.parse_args()
    try:
        (report_starts if args.starts else classify)(args.image, args.device)
    except (OSError, lanecast.Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
