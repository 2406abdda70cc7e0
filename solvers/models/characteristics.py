"""Characteristic boundaries, -5 to -12; the kernel is in `kernels/characteristics.fpp`."""

import numpy as np
from numpy.polynomial import Polynomial

from directrix.runtime.base import Argument
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import AXIS_NAMES, Key
from directrix.solvers.flow import Flow, GivenFaces
from directrix.solvers.grid import LAST_INDEX_KEYS, SIDE_NAMES, Boundary, Reals, boundaries_of, num_dims_of, shape_of
from directrix.solvers.models.base import Model
from directrix.solvers.scheme import num_fluids_of, read_scheme

_RELAXED_BY = {Boundary.SUBSONIC_INFLOW: "grcbc_in", Boundary.SUBSONIC_OUTFLOW: "grcbc_out"}
_MUSCL = 2


def slope_weights(widths: Reals) -> Reals:
    """Weights of the jumps between cells of these widths that give the slope at the first cell.

    It is Newton's forward series in the cell index, over the same series for the coordinate.
    """
    jumps = len(widths) - 1
    differences = (np.diff(np.eye(jumps), order, axis=0)[0] for order in range(jumps))
    per_index = sum((-1) ** order / (order + 1) * row for order, row in enumerate(differences))
    return np.asarray(per_index / (per_index @ (widths[:-1] + widths[1:]) * 0.5))


def face_weights(widths: Reals, face: int) -> Reals:
    """Weights of the jumps between cell means that lead from the mean of cell `face`, from 1, to the face after it."""
    faces = np.append(0.0, np.cumsum(widths)) / widths.sum()

    def value_of_step(jump: int) -> float:
        """At the face, of the polynomial whose means are 0 before that jump and 1 after it."""
        integral = Polynomial.fit(faces, np.maximum(faces - faces[jump], 0), len(widths))
        return float(integral.deriv()(faces[face]))

    return np.array([value_of_step(jump) - (jump < face) for jump in range(1, len(widths))])


def _sides_of(case: Case) -> dict[tuple[int, int], Boundary]:
    kinds = (boundaries_of(case, axis) for axis in range(num_dims_of(case)))
    sides = {(axis, side): kind for axis, pair in enumerate(kinds) for side, kind in enumerate(pair)}
    return {place: kind for place, kind in sides.items() if kind.is_characteristic}


class CharacteristicBoundaries(Model):
    title = "Characteristic boundaries"
    name = "characteristic boundaries"
    switch = "bc_x%beg"
    keys = (
        Key("bc_{x}%grcbc_in", bool, "pull a subsonic inflow (-7) towards the state below"),
        Key("bc_{x}%alpha_rho_in(#)", float, "partial density that flows in", at_least=0),
        Key("bc_{x}%alpha_in(#)", float, "volume fraction that flows in (1 for a lone fluid)", at_least=0, at_most=1),
        Key("bc_{x}%vel_in(#)", float, "velocity of the inflow", 0.0),
        Key("bc_{x}%pres_in", float, "pressure of the inflow"),
        Key("bc_{x}%grcbc_out", bool, "pull a subsonic outflow (-8) towards pres_out"),
        Key("bc_{x}%pres_out", float, "pressure beyond the outflow"),
        Key("bc_{x}%grcbc_vel_out", bool, "with grcbc_out, pull towards vel_out too, which reflects less"),
        Key("bc_{x}%vel_out(#)", float, "velocity beyond the outflow; only the part along the axis counts", 0.0),
    )

    @classmethod
    def is_used(cls, case: Case) -> bool:
        switches = (f"bc_{axis}%{name}" for axis in AXIS_NAMES[: num_dims_of(case)] for name in _RELAXED_BY.values())
        return bool(_sides_of(case)) or any(map(case.flag, switches))

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._sides = _sides_of(case)
        reach = read_scheme(case).reach
        self._slope_cells = min(max(2, 2 * reach - 1), 5)
        self._inner_faces = reach - 1 if reach < 4 else 0
        self._check()
        self._far = {place: self._far_state(place[0], kind) for place, kind in self._sides.items()}
        self.departures = self._departures()
        if case.mfc_compatible and case.integer("recon_type") == _MUSCL:
            self._sides = {}

    def _check(self) -> None:
        case = self.case
        for axis, side in self._sides:
            if case.flag("mhd"):
                case.unsupported(f"bc_{AXIS_NAMES[axis]}%{SIDE_NAMES[side]}", "characteristic boundaries with MHD")
            if shape_of(case)[axis] < self._slope_cells:
                message = f"a characteristic boundary of this order needs {self._slope_cells} cells along its axis"
                case.fail(LAST_INDEX_KEYS[axis], message)
        for axis, name in enumerate(AXIS_NAMES[: num_dims_of(case)]):
            for kind, switch in _RELAXED_BY.items():
                if case.flag(f"bc_{name}%{switch}") and kind not in boundaries_of(case, axis):
                    case.fail(f"bc_{name}%{switch}", f"bc_{name}%{switch} needs bc_{name}%beg or %end = {kind.value}")

    def _departures(self) -> list[str]:
        case, fluids = self.case, range(1, num_fluids_of(self.case) + 1)
        if case.integer("recon_type") == _MUSCL:
            return ["with MUSCL, characteristic boundaries only copy the edge cell"]
        relaxed = [self._sides[place] for place, far in self._far.items() if far is not None]
        differs = {
            "characteristic boundaries take the void for a fluid": case.flag("bubbles_euler"),
            "characteristic boundaries take qv out of the speed of sound": any(
                case.real(f"fluid_pp({fluid})%qv") for fluid in fluids
            ),
            "a relaxed inflow charges each fluid with the whole mixture's compression": (
                len(fluids) > 1 and Boundary.SUBSONIC_INFLOW in relaxed
            ),
        }
        return [text for text, applies in differs.items() if applies]

    def _far_state(self, axis: int, kind: Boundary) -> Reals | None:
        """The primitive variables that a relaxed boundary pulls towards."""
        case, prefix = self.case, f"bc_{AXIS_NAMES[axis]}%"
        if kind not in _RELAXED_BY or not case.flag(prefix + _RELAXED_BY[kind]):
            return None
        fluids, components = range(1, num_fluids_of(case) + 1), range(1, num_dims_of(case) + 1)
        if kind == Boundary.SUBSONIC_OUTFLOW:
            unused = [0.0] * len(fluids)
            velocity = [case.real(f"{prefix}vel_out({component})") for component in components]
            return np.array([*unused, *velocity, case.real(prefix + "pres_out"), *unused])
        is_pure = len(fluids) == 1 and not case.flag("bubbles_euler")
        return np.array(
            [
                *(case.real(f"{prefix}alpha_rho_in({fluid})") for fluid in fluids),
                *(case.real(f"{prefix}vel_in({component})") for component in components),
                case.real(prefix + "pres_in"),
                *(case.real(f"{prefix}alpha_in({fluid})", 1.0 if is_pure else None) for fluid in fluids),
            ]
        )

    def attach(self, flow: Flow) -> None:
        own = [(axis, side) for axis, side in self._sides if flow.block.neighbours[axis][side] is None]
        self._launches = {place: self._arguments(flow, *place) for place in own}
        for axis in {axis for axis, _ in own}:
            low, high = ((self._inner_faces + 1) * ((axis, side) in own) for side in (0, 1))
            shape = [low + high if d == axis else count for d, count in enumerate(flow.shapes["flux"])]
            flow.given_faces[axis] = GivenFaces(flow.backend.allocate(tuple(shape)), (low, high))

    def _arguments(self, flow: Flow, axis: int, side: int) -> dict[str, Argument]:
        inward, far = -1 if side else 1, self._far[axis, side]
        widths = flow.grid.axes[axis].widths[::inward]
        of_faces = [face_weights(widths[: 2 * self._inner_faces], face + 1) for face in range(self._inner_faces)]
        return {
            "slope_weights": flow.upload(slope_weights(widths[: self._slope_cells])),
            "flux_weights": flow.upload(np.transpose(of_faces) if of_faces else np.zeros((1, 1))),
            "far": flow.upload(np.zeros(flow.layout.first_of_models) if far is None else far),
            "gap": 0.0 if far is None else float(widths.max()),
            "holds_velocity": self.case.flag(f"bc_{AXIS_NAMES[axis]}%grcbc_vel_out"),
            "boundary": self._sides[axis, side].value,
            "width": float(widths[0]),
            "axis": axis + 1,
            "edge": flow.block.shape[axis] if side else 1,
            "inward": inward,
        }

    @property
    def reads_fluxes(self) -> bool:
        """The outer face starts from the next one, which is the Riemann solver's unless it is interpolated."""
        return bool(self._sides) and not self._inner_faces

    def after_fluxes(self, flow: Flow, axis: int) -> None:
        for side in (0, 1):
            if arguments := self._launches.get((axis, side)):
                flow.launch("characteristics.close_side", shift=0, **arguments)

    def give_faces(self, flow: Flow) -> None:
        for (axis, side), arguments in self._launches.items():
            given = flow.given_faces[axis]
            shift = side * (flow.block.shape[axis] + 1 - sum(given.depths))
            flow.launch("characteristics.close_side", flux=given.array, shift=shift, **arguments)
