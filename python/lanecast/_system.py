"""The system's libraries, which a wheel cannot bring."""

import re
import subprocess
from pathlib import Path

COMMAND = Path(__file__).with_name("lanecast")


def require_libraries() -> None:
    """Raises an `ImportError` that names the missing packages. The command needs all that the module needs."""
    report = subprocess.run(["ldd", COMMAND], capture_output=True, text=True, check=False).stdout
    missing = sorted(set(re.findall(r"(\S+)\.so\.(\S+) => not found", report)))
    if missing:
        files = ", ".join(f"{name}.so.{version}" for name, version in missing)
        # Debian names a library's package after the file.
        packages = " ".join(name + "-" * name[-1].isdigit() + version for name, version in missing)
        raise ImportError(
            f"Lanecast needs {files}, which this system lacks. On Debian or Ubuntu, run:\n"
            f"  sudo apt-get install {packages}"
        )
