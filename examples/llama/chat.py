"""Answers what you type with SmolLM2-135M-Instruct. The first run downloads 270 MB from Hugging Face.

pip install huggingface_hub safetensors "tokenizers<1"
python examples/llama/chat.py "What is the capital of France?"
"""

import argparse
import dataclasses
import itertools
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import lanecast  # It teaches NumPy the checkpoint's bfloat16.
from huggingface_hub import hf_hub_download
from model import Array, Config, Model, kernel_weights, quantised
from safetensors.numpy import load_file
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
END = "<|im_end|>"
TEMPLATE = (
    f"<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face{END}\n"
    f"<|im_start|>user\n{{}}{END}\n<|im_start|>assistant\n"
)


def download(dtype: str) -> tuple[Config, dict[str, Array], Tokenizer]:
    settings = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_bytes())
    config = Config(**{field.name: settings[field.name] for field in dataclasses.fields(Config)})
    weights = kernel_weights(config, load_file(hf_hub_download(MODEL, "model.safetensors")), dtype)
    return config, weights, Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))


def typed_prompts() -> Iterator[str]:
    while True:
        try:
            yield input("> ")
        except EOFError:
            return


def answer(model: Model, tokenizer: Tokenizer, question: str, args: argparse.Namespace) -> None:
    prompt = tokenizer.encode(TEMPLATE.format(question)).ids
    text = DecodeStream(skip_special_tokens=True)
    times = []
    for token in itertools.islice(model.generate(prompt, args.temperature, args.seed), args.tokens):
        times.append(time.perf_counter())
        if token == tokenizer.token_to_id(END):
            break
        print(text.step(tokenizer, token) or "", end="", flush=True)
    print(flush=True)
    if len(times) > 1:
        print(
            f"[{(times[-1] - times[0]) / (len(times) - 1) * 1e3:.1f} ms a token on {model.device.id}]", file=sys.stderr
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompts", nargs="*", help="without any, they are read line by line")
    parser.add_argument("-d", "--device", help="a selector, such as gpu or vulkan")
    parser.add_argument("--weights", choices=("f16", "f32", "q4"), default="f16")
    parser.add_argument("--temperature", type=float, default=0.3, help="0 takes the likeliest token")
    parser.add_argument("--top-k", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tokens", type=int, default=200, help="the most in an answer")
    parser.add_argument("--positions", type=int, default=512, help="the most in a prompt and its answer")
    args = parser.parse_args()
    if args.top_k < 1 or args.tokens < 1 or args.positions < 2 or not args.temperature >= 0:
        parser.error("--top-k and --tokens are at least 1, --positions 2 and --temperature 0")
    try:
        config, weights, tokenizer = download("float32" if args.weights == "f32" else "float16")
        weights = quantised(weights) if args.weights == "q4" else weights
        model = Model(config, weights, args.positions, args.device, args.top_k)
        for question in args.prompts or typed_prompts():
            answer(model, tokenizer, question, args)
    except (OSError, ValueError, lanecast.Error) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
