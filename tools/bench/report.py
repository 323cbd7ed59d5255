"""Writes bench.py's figures into the docs: the tables between their markers, and the chart.

python3 tools/bench/report.py figures.json
"""

import argparse
import json
import re
import statistics
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
APIS = {"opencl": "OpenCL", "vulkan": "Vulkan"}
REAL_WORK = ("decode", "prefill", "train", "vision", "image", "science")
FAMILIES = {
    "stream": "maps, stencils, gathers, transposes",
    "reduce": "sums, softmax, norms",
    "irregular": "scans, histograms, all pairs",
    "matmul": "products in `f32`",
    "matrix-unit": "16-bit linear, convolution, attention",
    "decode": "a language model's token",
    "prefill": "a language model's prompt",
    "train": "backward passes, by hand",
    "vision": "convolutions, norms, resizing",
    "image": "filters",
    "science": "stencils, contractions, search",
    **{f"{family} siblings": "other formats, layouts and sizes" for family in REAL_WORK},
    "network": "ResNet-50",
    "order": "sorts and top-k",
    "state": "loops, recurrences, scatters, random numbers",
    "gradient": "backward passes, by `grad`",
    "spellings": "the same maths in other words",
    "assorted": "programs from many fields",
}
Row = dict[str, Any]


def pytorch_seconds(row: Row) -> float | None:
    return min(
        (row["results"][mode]["seconds"] for mode in ("eager", "compiled") if mode in row["results"]), default=None
    )


def speed(row: Row, runner: str) -> float | None:
    """Over the faster of PyTorch's modes."""
    peer = pytorch_seconds(row)
    return peer / row["results"][runner]["seconds"] if peer and runner in row["results"] else None


def by_family(rows: list[Row]) -> dict[str, list[Row]]:
    groups = {family: [row for row in rows if row["family"] == family] for family in FAMILIES}
    return {family: members for family, members in groups.items() if members}


def markdown(heads: list[str], texts: int, lines: list[list[str]]) -> str:
    """The first `texts` columns hold words, and the others numbers."""
    rule = ["---"] * texts + ["---:"] * (len(heads) - texts)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heads, rule, *lines])


def family_table(rows: list[Row], runners: list[str]) -> str:
    def summary(members: list[Row], runner: str) -> str:
        speeds = [found for row in members if (found := speed(row, runner))]
        missing = f" ({len(members) - len(speeds)} not timed)" if len(speeds) < len(members) else ""
        return f"{statistics.geometric_mean(speeds):.2f}{missing}" if speeds else ""

    groups = {f"{family}: {FAMILIES[family]}": members for family, members in by_family(rows).items()} | {"all": rows}
    lines = [[name, str(len(members)), *(summary(members, r) for r in runners)] for name, members in groups.items()]
    worst: dict[str, list[str]] = {}
    for runner in runners:
        if timed := [(found, row["label"]) for row in rows if (found := speed(row, runner))]:
            worst.setdefault(min(timed)[1], []).append(f"{min(timed)[0]:.2f} through {APIS.get(runner, runner)}")
    named = [f"`{label}`, at {' and '.join(speeds)}" for label, speeds in worst.items()]
    table = markdown(["family", "rows", *(APIS.get(runner, runner) for runner in runners)], 1, lines)
    return table + (f"\n\nThe worst row is {', and '.join(named)}." if worst else "")


def row_table(rows: list[Row]) -> str:
    def cell(row: Row, api: str) -> str:
        found = speed(row, api)
        return f"{row['results'][api]['seconds'] * 1e6:,.0f} ({found:.2f})" if found else ""

    lines = [
        [family, row["label"], f"{(pytorch_seconds(row) or 0) * 1e6:,.0f}", *(cell(row, api) for api in APIS)]
        for family, members in by_family(rows).items()
        for row in members
    ]
    return markdown(["family", "workload", "PyTorch", *APIS.values()], 2, lines)


def draw(rows: list[Row], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "lanecast"})
    families = by_family(rows)
    figure = Figure(figsize=(8, 0.3 * len(families) + 1), layout="constrained")
    axes = figure.subplots()
    for shift, (api, name) in zip((-0.15, 0.15), APIS.items(), strict=True):
        points = [(speed(row, api), n + shift) for n, members in enumerate(families.values()) for row in members]
        axes.plot(*zip(*points, strict=True), "o", markersize=4, alpha=0.7, label=name)
    ticks = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32]
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_yticks(range(len(families)), list(families))
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("each row's speed over PyTorch at its best")
    axes.legend()
    figure.savefig(path, metadata={"Date": None})


def fill(path: Path, marker: str, text: str) -> None:
    pattern = rf"(?<=<!-- {marker} -->\n).*?(?=<!-- end -->)"
    path.write_text(re.sub(pattern, lambda _: text + "\n", path.read_text(), flags=re.S))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figures", type=Path)
    rows = json.loads(parser.parse_args().figures.read_text())
    fill(ROOT / "README.md", "families", family_table(rows, list(APIS)))
    fill(ROOT / "docs/benchmark-rows.md", "rows", row_table(rows))
    draw(rows, ROOT / "docs/performance.svg")


if __name__ == "__main__":
    main()
