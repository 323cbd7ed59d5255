"""Draws bench.py's figures as a chart, and prints them as a Markdown table.

python3 tools/bench/chart.py figures.json docs/performance.svg
"""

import argparse
import json
from pathlib import Path

from bench import Row, speed_over_pytorch

APIS = {"opencl": "OpenCL", "vulkan": "Vulkan"}


def label(row: Row) -> str:
    return f"{row['kernel']} {'×'.join(str(size) for size in row['sizes'].values())}"


def print_table(rows: list[Row]) -> None:
    runners = list(dict.fromkeys(runner for row in rows for runner in row["results"]))
    print("| workload | family | " + " | ".join(runners) + " |\n| --- | --- |" + " ---: |" * len(runners))
    for row in rows:
        cells = []
        for runner in runners:
            seconds = row["results"].get(runner, {}).get("seconds")
            speed = speed_over_pytorch(row, runner) if runner in APIS else None
            cells.append((f"{seconds * 1e6:,.0f}" if seconds else "") + (f" ({speed:.2f})" if speed else ""))
        print(f"| {label(row)} | {row['family']} | " + " | ".join(cells) + " |")


def draw(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.33 * len(rows) + 1), layout="constrained")
    axes = figure.subplots()
    for place, (api, name) in enumerate(APIS.items()):
        gains = [(speed_over_pytorch(row, api) or 1) - 1 for row in rows]
        axes.barh([n + 0.4 * place - 0.2 for n in range(len(rows))], gains, 0.4, left=1, label=name)
    ticks = [0.5, 1, 2, 4, 8, 16]
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_yticks(range(len(rows)), [label(row) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("speed over the faster of PyTorch eager and torch.compile")
    axes.legend()
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figures", type=Path)
    parser.add_argument("chart", type=Path, nargs="?")
    args = parser.parse_args()
    rows = json.loads(args.figures.read_text())
    print_table(rows)
    if args.chart:
        import matplotlib

        matplotlib.rcParams["svg.fonttype"] = "none"
        draw(rows, args.chart)


if __name__ == "__main__":
    main()
