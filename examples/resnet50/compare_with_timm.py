"""Checks that the f32 logits for an image are within 1e-3 of timm's. It needs timm, beside what classify.py needs.

python examples/resnet50/compare_with_timm.py photo.jpg vulkan opencl
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from classify import MODEL, load_network
from huggingface_hub import hf_hub_download
from images import as_seen, prepare

TOLERANCE = 1e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("image", type=Path)
    parser.add_argument("selectors", nargs="*", default=["vulkan", "opencl"])
    args = parser.parse_args()

    model = timm.create_model(f"hf-hub:{MODEL}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.inference_mode():
        expected = model(transform(as_seen(args.image))[None]).numpy()

    agree = True
    for selector in args.selectors:
        network, device = load_network(hf_hub_download(MODEL, "model.safetensors"), selector)
        difference = np.abs(np.asarray(network(prepare(args.image))) - expected).max()
        print(f"{device.id}: the logits differ from timm's by at most {difference:.1e}", flush=True)
        agree &= bool(difference <= TOLERANCE)
    sys.exit(0 if agree else f"that is more than {TOLERANCE}")


if __name__ == "__main__":
    main()
