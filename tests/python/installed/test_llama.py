"""examples/llama, with a tiny random model, against NumPy."""

import json
import sys
import unittest
from pathlib import Path

import lanecast
import numpy as np
from numpy.testing import assert_allclose

sys.path.append(str(Path(__file__).resolve().parents[3] / "examples/llama"))
import model as llama  # noqa: E402

CONFIG = llama.Config(3, 64, 96, 4, 2, 50)
SHAPES = {
    "self_attn.q_proj": (64, 64),
    "self_attn.k_proj": (32, 64),
    "self_attn.v_proj": (32, 64),
    "self_attn.o_proj": (64, 64),
    "mlp.gate_proj": (96, 64),
    "mlp.up_proj": (96, 64),
    "mlp.down_proj": (64, 96),
    "input_layernorm": (64,),
    "post_attention_layernorm": (64,),
}


def random_state():
    """Each block of 32 weights has -8/32 and small multiples of 1/32, which four bits hold exactly."""
    random = np.random.default_rng(0)
    shapes = {f"model.layers.{layer}.{name}": shape for layer in range(3) for name, shape in SHAPES.items()}
    state = {}
    for name, shape in (shapes | {"model.embed_tokens": (50, 64), "lm_head": (50, 64), "model.norm": (64,)}).items():
        values = random.integers(-7, 8, shape) / 32
        values[..., ::32] = -8 / 32
        state[f"{name}.weight"] = values + (len(shape) == 1)
    return state


def expected_logits(state, tokens):
    def normed(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * state[f"{name}.weight"]

    def turned(heads):
        pairs = (heads[..., :8] + 1j * heads[..., 8:]) * np.exp(1j * angles)[:, None]
        return np.concatenate([pairs.real, pairs.imag], -1)

    angles = np.outer(np.arange(len(tokens)), 1e5 ** (-np.arange(8) / 8))
    x = state["model.embed_tokens.weight"][tokens]
    for layer in (f"model.layers.{number}" for number in range(3)):
        w = {name.split(".")[-1].removesuffix("_proj"): state[f"{layer}.{name}.weight"].T for name in SHAPES}
        q, k, v = ((normed(x, f"{layer}.input_layernorm") @ w[name]).reshape(len(x), -1, 16) for name in "qkv")
        weights = np.tril(np.exp(np.einsum("ihd,jhd->hij", turned(q), turned(k).repeat(2, 1)) / 4))
        mixed = np.einsum("hij,jhd->ihd", weights / weights.sum(-1, keepdims=True), v.repeat(2, 1))
        x = x + mixed.reshape(x.shape) @ w["o"]
        gate, up = (normed(x, f"{layer}.post_attention_layernorm") @ w[name] for name in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ w["down"]
    return normed(x, "model.norm") @ state["lm_head.weight"].T


class Llama(unittest.TestCase):
    def setUp(self):
        self.state = random_state()
        self.weights = llama.kernel_weights(CONFIG, self.state, np.float32)

    def test_each_prompt_is_followed_by_the_likeliest_tokens(self):
        for device, weights in ("opencl", self.weights), ("vulkan", llama.quantised(self.weights)):
            model = llama.Model(CONFIG, weights, 12, device, top_k=5)
            for prompt in [7, 3, 49, 0, 7], [11]:
                with self.subTest(device=device, prompt=prompt):
                    tokens = prompt + list(model.generate(prompt))
                    expected = expected_logits(self.state, tokens[:-1])
                    assert_allclose(model.logits, expected[-1], atol=1e-4)
                    self.assertEqual(tokens[len(prompt) :], expected.argmax(-1)[len(prompt) - 1 :].tolist())

    def test_samples_follow_the_softmax_of_the_best(self):
        sample = lanecast.load(llama.SOURCE, "sample")
        logits = np.log(np.array([1, 20, 2, 10, 3, 10], np.float32)) * 2
        drawn = [int(sample(logits, [0, 0], 0, 1, 2.0, seed, 3)[1]) for seed in range(400)]
        assert_allclose(np.bincount(drawn, minlength=6) / 400, [0, 0.5, 0, 0.25, 0, 0.25], rtol=0.25)

    def test_the_layers_are_a_loop_that_leaves_the_cache_in_place(self):
        model = llama.Model(CONFIG, self.weights, 1024, "host", top_k=5)
        model.start([1])
        inputs = [model.inputs[name] for name in model.kernel.inputs[3:]]
        plan = json.loads(model.kernel.source(model.tokens, model.cache, 0, *inputs, emit="plan", target="h100"))
        (variant,) = plan["variants"]
        (loop,) = variant["loops"]
        self.assertEqual(loop["count"], 3)
        self.assertEqual([output.get("in_place_of") for output in plan["outputs"][:2]], ["tokens", "cache"])
