"""Checks that the f32 logits at each token of a prompt are within 1e-3 of transformers'. It needs that and PyTorch.

python examples/llama/compare_with_transformers.py vulkan opencl
"""

import argparse
import sys

import numpy as np
import torch
from chat import MODEL, TEMPLATE, download
from model import Model
from transformers import AutoModelForCausalLM

TOLERANCE = 1e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("selectors", nargs="*", default=["vulkan", "opencl"])
    parser.add_argument("--prompt", default=TEMPLATE.format("What is the capital of France?"))
    args = parser.parse_args()

    config, weights, tokenizer = download("float32")
    prompt = tokenizer.encode(args.prompt).ids
    with torch.inference_mode():
        expected = AutoModelForCausalLM.from_pretrained(MODEL).float()(torch.tensor([prompt])).logits[0].numpy()

    agree = True
    for selector in args.selectors:
        model = Model(config, weights, len(prompt) + 1, selector)
        model.start(prompt)
        logits = []
        for _ in prompt:
            model.step()
            logits.append(np.asarray(model.logits))
        difference = np.abs(np.array(logits) - expected).max()
        print(f"{model.device.id}: the logits differ from transformers' by at most {difference:.1e}", flush=True)
        agree &= bool(difference <= TOLERANCE)
    sys.exit(0 if agree else f"that is more than {TOLERANCE}")


if __name__ == "__main__":
    main()
