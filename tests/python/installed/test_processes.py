"""Threads, signals, forks, exits, and systems that lack something."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

import lanecast

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import lanecast
SLOW = "kernel slow(n: i32) -> (y: f32[64]) { y[i] = sum[j < n](sin(f32(i + j))) }"
"""


class Processes(unittest.TestCase):
    def run_python(self, *arguments, **environment):
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)

    def check(self, script):
        done = self.run_python("-W", "ignore::DeprecationWarning", "-c", PRELUDE + textwrap.dedent(script))
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_another_thread_can_interrupt_a_call(self):
        self.check("""
            slow = lanecast.compile(SLOW, device="host")
            expected = np.asarray(slow(3))
            sys.setswitchinterval(1000)  # The other thread runs only if a call releases the GIL.
            calling = threading.Event()
            threading.Thread(target=lambda: (calling.wait(), os.kill(os.getpid(), signal.SIGINT))).start()
            signal.signal(signal.SIGINT, signal.default_int_handler)
            try:
                calling.set()
                for _ in range(100):
                    slow(2000)
                os._exit(1)
            except KeyboardInterrupt:
                assert (np.asarray(slow(3)) == expected).all()
        """)

    def test_exit_while_threads_call(self):
        self.check("""
            def work(slow, started):
                while True:
                    np.asarray(slow(2000))
                    started.set()

            for api in ("vulkan", "opencl", "host") * 2:
                slow, started = lanecast.compile(SLOW, device=api), threading.Event()
                threading.Thread(target=work, args=(slow, started), daemon=True).start()
                started.wait()
                unread = slow(2000)
        """)

    def test_a_forked_child_is_refused_and_the_parent_goes_on(self):
        self.check("""
            kernels = [lanecast.compile(SLOW, device=api) for api in ("vulkan", "opencl")]
            tensors = [slow(3) for slow in kernels]
            if os.fork() == 0:
                for slow, tensor in zip(kernels, tensors):
                    for use in (lambda: slow(3), lambda: np.asarray(tensor), tensor.wait, lanecast.devices):
                        try:
                            use()
                            sys.exit("a driver was used")
                        except lanecast.DeviceError as error:
                            assert "spawn" in str(error)
                sys.exit()
            assert os.wait()[1] == 0
            assert all((np.asarray(slow(3)) == np.asarray(tensor)).all() for slow, tensor in zip(kernels, tensors))
        """)

    def test_no_driver(self):
        empty = self.enterContext(tempfile.TemporaryDirectory())
        script = PRELUDE + "print(lanecast.compile(SLOW)(1).device.api)"
        done = self.run_python("-c", script, OCL_ICD_VENDORS=empty, VK_DRIVER_FILES=f"{empty}/none.json")
        self.assertEqual(done.stdout, "host\n")
        self.assertRegex(done.stderr, "RuntimeWarning: .*pocl-opencl-icd")

    def test_missing_libraries(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        package = shutil.copytree(Path(lanecast.__file__).parent, folder / "lanecast")
        for file in (package / "lanecast", *package.glob("liblanecast*")):
            contents = file.read_bytes()
            for library in (b"libsqlite3", b"libxxhash"):
                contents = contents.replace(library + b".so.0", library + b".so.7")
            file.write_bytes(contents)
        done = self.run_python("-c", "import lanecast", PYTHONPATH=str(folder))
        self.assertTrue(done.stderr.endswith("sudo apt-get install libsqlite3-7 libxxhash7\n"), done.stderr)
