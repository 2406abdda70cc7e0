import gc
import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support.kernels import backend, launch, one_kernel

from directrix.grammar.errors import DirectrixError
from directrix.runtime import opencl_devices
from directrix.runtime.base import Kernel, KernelFault
from directrix.runtime.choose import BackendOptions, open_backend
from directrix.runtime.fortran_compiler import Toolchain
from directrix.runtime.layout import layout_of, tile_count, tile_of
from directrix.runtime.pocl_header import SKIP_HEADER, SLOW_RELEASE
from directrix.runtime.worker import WorkerBackend

FORTRAN = pytest.param("fortran", marks=pytest.mark.needs("gfortran"))
both = pytest.mark.parametrize("name", ["opencl", FORTRAN])
X, Y = np.arange(6.0), np.zeros(5)


def fresh(name, **options):
    return open_backend(BackendOptions(name, **options))


@both
@pytest.mark.parametrize("shape", [(0,), (3, 1, 2), (512, 8, 3)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32, np.int64, bool])
def test_arrays_start_at_zero_and_keep_what_is_put(name, shape, dtype):
    on = backend("lanes" if name == "opencl" else "gnu:none")
    array, values = on.allocate(shape, dtype), np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    assert not on.get(array).any()
    on.put(array, values)
    np.testing.assert_array_equal(on.get(array), values, strict=True)


@both
def test_dropped_arrays_do_not_add_to_the_peak(name):
    on = fresh(name)
    for _ in range(3):
        on.allocate((100_000,))
        gc.collect()
    assert 800_000 <= on.bytes_held() < 810_000


@both
def test_an_array_that_cannot_fit_is_an_error(name):
    with pytest.raises(DirectrixError, match="no room for an array"):
        fresh(name).allocate((2**20, 2**20, 2**10))


@both
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 5.0}, r"'n' of 'k' is a scalar integer\(4\), but is given 5.0"),
        ({"n": 2**31}, "cannot hold"),
        ({"x": X.astype(np.float32)}, "'x' of 'k' is a float64 array of rank 1, but is given float32"),
        ({"x": X.reshape(2, 3)}, r"of shape \(2, 3\)"),
        ({"x": 1.0}, "is given a float"),
        ({"y": None}, "is given a NoneType"),
    ],
)
def test_a_wrong_argument_is_an_error_even_after_a_right_launch(tmp_path, name, change, message):
    on, path = backend("lanes" if name == "opencl" else "gnu:none"), one_kernel(tmp_path, "y(i) = x(i)")
    assert launch(on, path, "k", x=X, y=Y, n=5)["y"].tolist() == [1, 2, 3, 4, 5]
    with pytest.raises(DirectrixError, match=message):
        launch(on, path, "k", **{"x": X, "y": Y, "n": 5} | change)


@both
def test_builds_are_reused_until_a_used_module_changes(tmp_path, name, monkeypatch):
    path = one_kernel(tmp_path, "y(i) = gain*x(i)")
    path.write_text(path.read_text().replace("module one\n", "module one; use gains\n", 1))
    for gain in (2, 3):
        (tmp_path / "gains.fpp").write_text(f"module gains\ninteger, parameter :: gain = {gain}\nend module\n")
        assert launch(fresh(name), path, "k", x=X, y=Y, n=5)["y"][0] == gain
    monkeypatch.setattr("directrix.macros.expansion.preprocess_file", None)
    monkeypatch.setattr("directrix.emitters.translator.translate.translate", None)
    monkeypatch.setattr("directrix.runtime.opencl_devices.write", None)
    monkeypatch.setattr(Toolchain, "run", None)
    assert launch(fresh(name), path, "k", x=X, y=Y, n=5)["y"][0] == 3


@pytest.mark.needs("gfortran")
def test_a_compiler_script_is_run_again_when_its_environment_changes(tmp_path, monkeypatch):
    script = tmp_path / "my compiler"
    script.write_text('#!/bin/sh\nexec gfortran -DGAIN="$GAIN" "$@"\n')
    script.chmod(0o755)
    path = one_kernel(tmp_path, "y(i) = GAIN")
    for gain in (2, 3):
        monkeypatch.setenv("GAIN", str(gain))
        assert launch(fresh("fortran", fc=str(script)), path, "k", x=X, y=Y, n=5)["y"][0] == gain


@pytest.mark.needs("gfortran")
def test_a_compile_error_points_into_the_source(tmp_path):
    with pytest.raises(DirectrixError, match=r"one.fpp:11: error: .* could not build 'one'"):
        fresh("fortran").load(Kernel(one_kernel(tmp_path, "x(i) = 1"), "k"))


@pytest.mark.needs("gfortran")
def test_auto_falls_back_to_a_compiler_and_then_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setattr(opencl_devices, "device_problem", lambda device: "it is broken")
    assert fresh("auto").name == "fortran"
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DirectrixError, match=r"(?s)it is broken.*PoCL.*gfortran"):
        fresh("auto")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "opencll"}, "did you mean 'opencl'"),
        ({"lanes": 3}, "lanes is one of"),
        ({"threads": 0}, "at least 1"),
        ({"backend": "opencl", "model": "acc"}, "belongs to the fortran back end"),
        ({"compiler": "gnu", "lanes": 4}, "belong to the opencl back end"),
        ({"device": "no such thing"}, "no OpenCL device is"),
        ({"fc": "no-such-compiler"}, "was not found"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(DirectrixError, match=message):
        open_backend(BackendOptions(**options))


def test_the_number_of_threads_changes_no_result(tmp_path):
    path, x = one_kernel(tmp_path, "y(i) = y(i) + sqrt(x(i))"), np.arange(300_002.0)
    for threads in (1, os.cpu_count()):
        found = launch(fresh("opencl", threads=threads), path, "k", x=x, y=np.zeros(300_001), n=300_001)["y"]
        np.testing.assert_array_equal(found, np.sqrt(x[1:]))


@pytest.mark.parametrize(("threads", "allowed", "pinned"), [(None, 4, "1"), (4, 4, "1"), (2, 4, None), (None, 2, None)])
def test_threads_are_pinned_only_on_a_whole_machine(monkeypatch, threads, allowed, pinned):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)))
    opencl_devices.pin_threads_if_all_are_used(threads)
    assert os.environ.get("POCL_AFFINITY") == pinned


def test_fields_of_a_power_of_two_grid_do_not_share_cache_sets():
    strides = layout_of((64, 64, 64, 8), 8, 1).strides
    assert len({field * strides[3] * 8 % 4096 for field in range(8)}) == 8


def test_only_enough_work_is_split():
    assert tile_count((100, 1, 1), tile_of((100, 1, 1), 4, 500, 64)) == 1
    assert tile_count((10**6, 1, 1), tile_of((10**6, 1, 1), 4, 500, 64)) >= 512


@both
def test_checked_mode_names_array_index_and_line(tmp_path, name):
    path = one_kernel(tmp_path, "y(i) = x(i + 2)")
    with closing(fresh(name, checked=True)) as on:
        assert launch(on, path, "k", x=X, y=Y, n=3)["y"].tolist() == [3, 4, 5, 0, 0]
        with pytest.raises(KernelFault, match=r"one.fpp:11: .*'k': index 6 in dimension 1 of 'x' is outside .*:5\)"):
            launch(on, path, "k", x=X, y=Y, n=5)


@both
def test_checked_mode_watches_local_arrays(tmp_path, name):
    path = one_kernel(tmp_path, "w = x(1:3); y(i) = w(1 - i)", "real(8) :: w(-2:0)")
    with closing(fresh(name, checked=True)) as on, pytest.raises(KernelFault, match="index -3 in dimension 1 of 'w'"):
        launch(on, path, "k", x=X, y=Y, n=5)


@both
def test_checked_mode_names_the_kernel_that_makes_a_nan(tmp_path, name):
    path = one_kernel(tmp_path, "y(i) = sqrt(3 - x(i))")
    with closing(fresh(name, checked=True)) as on:
        launch(on, path, "k", x=X, y=np.full(5, np.nan), n=3)  # a NaN that was there before is not this kernel's
        with pytest.raises(KernelFault, match=r"one.fpp:4: error: kernel 'k' made a NaN in y\(4\)$"):
            launch(on, path, "k", x=X, y=Y, n=5)


@both
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y(n*400000000_8*i) = x(i)", "kernel 'k' crashed with signal"),
        ("do while (y(i) < 1); y(i) = y(i)*x(i); end do", "kernel 'k' hung"),
    ],
)
def test_a_worker_survives_to_name_the_kernel(tmp_path, name, body, message):
    path = one_kernel(tmp_path, body)
    timeout = 0.5 if "hung" in message else 60
    with closing(WorkerBackend(BackendOptions(name), timeout)) as on, pytest.raises(KernelFault, match=message):
        launch(on, path, "k", x=X, y=Y, n=5)


@pytest.mark.needs("flang-22")
def test_flang_is_found_under_a_versioned_name(tmp_path, monkeypatch):
    (tmp_path / "flang-22").symlink_to(shutil.which("flang-22"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert fresh("auto", compiler="flang").device.startswith("flang-22")


@pytest.mark.needs("flang-22", "clang-22")
def test_arrays_stay_in_a_devices_own_memory_between_launches(tmp_path):
    shim = Path(__file__).parents[1] / "support" / "serial_device.c"
    subprocess.run(["clang-22", "-fPIC", "-c", shim, "-o", tmp_path / "device.o"], check=True)
    flags = f"-fopenmp-targets=x86_64-pc-linux-gnu -Xoffload-linker {tmp_path / 'device.o'}"
    kernel = Kernel(one_kernel(tmp_path, "y(i) = y(i) + x(i)"), "k")
    with closing(WorkerBackend(BackendOptions("fortran", "flang", "omp", flags=flags))) as on:
        x, y = on.allocate(X.shape), on.allocate(Y.shape)
        on.put(x, X)
        for _ in range(2):
            on.launch(kernel, {"x": x, "y": y, "n": 5})
        assert on.get(y).tolist() == [2, 4, 6, 8, 10]
        assert on.is_gpu
        assert on._ask("span", y)[1:] == (Y.nbytes, True)
        assert on.bytes_held() == 2 * (X.nbytes + Y.nbytes)


@pytest.mark.needs("gfortran", "x86_64-linux-gnu-accel-nvptx-none-gcc-12")
def test_a_build_for_a_gpu_links_and_loads(tmp_path):
    on = fresh("fortran", compiler="gnu", model="acc", arch="sm_80")
    assert launch(on, one_kernel(tmp_path, "y(i) = sqrt(x(i))"), "k", x=X, y=Y, n=5)["y"][3] == 2


SWITCHES = """\
module switches
    integer, parameter :: gain = ${GAIN}$
    integer, parameter :: wp = ${KIND}$
    integer, parameter :: twice = 2*gain
    integer, parameter :: unread = ${UNREAD}$
contains
    integer function idle()
        idle = unread
    end function
end module
"""


@both
def test_a_switch_rebuilds_only_the_kernels_that_read_it(tmp_path, name, monkeypatch):
    path = one_kernel(tmp_path, "y(i) = twice*x(i) + kind(1.0_wp)")
    path.write_text(path.read_text().replace("module one\n", "module one\nuse switches, only: twice, wp, idle\n", 1))
    (tmp_path / "switches.fpp").write_text(SWITCHES)

    def first(gain, kind, unread):
        switches = (("GAIN", gain), ("KIND", kind), ("UNREAD", unread))
        return launch(fresh(name), path, "k", switches, x=X, y=Y, n=5)["y"][0]

    assert [first(1, 4, 0), first(2, 4, 0), first(2, 8, 0)] == [6, 8, 12]
    monkeypatch.setattr(opencl_devices, "_compile", None)
    monkeypatch.setattr("directrix.runtime.fortran_compiler.Toolchain.run", None)
    assert first(2, 8, 1) == 12


def test_pocl_builds_without_its_header_and_falls_back_on_it():
    device = opencl_devices.choose_device()
    text = "__kernel void k(__global double *x) { x[get_global_id(0)] = NAME(x[0]); }"
    for function, is_declared in (("erfc", True), ("exp10", False)):
        program = opencl_devices._compile(device, text.replace("NAME", function), "-w")
        options = program.get_build_info(device.handle, opencl_devices.cl.program_build_info.OPTIONS)
        assert (SKIP_HEADER in options) == (is_declared and SLOW_RELEASE in device.driver)


def test_two_targets_that_are_one_array_are_refused(tmp_path):
    path = one_kernel(tmp_path, "y(i) = x(i)", "target :: x, y")
    on = backend("lanes")
    array = on.allocate((4,))
    with pytest.raises(DirectrixError, match="'y' of 'k' is also given for 'x'"):
        on.launch(Kernel(path, "k"), {"x": array, "y": array, "n": 3})


@pytest.mark.parametrize("shape", [(5, 3), (1024, 300)])
def test_borrowed_values_are_the_array_s_and_outlive_it(shape):
    on, values = backend("lanes"), np.random.default_rng(0).random(shape)
    array = on.allocate(shape)
    assert not on.get(array).any()
    on.put(array, values)
    borrowed = on.borrow(array)
    del array
    np.testing.assert_array_equal(borrowed, values)
