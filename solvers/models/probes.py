"""The history of single cells, at the start of every step; the kernel is in `kernels/probes.fpp`."""

from collections.abc import Mapping

import numpy as np

from directrix.runtime.base import Argument, DeviceArray
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import AXIS_NAMES, Key
from directrix.solvers.clock import Moment
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Grid, Reals, num_dims_of
from directrix.solvers.models.base import Model, Series
from directrix.solvers.models.cell_lists import is_in, upload_cells

MAX_PROBES = 1000
_STEPS_ON_DEVICE = 256
_TIME = "probe_time"
_FORMS = ("probe_primitive", "probe_conserved")
_PRIMITIVE, _CONSERVED = 0, 1


class Probes(Model):
    title = "Probes"
    name = "probes"
    switch = "probe_wrt"
    keys = (
        Key("probe_wrt", bool, "record the state at some points in every step"),
        Key("num_probes", int, "probes", 1, at_least=1, at_most=MAX_PROBES),
        Key("probe(#)%{x}", float, "a point in the cell to record"),
    )

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        axes = AXIS_NAMES[: num_dims_of(case)]
        self._names = [[f"probe({number + 1})%{axis}" for axis in axes] for number in range(case.integer("num_probes"))]
        self._places = {name: case.real(name) for names in self._names for name in names}

    def _cell_of(self, names: list[str], grid: Grid) -> list[int]:
        """A point on a face belongs to the cell before it."""
        cell = [0, 0, 0]
        for axis, name in enumerate(names):
            faces, place = grid.axes[axis].faces, self._places[name]
            if not faces[0] <= place <= faces[-1]:
                self.case.fail(name, f"{name} = {place:g} lies outside the grid, from {faces[0]:g} to {faces[-1]:g}")
            cell[axis] = max(int(np.searchsorted(faces, place)) - 1, 0)
        return cell

    def attach(self, flow: Flow) -> None:
        self._times: list[float] = []
        self._whole: list[Reals] = []  # (step, probe, form, variable), of all probes
        self._fetched: list[Reals] = []  # the steps after those, of this rank's probes
        self._on_device = 0
        self._history: DeviceArray | None = None
        self._arguments: dict[str, Argument] = {}
        cells = np.array([self._cell_of(names, flow.grid) for names in self._names])
        self._is_mine = is_in(flow.block, cells)
        if count := int(self._is_mine.sum()):
            self._history = flow.backend.allocate((flow.layout.num_carried, len(_FORMS), count, _STEPS_ON_DEVICE))
            self._arguments = {"history": self._history, "cells": upload_cells(flow, cells[self._is_mine])}

    def before_step(self, flow: Flow, now: Moment) -> None:
        self._times.append(now.time)
        if self._history is None:
            return
        if self._on_device == _STEPS_ON_DEVICE:
            self._fetch(flow)
        self._on_device += 1
        flow.launch("probes.record_probes", step=self._on_device, **self._arguments)

    def undo_step(self, flow: Flow) -> None:
        self._times.pop()
        self._on_device = max(self._on_device - 1, 0)

    def _fetch(self, flow: Flow) -> None:
        if self._history is not None and self._on_device:
            self._fetched.append(flow.backend.get(self._history)[..., : self._on_device].T.copy())
        self._on_device = 0

    def _joined(self, flow: Flow) -> Reals:
        """The whole history, on every rank."""
        self._fetch(flow)
        new_steps = len(self._times) - sum(map(len, self._whole))
        new = np.empty((new_steps, len(self._names), len(_FORMS), flow.layout.num_carried))
        for is_theirs, parts in flow.ranks.all_gather((self._is_mine, self._fetched)):
            if parts:
                new[:, is_theirs] = np.concatenate(parts)
        self._whole, self._fetched = [np.concatenate([*self._whole, new])], []
        return self._whole[0]

    def records(self, flow: Flow) -> dict[str, Reals]:
        history = self._joined(flow)
        return {_TIME: np.array(self._times), **{name: history[:, :, form] for form, name in enumerate(_FORMS)}}

    def series(self, flow: Flow) -> dict[str, Series]:
        """The density, the primitive variables and the energy."""
        history, layout, times = self._joined(flow), flow.layout, np.array(self._times)
        names = [variable.primitive for variable in layout.variables[: layout.num_carried]]
        return {
            f"probe_{number}": {
                "time": times,
                "density": probe[_CONSERVED, layout.densities].sum(axis=0),
                **dict(zip(names, probe[_PRIMITIVE], strict=True)),
                "energy": probe[_CONSERVED, layout.energy],
            }
            for number, probe in enumerate(np.moveaxis(history, 0, -1), 1)
        }

    def restore(self, flow: Flow, records: Mapping[str, Reals]) -> None:
        """The history starts afresh if the save has another number of probes."""
        self._times, self._whole, self._fetched, self._on_device = [], [], [], 0
        if _TIME in records and records[_FORMS[0]].shape[1] == len(self._names):
            self._times = records[_TIME].tolist()
            self._whole = [np.stack([records[name] for name in _FORMS], axis=2)]

    def packed_records(self, flow: Flow) -> dict[str, Reals]:
        history = self._joined(flow)
        lines = history[:, :, _PRIMITIVE, flow.layout.energy]
        if self.case.mfc_compatible:
            form, variable, decimals = self._mfc_column(flow)
            lines = history[:, :, form, variable].round(decimals)
        return {f"D/probe{number}_prim.dat": line for number, line in enumerate(lines.T, 1)}

    def _mfc_column(self, flow: Flow) -> tuple[int, int, int]:
        """What MFC prints last in a probe's row, and with how many decimals."""
        case, first_of_bubbles = self.case, flow.layout.first_of_models
        if flow.grid.num_dims == 3:
            case.unsupported("probe_wrt", "the acceleration that MFC's goldens hold for a 3D probe")
        if not case.flag("bubbles_euler"):
            return _PRIMITIVE, flow.layout.energy, 8
        if flow.grid.num_dims == 2:
            return _PRIMITIVE, first_of_bubbles + (2 if case.flag("qbmm") else 1), 8  # the wall speed
        if case.flag("qbmm"):
            return _PRIMITIVE, first_of_bubbles + 5, 14  # moment 02
        return _CONSERVED, first_of_bubbles + 1, 8  # n times the wall speed
