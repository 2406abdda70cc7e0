"""What `run` prints as its result: a case in words, or the state that it ended in."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from directrix.grammar.display import aligned
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import AXIS_NAMES
from directrix.solvers.output.fields import requested
from directrix.solvers.problem import Problem
from directrix.solvers.simulation import Simulation


def description(name: str, problem: Problem) -> str:
    return aligned([("case", name), *_facts(problem)])


def _facts(problem: Problem) -> Iterator[tuple[str, str]]:
    case, grid, clock = problem.case, problem.grid, problem.clock
    yield "grid", f"{' x '.join(map(str, grid.shape[: grid.num_dims]))} cells"
    for name, axis in zip(AXIS_NAMES[: grid.num_dims], grid.axes, strict=False):
        ends = " and ".join(case.meaning(f"bc_{name}%{side}") for side in ("beg", "end"))
        yield name, f"{axis.faces[0]:g} to {axis.faces[-1]:g}{', stretched' if axis.stretched else ''}; {ends}"
    yield "variables", ", ".join(variable.conserved for variable in problem.layout.variables)
    yield "equations", case.meaning("model_eqns")
    if further := [model.name for model in problem.models if model.name not in case.meaning("model_eqns")]:
        yield "with", ", ".join(further)
    scheme = next((f"that of {model.name}" for model in problem.models if model.scheme), None) or _godunov_scheme(case)
    yield "scheme", f"{scheme}, Runge-Kutta of {case.meaning('time_stepper')}"
    if clock.courant:
        yield "time", f"to {clock.end_time:g}, at a Courant number of {clock.courant:g}"
    else:
        yield "time", f"to {clock.end_time:g}, in {case.integer('t_step_stop'):,} steps of {clock.fixed_dt:g}"
    yield "saves", ", with ".join(filter(None, [f"{clock.num_saves:,}", ", ".join(requested(case))]))
    yield "memory", f"{ceil(problem.bytes_needed / 2**20):,} MiB for the fields"


def _godunov_scheme(case: Case) -> str:
    method = case.meaning("recon_type")
    return f"{method} of order {case.integer(f'{method}_order')}, {case.meaning('riemann_solver')}"


def summary(simulation: Simulation) -> str:
    """Each variable's range and integral over the fluid. All ranks call this together."""
    flow, solid = simulation.flow, simulation.solid_cells()
    state = flow.backend.borrow(flow.state)
    is_fluid = np.ones(1, bool) if solid is None else ~solid[..., None]
    least = state.min(axis=(0, 1, 2), where=is_fluid, initial=np.inf)
    greatest = state.max(axis=(0, 1, 2), where=is_fluid, initial=-np.inf)
    widths = [extent[cells] for extent, cells in zip(flow.grid.extents, flow.block.cells, strict=True)]
    integrals = np.einsum("ijkv,ijkv,i,j,k->v", state, np.broadcast_to(is_fluid, state.shape), *widths)
    parts = np.array(flow.ranks.all_gather((least, greatest, integrals)))
    columns = zip(parts[:, 0].min(axis=0), parts[:, 1].max(axis=0), parts[:, 2].sum(axis=0), strict=True)
    rows = [
        (variable.conserved, *(f"{value: .9e}" for value in values))
        for variable, values in zip(flow.layout.variables, columns, strict=True)
    ]
    table = aligned([("variable", " least", " greatest", " integral"), *rows])
    return f"step {simulation.now.step}, time {simulation.now.time:g}\n{table}"
