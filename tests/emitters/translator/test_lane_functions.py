"""A lane's result does not depend on what the other lanes hold."""

from decimal import Decimal

import numpy as np
import pytest
from support.kernels import backend, launch, one_kernel

from directrix.runtime.base import Kernel

OF_ONE = "sqrt exp log log10 erf erfc gamma log_gamma sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
CALLS = [*(f"{name}(a)" for name in OF_ONE.split()), "a**b", "atan2(a, b)", "hypot(a, b)", "mod(a, b)"]
CELLS = 2048


def mixed_numbers(random):
    extremes = [0.0, np.inf, np.nan, 1e-310, 1e-300, 1e-30, 1, 2, 1e10, 1e30, 1e300]
    kinds = [10 ** random.uniform(-4, 4, CELLS), random.uniform(0, 3, CELLS), random.choice(extremes, CELLS)]
    return np.choose(random.integers(0, 3, CELLS), kinds) * random.choice([1, 1, -1], CELLS)


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_every_function_gives_each_lane_its_scalar_value(tmp_path, real):
    kind, random = np.dtype(real).itemsize, np.random.default_rng(0)
    lines = [f"a = real(x(i - 1), {kind})", "b = real(x(i - 1 + n), kind(a))"]
    lines += [f"y(i + {number}*n) = {call}" for number, call in enumerate(CALLS)]
    path = one_kernel(
        tmp_path, "\n".join(lines), f"real({kind}) :: a, b", directive="GPU_PARALLEL_LOOP(private='[a, b]')"
    )
    arguments = {
        "x": np.r_[mixed_numbers(random), mixed_numbers(random)],
        "y": np.zeros(len(CALLS) * CELLS),
        "n": CELLS,
    }
    expected = launch("scalar", path, "k", **arguments)["y"].reshape(-1, CELLS)
    for lanes in (4, 8, 16):
        assert backend(str(lanes)).plan(Kernel(path, "k")).lanes == lanes
        found = launch(str(lanes), path, "k", **arguments)["y"].reshape(-1, CELLS)
        for call, one, other in zip(CALLS, found, expected, strict=True):
            limits = np.finfo(real)
            np.testing.assert_allclose(one, other, 20 * limits.eps, limits.tiny, err_msg=f"{call} in {lanes} lanes")


@pytest.mark.parametrize("lanes", ["4", "8"])
def test_a_power_is_right_to_two_units_in_the_last_place(tmp_path, lanes):
    random = np.random.default_rng(1)
    bases = np.r_[10 ** random.uniform(-9, 9, CELLS), random.uniform(0.6, 1.5, CELLS), 1.0, 2.0, 4.0, 7.0]
    exponents = np.r_[random.uniform(-32, 32, 2 * CELLS), 4.2, 10.0, 0.5, 0.0]
    path = one_kernel(tmp_path, "y(i) = x(i - 1)**y(i)")
    found = launch(lanes, path, "k", x=bases, y=exponents, n=len(bases))["y"]
    exact = [Decimal(base) ** Decimal(exponent) for base, exponent in zip(bases, exponents, strict=True)]
    errors = [abs(Decimal(value) - each) / Decimal(np.spacing(value)) for value, each in zip(found, exact, strict=True)]
    assert max(errors) < 2, float(max(errors))
    assert list(found[-4:]) == [1, 1024, 2, 1]
