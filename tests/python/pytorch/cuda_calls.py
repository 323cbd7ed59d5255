"""On a machine with a GPU: checks the order and the copies of calls on CUDA tensors, and prints what a call costs."""

import os
import sys
import time

import lanecast
import lanecast.torch
import torch

api = sys.argv[1]
step = lanecast.torch.op(
    lanecast.compile("kernel step(x: f32[N]) -> (y: f32[N]) { y[i] = x[i] + 1 }", device=api, dynamic="N")
)


def copies(action):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        action()
    return sum(event.name == "aten::copy_" for event in profile.events())


def microseconds(action, calls=200):
    """Of the host alone, and until the device has ended."""
    for _ in range(10):
        action()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        action()
    queued = time.perf_counter()
    torch.cuda.synchronize()
    return f"{(queued - start) / calls * 1e6:.0f} us to queue, {(time.perf_counter() - start) / calls * 1e6:.0f} in all"


x = torch.zeros(1 << 26, device="cuda")
assert step(x[:5]).tolist() == [1] * 5
print(api, "gives right values")

# Each side's work is long, so that either would overtake the other if nothing held it.
for stream in torch.cuda.current_stream(), torch.cuda.Stream():
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        y = x
        for _ in range(50):
            y = step(y).add_(2)
        assert (y.min().item(), y.max().item()) == (150, 150), (y.min(), y.max())
print(api, "keeps the order")

for count in 256, 1 << 26:
    own, shared = x[:count], lanecast.torch.share(x[:count], api)
    print(api, count, "elements, PyTorch's memory:", microseconds(lambda own=own: step(own)))
    print(api, count, "elements, shared memory:", microseconds(lambda shared=shared: step(shared)))
    print(api, count, "elements, x + 1 in PyTorch:", microseconds(lambda own=own: own + 1))
assert (copies(lambda: step(own)), copies(lambda: step(shared))) == (1, 0)

descriptors = len(os.listdir("/proc/self/fd"))
held = [step(x[:1000]) for _ in range(100)]
print(api, "descriptors for 100 live results:", len(os.listdir("/proc/self/fd")) - descriptors)
del held
# Together these pass what the pool may keep idle.
for size in range(1 << 28, 1 << 30, 1 << 26):
    assert step(torch.zeros(size, device="cuda"))[-1].item() == 1
print(api, "passes")
