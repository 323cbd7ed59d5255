"""Writes each kept bundle to the folder named, and the contents of the newest as `seal_bundle` takes them."""

import shutil
import sys
import zlib
from pathlib import Path

# The magic bytes, the version, the checksum and the contents' length.
HEADER_BYTES = 8 + 4 + 32 + 4

folder = Path(sys.argv[1])
samples = sorted((Path(__file__).parents[1] / "driver/samples").glob("*.lcb"))
for sample in samples:
    shutil.copy(sample, folder)
(folder / "contents").write_bytes(zlib.decompress(samples[-1].read_bytes()[HEADER_BYTES:]))
