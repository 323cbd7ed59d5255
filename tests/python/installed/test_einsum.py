import itertools
import unittest

import lanecast
import ml_dtypes
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(0)
CASES = [
    ("ij,jk->ik", (3, 4), (4, 5)),
    ("ba,aC", (3, 4), (4, 5)),
    ("ji", (3, 4)),
    ("ii", (3, 3)),
    ("iij->ji", (3, 3, 2)),
    ("i,i", (5,), (5,)),
    ("i, j -> j i", (2,), (3,)),
    (",ij", (), (2, 3)),
    ("", ()),
    (",->", (), ()),
    ("...ij,...jk", (2, 1, 3, 4), (5, 4, 2)),
    ("i...i->...", (3, 2, 4, 3)),
    ("i...->...i", (3,)),
    ("ij,ij->i", (3, 1), (1, 4)),
    ("ij,jk", (3, 1), (4, 1)),
    ("ij,jk", (3, 0), (0, 2)),
    ("ij,ij->ij", (0, 2), (1, 2)),
    ("ij,kl->", (2, 3), (4, 5)),
    ("ij,jk,kl,l", (2, 3), (3, 4), (4, 5), (5,)),
    ("i,i,i,j,j->", (3,), (3,), (3,), (2,), (2,)),
    ("bi,ioj,bj->bo", (2, 3), (3, 4, 5), (2, 5)),
]


def operand(shape, dtype):
    return np.asarray(RANDOM.integers(0, 2 if dtype == "?" else 4, shape)).astype(dtype)


class Einsum(unittest.TestCase):
    def check(self, subscripts, *operands, device="host"):
        with self.subTest(subscripts, dtypes=[value.dtype for value in operands], device=device):
            result = lanecast.einsum(subscripts, *operands, device=device)
            assert_array_equal(np.asarray(result), np.einsum(subscripts, *operands), strict=True)

    def test_subscripts(self):
        for (subscripts, *shapes), dtype in itertools.product(CASES, ("f4", "i1", "?", "u8")):
            self.check(subscripts, *(operand(shape, dtype) for shape in shapes))

    def test_on_drivers(self):
        for (subscripts, *shapes), api in itertools.product(CASES[::5], ("vulkan", "opencl")):
            self.check(subscripts, *(operand(shape, "f4") for shape in shapes), device=api)

    def test_result_types(self):
        for first, second in itertools.combinations_with_replacement(
            ["?", "i1", "u1", "i4", "u4", "u8", "f2", "f4", "f8"], 2
        ):
            self.check("ij,j", operand((2, 3), first), operand(3, second))
        self.check("i,i", np.full(3, 100, np.int8), np.full(3, 7, np.int8))
        ones = np.ones(1024, ml_dtypes.bfloat16)
        total = lanecast.einsum("i,i", ones, ones, device="host")
        self.assertEqual((total.dtype, float(total)), (ones.dtype, 1024))

    def test_a_chain_is_not_one_loop_nest(self):
        matrix = RANDOM.random((30, 30)) / 15
        result = np.empty((30, 30))
        lanecast.einsum("ab,ef,cd,gh,bc,fg,de->ah", *[matrix] * 7, out=result, device="host")
        assert_allclose(result, np.linalg.matrix_power(matrix, 7))

    def test_optimize(self):
        subscripts, operands = "ij,jk,kl,l", [operand(shape, "f4") for shape in ((2, 3), (3, 4), (4, 5), 5)]
        paths = np.einsum_path(subscripts, *operands)[0], ["einsum_path", (0, 3), (0, 1, 2)]
        for optimize in (True, False, "greedy", "optimal", ("greedy", 1e6), *paths):
            result = lanecast.einsum(subscripts, *operands, optimize=optimize, device="host")
            assert_array_equal(result, np.einsum(subscripts, *operands))
        for optimize in "fastest", ["einsum_path", (0, 4)]:
            self.assertRaises(lanecast.UsageError, lanecast.einsum, subscripts, *operands, optimize=optimize)

    def test_steps_past_rank_8(self):
        # The first two operands leave ten indices.
        terms = "abcdefg,abhijkl,cdhimno,efgjklmn,o"
        extents = dict(zip("abcdefghijklmno", itertools.cycle((2, 3, 2)), strict=False))
        operands = [operand([extents[index] for index in term], "i4") for term in terms.split(",")]
        for api in "host", "opencl":
            path = ["einsum_path", (0, 1), (0, 3), (0, 1, 2)]
            result = lanecast.einsum(terms, *operands, optimize=path, device=api)
            self.assertEqual(int(result), np.einsum(terms, *operands, optimize=True))
        self.check(terms, *operands)

    def test_what_numpy_refuses(self):
        for subscripts, *shapes in [
            ("ij", (2,)),
            ("i", (2, 2)),
            ("i,i", (2,)),
            ("i,i", (2,), (3,)),
            ("ii", (1, 3)),
            ("ii", (3, 1)),
            ("i->ii", (2,)),
            ("i->j", (2,)),
            ("i->i->i", (2,)),
            ("...i->i", (2, 2)),
            ("..i", (2, 2)),
            ("i}", (2, 2)),
            ("...,...", (2,), (3,)),
        ]:
            for einsum, error in ((np.einsum, ValueError), (lanecast.einsum, lanecast.Error)):
                with self.subTest(subscripts), self.assertRaises(ValueError) as caught:
                    einsum(subscripts, *map(np.ones, shapes))
                self.assertIsInstance(caught.exception, error)
