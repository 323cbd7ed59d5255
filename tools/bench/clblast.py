"""CLBlast's routines for the workloads that it has one for, on the first OpenCL device."""

from collections.abc import Callable
from ctypes import CDLL, byref, c_float, c_size_t, c_void_p
from typing import Any

ROW_MAJOR, AS_IT_IS, TRANSPOSED = 101, 111, 112


def prepare(kernel: str, arrays: list[Any]) -> tuple[Callable[[], None], Callable[[], None]]:
    """Copies the inputs to the device, and gives a call and a wait."""
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    rows, columns = arrays[0].shape[0], arrays[-1].shape[-1]
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in arrays]
    buffers.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * rows * (columns if arrays[0].ndim > 1 else 1)))

    def at(which: int, step: int) -> list[Any]:
        return [c_void_p(buffers[which].int_ptr), c_size_t(0), c_size_t(step)]

    m, n, k = c_size_t(rows), c_size_t(columns), c_size_t(arrays[0].shape[-1])
    routines: dict[str, tuple[str, list[Any]]] = {
        "axpy": ("Saxpy", [m, c_float(2.5), *at(0, 1), *at(1, 1)]),
        "total": ("Ssum", [m, *at(-1, 1)[:2], *at(0, 1)]),
        "transpose": ("Somatcopy", [ROW_MAJOR, TRANSPOSED, m, n, c_float(1), *at(0, columns), *at(-1, rows)]),
        "matmul": (
            "Sgemm",
            [ROW_MAJOR, AS_IT_IS, AS_IT_IS, m, n, k, c_float(1), *at(0, k.value), *at(1, columns)]
            + [c_float(0), *at(-1, columns)],
        ),
    }
    if kernel not in routines:
        raise NotImplementedError("CLBlast has no such routine")
    name, arguments = routines[kernel]
    routine = getattr(CDLL("libclblast.so.1"), f"CLBlast{name}")

    def call() -> None:
        if status := routine(*arguments, byref(c_void_p(queue.int_ptr)), None):
            raise RuntimeError(f"CLBlast{name} gave {status} on {len(buffers)} buffers")

    return call, queue.finish
