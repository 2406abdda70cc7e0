"""Rigid bodies immersed in the grid; the kernels are in `kernels/bodies.fpp`."""

from collections.abc import Mapping
from math import cos, sin

import numpy as np

from directrix.runtime.base import Switch
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import AXIS_NAMES, Key
from directrix.solvers.clock import Moment
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Grid, Reals, num_dims_of
from directrix.solvers.models.base import Model, Series, Stage
from directrix.solvers.models.body_cells import Body, Solids
from directrix.solvers.models.body_forces import Acceleration
from directrix.solvers.models.body_ghosts import Placement
from directrix.solvers.models.body_loads import FaceLoads, VolumeLoads
from directrix.solvers.models.body_motion import FIXED, FREE, PRESCRIBED, Motion
from directrix.solvers.models.body_shapes import GEOMETRIES, Keys, Meshed
from directrix.solvers.models.cell_lists import Mask
from directrix.solvers.scheme import num_fluids_of, read_scheme

MAX_BODIES = 1000
_GHOST_LAYERS = 3
_CHOICES = {number: shape.name for number, shape in GEOMETRIES.items()}
_MOTIONS = {FIXED: "fixed", PRESCRIBED: "at the given velocities", FREE: "freely, from those velocities"}
_TIME, _HISTORY, _MOTION = "body_time", "body_history", "body_motion"
_VECTORS = ("force", "torque", "centre", "velocity", "angular_velocity")  # in the history


def rotation_of(angles: list[float]) -> Reals:
    """About z, then about y, then about x, each by the right-hand rule."""
    rotation = np.eye(3)
    for axis, angle in enumerate(angles):
        turn, plane = np.eye(3), [(axis + 1) % 3, (axis + 2) % 3]
        turn[np.ix_(plane, plane)] = [[cos(angle), -sin(angle)], [sin(angle), cos(angle)]]
        rotation = rotation @ turn
    return rotation


class Bodies(Model):
    title = "Immersed bodies"
    name = "bodies"
    switch = "ib"
    excludes = {"mhd": "MHD"}
    keys = (
        Key("ib", bool, "place solid bodies in a 2D or 3D grid"),
        Key("num_ibs", int, "bodies; a later one covers an earlier one", 1, at_least=1, at_most=MAX_BODIES),
        Key("patch_ib(#)%geometry", int, "shape", choices=dict(sorted(_CHOICES.items()))),
        Key("patch_ib(#)%{x}_centroid", float, "centre, the nose of an airfoil, or the origin of a mesh (else 0)"),
        Key("patch_ib(#)%radius", float, "of a circle, sphere or cylinder", above=0),
        Key("patch_ib(#)%length_{x}", float, "full extent before turning; a cylinder's length and axis", above=0),
        Key("patch_ib(#)%angles(#)", float, "turn about x, y and z in radians; that about z is made first", 0.0),
        Key("patch_ib(#)%slip", bool, "let the fluid slide along the surface"),
        Key("patch_ib(#)%moving_ibm", int, "how it moves", FIXED, choices=_MOTIONS),
        Key("patch_ib(#)%vel(#)", float, "velocity; a given one may be a formula of the time t", 0.0),
        Key("patch_ib(#)%angular_vel(#)", float, "angular velocity about its centre of mass, likewise", 0.0),
        Key("patch_ib(#)%mass", float, "of a free body; in 2D, per length", above=0),
        Key("ib_state_wrt", bool, "record each body's force, torque and motion in every step"),
        Key("patch_ib(#)%model_id", int, "which of stl_models gives the mesh", 1, at_least=1),
        Key("patch_ib(#)%airfoil_id", int, "which ib_airfoil gives the section", 1, at_least=1),
        Key("ib_airfoil(#)%c", float, "chord of a NACA four-digit section", above=0),
        Key("ib_airfoil(#)%t", float, "its thickness over the chord", above=0, at_most=1),
        Key("ib_airfoil(#)%m", float, "its camber over the chord", 0.0, at_least=0, at_most=1),
        Key("ib_airfoil(#)%p", float, "where along the chord the camber peaks", 0.4, above=0, at_most=1),
    )

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._prefixes = [f"patch_ib({number + 1})%" for number in range(case.integer("num_ibs"))]
        for name in (prefix + "geometry" for prefix in self._prefixes):
            shape = GEOMETRIES[case.integer(name)]
            if shape.num_dims != num_dims_of(case):
                case.fail(name, f"{name} is a {shape.name}, which is {shape.num_dims}D, on a {num_dims_of(case)}D grid")
        shapes = {GEOMETRIES[case.integer(prefix + "geometry")].name for prefix in self._prefixes}
        kinds = {case.integer(prefix + "moving_ibm") for prefix in self._prefixes}
        self._moves, self._has_free = kinds != {FIXED}, FREE in kinds
        self._sums_volumes = self._has_free and case.mfc_compatible and not case.flag("cyl_coord")
        self._records, self._gravity = case.flag("ib_state_wrt"), Acceleration(case)
        differs = {
            "bodies move at first order in time": self._moves,
            "a free body in 2D feels no torque": self._has_free and num_dims_of(case) == 2,
            "the force on a free body is summed over its volume": self._sums_volumes,
            "the ghost cells of bodies stop the flow in place of mirroring it, and lag by a stage": True,
            "the energy of ghost cells leaves out qv": any(
                case.real(f"fluid_pp({fluid + 1})%qv") for fluid in range(num_fluids_of(case))
            ),
            "a cambered airfoil is solid down to its chord": bool(shapes & {"airfoil", "wing"}),
        }
        self.departures = [text for text, applies in differs.items() if applies]
        self._times: list[float] = []
        self._history: list[Reals] = []  # for each step: (body, one of _VECTORS, component)

    def switches(self) -> Mapping[str, Switch]:
        return {"FD_ORDER": self.case.integer("fd_order")} if self._sums_volumes else {}

    def halo(self, reach: int) -> int:
        return max(reach, 2, self.case.integer("fd_order")) if self._sums_volumes else reach

    def fit_to(self, grid: Grid) -> None:
        self._motions = [Motion(self.case, grid, self._body(number, grid)) for number in range(len(self._prefixes))]
        self._layers = _GHOST_LAYERS if self.case.mfc_compatible else max(_GHOST_LAYERS, read_scheme(self.case).reach)

    def solids(self, grid: Grid) -> Solids:
        return Solids(grid, [motion.body for motion in self._motions], self._layers, self.case.mfc_compatible)

    def _body(self, number: int, grid: Grid) -> Body:
        case, widths, prefix = self.case, grid.axes[0].widths, self._prefixes[number]
        keys = Keys(case, prefix, grid.num_dims, float(widths[0] if case.mfc_compatible else widths.min()))
        shape = GEOMETRIES[case.integer(prefix + "geometry")].read(keys)
        origin, unset = np.zeros(3), 0.0 if isinstance(shape, Meshed) else None
        origin[: grid.num_dims] = [case.real(f"{prefix}{axis}_centroid", unset) for axis in AXIS_NAMES[: grid.num_dims]]
        angles = [
            case.real(f"{prefix}angles({axis})") if axis == 3 or grid.num_dims == 3 else 0.0 for axis in (1, 2, 3)
        ]
        return Body(number, shape, origin, rotation_of(angles), case.flag(prefix + "slip"))

    def attach(self, flow: Flow) -> None:
        self.fit_to(flow.grid)  # a problem may be run more than once
        self._times, self._history = [], []
        self._place(flow)
        self._check_seen(flow)

    def _place(self, flow: Flow) -> None:
        self._placement = placement = Placement(flow, self.solids(flow.grid), self._moves)
        self._loads: FaceLoads | VolumeLoads | None = None
        if self._sums_volumes:
            self._loads = VolumeLoads(flow, placement.solids, placement.solid)
        elif self._has_free or self._records:
            self._loads = FaceLoads(flow, placement.solids, placement.ghosts)

    def _check_seen(self, flow: Flow) -> None:
        """MFC's own tests shrink grids until a body falls between the cells, so its cases may."""
        if self.case.mfc_compatible:
            return
        solids = self._placement.solids
        seen_here = {solids.bodies[owner].number for owner in np.unique(solids.owners(self._placement.solid))}
        seen = set().union(*flow.ranks.all_gather(seen_here))
        for number, prefix in enumerate(self._prefixes):
            if number not in seen and self._motions[number].kind != PRESCRIBED:
                cause = "it is outside the grid, thinner than a cell, or inside a later body"
                self.case.fail(prefix + "geometry", f"{prefix[:-1]} holds no cell's centre: {cause}")

    def before_step(self, flow: Flow, now: Moment) -> None:
        self._before_step = len(self._times), [motion.saved for motion in self._motions if self._moves]
        self._wants_loads = True
        if now.step == 0 and not self.case.mfc_compatible:
            self._placement.set_cells(flow, self._gravity.at(now.time))

    @property
    def reads_fluxes(self) -> bool:
        return isinstance(self._loads, FaceLoads)

    def after_fluxes(self, flow: Flow, axis: int) -> None:
        if self._loads and self._wants_loads:
            self._loads.after_fluxes(flow, axis)

    def add_sources(self, flow: Flow, stage: Stage) -> None:
        self._placement.clear_rates(flow)

    def after_stage(self, flow: Flow, stage: Stage) -> None:
        gravity, loads = self._gravity.of_stage(stage), np.zeros((len(self._motions), 2, 3))
        if self._loads and self._wants_loads:
            loads = self._loads.totals(flow, len(self._motions))
        self._wants_loads = self._has_free
        if self._records and not stage.earlier:
            bodies = [motion.body for motion in self._motions]
            self._times.append(stage.time)
            self._history.append(np.hstack([loads, [[body.centre, *body.motion[:2]] for body in bodies]]))
        if self._moves and np.isfinite(loads).all():  # else the step is about to be undone
            for motion, load in zip(self._motions, loads, strict=True):
                motion.advance(stage, load, gravity)
            self._place(flow)
        self._placement.set_cells(flow, gravity)

    def after_step(self, flow: Flow, now: Moment) -> None:
        if self._moves and sum(motion.end_step() for motion in self._motions):
            self._place(flow)

    def undo_step(self, flow: Flow) -> None:
        steps, motions = self._before_step
        del self._times[steps:], self._history[steps:]
        self._move_to(flow, motions)

    def _move_to(self, flow: Flow, motions: list[Reals]) -> None:
        if self._moves and len(motions) == len(self._motions):
            for motion, saved in zip(self._motions, motions, strict=True):
                motion.saved = saved
            self._place(flow)

    def records(self, flow: Flow) -> dict[str, Reals]:
        records = {_TIME: np.array(self._times), _HISTORY: np.array(self._history)} if self._times else {}
        return records | ({_MOTION: np.array([motion.saved for motion in self._motions])} if self._moves else {})

    def restore(self, flow: Flow, records: Mapping[str, Reals]) -> None:
        """The history starts afresh if the save has another number of bodies."""
        self._times, self._history = [], []
        if self._records and _TIME in records and records[_HISTORY].shape[1] == len(self._motions):
            self._times, self._history = records[_TIME].tolist(), list(records[_HISTORY])
        self._move_to(flow, list(records.get(_MOTION, ())))

    def series(self, flow: Flow) -> dict[str, Series]:
        if not self._records:
            return {}
        history = np.reshape(self._history, (-1, len(self._motions), len(_VECTORS), 3))
        along = range(flow.grid.num_dims)
        about = range(3) if flow.grid.num_dims == 3 else [2]
        columns = [(row, axis) for row, axes in enumerate((along, about, along, along, about)) for axis in axes]
        return {
            f"body_{number + 1}": {
                "time": np.array(self._times),
                **{f"{_VECTORS[row]}_{AXIS_NAMES[axis]}": history[:, number, row, axis] for row, axis in columns},
            }
            for number in range(len(self._motions))
        }

    def solid_cells(self, flow: Flow) -> Mask:
        solid = np.zeros(flow.block.shape, bool)
        solid[tuple((self._placement.solid - flow.block.first).T)] = True
        return solid
