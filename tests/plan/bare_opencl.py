"""Another host: launches a plan with nothing but the plan, its sources and the OpenCL loader."""

import ctypes as c
import itertools
import operator

import numpy as np

cl = c.CDLL("libOpenCL.so.1")
CL_DEVICE_TYPE_ALL = 0xFFFFFFFF
CL_MEM_COPY_HOST_PTR = 1 << 5

TYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "u32": np.uint32, "i64": np.int64, "u8": np.uint8}
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "min": min,
    "max": max,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
    "where": lambda condition, a, b: a if condition else b,
}


def call(name, *arguments):
    status = getattr(cl, name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def create(name, *arguments):
    function, status = getattr(cl, name), c.c_int()
    function.restype = c.c_void_p
    handle = c.c_void_p(function(*arguments, c.byref(status)))
    assert status.value == 0, f"{name} gave {status.value}"
    return handle


class Host:
    def __init__(self):
        platform, device = c.c_void_p(), c.c_void_p()
        call("clGetPlatformIDs", 1, c.byref(platform), None)
        call("clGetDeviceIDs", platform, c.c_uint64(CL_DEVICE_TYPE_ALL), 1, c.byref(device), None)
        self.context = create("clCreateContext", None, 1, c.byref(device), None, None)
        self.queue = create("clCreateCommandQueue", self.context, device, c.c_uint64(0))

    def buffer(self, array):
        """A buffer owns its bytes up to the next multiple of 16."""
        data = array.tobytes() + bytes(16 - array.nbytes % 16)
        return create("clCreateBuffer", self.context, c.c_uint64(CL_MEM_COPY_HOST_PTR), c.c_size_t(len(data)), data)

    def read(self, buffer, array):
        where = (c.c_size_t(0), c.c_size_t(array.nbytes), c.c_void_p(array.ctypes.data))
        call("clEnqueueReadBuffer", self.queue, buffer, 1, *where, 0, None, None)
        return array

    def launch(self, source, launch, arguments, groups):
        program = create("clCreateProgramWithSource", self.context, 1, c.byref(c.c_char_p(source.encode())), None)
        call("clBuildProgram", program, 0, None, b"-cl-std=CL1.2", None, None)
        kernel = create("clCreateKernel", program, launch["entry"].encode())
        for place, argument in enumerate(arguments):
            call("clSetKernelArg", kernel, place, c.c_size_t(len(argument)), argument)
        sizes = c.c_size_t * 3
        grid = sizes(*np.multiply(groups, launch["workgroup"])), sizes(*launch["workgroup"])
        call("clEnqueueNDRangeKernel", self.queue, kernel, 3, None, *grid, 0, None, None)

    def run(self, plan, sources, sizes, inputs):
        """Gives the outputs, or raises ValueError with the plan's message."""

        def value(formula):
            if isinstance(formula, list) and formula[0] == "step":
                return steps[formula[1]]
            if isinstance(formula, list):
                return int(OPERATORS[formula[0]](*map(value, formula[1:])))
            return sizes[formula] if isinstance(formula, str) else formula

        def constant(spec):
            if "input" in spec:
                return inputs[spec["input"]].tobytes().ljust(spec["bytes"], b"\0")
            return (value(spec["value"]) % 256 ** spec["bytes"]).to_bytes(spec["bytes"], "little")

        def temporary(spec):
            if "contents" in spec:
                return np.frombuffer(bytes.fromhex(spec["contents"]), TYPES[spec["type"]])
            return np.empty(value(spec["elements"]), TYPES[spec["type"]])

        for requirement in plan["requirements"]:
            if not value(requirement["condition"]):
                raise ValueError(requirement["message"])
        variant = next(variant for variant in plan["variants"] if value(variant["condition"]))
        outputs = [np.empty([value(n) for n in spec["shape"]], TYPES[spec["type"]]) for spec in plan["outputs"]]
        fault = np.zeros(1, np.uint32)
        scratch = [temporary(spec) for spec in variant["scratch"]]
        arrays = {"input": inputs, "output": outputs, "scratch": scratch, "fault": [fault]}
        buffers = {kind: [self.buffer(array) for array in group] for kind, group in arrays.items()}
        order = [[(launch, ())] for launch in variant["launches"]]
        for loop in reversed(variant.get("loops", [])):
            first, end = loop["first"], loop["end"]
            body = list(itertools.chain(*order[first:end]))
            rounds = [(launch, (n, *inner)) for n in range(value(loop["count"])) for launch, inner in body]
            order[first:end] = [rounds] + [[]] * (end - first - 1)
        for launch, steps in itertools.chain(*order):  # noqa: B007 (`value` reads the steps)
            groups = [value(count) for count in launch["groups"]]
            arguments = [bytes(buffers[spec["kind"]][spec["index"]]) for spec in launch["buffers"]]
            if 0 not in groups:
                assert not launch["spilled"]
                self.launch(sources[launch["file"]], launch, arguments + [*map(constant, launch["constants"])], groups)
        if self.read(buffers["fault"][0], fault)[0]:
            raise ValueError(plan["faults"][fault[0] - 1])
        return [self.read(buffer, output) for buffer, output in zip(buffers["output"], outputs, strict=True)]
