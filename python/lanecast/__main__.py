"""Becomes the `lanecast` command that the package holds."""

import os
import signal
import sys

from ._system import COMMAND, require_libraries


def main() -> None:
    try:
        require_libraries()
    except ImportError as error:
        sys.exit(f"lanecast: error: {error}")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that.
    os.execv(COMMAND, ["lanecast", *sys.argv[1:]])


if __name__ == "__main__":
    main()
