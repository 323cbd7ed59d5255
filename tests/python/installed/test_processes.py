"""Threads, signals, forks, exits, and systems that lack something."""

import os
import subprocess
import sys
import tempfile
import textwrap
import unittest

PRELUDE = """
import os, signal, sys, tempfile, threading, time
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

    def test_ctrl_c_stops_the_host_device(self):
        self.check("""
            endless = "lcir 1 kernel k(n: i32) -> (y: i32[1]) { var i = 0  while n > 0 { i = i + 1 }  y[0] = i }"
            long = "kernel k(n: i32) -> (y: f32) { y = sum[i < n](sum[j < n](sin(f32(i + j)))) }"
            signal.signal(signal.SIGINT, signal.default_int_handler)
            with tempfile.NamedTemporaryFile("w", suffix=".lcir") as file:
                print(endless, file=file, flush=True)
                kernels = lanecast.load(file.name, device="host"), lanecast.compile(long, device="host")
            for kernel in kernels:
                threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
                try:
                    kernel(10**9)
                    os._exit(1)
                except KeyboardInterrupt:
                    assert float(np.asarray(kernel(0)).sum()) == 0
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
