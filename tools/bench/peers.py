"""Times a workload on PyTorch, tinygrad or CLBlast, by the method of `lanecast bench`."""

import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import clblast
from programs.workload import Workload, torch

# The peers have no arithmetic on u32, and the random values fit either type.
DTYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
DTYPES |= {"i8": "int8", "u8": "uint8", "i32": "int32", "u32": "int32", "i64": "int64"}


def median_seconds(call: Callable[[], object], wait: Callable[[], object]) -> float:
    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    batch(2)
    calls = max(1, min(200, int(0.02 / batch(1))))
    return statistics.median(batch(calls) for _ in range(5))


def prepare_pytorch(work: Workload, on_cpu: bool, compiled: bool) -> Callable[[], object]:
    pytorch = torch()
    pytorch.backends.cudnn.allow_tf32 = False
    pytorch.backends.cudnn.benchmark = True
    pytorch.compiler.reset()
    pytorch.cuda.empty_cache()
    inputs = [work.set_up()] if work.set_up else []
    for tensor in work.inputs(on_cpu):
        kind = {"dtype": getattr(pytorch, DTYPES[tensor.dtype]), "device": "cpu" if on_cpu else "cuda"}
        is_float = "f" in tensor.dtype
        inputs.append(
            pytorch.randn(tensor.shape, **kind) if is_float else pytorch.randint(tensor.bound, tensor.shape, **kind)
        )
    function = pytorch.compile(work.formula, dynamic=False) if compiled and not work.compiles_itself else work.formula
    return lambda: function(pytorch.nn.functional, *inputs)


def time_pytorch(work: Workload, on_cpu: bool, compiled: bool) -> float:
    """On a GPU, the faster of direct calls and a CUDA graph's replays, which leave out Python's overhead."""
    call, cuda = prepare_pytorch(work, on_cpu, compiled), torch().cuda
    direct = median_seconds(call, (lambda: None) if on_cpu else cuda.synchronize)
    if on_cpu or not work.can_replay:
        return direct
    graph = cuda.CUDAGraph()
    with cuda.graph(graph):
        call()
    return min(direct, median_seconds(graph.replay, cuda.synchronize))


def random_arrays(work: Workload, on_cpu: bool) -> list[Any]:
    import numpy as np

    random = np.random.default_rng(0)
    return [
        (
            random.standard_normal(tensor.shape, "float32")
            if "f" in tensor.dtype
            else random.integers(0, tensor.bound, tensor.shape)
        ).astype(DTYPES[tensor.dtype])
        for tensor in work.inputs(on_cpu)
    ]


def time_tinygrad(work: Workload, on_cpu: bool) -> float:
    os.environ.setdefault("DEV", "CL")
    from tinygrad import Device, Tensor, TinyJit

    formula = work.tinygrad
    if formula is None:
        raise NotImplementedError("it has no tinygrad form")
    inputs = [Tensor(array).realize() for array in random_arrays(work, on_cpu)]
    function = TinyJit(lambda *tensors: formula(Tensor, *tensors).contiguous().realize())
    return median_seconds(lambda: function(*inputs), Device[Device.DEFAULT].synchronize)


PEERS: dict[str, Callable[[Workload, bool], float]] = {
    "eager": lambda work, on_cpu: time_pytorch(work, on_cpu, compiled=False),
    "compiled": lambda work, on_cpu: time_pytorch(work, on_cpu, compiled=True),
    "tinygrad": time_tinygrad,
    "clblast": lambda work, on_cpu: median_seconds(*clblast.prepare(work.kernel, random_arrays(work, on_cpu))),
}
