"""Refuses an include that crosses the project's layers the wrong way. Takes files, relative to the root."""

import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder of src/ may include, beside itself and the public headers.
MAY_USE: dict[str, set[str]] = {
    "support": set(),
    "ir": {"support"},
    "program": {"support"},
    "frontend": {"support", "program"},
    "reference": {"support", "program"},
    "schedule": {"support", "program", "ir"},
    "codegen_opencl": {"support", "ir"},
    "codegen_spirv": {"support", "ir"},
    "runtime": {"support"},
    "glsl": set(),
    "driver": {
        "support",
        "ir",
        "program",
        "frontend",
        "reference",
        "schedule",
        "codegen_opencl",
        "codegen_spirv",
        "runtime",
    },
}

# The steps of src/schedule, in order. Each may use those before it, and only the last knows kernel IR.
SCHEDULE_STEPS = ["terms", "graph", "choose", "emit"]

# The optional public headers, and what each needs beside C++'s own.
OWN_HEADERS = {
    "include/lanecast/c.h": {"stddef.h", "stdint.h"},
    "include/lanecast/opencl.h": {"CL/cl.h"},
    "include/lanecast/vulkan.h": {"vulkan/vulkan_core.h"},
}

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def schedule_objection(file: str, header: str) -> str | None:
    step = file.split("/")[2]
    if step.endswith((".cpp", ".h")):
        return None
    if step not in SCHEDULE_STEPS:
        return f"src/schedule/{step} is not among the steps of {Path(__file__).name}"
    if header.startswith("ir/") and step != SCHEDULE_STEPS[-1]:
        return f"src/schedule/{step} may not use src/ir"
    allowed = tuple(f"schedule/{earlier}/" for earlier in SCHEDULE_STEPS[: SCHEDULE_STEPS.index(step) + 1])
    if header.startswith("schedule/") and not header.startswith(allowed):
        return f"src/schedule/{step} may use only the steps before it"
    return None


def objection(file: str, header: str) -> str | None:
    """Why `file` may not include `header`, if it may not."""
    top, folder, *_ = file.split("/")
    used = header.split("/")[0]
    if top == "tests" or used == "lanecast":
        return None
    if posixpath.normpath(header).startswith(("..", "/")):
        return "name a header from the root of its include path"
    if header in OWN_HEADERS.get(file, ()):
        return None
    if top == "include":
        return "a public header includes only public and standard headers" if re.search("[./]", header) else None
    if top != "src":
        return f"{top}/ may use only the public API" if used in MAY_USE else None
    if folder not in MAY_USE:
        return f"src/{folder} is not in the table of {Path(__file__).name}"
    if used in MAY_USE and used != folder and used not in MAY_USE[folder]:
        return f"src/{folder} may not use src/{used}"
    return schedule_objection(file, header) if folder == "schedule" else None


def findings(file: str) -> Iterator[str]:
    for number, line in enumerate(Path(file).read_text(encoding="utf-8").splitlines(), start=1):
        if (match := INCLUDE.match(line)) and (reason := objection(file, match[1])):
            yield f"{file}:{number}: error: {match[1]}: {reason}"


if __name__ == "__main__":
    report = [finding for file in sys.argv[1:] for finding in findings(file)]
    sys.exit("\n".join(report) or None)
