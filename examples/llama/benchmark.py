"""Times a token with random weights: SmolLM2-135M's shape in f16, and Llama-3-8B's with weights of four bits.

python examples/llama/benchmark.py vulkan opencl pytorch

`pytorch` is the small model with its block, its head and its sampling under torch.compile, replayed from a CUDA graph.
"""

import argparse
import math
import time
from collections.abc import Callable
from typing import Any

import lanecast
import numpy as np
from model import MATRICES, Config, Model, rotations

SMALL = Config(30, 576, 1536, 9, 3, 49152)
LARGE = Config(32, 4096, 14336, 32, 8, 128256, rope_theta=5e5)
POSITIONS = 512
WARM_UP = 16
RANDOM = np.random.default_rng(0)


def shapes_of(config: Config) -> dict[str, tuple[int, ...]]:
    layers, size, hidden = config.num_hidden_layers, config.hidden_size, config.intermediate_size
    return {
        "qkv": (layers, size + 2 * config.num_key_value_heads * config.head_size, size),
        "merge": (layers, size, size),
        "gate": (layers, hidden, size),
        "up": (layers, hidden, size),
        "down": (layers, size, hidden),
        "head": (config.vocab_size, size),
        "words": (config.vocab_size, size),
    }


def repeated(shape: tuple[int, ...], draw: Callable[[tuple[int, int]], Any], device: str) -> lanecast.Tensor:
    """A few random rows, copied over and over on the device, which is far quicker than drawing gigabytes."""
    rows = math.prod(shape[:-1])
    first = draw((min(rows, 4099), shape[-1]))
    tensor = lanecast.Tensor.empty((rows, shape[-1]), first.dtype, device)
    done = len(first)
    tensor[:done] = first
    while done < rows:
        count = min(done, rows - done)
        tensor[done : done + count] = tensor[:count]
        done += count
    return tensor.reshape(shape)


def random_weights(config: Config, four_bits: bool, device: str) -> dict[str, Any]:
    def floats(limit: float) -> Callable[[tuple[int, int]], Any]:
        return lambda shape: ((RANDOM.random(shape, np.float32) * 2 - 1) * limit).astype(np.float16)

    weights: dict[str, Any] = {
        "gains": np.ones((config.num_hidden_layers, 2, config.hidden_size), np.float16),
        "last_gain": np.ones(config.hidden_size, np.float16),
    }
    for name, (*outer, depth) in shapes_of(config).items():
        if four_bits and name in MATRICES:
            packed = repeated((*outer, depth // 2), lambda shape: RANDOM.integers(0, 256, shape, np.uint8), device)
            weights[name] = packed.reshape(*outer, -1, 16)
            weights[f"{name}_scale"] = repeated((*outer, depth // 32), floats(depth**-0.5 / 4), device)
        else:
            weights[name] = repeated((*outer, depth), floats(depth**-0.5), device)
    return weights


def seconds_of(step: Callable[[], Any], wait: Callable[[], Any], count: int) -> float:
    for _ in range(WARM_UP):
        step()
    wait()
    start = time.perf_counter()
    for _ in range(count):
        step()
    wait()
    return (time.perf_counter() - start) / count


def time_lanecast(config: Config, four_bits: bool, selector: str, tokens: int) -> str:
    weights = random_weights(config, four_bits, selector)
    model = Model(config, weights, POSITIONS, selector)
    model.start([1], temperature=1)
    seconds = seconds_of(model.step, model.logits.wait, tokens)
    if not np.isfinite(np.asarray(model.logits)).all():
        raise SystemExit("the logits are not finite")

    copy = lanecast.compile("kernel copy(x: u32[N]) -> (y: u32[N]) { y[i] = x[i] }")
    source, target = (lanecast.Tensor.empty(1 << 26, np.uint32, selector) for _ in range(2))
    memory_speed = 2 * source.nbytes / seconds_of(lambda: copy(source, out=target), target.wait, 32)
    speed = sum(weights[name].nbytes for name in weights if name != "words") / seconds
    return f"{seconds * 1e3:.3f} ms a token; weights at {speed / 1e9:.0f} GB/s, {speed / memory_speed:.2f} of a copy's"


def time_pytorch(config: Config, tokens: int) -> str:
    import torch
    from torch.nn import functional as f

    heads, groups, size = config.num_attention_heads, config.num_key_value_heads, config.head_size
    torch.set_default_device("cuda")
    w = {name: (torch.randn(shape) * shape[-1] ** -0.5).half() for name, shape in shapes_of(config).items()}
    gain, turn = torch.ones(config.hidden_size).half(), torch.tensor(rotations(config, POSITIONS)).half()
    layers = [
        [*torch.zeros(2, 1, groups, POSITIONS, size).half(), *(w[name][layer] for name in MATRICES[:-1])]
        for layer in range(config.num_hidden_layers)
    ]
    layers = [[tensor.clone() for tensor in layer] for layer in layers]
    token, position = torch.ones(1, dtype=torch.long), torch.zeros(1, dtype=torch.long)

    places = torch.arange(POSITIONS)
    torch.set_default_device(None)  # torch.compile cannot trace through it.

    def normed(x: Any) -> Any:
        return f.rms_norm(x, gain.shape, gain, config.rms_norm_eps)

    @torch.compile(fullgraph=True, dynamic=False)
    def block(x: Any, keys: Any, values: Any, qkv: Any, merge: Any, gate: Any, up: Any, down: Any) -> Any:
        both, v = f.linear(normed(x), qkv).view(1, -1, 1, size).split([heads + groups, groups], dim=1)
        (cosine, sine), (low, high) = turn[position].unbind(1), both.chunk(2, dim=-1)
        q, k = torch.cat([low * cosine - high * sine, high * cosine + low * sine], -1).split([heads, groups], dim=1)
        keys[:, :, position], values[:, :, position] = k, v
        mask = (places <= position).view(1, 1, 1, -1)
        x = x + f.linear(f.scaled_dot_product_attention(q, keys, values, mask, enable_gqa=True).view(1, -1), merge)
        return x + f.linear(f.silu(f.linear(normed(x), gate)) * f.linear(normed(x), up), down)

    @torch.compile(fullgraph=True, dynamic=False)
    def sample(x: Any) -> None:
        scores, best = f.linear(normed(x), w["head"])[0].float().topk(40)
        token.copy_(best.gather(0, (scores - torch.rand_like(scores).log().neg().log()).argmax(0, keepdim=True)))
        position.add_(1)

    def step() -> None:
        x = w["words"][token]
        for layer in layers:
            x = block(x, *layer)
        sample(x)

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return f"{seconds_of(graph.replay, torch.cuda.synchronize, tokens) * 1e3:.3f} ms a token"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runners", nargs="+", help="pytorch, or a selector")
    parser.add_argument("--small", action="store_true", help="leave out the large model, which takes 6 GB")
    parser.add_argument("--tokens", type=int, default=400, choices=range(1, POSITIONS - WARM_UP - 1), metavar="COUNT")
    args = parser.parse_args()
    for runner in args.runners:
        if runner == "pytorch":
            print(f"135M f16, pytorch: {time_pytorch(SMALL, args.tokens)}", flush=True)
            continue
        print(f"135M f16, {runner}: {time_lanecast(SMALL, False, runner, args.tokens)}", flush=True)
        if not args.small:
            print(f"8B q4, {runner}: {time_lanecast(LARGE, True, runner, args.tokens)}", flush=True)


if __name__ == "__main__":
    main()
