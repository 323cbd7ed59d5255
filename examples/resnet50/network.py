"""Turns ResNet-50's parameters, as timm and torchvision name them, into the inputs of resnet50.lc."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BLOCKS = (3, 4, 6, 3)
BATCH_NORM_EPSILON = 1e-5


def fold(state: Mapping[str, Array], convolution: str, norm: str) -> tuple[Array, Array]:
    """The weights, with their channels last, and the bias of a convolution and the batch norm after it."""
    scale = state[f"{norm}.weight"] / np.sqrt(state[f"{norm}.running_var"] + BATCH_NORM_EPSILON)
    weights = state[f"{convolution}.weight"] * scale[:, None, None, None]
    return weights.transpose(0, 2, 3, 1), state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * scale


def fold_block(state: Mapping[str, Array], block: str) -> tuple[Array, ...]:
    """What the kernel `bottleneck` takes: `narrow`, `filter`, `widen` and `bias`."""
    weights, biases = zip(*(fold(state, f"{block}.conv{n}", f"{block}.bn{n}") for n in (1, 2, 3)), strict=True)
    return *weights, np.concatenate(biases)


def kernel_inputs(state: Mapping[str, Array]) -> dict[str, Array]:
    """Every input of the kernel `resnet50` but the image."""
    inputs = {"head": state["fc.weight"], "head_bias": state["fc.bias"]}
    inputs["stem"], inputs["stem_bias"] = fold(state, "conv1", "bn1")
    for stage, count in enumerate(BLOCKS, start=1):
        blocks = [fold_block(state, f"layer{stage}.{block}") for block in range(count)]
        narrows, filters, widens, biases = zip(*blocks, strict=True)
        project, project_bias = fold(state, f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1")
        inputs |= {
            f"project{stage}": project,
            f"project_bias{stage}": project_bias,
            f"enter{stage}": narrows[0],
            f"narrow{stage}": np.stack(narrows[1:]),
            f"filter{stage}": np.stack(filters),
            f"widen{stage}": np.stack(widens),
            f"bias{stage}": np.stack(biases),
        }
    return inputs
