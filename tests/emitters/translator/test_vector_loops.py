"""Inner loops that take a CPU's lanes, against NumPy."""

from pathlib import Path

import numpy as np
import pytest
from support.kernels import backend, launch, one_kernel

from directrix import DirectrixError
from directrix.runtime.base import Kernel

SOURCE = Path(__file__).with_name("vector_loops.fpp")
TARGETS = ["4", "8", "scalar", "per_cell", pytest.param("gnu:acc", marks=pytest.mark.needs("gfortran"))]


def inner_lanes(name):
    (stage,) = backend("8").plan(Kernel(SOURCE, name)).stages
    return stage.inner_lanes


@pytest.mark.parametrize("on", TARGETS)
@pytest.mark.parametrize("length", [0, 1, 8, 37])
def test_lanes_share_a_local_array_and_leave_what_lies_past_the_row(on, length):
    x = np.random.default_rng(length).uniform(0, 1, (length, 3))
    cubes = np.vstack([[-1] * 3, x**3, [-2] * 3])
    expected = np.where(x > 0.5, cubes[:-2] + 10 * cubes[2:], 7)
    np.testing.assert_allclose(launch(on, SOURCE, "smooth", x=x, y=np.full_like(x, 7))["y"], expected, 1e-14)
    assert inner_lanes("smooth") == 8


@pytest.mark.parametrize("on", TARGETS)
def test_a_loop_whose_trips_are_not_on_their_own_gets_no_lanes(on):
    x = np.random.default_rng(0).uniform(0, 1, (37, 3))
    np.testing.assert_allclose(launch(on, SOURCE, "totals", x=x, y=0 * x)["y"][0], x.sum(axis=0), 1e-14)
    np.testing.assert_allclose(launch(on, SOURCE, "with_private_array", x=x, y=0 * x)["y"], 3 * x, 1e-14)
    assert inner_lanes("totals") == inner_lanes("with_private_array") == 1


@pytest.mark.parametrize(("level", "limit"), [("seq", 4096), ("vector", 32768)])
def test_only_vector_loops_may_have_a_large_local_array(tmp_path, level, limit):
    body = f"$:GPU_LOOP(parallelism='[{level}]')\ndo m = 1, n\nt(m) = x(m)\nend do\ny(i) = t(i)"
    path = one_kernel(tmp_path, body, f"real(8) :: t({limit + 1}); integer :: m")
    with pytest.raises(DirectrixError, match=f"'t' is past the limit of {limit} elements"):
        backend("8").load(Kernel(path, "k"))
