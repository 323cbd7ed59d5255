"""Keeps a model's weights and its state on a device, and runs llama.lc on them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lanecast
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
SOURCE = Path(__file__).with_name("llama.lc")
MATRICES = ("qkv", "merge", "gate", "up", "down", "head")


@dataclass(frozen=True)
class Config:
    """Under the names of Hugging Face's config.json."""

    num_hidden_layers: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    vocab_size: int
    rms_norm_eps: float = 1e-5
    rope_theta: float = 1e5

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads


def kernel_weights(config: Config, state: Mapping[str, Array], dtype: DTypeLike) -> dict[str, Array]:
    """From the names of a checkpoint to the inputs of `step`, with the layers stacked."""

    def stacked(*names: str) -> Array:
        layers = range(config.num_hidden_layers)
        parts = [[state[f"model.layers.{layer}.{name}.weight"] for name in names] for layer in layers]
        return np.stack([np.concatenate(each).astype(dtype) for each in parts])

    words = state["model.embed_tokens.weight"].astype(dtype)
    gains = stacked("input_layernorm", "post_attention_layernorm")
    return {
        "words": words,
        "gains": gains.reshape(config.num_hidden_layers, 2, -1),
        "last_gain": state["model.norm.weight"].astype(dtype),
        "qkv": stacked("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
        "merge": stacked("self_attn.o_proj"),
        "gate": stacked("mlp.gate_proj"),
        "up": stacked("mlp.up_proj"),
        "down": stacked("mlp.down_proj"),
        "head": state["lm_head.weight"].astype(dtype) if "lm_head.weight" in state else words,
    }


def quantised(weights: Mapping[str, Array]) -> dict[str, Array]:
    """From the inputs of `step` to those of `step_q4`. The weight that is largest in its block becomes -8."""
    result = dict(weights)
    for name in MATRICES:
        blocks = weights[name].reshape(*weights[name].shape[:-1], -1, 32).astype(np.float32)
        scale = (np.take_along_axis(blocks, np.abs(blocks).argmax(-1, keepdims=True), -1) / -8).astype(np.float16)
        codes = np.clip(np.round(blocks / np.where(scale == 0, 1, scale)) + 8, 0, 15).astype(np.uint8)
        result |= {name: codes[..., :16] | codes[..., 16:] << 4, f"{name}_scale": scale[..., 0]}
    return result


def rotations(config: Config, positions: int) -> Array:
    frequencies = config.rope_theta ** (-np.arange(0, config.head_size, 2) / config.head_size)
    angles = np.outer(np.arange(positions), frequencies)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)


class Model:
    """`positions` is the most tokens that a prompt and its answer may have together."""

    def __init__(
        self, config: Config, weights: Mapping[str, Any], positions: int, device: str | None = None, top_k: int = 40
    ) -> None:
        self.kernel = lanecast.load(SOURCE, "step_q4" if "head_scale" in weights else "step", device=device)
        self.device = self.kernel.device
        self.positions = positions
        # The head may be the same array as the words.
        distinct = {id(values): values for values in weights.values()}
        placed = {
            key: values if isinstance(values, lanecast.Tensor) else lanecast.Tensor(values, self.device)
            for key, values in distinct.items()
        }
        self.inputs: dict[str, Any] = {name: placed[id(values)] for name, values in weights.items()}
        self.inputs |= {
            "turn": lanecast.Tensor(rotations(config, positions), self.device),
            "eps": config.rms_norm_eps,
            "K": min(top_k, config.vocab_size),
        }
        cache_shape = config.num_hidden_layers, 2 * config.num_key_value_heads, positions, config.head_size
        self.cache = lanecast.Tensor.zeros(cache_shape, weights["words"].dtype, self.device)
        self.tokens = lanecast.Tensor.zeros(positions, np.int32, self.device)
        self.position = lanecast.Tensor.zeros((), np.int32, self.device)
        self.logits = lanecast.Tensor.empty(config.vocab_size, np.float32, self.device)

    def start(self, prompt: Sequence[int], temperature: float = 0, seed: int = 0) -> None:
        if not 0 < len(prompt) < self.positions:
            raise ValueError(f"the prompt has {len(prompt)} tokens, and must have from 1 to {self.positions - 1}")
        self.tokens[: len(prompt)] = list(prompt)
        self.position[()] = 0
        self.inputs |= {"prompt_length": len(prompt), "temperature": temperature, "seed": seed}

    def step(self) -> None:
        """Starts the call that takes in one token, and does not wait for it."""
        state = self.tokens, self.cache, self.position
        self.kernel(*state, **self.inputs, out=(*state, self.logits))

    def generate(self, prompt: Sequence[int], temperature: float = 0, seed: int = 0) -> Iterator[int]:
        """The tokens that follow the prompt, until the positions run out."""
        self.start(prompt, temperature, seed)
        for position in range(1, self.positions):
            self.step()
            if position >= len(prompt):
                yield int(self.tokens[position])
