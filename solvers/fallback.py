"""Keeping density and pressure positive, and saying what went wrong when that fails.

The kernels are in `kernels/fallback.fpp`. They are built, and their field is allocated, when a step first needs them.
"""

from collections.abc import Callable

import numpy as np

from directrix.solvers.case.keys import AXIS_NAMES
from directrix.solvers.flow import Flow
from directrix.solvers.halos import Halos
from directrix.solvers.models.base import Stage
from directrix.solvers.problem import Problem

_MOST_ROUNDS = 20  # each can spread the marks by one cell


class Fallback:
    def __init__(self, problem: Problem, flow: Flow) -> None:
        self._flow, self._switches = flow, problem.first_order_switches
        self._troubled = flow.backend.allocate((*flow.prim.shape[:3], 1))
        self._halos = Halos(problem.case, flow, self._troubled, 0)
        self._has_marks = False
        self.faces_redone = 0.0  # by this rank

    def redo_faces(self, axis: int) -> None:
        flow = self._flow
        counts = flow.launch(
            "fallback.redo_faces", self._switches, troubled=self._troubled, redone=0.0, **flow.sweeps[axis]
        )
        self.faces_redone += counts["redone"]

    def settle(self, stage: Stage, find_rates: Callable[[], None], may_mark: bool) -> bool:
        """Calls `find_rates` until the stage would ruin no cell; returns whether that was reached."""
        flow = self._flow
        if self._has_marks:
            flow.backend.put(self._troubled, np.zeros(self._troubled.shape))
            self._has_marks = False
        for _ in range(_MOST_ROUNDS if may_mark else 1):
            find_rates()
            counts = flow.launch(
                "fallback.mark_troubled",
                self._switches,
                troubled=self._troubled,
                own=stage.own,
                earlier=stage.earlier,
                dt=stage.now.dt,
                fresh=0.0,
                ruined=0.0,
            )
            fresh, ruined = np.sum(flow.ranks.all_gather((counts["fresh"], counts["ruined"])), axis=0)
            if not fresh:
                return not ruined
            self._has_marks = True
            self._halos.fill()
        return False


def find_fault(flow: Flow) -> str | None:
    """Sets `prim` from `state`, and describes the first cell that holds no fluid. All ranks call this together."""
    number = flow.update_primitives(checks=True)
    own = None if number is None else _describe(flow, number)
    faults = [fault for fault in flow.ranks.all_gather(own) if fault]
    return min(faults)[1] if faults else None


def _describe(flow: Flow, number: int) -> tuple[tuple[int, ...], str]:
    """A key that orders cells alike on any number of ranks, and the text."""
    layout, grid = flow.layout, flow.grid
    in_block = np.unravel_index(number, flow.block.shape, order="F")
    conserved, primitive = flow.conserved()[in_block], flow.inside(flow.prim)[in_block]
    density = conserved[layout.densities].sum()
    if not np.isfinite(conserved).all():
        what = f"{layout.variables[int(np.isfinite(conserved).argmin())].conserved} turned NaN or infinite"
    elif density <= 0:
        what = f"the density fell to {density:.3g}"
    elif not np.isfinite(primitive[: layout.num_vars]).all():
        what = f"{layout.variables[int(np.isfinite(primitive).argmin())].primitive} turned NaN or infinite"
    else:
        what = f"the pressure fell to {primitive[layout.energy]:.3g}, which leaves no speed of sound,"
    cell = [int(index + first) for index, first in zip(in_block, flow.block.first, strict=True)][: grid.num_dims]
    place = ", ".join(f"{AXIS_NAMES[axis]} = {grid.axes[axis].centres[index]:g}" for axis, index in enumerate(cell))
    return tuple(cell[::-1]), f"{what} in cell ({', '.join(map(str, cell))}) at {place}"
