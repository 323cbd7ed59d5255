"""Times ResNet-50 in f16 with random weights, through the `lanecast` command and on PyTorch eager.

    python3 examples/resnet50/benchmark.py --lanecast build/lanecast vulkan opencl eager

A figure is the median of five batches of back-to-back calls, each with one wait, on data that stays on the device.
PyTorch runs torchvision's model on CUDA, channels last, with `cudnn.benchmark`. A start is a whole `lanecast run`,
making the weights included: cold with every kernel cache empty, and then warm.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).with_name("resnet50.lc")
# Where Lanecast, PoCL, Mesa and NVIDIA's two drivers keep compiled kernels.
CACHES = "LANECAST_CACHE_DIR POCL_CACHE_DIR MESA_SHADER_CACHE_DIR CUDA_CACHE_PATH __GL_SHADER_DISK_CACHE_PATH"


def random_weights() -> list[str]:
    """Bindings that give each layer's weights a variance of 1 / inputs, so that no activation overflows f16."""
    bindings = []
    for name, extents in re.findall(r"(\w+): T\[([\d, ]+)\]", SOURCE.read_text().split("kernel resnet50")[1]):
        shape = [int(extent) for extent in extents.split(",")]
        limit = math.sqrt(3 / math.prod(shape[1:][-3:]))
        bindings.append(f"{name}=random:{-limit}:{limit}")
    return bindings


def time_lanecast(command: str, selector: str, batch: int) -> tuple[float, str]:
    call = [str(SOURCE), "-d", selector, "T=f16", f"B={batch}", *random_weights()]
    with tempfile.TemporaryDirectory() as caches:

        def run(*arguments: str) -> tuple[float, str]:
            start = time.perf_counter()
            environment = os.environ | dict.fromkeys(CACHES.split(), caches)
            done = subprocess.run([command, *arguments], env=environment, stdout=subprocess.PIPE, text=True)
            if done.returncode:
                sys.exit(done.returncode)
            return time.perf_counter() - start, done.stdout

        cold, logits = run("run", *call, "--random", "0")
        if re.search(r"\b(nan|inf)\b", logits):
            sys.exit(f"the logits are not finite:\n{logits}")
        warm, _ = run("run", *call, "--random", "0")
        report = json.loads(run("bench", *call, "--json")[1])
    return report["seconds"], f"{report['launches']} launches, cold start {cold:.2f} s, warm start {warm:.2f} s"


def time_eager(batch: int) -> tuple[float, str]:
    import torch
    import torchvision

    torch.backends.cudnn.benchmark = True
    layout = {"device": "cuda", "dtype": torch.float16, "memory_format": torch.channels_last}
    model = torchvision.models.resnet50().eval().to(**layout)
    images = torch.randn(batch, 3, 224, 224).to(**layout)

    def seconds(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            model(images)
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    with torch.inference_mode():
        first = seconds(1)
        seconds(5)
        return statistics.median(seconds(10) for _ in range(5)), f"first call {first:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runners", nargs="+", help="eager, or a device selector")
    parser.add_argument("--lanecast", default="lanecast", help="the command to time")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    args = parser.parse_args()

    for batch in args.batches:
        eager = None
        for runner in sorted(args.runners, key=lambda name: name != "eager"):
            if runner == "eager":
                seconds, note = time_eager(batch)
                eager = seconds
            else:
                seconds, note = time_lanecast(args.lanecast, runner, batch)
            speed = f"{eager / seconds:.2f} of eager's speed; " if eager else ""
            print(f"batch {batch:<3} {runner:10} {seconds * 1e3:9.3f} ms  {speed}{note}", flush=True)


if __name__ == "__main__":
    main()
