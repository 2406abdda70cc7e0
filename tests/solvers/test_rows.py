"""A stage by rows against the same stage with every flux stored, on grids that the built-in cases are too small for."""

from itertools import product

import numpy as np
import pytest
from support import flows
from support.cases import changed, problem_from
from support.kernels import backend

from directrix.runtime.choose import BackendOptions, open_backend
from directrix.solvers import rows
from directrix.solvers.simulation import Simulation

# Rows longer than a tile's, more of them than a tile holds, and no count a multiple of the lanes.
GRIDS = {
    "sod": {"m": 300},
    "lax_stretched": {"m": 270},
    "sound_tube": {"m": 258},
    "open_channel": {"m": 130, "n": 40},
    "qbmm_cloud": {"m": 133, "n": 12},
    "blast_3d": {"m": 130, "n": 36, "p": 8},
    "taylor_green": {"m": 130, "n": 20},
}
BOX = flows.still_gas(131, 26, 9) | flows.WENO5 | {"riemann_solver": 2}
BUFFERS = {f"bc_{axis}%{side}": -6 for axis in "xyz" for side in ("beg", "end")}
GRADIENTS = {"viscous": True, "fluid_pp(1)%re(1)": 50.0, "weno_re_flux": True, "weno_avg": True}


def ruffle(prim, layout):
    """So that every cell and every face has numbers of its own."""
    noise = np.random.default_rng(0).uniform(-0.01, 0.01, prim.shape)
    prim[..., layout.densities] *= 1 + noise[..., layout.densities]
    prim[..., layout.velocities] += noise[..., layout.velocities]
    return prim


def change_in_a_step(problem, on, in_rows):
    simulation = Simulation(problem, on)
    assert bool(simulation.rows) == in_rows
    simulation.start(ruffle(problem.patches.sample(simulation.flow.block), problem.layout))
    before = simulation.flow.conserved()
    simulation.step()
    assert not simulation.fallback_steps
    return before, simulation.flow.conserved() - before


def check_alike(problem, on):
    _, found = change_in_a_step(problem, on, True)
    state, expected = change_in_a_step(problem, backend("scalar"), False)
    sizes, changes = (abs(values).max(axis=(0, 1, 2)) for values in (state, expected))
    assert changes[0] > 1e-7 * sizes[0]
    assert (abs(found - expected) <= 1e-10 * changes + 1e-14 * sizes).all()


def with_short_steps(name):
    values = changed(name).case.values()
    return changed(name, GRIDS[name] | ({"dt": values["dt"] / 20} if "dt" in values else {}))


@pytest.mark.parametrize("name", GRIDS)
def test_rows_give_what_stored_fluxes_give(name):
    check_alike(with_short_steps(name), backend("8"))


@pytest.mark.parametrize("keys", [BUFFERS, GRADIENTS], ids=["characteristic", "gradients"])
def test_they_do_so_in_3d_with_boundaries_that_give_faces_and_with_reconstructed_gradients(keys):
    check_alike(problem_from(BOX | keys), backend("4"))


def test_rows_stay_within_their_arrays():
    checked = open_backend(BackendOptions("opencl", checked=True))
    try:
        change_in_a_step(problem_from(BOX | BUFFERS | GRADIENTS), checked, True)
    finally:
        checked.close()


@pytest.mark.needs("gfortran")
@pytest.mark.parametrize("model", ["acc", "threads"])
def test_rows_are_ordinary_fortran(model):
    fortran = open_backend(BackendOptions("fortran", "gnu", model, flags="-O0"))
    fortran.lanes = 4
    check_alike(problem_from(BOX | BUFFERS | GRADIENTS), fortran)


def test_sparing_a_pair_of_gradients_changes_nothing(monkeypatch):
    spared = problem_from(BOX | GRADIENTS)
    (model,) = spared.models
    assert (model.num_reconstructed, model.num_scratch) == (7, 2)
    original = type(model).claim

    def claim_all(self):
        self.num_reconstructed, self.num_scratch = 9, 0
        return original(self)

    monkeypatch.setattr(type(model), "claim", claim_all)
    whole = problem_from(BOX | GRADIENTS)
    found, expected = (change_in_a_step(problem, backend("4"), True)[1] for problem in (spared, whole))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-14)


def test_rows_take_three_fields():
    simulation = flows.finished(flows.still_gas(9, 9))
    assert {"state", "start", "prim"} == simulation.flow.shapes.keys() & simulation.flow.shared.keys()


@pytest.mark.parametrize("threads", [1, 2, 64])
@pytest.mark.parametrize("cells", [(1, 1, 1), (129, 1, 1), (9000, 1, 1), (257, 300, 1), (383, 27, 40)])
def test_tiles_cover_their_box_once_and_fit_the_buffers(cells, threads):
    box, most = tuple(range(4, 4 + count) for count in cells), (128, 13, 40)
    visits = np.zeros([4 + count for count in cells], int)
    for tile in rows.cut_into_tiles(box, most, 8, threads):
        assert all(0 <= tile[3 + axis] - tile[axis] < most[axis] for axis in range(3))
        visits[tuple(slice(tile[axis], tile[3 + axis] + 1) for axis in range(3))] += 1
    assert (visits[4:, 4:, 4:] == 1).all()
    assert visits.sum() == np.prod(cells)


@pytest.mark.parametrize(("eps", "scale"), [*product([1e-40, 1e-6], [1e-12, 1.0, 1e20]), (1e-16, 1e33)])
def test_third_order_mapped_weights_hold_at_any_scale(eps, scale):
    """Density drifts through a uniform flow, so one Euler step shows the reconstructed values themselves."""
    keys = flows.still_gas(16, boundary=-1) | {"weno_order": 3, "weno_eps": eps, "time_stepper": 1, "dt": 0.01}
    density = scale * np.random.default_rng(1).uniform(1, 2, 16)

    def drifting(prim, *_):
        prim[:, 0, 0, :3] = np.transpose([density, np.full(16, 3.0), np.full(16, scale)])

    jumps = np.array([density - np.roll(density, 1), np.roll(density, -1) - density])
    linear = np.array([[1 / 3], [2 / 3]])
    weights = linear / (jumps**2 + eps) ** 2
    weights /= weights.sum(axis=0)
    weights *= (linear + linear**2 - 3 * linear * weights + weights**2) / (linear**2 + weights * (1 - 2 * linear))
    edges = density + 0.5 * (weights * jumps).sum(axis=0) / weights.sum(axis=0)
    expected = density - 0.01 * 16 * 3 * (edges - np.roll(edges, 1))
    np.testing.assert_allclose(flows.finished(keys, drifting).flow.conserved()[:, 0, 0, 0], expected, 1e-13)
