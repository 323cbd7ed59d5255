"""Runs cases through the `lanecast` command and compares what it writes. Needs only NumPy.

python3 run.py --lanecast build/lanecast opencl vulkan host [--only REGEX]
"""

import argparse
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

bool_, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64 = (
    partial(np.array, dtype=code) for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
)
inf, nan = np.inf, np.nan


@dataclass
class Case:
    """A program with its inputs, and either its outputs or the words that its refusal must hold."""

    name: str
    source: str | bytes
    inputs: dict[str, np.ndarray | bytes] = field(default_factory=dict)
    outputs: dict[str, np.ndarray] = field(default_factory=dict)
    args: str = ""
    refusal: tuple[str, ...] = ()
    rtol: float = 2e-5
    atol: float = 2e-6


def type_name(array: np.ndarray) -> str:
    kind = array.dtype.kind
    return {"b": "bool", "V": "bf16"}.get(kind, f"{kind}{8 * array.itemsize}")


def signature(arrays: dict[str, np.ndarray]) -> str:
    return ", ".join(f"{name}: {type_name(a)}{list(a.shape) if a.ndim else ''}" for name, a in arrays.items())


def fixed(
    name: str, body: str, want: np.ndarray, rtol: float = 2e-5, atol: float = 2e-6, **inputs: np.ndarray
) -> list[Case]:
    """A kernel with one output `y`, its signature read off the arrays."""
    source = f"kernel k({signature(inputs)}) -> ({signature({'y': np.asarray(want)})}) {{\n  {body}\n}}\n"
    return [Case(name, source, inputs, {"y": np.asarray(want)}, rtol=rtol, atol=atol)]


def pointwise(
    name: str, expression: str, want: np.ndarray, rtol: float = 2e-5, atol: float = 2e-6, **inputs: np.ndarray
) -> list[Case]:
    """`y[i] = expression`, the values repeated to one length that vectors divide and one that they do not."""
    body = "y[i] = " + re.sub(rf"\b({'|'.join(inputs)})\b", r"\1[i]", expression)
    return [
        case
        for n in (4096, 1031)
        for case in fixed(
            f"{name}/{n}", body, np.resize(want, n), rtol, atol, **{k: np.resize(v, n) for k, v in inputs.items()}
        )
    ]


def refused(name: str, source: str, *words: str, args: str = "", **inputs: np.ndarray | bytes) -> list[Case]:
    return [Case(name, source, inputs, args=args, refusal=words)]


def mismatch(case: Case, got: np.ndarray, want: np.ndarray) -> str | None:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    if want.dtype.kind == "f":
        same = np.isclose(got.astype("f8"), want.astype("f8"), case.rtol, case.atol, equal_nan=True)
    else:
        same = got.reshape(-1).view(f"u{got.itemsize}") == want.reshape(-1).view(f"u{want.itemsize}")
    wrong = np.flatnonzero(~same)
    return (
        f"[{wrong[0]}] is {got.flat[wrong[0]]}, not {want.flat[wrong[0]]} ({wrong.size} differ)" if wrong.size else None
    )


def fault(command: str, device: str, case: Case, lacks_f64: bool = False) -> str | None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "case.lc").write_bytes(case.source.encode() if isinstance(case.source, str) else case.source)
        for name, value in case.inputs.items():
            file = folder / f"{name}.npy"
            file.write_bytes(value) if isinstance(value, bytes) else np.save(file, value)
        bindings = [f"{name}={name}.npy" for name in case.inputs]
        try:
            done = subprocess.run(
                [command, "run", "case.lc", *bindings, *case.args.split(), "-d", device, "-o", "out"],
                cwd=folder,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=400,
            )
        except subprocess.TimeoutExpired:
            return "no answer in 400 s"
        said = f"exit {done.returncode}: {done.stderr.strip()[:200]!r}"
        if lacks_f64 and done.returncode == 1 and "uses f64, which" in done.stderr:
            return None
        if case.refusal:
            clear = done.returncode == 1 and all(re.search(word, done.stderr) for word in case.refusal)
            return None if clear and not any(folder.glob("out/*")) else f"wanted exit 1 naming {case.refusal}; {said}"
        if done.returncode:
            return said
        for name, want in case.outputs.items():
            file = folder / "out" / f"{name}.npy"
            if problem := mismatch(case, np.load(file), want) if file.exists() else "was not written":
                return f"{name} {problem}"
    return None


def main(cases: list[Case]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("devices", nargs="+")
    parser.add_argument("--lanecast", type=Path, required=True)
    parser.add_argument("--only", default="")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--no-f64", action="store_true", help="the devices lack f64, so a refusal of it passes")
    args = parser.parse_args()
    jobs = [(device, case) for device in args.devices for case in cases if re.search(args.only, case.name)]
    failed = 0
    with ThreadPoolExecutor(args.jobs) as pool:
        for (device, case), problem in zip(
            jobs, pool.map(lambda job: fault(str(args.lanecast.resolve()), *job, args.no_f64), jobs), strict=True
        ):
            if problem:
                failed += 1
                print(f"{device} {case.name}: {problem}", flush=True)
    print(f"{len(jobs) - failed} passed, {failed} failed")
    raise SystemExit(bool(failed or not jobs))
