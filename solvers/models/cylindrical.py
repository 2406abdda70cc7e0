"""Axisymmetric and cylindrical grids. The kernels are in `kernels/divergence.fpp` and `kernels/near_axis.fpp`."""

from collections.abc import Mapping

import numpy as np

from directrix.runtime.base import DeviceArray, Switch
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import Key
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Boundary, Grid, Reals, boundaries_of, num_dims_of, shape_of
from directrix.solvers.models.base import Model, Stage

_FILTERED_RINGS = 6
_RESOLVED_WAVE = 1.5  # the most that a wave's phase turns in a cell, as the fluxes see it


def modes_kept(ring: int, cells: int) -> int:
    """How many of the longest waves around the axis a ring keeps, the mean among them."""
    return min(int(2 * np.pi * ring) if ring else 3, cells // 2 + 1)


class Cylindrical(Model):
    title = "Cylindrical grids"
    name = "cylindrical coordinates"
    switch = "cyl_coord"
    excludes = {"bubbles_euler": "bubbles", "mhd": "MHD"}
    keys = (Key("cyl_coord", bool, "x is the axis and y the radius; in 3D, z is the angle"),)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._is_3d, inner = num_dims_of(case) == 3, case.real("y_domain%beg", 0.0)
        if num_dims_of(case) == 1:
            case.fail("cyl_coord", "cyl_coord needs a y axis, which is the radius")
        if inner < 0:
            case.fail("y_domain%beg", "with cyl_coord, y is a radius and cannot be negative")
        self._has_axis = inner == 0
        on_axis = Boundary.AXIS if self._is_3d else Boundary.MIRROR
        if self._has_axis and boundaries_of(case, 1)[0] != on_axis:
            case.fail("bc_y%beg", f"at y = 0 lies the axis, which on this grid needs bc_y%beg = {on_axis.value}")
        if not self._has_axis and boundaries_of(case, 1)[0] in (Boundary.AXIS, Boundary.PERIODIC):
            case.fail("bc_y%beg", f"bc_y%beg = {case.integer('bc_y%beg')} is impossible at a radius of {inner:g}")
        if self._is_3d:
            self._check_angle()
        self._has_stress = case.flag("viscous") or case.flag("surface_tension")
        differs = {
            "the cells on the axis are half as wide as the others": self._has_axis and not self._is_3d,
            "stresses have no part around the axis": self._has_stress and not self._is_3d,
            "the stresses of the first ring are taken at the cells' centres": self._has_stress and self._has_axis,
        }
        self.departures = [text for text, applies in differs.items() if applies]
        self._kept: DeviceArray | None = None

    def _check_angle(self) -> None:
        case = self.case
        for key, other in (("ib", "bodies"), ("acoustic_source", "acoustic sources")):
            if case.flag(key):
                case.unsupported(key, f"{other} on a 3D cylindrical grid")
        if any(kind.is_characteristic for kind in boundaries_of(case, 2)):
            case.unsupported("bc_z%beg", "characteristic boundaries of the angle")
        if not self._has_axis:
            return
        turn = case.real("z_domain%end") - case.real("z_domain%beg")
        if boundaries_of(case, 2)[0] != Boundary.PERIODIC or case.flag("stretch_z") or abs(turn - 2 * np.pi) > 1e-4:
            case.fail("z_domain%end", "around an axis, z must be periodic, unstretched and 2 pi long")
        if shape_of(case)[2] % 2:
            case.fail("p", "around an axis each cell needs one opposite: p must be odd")

    def switches(self) -> Mapping[str, Switch]:
        return {"CYLINDRICAL": True}

    def halo(self, reach: int) -> int:
        return max(reach, 2)

    def attach(self, flow: Flow) -> None:
        if not self._is_3d:
            return
        grid, cells = flow.grid, flow.grid.shape[2]
        filtered = _FILTERED_RINGS if self._has_axis or self.case.mfc_compatible else 0
        modes = [modes_kept(ring, cells) for ring in range(min(filtered, grid.shape[1]))]
        flow.shared["arc"] = flow.upload(flow.with_halo(1, np.pad(self._arcs(grid, modes), flow.storage.halo)))
        if own := modes[flow.block.cells[1]]:
            weights = [np.fft.irfft(np.ones(count), cells) for count in own]
            self._kept = flow.upload(np.transpose(weights))

    def _arcs(self, grid: Grid, modes: list[int]) -> Reals:
        """For each ring, the width that limits the time step, over the cells' angle."""
        radial, angle, near = grid.axes[1], grid.axes[2].widths[0], slice(len(modes))
        if self.case.mfc_compatible:
            arcs = radial.faces[:-1].copy()
            arcs[0] = radial.faces[1]
            arcs[near] *= 2 * np.pi / np.array(modes) / angle
        else:
            arcs = radial.centres.copy()
            arcs[near] *= np.maximum(1, _RESOLVED_WAVE / (np.array(modes) - 1) / angle)
        return arcs

    @property
    def reads_fluxes(self) -> bool:
        return self._has_axis and self._has_stress and self.case.mfc_compatible

    def after_fluxes(self, flow: Flow, axis: int) -> None:
        if axis == 1 and self.reads_fluxes and flow.touches(1, 0):
            flow.launch("near_axis.restress_first_ring")

    def after_stage(self, flow: Flow, stage: Stage) -> None:
        if self._kept is not None:
            flow.launch("near_axis.filter_rings", rhs=flow.rhs, kept=self._kept)
            flow.launch("near_axis.take_rings", rings=self._kept.shape[1])
