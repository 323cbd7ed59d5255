"""Times workloads on Lanecast and its peers in one run, all by one method.

    python3 tools/bench/bench.py --lanecast build/lanecast vulkan opencl eager compiled

Inputs are random and stay on the device. A batch of back-to-back calls ends with one wait, and the figure is the
median of five batches, for one call. PyTorch runs on CUDA where there is one, with TF32 off; the others on OpenCL.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import clblast
from workloads import MAIN, OTHERS, Workload

PYTORCH = ("eager", "compiled")
# The peers have no arithmetic on u32, and the random values fit either type.
DTYPES = {"f16": "float16", "f32": "float32", "u8": "uint8", "i32": "int32", "u32": "int32"}
Row = dict[str, Any]


def tensor_inputs(work: Workload, sizes: dict[str, int]) -> list[tuple[str, list[int]]]:
    """Each tensor input's type and shape, from the kernel's signature."""
    parameters = work.source.read_text().split(f"kernel {work.kernel}(")[1].split("->")[0]
    return [
        (DTYPES[dtype], [sizes.get(extent) or int(extent) for extent in extents.split(", ")])
        for dtype, extents in re.findall(r"(\w+)\[(.*?)\]", parameters)
    ]


def measure(call: Callable[[], object], wait: Callable[[], object]) -> Row:
    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    first = batch(1)
    batch(2)
    calls = max(1, min(200, int(0.02 / batch(1))))
    return {"seconds": statistics.median(batch(calls) for _ in range(5)), "first_call_seconds": first}


def time_pytorch(work: Workload, sizes: dict[str, int], compiled: bool) -> Row:
    import torch

    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs = [
        torch.randn(shape, dtype=getattr(torch, dtype), device=device)
        if dtype.startswith("float")
        else torch.randint(0, 100, shape, dtype=getattr(torch, dtype), device=device)
        for dtype, shape in tensor_inputs(work, sizes)
    ]
    formula: Any = work.torch_formula or work.formula
    function = torch.compile(formula, dynamic=False) if compiled else formula
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    result = measure(lambda: function(torch.nn.functional, *inputs), wait)
    torch.cuda.empty_cache()
    return result


def random_arrays(work: Workload, sizes: dict[str, int]) -> list[Any]:
    import numpy as np

    random = np.random.default_rng(0)
    return [
        (random.standard_normal(shape, "float32") if dtype[0] == "f" else random.integers(0, 100, shape)).astype(dtype)
        for dtype, shape in tensor_inputs(work, sizes)
    ]


def time_tinygrad(work: Workload, sizes: dict[str, int]) -> Row:
    os.environ.setdefault("DEV", "CL")
    from tinygrad import Device, Tensor, TinyJit

    formula = work.formula
    if formula is None:
        raise NotImplementedError("it has no tinygrad form")
    inputs = [Tensor(array).realize() for array in random_arrays(work, sizes)]
    function = TinyJit(lambda *tensors: formula(Tensor, *tensors).contiguous().realize())
    return measure(lambda: function(*inputs), Device[Device.DEFAULT].synchronize)


def time_lanecast(work: Workload, sizes: dict[str, int], runner: str, args: argparse.Namespace) -> Row:
    selector, _, mode = runner.partition("+")
    command = [args.lanecast, "bench", str(work.source), "-k", work.kernel, "-d", selector, "--json"]
    command += [f"{name}={value}" for name, value in sizes.items()] + ["--check"] * args.check
    if mode == "dynamic":
        command += [f"--dynamic={name}" for name in sizes]
    elif mode:
        command.append(f"--{mode}")
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    report = json.loads(done.stdout)
    return {key: report[key] for key in ("seconds", "compile_seconds", "driver_seconds")}


def time_runner(work: Workload, sizes: dict[str, int], runner: str, args: argparse.Namespace) -> Row:
    if runner in PYTORCH:
        return time_pytorch(work, sizes, runner == "compiled")
    if runner == "tinygrad":
        return time_tinygrad(work, sizes)
    if runner == "clblast":
        return measure(*clblast.prepare(work.kernel, random_arrays(work, sizes)))
    return time_lanecast(work, sizes, runner, args)


def speed_over_pytorch(row: Row, runner: str) -> float | None:
    """Over the faster of PyTorch's modes."""
    results = row["results"]
    peers = [results[mode]["seconds"] for mode in PYTORCH if mode in results]
    return min(peers) / results[runner]["seconds"] if peers and runner in results else None


def print_families(rows: list[Row], runners: list[str]) -> None:
    for family in [*dict.fromkeys(row["family"] for row in rows), "all"]:
        chosen = [row for row in rows if family in (row["family"], "all")]
        cells = []
        for runner in runners:
            ratios = [ratio for row in chosen if (ratio := speed_over_pytorch(row, runner))]
            cells.append(f"{statistics.geometric_mean(ratios):.2f} ({len(ratios)}/{len(chosen)})" if ratios else "-")
        print(f"{family + ' vs PyTorch':24}" + "".join(f"{cell:>16}" for cell in cells))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "runners", nargs="+", help="eager, compiled, tinygrad, clblast, or a selector, alone or with +dynamic or +tune"
    )
    parser.add_argument("--lanecast", default="lanecast", help="the command to time")
    parser.add_argument("--others", action="store_true", help="the second set: other layouts and awkward sizes")
    parser.add_argument("--cpu-sizes", action="store_true", help="sizes that suit a CPU")
    parser.add_argument("--check", action="store_true", help="check Lanecast's values before timing them")
    parser.add_argument("--only", default="", help="a regular expression for kernels or families")
    parser.add_argument("--json", type=Path, help="where to write the figures")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    print(f"{'milliseconds':24}" + "".join(f"{runner:>16}" for runner in args.runners))
    rows: list[Row] = []
    for work in OTHERS if args.others else MAIN:
        if not re.search(args.only, f"{work.kernel} {work.family}"):
            continue
        sizes = work.cpu_sizes if args.cpu_sizes else work.sizes
        results, failures = {}, []
        for runner in args.runners:
            try:
                results[runner] = time_runner(work, sizes, runner, args)
            except NotImplementedError:
                continue
            except Exception as error:  # One runner's failure is a result, and the others still count.
                failures.append(f"  {runner} failed: {type(error).__name__} {str(error)[:300]}")
        cells = [f"{results[r]['seconds'] * 1e3:16.4f}" if r in results else f"{'-':>16}" for r in args.runners]
        print(f"{work.kernel:24}" + "".join(cells), *failures, sep="\n", flush=True)
        rows.append({"kernel": work.kernel, "family": work.family, "sizes": sizes, "results": results})
        if args.json:
            args.json.write_text(json.dumps(rows, indent=1) + "\n")
    print_families(rows, args.runners)


if __name__ == "__main__":
    main()
