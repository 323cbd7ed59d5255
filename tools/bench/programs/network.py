"""ResNet-50 of the examples. PyTorch runs torchvision's, channels last, with batch norm folded as it is there."""

import math
from functools import cache
from pathlib import Path
from typing import Any

from .workload import Workload, torch


@cache
def model() -> Any:
    import torchvision
    from torch.fx.experimental.optimization import fuse

    folded = fuse(torchvision.models.resnet50().eval()).requires_grad_(False)
    return folded.to(device="cuda", dtype=torch().float16, memory_format=torch().channels_last)


def resnet50(batch: int) -> Workload:
    source = Path(__file__).parents[3] / "examples/resnet50/resnet50.lc"
    work = Workload("resnet50", "network", f"T=f16 B={batch}", source=source, formula=classify, set_up=model)
    # Each layer's weights have a variance of 1 / inputs, so that no activation overflows f16.
    weights = [tensor for tensor in work.inputs()[1:] if tensor.dtype == "f16"]
    limits = {tensor.name: math.sqrt(3 / math.prod(tensor.shape[1:][-3:])) for tensor in weights}
    work.ranges = {name: f"{-limit}:{limit}" for name, limit in limits.items()}
    return work


def classify(_: Any, network: Any, image: Any, *_weights: Any) -> Any:
    return network(image.permute(0, 3, 1, 2))


WORKLOADS = [resnet50(1), resnet50(32)]
