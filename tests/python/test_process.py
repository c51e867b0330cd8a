"""Living in the caller's process: callbacks, signals, threads, fork and memory."""

import _thread
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warptally as wt
from rational import assert_same_fit


def run_script(source):
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_callback_runs_in_each_restart_and_can_end_it(device, rng):
    x, seen = rng.uniform(size=(5_000, 2)), []

    def callback(i, moved):
        seen.append((i, moved))
        return np.bool_(i == 3)

    fit = wt.kmeans(x, 40, n_init=2, tol=0, callback=callback, device=device)
    assert [i for i, _ in seen] == [0, 1, 2, 3] * 2
    assert list(enumerate(fit.moved)) in (seen[:4], seen[4:])
    assert_same_fit(fit, wt.kmeans(x, 40, n_init=2, tol=0, max_iter=3))


def test_a_stop_on_the_last_step_has_converged(device):
    fit = wt.kmeans([0, 1, 9], 2, init=[0, 9], callback=lambda i, _: i == 1, device=device)
    assert (fit.n_iter, fit.converged) == (1, True)


def test_an_error_in_the_callback_reaches_the_caller(device):
    with pytest.raises(ZeroDivisionError):
        wt.kmeans([0, 1, 9], 2, callback=lambda i, _: 1 / i, device=device)
    assert wt.kmeans([0, 1, 9], 2, device=device).inertia == 0.5


def test_ctrl_c_ends_a_single_long_assignment(device, rng):
    """Left alone, this takes minutes on a GPU and hours on a CPU."""
    x = np.broadcast_to(rng.standard_normal(4, np.float32), (30_000_000, 4))
    centers = rng.standard_normal((3_000_000, 4), np.float32)
    threading.Timer(3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        wt.assign(x, centers, device=device)
    assert wt.assign([1, 5], [0, 4], device=device).tolist() == [0, 1]


def test_concurrent_calls(device, rng):
    x = rng.uniform(size=(60_000, 2))
    expected = [wt.kmeans(x, 9, seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        fits = pool.map(lambda s: wt.kmeans(x, 9, seed=s, threads=3, device=device), range(8))
    for fit, wanted in zip(fits, expected, strict=True):
        assert_same_fit(fit, wanted)


def test_a_forked_child_uses_threads_of_its_own():
    assert run_script("""
import os, numpy as np, warptally as wt
x = np.random.default_rng(0).uniform(size=(200_000, 2))
inertia = wt.kmeans(x, 9, threads=3).inertia
if os.fork() == 0:
    print(wt.kmeans(x, 9, threads=3).inertia == inertia, len(os.listdir("/proc/self/task")))
else:
    print(os.wait()[1])
""") == ["True", "3", "0"]


def test_python_can_exit_while_a_daemon_thread_is_in_a_call():
    assert run_script("""
import threading, time, numpy as np, warptally as wt
x = np.random.default_rng(0).uniform(size=(100_000, 8))
def repeat(call):
    while True:
        call()
for call in (lambda: wt.kmeans(x, 200, n_init=999, threads=1), lambda: wt.sum(x, threads=1)):
    threading.Thread(target=repeat, args=[call], daemon=True).start()
time.sleep(0.3)
print("done")
""") == ["done"]


@pytest.mark.parametrize(
    "call",
    [
        "wt.sum(Slow())",
        "wt.histogram([1], 2, (0, Slow()))",
        "wt.kmeans([1, 2], 2, callback=lambda *_: linger())",
    ],
)
def test_python_can_exit_while_a_call_runs_python_code(call):
    assert run_script(f"""
import sys, threading, time, warptally as wt
is_inside = threading.Event()
def linger(*_, **__):
    is_inside.set()
    while True:
        time.sleep(0.001)
class Slow:
    dtype = None
    __array__ = linger
class Last:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)  # so that the other thread wakes while Python shuts down
sys.modules["last"] = Last()
threading.Thread(target=lambda: {call}, daemon=True).start()
is_inside.wait()
print("done")
""") == ["done"]


def test_importing_and_host_data_leave_cuda_alone():
    assert run_script("""
import warptally as wt
wt.kmeans([1, 2, 3], 2)
print("libcuda.so" in open("/proc/self/maps").read())
""") == ["False"]


@pytest.mark.skipif(not os.access("/proc/self/clear_refs", os.W_OK), reason="cannot reset the peak")
@pytest.mark.parametrize("options", ["n_init=2", "init=np.zeros((k, 3))", "weights=x[:, 0]"])
def test_memory_beyond_the_input_is_under_16_bytes_a_row(options):
    [bytes_per_row] = run_script(f"""
import pathlib, re, numpy as np, warptally as wt
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
x, k = np.random.default_rng(0).integers(0, 256, (3, 4_000_000), np.uint8).T, 50
pathlib.Path("/proc/self/clear_refs").write_text("5")
before = peak()
wt.kmeans(x, k, max_iter=2, threads=2, {options})
print((peak() - before) / len(x))
""")
    assert 3 < float(bytes_per_row) < 16


def test_running_out_of_host_memory():
    assert run_script("""
import resource, numpy as np, warptally as wt
resource.setrlimit(resource.RLIMIT_AS, (1 << 34, 1 << 34))
try:
    wt.representatives(np.broadcast_to(1.0, (1 << 33,)), [1.0])
except MemoryError as error:
    print(str(4 << 33) in str(error))
print(wt.kmeans([0, 1, 9], 2).inertia)
""") == ["True", "0.5"]
