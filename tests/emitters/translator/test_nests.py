"""Loop nests, reductions and atomics, against NumPy."""

import math
from pathlib import Path

import numpy as np
import pytest
from support.kernels import SHAPES_OF_CODE, backend, launch, one_kernel

from directrix.runtime.base import Kernel

SOURCE = Path(__file__).with_name("nests.fpp")
FORTRAN = [
    pytest.param(f"gnu:{model}", marks=pytest.mark.needs("gfortran")) for model in ("none", "acc", "omp", "threads")
]
FORTRAN.append(pytest.param("flang:omp", marks=pytest.mark.needs("flang-22")))
TRANSLATED = [*SHAPES_OF_CODE, pytest.param("cuda", marks=pytest.mark.needs("g++"))]
everywhere = pytest.mark.parametrize("on", [*TRANSLATED, *FORTRAN])
pytestmark = pytest.mark.usefixtures("gpu")


@everywhere
@pytest.mark.parametrize("shape", [(2, 1), (7, 3), (3001, 170)])
def test_reductions(on, shape):
    x = np.random.default_rng(2).uniform(-1, 1, shape)
    found = launch(on, SOURCE, "summary", x=x, first=2, total=10.0, lowest=5.0, highest=-5)
    x = x[1:]
    assert found["total"] == pytest.approx(10 + x.sum(), abs=1e-9)
    assert found["norm"] == pytest.approx(np.linalg.norm(x), rel=1e-12)
    assert (found["lowest"], found["highest"]) == (x.min(), x.max())
    assert (found["positives"], found["all_small"]) == ((x > 0).sum(), (x < 0.9).all())


@everywhere
@pytest.mark.parametrize(("shape", "first"), [((4, 2), 9), ((0, 2), 1)])
def test_an_empty_loop_leaves_reductions_alone(on, shape, first):
    found = launch(on, SOURCE, "summary", x=np.ones(shape), first=first, total=1.0, lowest=2.0, highest=3.0)
    assert [found[name] for name in ("total", "lowest", "highest", "positives", "all_small")] == [1, 2, 3, 0, True]


@pytest.mark.parametrize("on", TRANSLATED)
def test_a_nan_reaches_the_result_of_any_reduction(on):
    x = np.ones((50, 2))
    x[17, 0] = math.nan
    found = launch(on, SOURCE, "summary", x=x, first=1, total=0.0, lowest=2.0, highest=0.0)
    assert all(math.isnan(found[name]) for name in ("total", "lowest", "highest"))


@everywhere
def test_every_cell_of_four_loops_runs_once(on):
    a = np.ones((6, 3, 5, 2), np.int64)
    i, j, k, m = np.ogrid[1:7, 1:4, 1:6, -1:1]
    expected = a + (k % 2) * (i + 100 * j + 10000 * k + 1000000 * m)
    np.testing.assert_array_equal(launch(on, SOURCE, "number_cells", a=a, skip=False)["a"], expected)
    np.testing.assert_array_equal(launch(on, SOURCE, "number_cells", a=a, skip=True)["a"], a)


def test_lanes_follow_the_contiguous_loop():
    plan = backend("lanes").plan(Kernel(SOURCE, "number_cells"))
    assert plan.lanes == 4
    assert "places" not in plan.text


@everywhere
def test_atomic_updates(on):
    bins = np.random.default_rng(3).integers(0, 3, 200_000, np.int32)
    zeros = {"counts": np.zeros(3, np.int32), "sums": np.zeros(3)}
    found = launch(on, SOURCE, "histogram", n=bins.size, bin=bins, weight=np.full(bins.size, 0.5), **zeros)
    np.testing.assert_array_equal(found["counts"], np.bincount(bins))
    np.testing.assert_array_equal(found["sums"], -0.5 * np.bincount(bins))


@everywhere
def test_logical_and_single_precision_arrays_under_a_raw_directive(on):
    flags, x = np.arange(7) % 2 == 0, np.array([1, 2, math.nan, 4, 5, 6, 7], np.float32)
    found = launch(on, SOURCE, "flip", flags=flags, x=x, gain=2.0)
    np.testing.assert_array_equal(found["x"], [2, 2, math.nan, 4, 10, 6, 14])
    assert found["flags"].tolist() == [False, True, True, True, False, True, False]


@everywhere
def test_a_nest_uses_what_earlier_ones_reduced(on):
    on = backend(on)
    x, y = on.allocate((4,)), on.allocate((4,))
    for values, passes in (([1.0, -2, 3, 6], 2), ([4.0, -1, -1, -6], 2), ([-4.0, -2, -1, -1], 0)):
        on.put(x, np.array(values))
        on.put(y, np.zeros(4))
        assert on.launch(Kernel(SOURCE, "centre"), {"x": x, "y": y, "passes": passes}) == {"mean": np.mean(values)}
        expected = (values - passes * np.mean(values))[::-1] * (np.arange(4) < sum(v > 0 for v in values))
        np.testing.assert_array_equal(on.get(y), expected)


@pytest.mark.parametrize("on", [*TRANSLATED, FORTRAN[0]])
def test_do_concurrent(on):
    a = np.random.default_rng(4).uniform(-1, 1, (9, 5))
    i, j = np.ogrid[1:10, 1:6]
    expected = np.where((a > 0) & (j % 2 == 1) & (i != 2), j**2 * a, a)
    np.testing.assert_array_equal(launch(on, SOURCE, "weigh", a=a)["a"], expected)


def test_the_locality_of_do_concurrent(tmp_path):
    loop = "do concurrent (i=1:n) local(u) local_init(t) reduce(max:s); u = t; t = x(i); s = max(s, u*t); end do"
    path = one_kernel(tmp_path, "y(i) = s + t + u", "real(8) :: s, t, u", f"s = 0; t = 2; u = 100; {loop}")
    assert launch("lanes", path, "k", x=np.arange(6.0), y=np.zeros(5), n=5)["y"].tolist() == [112] * 5


def test_more_cells_than_31_bits_count():
    assert launch("lanes", SOURCE, "last_cell", n=46_400, last=0)["last"] == 46_400**2 > 2**31


def test_more_cells_than_one_launch_takes_all_run_once(monkeypatch):
    monkeypatch.setattr("directrix.runtime.translated._MOST_GROUPS", 2)
    a = np.ones((41, 3, 5, 2), np.int64)
    expected = launch("scalar", SOURCE, "number_cells", a=a, skip=False)["a"]
    np.testing.assert_array_equal(launch("per_cell", SOURCE, "number_cells", a=a, skip=False)["a"], expected)
