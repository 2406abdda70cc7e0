"""Information geometric regularisation; the kernels are `kernels/igr_flux.fpp` and `kernels/entropic_pressure.fpp`."""

from collections.abc import Mapping

import numpy as np

from directrix.runtime.base import Switch
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import AXIS_NAMES, Key
from directrix.solvers.clock import Moment
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Reals, boundaries_of, num_dims_of
from directrix.solvers.halos import Halos
from directrix.solvers.layout import Layout
from directrix.solvers.models.base import Model
from directrix.solvers.models.lasting_entry import LastingEntry
from directrix.solvers.scheme import Scheme

_JACOBI, _GAUSS_SEIDEL = 1, 2
_ALL_CELLS, _PLAIN_COPY = 2, 3  # 0 and 1 are the colours of a chequerboard
_SIGMA, _NEXT = 0, 1  # among the model's entries of `prim`
_FIELD = "entropic_pressure"


class Igr(Model):
    title = "Information geometric regularisation"
    name = "IGR"
    switch = "igr"
    needs = {"model_eqns": (2,)}
    excludes = {
        "alt_soundspeed": "Kapila's source",
        "bubbles_euler": "bubbles",
        "cyl_coord": "cylindrical coordinates",
        "hypoelasticity": "hypoelasticity",
        "ib": "bodies",
        "int_comp": "interface compression",
        "mhd": "MHD",
        "surface_tension": "surface tension",
    }
    keys = (
        Key("igr", bool, "smooth shocks with an entropic pressure, in place of a limiter and a Riemann solver"),
        Key("igr_order", int, "order of the linear reconstruction", 5, choices={3: "third", 5: "fifth"}),
        Key("alf_factor", float, "strength, in squared cell widths; a shock is its square root wide", 10.0, at_least=0),
        Key(
            "igr_iter_solver",
            int,
            "sweeps for the entropic pressure",
            _JACOBI,
            choices={_JACOBI: "Jacobi", _GAUSS_SEIDEL: "Gauss-Seidel"},
        ),
        Key("num_igr_iters", int, "sweeps in each stage", 2, at_least=0, at_most=10_000),
        Key("num_igr_warm_start_iters", int, "sweeps in each stage of the first step", 50, at_least=0, at_most=10_000),
        Key("igr_pres_lim", bool, "take a negative pressure at a face for zero"),
    )
    num_scratch = 3
    packs_last_fraction = False
    field_names = (_FIELD,)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        for axis in range(num_dims_of(case)):
            if any(kind.is_characteristic for kind in boundaries_of(case, axis)):
                case.unsupported(f"bc_{AXIS_NAMES[axis]}%beg", "IGR with characteristic boundaries")
        self._strength, self._is_jacobi = case.real("alf_factor"), case.integer("igr_iter_solver") == _JACOBI
        self._sweeps_first, self._sweeps_later = map(case.integer, ("num_igr_warm_start_iters", "num_igr_iters"))
        self._sweeps = 0
        if not self._is_jacobi:
            self.departures = ["Gauss-Seidel visits the cells in turn, which is slow, and not by colours"]
        reach, limits = (case.integer("igr_order") + 1) // 2, case.flag("igr_pres_lim")
        switches: dict[str, Switch] = {
            "FACE_MODULE": "igr_flux",
            "HAS_FACE_VELOCITY": True,
            "REACH": reach,
            "IGR_PRESSURE_LIMIT": limits,
            "GUARD_SOUND_SPEED": limits or case.flag("mixture_err"),
            "MFC_COMPATIBLE": case.mfc_compatible,
        }
        gradients = num_dims_of(case) ** 2 * case.flag("viscous")
        self.scheme = Scheme(reach, switches, np.zeros(1), [], own_edge_values=1 + gradients)

    def halo(self, reach: int) -> int:
        return reach + self.case.flag("viscous")

    def complete_start(self, prim: Reals, layout: Layout) -> None:
        fractions = prim[..., layout.fractions]
        fractions[..., -1] = 1 - fractions[..., :-1].sum(axis=-1)

    def attach(self, flow: Flow) -> None:
        axes = flow.grid.axes[: flow.grid.num_dims]
        widths = (axis.widths[1] if self.case.mfc_compatible else axis.widths.min() for axis in axes)
        self._alpha = self._strength * float(max(widths)) ** 2
        self._first = self.own(flow.layout, "scratch").start
        self._halos = [Halos(self.case, flow, flow.prim, self._first + entry) for entry in (_SIGMA, _NEXT)]
        self._sigma = LastingEntry(flow, _FIELD, self._first + _SIGMA)

    def before_step(self, flow: Flow, now: Moment) -> None:
        self._sweeps = self._sweeps_later if now.step else self._sweeps_first
        self._sigma.keep()

    def undo_step(self, flow: Flow) -> None:
        self._sigma.put_back()

    def after_halos(self, flow: Flow) -> None:
        flow.launch("entropic_pressure.store_source", alpha=self._alpha)
        for sweep in range(self._sweeps):
            if self._is_jacobi:
                self._sweep(flow, sweep % 2, 1 - sweep % 2, _ALL_CELLS)
            elif self.case.mfc_compatible:
                for plane in range(3, sum(flow.block.shape) + 1):
                    flow.launch("entropic_pressure.sweep_plane", alpha=self._alpha, plane=plane)
                self._halos[_SIGMA].fill()
            else:
                for colour in (0, 1):
                    self._sweep(flow, _SIGMA, _SIGMA, (colour + sum(flow.block.first)) % 2)
        if self._is_jacobi and self._sweeps % 2:
            self._sweep(flow, _NEXT, _SIGMA, _PLAIN_COPY)

    def _sweep(self, flow: Flow, old: int, new: int, cells: int) -> None:
        entries = {"old": self._first + old + 1, "new": self._first + new + 1}
        flow.launch("entropic_pressure.sweep_once", alpha=self._alpha, cells=cells, **entries)
        self._halos[new].fill()

    def saved_fields(self, flow: Flow) -> dict[str, Reals]:
        return self._sigma.saved()

    def restore_fields(self, flow: Flow, fields: Mapping[str, Reals]) -> None:
        self._sigma.restore(fields)
        self._halos[_SIGMA].fill()
