"""The fields of a save, for one rank's block."""

from collections.abc import Iterator

import numpy as np

from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import AXIS_NAMES
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Boundary, Reals
from directrix.solvers.output.keys import DERIVED_FIELDS
from directrix.solvers.saves import SOLID, Fields
from directrix.solvers.simulation import Simulation


def requested(case: Case) -> Iterator[str]:
    """The derived fields that the case asks for."""
    return (name for name, key in DERIVED_FIELDS.items() if case.flag(key))


def named_fields(simulation: Simulation) -> Fields:
    """The density, the primitive and the conserved variables, and then all else. All ranks call this together.

    They may be the simulation's own memory, so they hold only until its next step.
    """
    flow = simulation.flow
    flow.update_primitives()
    conserved, primitives = flow.backend.borrow(flow.state), flow.backend.borrow(flow.prim)[flow.interior]
    named: Fields = {"density": conserved[..., flow.layout.densities].sum(axis=-1)}
    named |= {variable.primitive: primitives[..., index] for index, variable in enumerate(flow.layout.variables)}
    named |= {variable.conserved: conserved[..., index] for index, variable in enumerate(flow.layout.variables)}
    named |= simulation.saved_fields()
    if (solid := simulation.solid_cells()) is not None:
        named[SOLID] = solid
    return named | _derived(simulation, named)


def _derived(simulation: Simulation, named: Fields) -> Fields:
    flow, case = simulation.flow, simulation.problem.case
    wanted = list(requested(case))
    derived: Fields = {}
    if any(name.startswith(("vorticity", "q_")) for name in wanted):
        rates = _velocity_gradient(flow, named)
        for axis, name in enumerate(AXIS_NAMES):
            first, second = (axis + 1) % 3, (axis + 2) % 3
            derived[f"vorticity_{name}"] = rates[second, first] - rates[first, second]
        derived["q_criterion"] = 0.5 * (np.trace(rates) ** 2 - np.einsum("ij...,ji...->...", rates, rates))
    if "sound_speed" in wanted:
        derived["sound_speed"] = flow.sound_speeds()
    if "schlieren" in wanted:
        derived["schlieren"] = _schlieren(flow, case, named)
    return {name: derived[name] for name in wanted if name in derived}


def _velocity_gradient(flow: Flow, named: Fields) -> Reals:
    """Element [i, j] is the change of component i along axis j."""
    still = np.zeros(flow.block.shape)
    rates = np.array([_gradient(flow, named.get(f"velocity_{axis}", still)) for axis in AXIS_NAMES])
    if flow.grid.cylindrical:  # the radial and angular directions turn with the angle
        radius = flow.block.centres(flow.grid)[1]
        rates[1, 2] -= named.get("velocity_z", still) / radius
        rates[2, 2] += named["velocity_y"] / radius
    return rates


def _schlieren(flow: Flow, case: Case, named: Fields) -> Reals:
    steepness = np.linalg.norm(_gradient(flow, named["density"]), axis=0)
    if SOLID in named:
        steepness[named[SOLID]] = 0
    steepest = max(flow.ranks.all_gather(float(steepness.max()))) or 1.0
    fluids = range(1, flow.layout.num_fluids + 1)
    shares = [named[f"alpha_{fluid}"] for fluid in fluids] if len(fluids) > 1 else [np.ones(1)]
    contrast = sum(case.real(f"schlieren_alpha({fluid})") * share for fluid, share in zip(fluids, shares, strict=True))
    return np.asarray(np.exp(-contrast * steepness / steepest))


def _gradient(flow: Flow, values: Reals) -> Reals:
    """Central differences, also between ranks and around a periodic axis; one-sided ones at other boundaries."""
    slopes = np.zeros((3, *values.shape))
    for axis in range(flow.grid.num_dims):
        along, (low, high) = np.moveaxis(values, axis, 0), flow.block.neighbours[axis]
        whole, cells = flow.grid.axes[axis], flow.block.cells[axis]
        is_periodic, length = whole.boundaries[0] == Boundary.PERIODIC, whole.faces[-1] - whole.faces[0]
        places = np.concatenate([whole.centres[-1:] - length, whole.centres, whole.centres[:1] + length])
        before, after = along[-1:], along[:1]
        if low is not None or high is not None:
            before, after = flow.ranks.exchange(before, high, low), flow.ranks.exchange(after, low, high)
        lead, trail = (int(is_periodic or side is not None) for side in (low, high))
        padded = np.concatenate([before[:lead], along, after[:trail]])
        slope = np.gradient(padded, places[cells.start + 1 - lead : cells.stop + 1 + trail], axis=0)
        slopes[axis] = np.moveaxis(slope[lead : lead + len(along)], 0, axis)
    if flow.grid.cylindrical:
        slopes[2] /= flow.block.centres(flow.grid)[1]
    return slopes
