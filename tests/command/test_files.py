"""Reading and writing .npy and .npz files."""

import io
import os
import resource
import signal
import struct
import subprocess

import numpy as np
from command_case import AXPY, COPY, GRID, LANECAST, CommandCase


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text.encode() + data


def header(shape, descr="'<f4'"):
    return with_header(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}")


class Reading(CommandCase):
    def setUp(self):
        super().setUp()
        self.write("k.lc", COPY)

    def test_every_type_comes_back_as_numpy_saves_it(self):
        for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]:
            with self.subTest(code):
                self.write("x.npy", np.asfortranarray(GRID.astype(f">{code}")))
                self.output("k.lc x=x.npy -d host")
                self.assertEqual((self.folder / "out/y.npy").read_bytes(), saved(GRID.astype(code)))

    def test_bf16_is_two_void_bytes(self):
        bits = (GRID.view("u4") >> 16).astype("u2")
        self.write("x.npy", bits.view("V2"))
        self.assert_same(self.output("k.lc x=x.npy -d host").view("u2"), bits)
        self.assert_same(self.output("k.lc x=x.npy T=f32 -d host"), GRID)

    def test_every_version_and_spelling_gives_the_same(self):
        forms = [
            *(saved(GRID, (version, 0)) for version in (1, 2, 3)),
            saved(GRID) + saved(GRID + 1),
            with_header('{"shape":(3L,4L,),"fortran_order":False,"descr":"=f4"}', GRID.tobytes()),
        ]
        for form in forms:
            self.write("x.npy", form)
            self.assert_same(self.output("k.lc x=x.npy -d host"), GRID)

    def test_fortran_order_of_rank_three_and_of_nothing(self):
        self.write("k.lc", "kernel k(x: i32[A, B, C]) -> (y: i32[A, B, C]) { y[a, b, c] = x[a, b, c] }")
        for shape in (2, 3, 5), (2, 0, 5):
            x = np.arange(np.prod(shape), dtype="i4").reshape(shape)
            self.write("x.npy", np.asfortranarray(x))
            self.assert_same(self.output("k.lc x=x.npy -d opencl"), x)

    def test_a_pipe_is_read(self):
        self.write("x.npy", GRID)
        with subprocess.Popen(["cat", self.folder / "x.npy"], stdout=subprocess.PIPE) as cat:
            self.assertIn("[8", self.lanecast("run k.lc x=/dev/stdin -d host", stdin=cat.stdout).stdout)

    def test_conversions_come_with_a_note(self):
        for stored, name, code in (("f8", "f16", "f2"), ("f2", "f64", "f8"), ("i8", "f32", "f4"), ("i8", "u8", "u1")):
            self.write("x.npy", GRID.astype(stored))
            self.assertIn("converted", self.lanecast(f"run k.lc x=x.npy T={name} -d host -o out").stderr)
            self.assert_same(np.load(self.folder / "out/y.npy"), GRID.astype(code))

    def test_other_mismatches_name_both_types(self):
        for array, name, words in [
            (GRID, "i32", ["f32"]),
            (GRID > 1, "f32", ["bool"]),
            (GRID.astype("c8"), "f32", ["complex64"]),
            (GRID.astype("U2"), "f32", ["strings"]),
            (np.zeros((3, 4), [("a", "f4", (2,))]), "f32", ["records"]),
            (np.int64([[2**24 + 1]]), "f32", ["i64", "16777217"]),
            (np.int64([[70000]]), "f16", ["i64", "70000"]),
            (np.float64([[np.inf, -1e39]]), "f32", ["f64", "-1e+39", "infinite"]),
            (np.float32([[65520]]), "f16", ["65520", "infinite"]),
            (np.int8([[-1]]), "u64", ["i8", "-1"]),
            (np.uint8([[2]]), "bool", ["u8", "2"]),
        ]:
            self.write("x.npy", array)
            self.assert_refused(f"run k.lc x=x.npy T={name} -d host -o out", 1, "x.npy", name, *words)

    def test_damaged_files_are_refused(self):
        whole = saved(GRID)
        for contents, word in [
            (b"", "empty"),
            (b"1,2,3\n4,5,6\n", "not a .npy file"),
            (whole[:9], "cut short"),
            (whole[:40], "cut short"),
            (whole[:-1], "takes 48 bytes, but it holds 47"),
            (whole[:6] + b"\x09" + whole[7:], "version 9"),
            (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "limit"),
            (header((3, -4)), "extent"),
            (header((2**40, 2**40)), "too large"),
            (header((2**20, 2**20)), "cut short"),
            (header((1,) * 65), "64 dimensions"),
            (header((3, 4), "[" * 60000), "no end"),
            (with_header("{'descr': '<f4', 'shape': (3, 4)}"), "fortran_order"),
            (with_header("{'descr"), "no end"),
        ]:
            self.write("x.npy", contents)
            self.assert_refused("run k.lc x=x.npy -d host -o out", 1, "x.npy", word)
        self.assert_refused("run k.lc x=none.npy -d host", 1, "none.npy", "No such file")
        self.assert_refused("run k.lc x=. -d host", 1, "directory")


class Archives(CommandCase):
    def setUp(self):
        super().setUp()
        self.write("k.lc", AXPY)
        self.x = np.arange(1000, dtype="f4")

    def test_arrays_bind_by_name_and_bindings_win(self):
        for save in np.savez, np.savez_compressed:
            save(self.folder / "in.npz", x=self.x, y=self.x, alpha=2.0, spare=1)
            self.assert_same(self.output("k.lc --inputs in.npz -d host", "z"), 3 * self.x)
            self.assert_same(self.output("k.lc --inputs in.npz alpha=-3 -d host", "z"), -2 * self.x)
        self.assertIn("'spare'", self.lanecast("run k.lc --inputs in.npz -d host").stderr)

    def test_accents_match_composed_or_apart(self):
        self.write("k.lc", "kernel \u00e9(\u00e1: f32[\u00d1], o\u0301: f32) -> (y: f32) { y = \u00e1[1] + \u00f3 }")
        np.savez(self.folder / "in.npz", **{"a\u0301": self.x})
        line = "k.lc -k e\u0301 --inputs in.npz o\u0301=2 --dynamic N\u0303 -d host"
        self.assert_same(self.output(line), np.float32(3))
        np.savez(self.folder / "in.npz", **{"a\u0301": self.x, "\u00e1": self.x})
        self.assert_refused(f"run {line}", 1, "two arrays")

    def test_a_scalar_that_would_become_infinite_is_refused(self):
        np.savez(self.folder / "in.npz", x=self.x, y=self.x, alpha=1e39)
        for binding in "", "alpha=-1e300":
            self.assert_refused(f"run k.lc --inputs in.npz {binding} -d host", 1, "alpha", "infinite")

    def test_damaged_archives_are_refused(self):
        np.savez(self.folder / "in.npz", x=self.x, y=self.x, alpha=2.0)
        whole = (self.folder / "in.npz").read_bytes()
        self.assert_refused("run k.lc x=in.npz y=in.npz alpha=1 -d host", 1, "--inputs")
        for contents, word in ((whole[:-30], "cut short"), (whole[:999] + b"!" + whole[1000:], "CRC")):
            self.write("in.npz", contents)
            self.assert_refused("run k.lc --inputs in.npz -d host -o out", 1, "in.npz", word)


class Writing(CommandCase):
    def setUp(self):
        super().setUp()
        self.write("k.lc", "kernel k(N: size) -> (a: f32, b: i64[N]) { a = 1; b[i] = i }")
        self.assert_same(self.output("k.lc N=2 -d host", "a"), np.float32(1))

    def test_a_full_disk_leaves_the_old_outputs(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        self.assert_refused("run k.lc N=9999 -d host -o out", 1, "b.npy", preexec_fn=limit)

    def test_an_interrupt_leaves_the_old_outputs(self):
        pipe = self.folder / "out/b.npy"
        pipe.unlink()
        os.mkfifo(pipe)
        before = self.files()
        command = [LANECAST, "run", "k.lc", "N=5000000", "-d", "host", "-o", "out"]
        with subprocess.Popen(command, cwd=self.folder) as process, pipe.open("rb") as reader:
            process.terminate()
            reader.read()
        self.assertEqual(process.returncode, -signal.SIGTERM)
        self.assertEqual(self.files(), before)

    def test_a_private_output_stays_private(self):
        (self.folder / "out/b.npy").chmod(0o600)
        self.assert_same(self.output("k.lc N=3 -d host", "b"), np.arange(3))
        self.assertEqual((self.folder / "out/b.npy").stat().st_mode & 0o777, 0o600)

    def test_a_folder_that_is_named_like_a_file_gets_a_note(self):
        self.assertIn("inside b.npy/", self.lanecast("run k.lc N=2 -d host -o b.npy").stderr)
        self.assertEqual(self.lanecast("run k.lc N=2 -d host -o run.1").stderr, "")

    def test_a_dash_is_standard_output_or_refused(self):
        self.assert_refused("run k.lc N=2 -d host -o -", 2, "standard output")
        self.assert_refused("compile k.lc --emit spirv -o -", 2, "one SPIR-V module")
        self.write("one.lc", COPY)
        for form, start in ("ir", b"lcir"), ("spirv", b"\x03\x02\x23\x07"), ("bundle", b"\x89LCB"):
            command = [LANECAST, "compile", "one.lc", "T=f32", "M=2", "N=2", "--emit", form, "-o", "-"]
            self.assertTrue(subprocess.check_output(command, cwd=self.folder).startswith(start), form)
        self.assertFalse((self.folder / "-").exists())

    def test_no_output_is_written_unless_all_can_be(self):
        (self.folder / "new/b.npy").mkdir(parents=True)
        self.assert_refused("run k.lc N=2 -d host -o new", 1, "b.npy")
        self.assert_refused("run k.lc N=2 -d host -o k.lc", 1, "cannot write")
