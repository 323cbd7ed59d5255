"""PyTorch's rates for the transfers that overhead.cpp measures."""

import statistics
import time
from collections.abc import Callable

import torch

WORDS = 1 << 26


def gigabytes_per_second(transfer: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        start = time.perf_counter()
        transfer()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return WORDS * 4e-9 / statistics.median(times)


def main() -> None:
    host = torch.arange(WORDS, dtype=torch.int32)
    device = host.cuda()
    print(f"upload of 256 MiB, pageable   {gigabytes_per_second(lambda: device.copy_(host)):.1f} GB/s")
    print(f"download of 256 MiB, pageable {gigabytes_per_second(lambda: host.copy_(device)):.1f} GB/s")


if __name__ == "__main__":
    main()
