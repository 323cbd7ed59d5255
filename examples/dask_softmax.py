"""Maps a kernel over a Dask array on a local cluster, with one worker process for each selector.

pip install "dask[array,distributed]"
python examples/dask_softmax.py vulkan opencl
"""

import argparse
import os
from pathlib import Path
from typing import Any

import dask.array as da
import lanecast
import numpy as np
from distributed import Client, Nanny, Scheduler, SpecCluster
from numpy.typing import NDArray


def apply(block: NDArray[Any], kernel: lanecast.Kernel) -> NDArray[Any]:
    return np.asarray(kernel(block))


def describe_worker(kernel: lanecast.Kernel) -> str:
    return f"process {os.getpid()} runs on {kernel.device.id}"


def local_cluster(selectors: list[str]) -> SpecCluster:
    """On other machines, start each worker as `LANECAST_DEVICE=vulkan:0 dask worker ADDRESS`."""
    loopback = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    workers = {
        number: {"cls": Nanny, "options": {**loopback, "nthreads": 1, "env": {"LANECAST_DEVICE": selector}}}
        for number, selector in enumerate(selectors)
    }
    return SpecCluster(workers, scheduler={"cls": Scheduler, "options": {**loopback, "port": 0}})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("selectors", nargs="*", default=["gpu,cpu", "gpu,cpu"])
    args = parser.parse_args()

    # The last block has fewer rows, and shares the others' compilation.
    softmax = lanecast.load(Path(__file__).with_name("softmax.lc"), dynamic="N")
    x = np.random.default_rng(0).standard_normal((2000, 256)).astype(np.float16)
    with local_cluster(args.selectors) as cluster, Client(cluster) as client:
        print(*client.run(describe_worker, softmax).values(), sep="\n")
        y = da.from_array(x, chunks=(300, -1)).map_blocks(apply, softmax, meta=x[:0]).compute()

    odds = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(y, odds / odds.sum(axis=1, keepdims=True), rtol=1e-3, atol=1e-7)
    print(f"the result, of shape {y.shape}, matches NumPy's")


if __name__ == "__main__":
    main()
