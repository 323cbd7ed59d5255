"""Views, new tensors, and DLPack."""

import ctypes
import gc
import unittest
import weakref

import lanecast
import numpy as np
from numpy.testing import assert_array_equal

APIS = ("vulkan", "opencl", "host")
STEP = """kernel step(cache: f32[T, D], row: f32[D], at: i32) -> (next: i64, after: f32[T, D] = cache) {
  after[at, d] = row[d] for d
  next = argmax[d](row[d])
}"""
IS_COPIED = 2

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def field(capsule, kind, offset):
    """A field of a DLManagedTensorVersioned: the major version is at 0, the flags at 24, the device at 40."""
    return kind.from_address(capsule_pointer(capsule, b"dltensor_versioned") + offset)


def aligned(count):
    memory = np.zeros(count + 64, np.float32)
    return memory[-memory.ctypes.data % 256 // 4 :][:count]


class Altered:
    def __init__(self, array, device=1, major=1):
        self.array, self.device, self.major = array, device, major

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, *, max_version):
        capsule = self.array.__dlpack__(max_version=max_version)
        field(capsule, ctypes.c_uint32, 0).value = self.major
        field(capsule, ctypes.c_int32, 40).value = self.device
        return capsule


class Views(unittest.TestCase):
    def test_subscripts_follow_numpy(self):
        array = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
        keys = np.s_[1, -1, 1:, :-1, 2:1, 5:9, np.int64(2)]
        keys += (np.s_[1, 2, 3], np.s_[1:, 1:3], np.s_[:, 2], np.s_[2, 1:, :2], np.s_[:, 1:, :], np.s_[:0, 1])
        for api in APIS:
            tensor = lanecast.Tensor(array, api)
            for key in keys:
                assert_array_equal(np.asarray(tensor[key]), array[key], strict=True)
        self.assertEqual([row.shape for row in tensor], [(4, 5)] * 3)
        for shape in (-1, 4), ((-1, 4),), ([15, 4],):
            self.assertEqual(tensor.reshape(*shape).shape, (15, 4))
        self.assertEqual(tensor.reshape(-1).shape, (60,))
        for key in 3, -4, (0, 0, 0, 0):
            self.assertRaises(IndexError, tensor.__getitem__, key)
        for key in np.s_[::2], np.s_[:, :, 1], None, [0], True:
            self.assertRaises(lanecast.UsageError, tensor.__getitem__, key)

    def test_a_loop_of_steps_keeps_its_cache_and_its_position_on_the_device(self):
        for api in APIS:
            step = lanecast.compile(STEP)
            caches = lanecast.Tensor.zeros((2, 4, 3), device=api)
            rows = lanecast.Tensor.empty((2, 3), np.float32, api)
            rows[0], rows[1:] = [1, 2, 3], [4, 0, 0]
            cache, at = caches[1], 3
            for row in rows:
                at, same = step(cache, row, at, out=(None, cache))
            self.assertIs(same, cache)
            expected = np.zeros((2, 4, 3), np.float32)
            expected[1, 2:] = [4, 0, 0], [1, 2, 3]
            assert_array_equal(np.asarray(caches), expected)

            with self.assertRaisesRegex(lanecast.DataError, "range"):
                step(cache, rows[0], 4, out=(None, cache))
                np.asarray(cache)
            assert_array_equal(np.asarray(caches), expected)

    def test_shapes_need_no_data(self):
        step = lanecast.compile(STEP)
        token, after = step.shapes(lanecast.Layout((9, 3), np.float32), row=[1, 2, 3])
        self.assertEqual((token, after), (((), np.int64), ((9, 3), np.float32)))
        self.assertEqual(lanecast.Tensor.empty(*after, "host").shape, (9, 3))


class DLPack(unittest.TestCase):
    def test_a_cpu_shares_its_memory_both_ways(self):
        double = lanecast.compile("kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = 2 * x[i] + 1 }")
        for selector in "opencl:cpu", "vulkan:cpu", "host":
            array = aligned(8)
            alive = weakref.ref(array)
            tensor = lanecast.from_dlpack(array, device=selector, copy=False)
            double(tensor, out=tensor)
            shared = np.from_dlpack(tensor, copy=False)
            self.assertEqual((shared.ctypes.data, array.tolist()), (array.ctypes.data, [1] * 8))
            self.assertFalse(np.shares_memory(np.from_dlpack(tensor, copy=True), array))
            self.assertFalse(np.shares_memory(np.from_dlpack(lanecast.from_dlpack(array, copy=True)), array))
            del array, tensor
            gc.collect()
            self.assertIsNotNone(alive())
            del shared
            gc.collect()
            self.assertIsNone(alive())

    def test_a_copy_is_flagged_or_refused(self):
        tensor = lanecast.Tensor.zeros((4, 4), device="host")
        for view, copy, flags in (tensor, None, 0), (tensor, True, IS_COPIED), (tensor[:, 1:], None, IS_COPIED):
            capsule = view.__dlpack__(max_version=(1, 1), copy=copy)
            self.assertEqual(field(capsule, ctypes.c_uint64, 24).value, flags)
        self.assertRaises(BufferError, tensor[:, 1:].__dlpack__, copy=False)
        self.assertRaises(BufferError, tensor.__dlpack__, dl_device=(2, 0))
        frozen = aligned(8)
        frozen.flags.writeable = False
        for array in aligned(8)[1:], aligned(8)[::2], frozen:
            self.assertRaises(BufferError, lanecast.from_dlpack, array, device="opencl", copy=False)
            assert_array_equal(np.asarray(lanecast.from_dlpack(array, device="opencl")), array)

    def test_pinned_memory_is_taken_and_a_later_version_is_not(self):
        array = np.arange(4.0)
        assert_array_equal(np.asarray(lanecast.Tensor(Altered(array, device=3), "host")), array)
        self.assertRaisesRegex(BufferError, "DLPack 2", lanecast.Tensor, Altered(array, major=2), "host")
