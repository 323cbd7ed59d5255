"""Packs a build of Lanecast as a wheel that holds every library but the system's C and C++ ones and the drivers."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder, in which the libraries and the command are built")
    parser.add_argument("output", type=Path, help="the folder for the wheel")
    parser.add_argument("--cmake", default="cmake", help="the CMake that made the build")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tools = folder / "tools/bin"

        def run(*command: str | Path) -> None:
            environment = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
            if subprocess.run(command, env=environment, check=False).returncode != 0:
                sys.exit(f"{command[0]} failed")

        run(arguments.cmake, "--install", arguments.build, "--strip", "--prefix", folder / "prefix")
        run(sys.executable, "-m", "venv", tools.parent)
        run(tools / "pip", "install", "--quiet", "auditwheel", "patchelf")
        setting = f"--config-settings=cmake.define.lanecast_ROOT={folder / 'prefix'}"
        run(tools / "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, setting, ROOT)
        run(tools / "auditwheel", "repair", "--wheel-dir", arguments.output, *folder.glob("*.whl"))


if __name__ == "__main__":
    main()
