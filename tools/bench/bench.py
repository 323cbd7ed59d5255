"""Times workloads on Lanecast and its peers in one run, all by one method.

    python3 tools/bench/bench.py --lanecast build/lanecast eager compiled opencl vulkan

Inputs are random and stay on the device. A batch of back-to-back calls ends with one wait, and the figure is the
median of five batches, for one call. PyTorch runs on CUDA with TF32 off; tinygrad and CLBlast run on OpenCL.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path

from peers import PEERS
from programs import WORKLOADS
from programs.workload import Workload
from report import Row, family_table


def arguments_for(work: Workload, runner: str, on_cpu: bool) -> list[str]:
    selector, _, mode = runner.partition("+")
    arguments = ["bench", str(work.source), "-k", work.kernel, "-d", selector, "--json", *work.bindings(on_cpu)]
    if mode == "dynamic":
        return arguments + [f"--dynamic={name}" for name, value in work.sizes().items() if value.isdigit()]
    return arguments + ([f"--{mode}"] if mode else [])


def time_runner(work: Workload, runner: str, args: argparse.Namespace) -> Row:
    if runner in PEERS:
        return {"seconds": PEERS[runner](work, args.cpu)}
    command = [args.lanecast, *arguments_for(work, runner, args.cpu), *["--check"] * (args.check and work.can_check)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    report = json.loads(done.stdout)
    return {key: report[key] for key in ("seconds", "launches", "compile_seconds", "driver_seconds")}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "runners", nargs="+", help=f"{', '.join(PEERS)}, or a selector, alone or with +dynamic or +tune"
    )
    parser.add_argument("--lanecast", default="lanecast", help="the command to time")
    parser.add_argument("--cpu", action="store_true", help="the rows that have sizes for a CPU, with PyTorch there too")
    parser.add_argument("--check", action="store_true", help="check Lanecast's values before timing them")
    parser.add_argument("--only", default="", help="a regular expression for kernels, families or files")
    parser.add_argument("--json", type=Path, help="where to write the figures")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    print(f"{'microseconds':48}" + "".join(f"{runner:>16}" for runner in args.runners))
    rows: list[Row] = []
    for work in WORKLOADS:
        is_named = re.search(args.only, f"{work.kernel} {work.family} {work.source.stem}")
        if not is_named or (args.cpu and not work.suits_cpu):
            continue
        results, failures = {}, []
        for runner in args.runners:
            try:
                results[runner] = time_runner(work, runner, args)
            except NotImplementedError:
                continue
            except Exception as error:  # One runner's failure is a result, and the others still count.
                failures.append(f"  {runner} failed: {type(error).__name__} {str(error)[:300]}")
        rows.append({"label": work.label(args.cpu), "family": work.family, "results": results})
        cells = [f"{results[r]['seconds'] * 1e6:16.1f}" if r in results else f"{'-':>16}" for r in args.runners]
        print(f"{rows[-1]['label']:48}" + "".join(cells), *failures, sep="\n", flush=True)
        if args.json:
            args.json.write_text(json.dumps(rows, indent=1) + "\n")
    print("\n" + family_table(rows, [runner for runner in args.runners if runner not in PEERS]))


if __name__ == "__main__":
    main()
