"""A case, read and checked: all that a run needs before it has a device."""

import os
from collections.abc import Iterable
from math import prod
from pathlib import Path

import numpy as np

from directrix.runtime.base import Switch
from directrix.solvers import boundary_patches, clock, flow, grid, halos, meshes, patches, scheme
from directrix.solvers.case.assignments import Assignment
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import Key
from directrix.solvers.grid import LAST_INDEX_KEYS, Boundary, Reals
from directrix.solvers.kernel_files import hook_switches
from directrix.solvers.layout import Layout
from directrix.solvers.models.registry import MODELS
from directrix.solvers.needs import naming_every_need
from directrix.solvers.output import keys as output

KEY_SECTIONS: dict[str, tuple[Key, ...]] = {
    "Grid and boundaries": grid.KEYS + halos.KEYS + boundary_patches.KEYS,
    "Time": clock.KEYS,
    "Fluids and scheme": scheme.KEYS,
    "Initial state": patches.KEYS,
    "Meshes": meshes.KEYS,
    **{model.title: model.keys for model in MODELS if model.keys},
    "Output": output.KEYS,
    "Testing": (Key("tolerance", float, "how far `directrix suite` lets the result lie from its golden", above=0),),
}


def read_case(path: Path, assignments: Iterable[Assignment] | None = None) -> Case:
    return Case(path, [key for keys in KEY_SECTIONS.values() for key in keys], assignments)


class Problem:
    """`share` is the part of the grid that this machine will hold."""

    def __init__(self, case: Case, share: float = 1.0) -> None:
        with naming_every_need(case):
            self._read(case, share)

    def _read(self, case: Case, share: float) -> None:
        self.case = case
        scheme.check_model(case)
        self.models = [model(case) for model in MODELS if model.is_used(case)]
        self.scheme = next((model.scheme for model in self.models if model.scheme), None) or scheme.read_scheme(case)
        self._switches = dict(self.scheme.switches)
        for model in self.models:
            self._switches.update(model.switches())
        claims = tuple(model.claim() for model in self.models)
        packs_all = all(model.packs_last_fraction for model in self.models)
        self.layout = Layout(scheme.num_fluids_of(case), scheme.num_vels_of(case), claims, packs_all)
        self.storage = self._storage()
        self._check_size(share)
        self.grid = grid.read_grid(case)
        self.packs_primitives = self.grid.num_dims == 1 and all(model.packs_primitives for model in self.models)
        for model in self.models:
            model.fit_to(self.grid)
        self.clock = clock.Clock(case)
        boundary_patches.read_boundary_patches(case, self.grid)
        self.constants = self._constants()
        self.patches = patches.Patches(case, self.grid, self.layout, self.models)

        self.has_open_faces = any(Boundary.OPEN in axis.boundaries for axis in self.grid.axes)
        self.drops_stencils = self.scheme.is_weno and self.has_open_faces and case.flag("null_weights")
        if self.drops_stencils and (case.flag("mapped_weno") or case.flag("teno")):
            case.fail("null_weights", "null_weights does not go with mapped_weno or teno")
        is_teno7 = self.scheme.reach == 4 and case.flag("teno")  # its stencils are defined for equal cells only
        is_stretched = any(axis.stretched or axis.starts_halved for axis in self.grid.axes)
        self.tabulates_weno = self.drops_stencils or (self.scheme.is_weno and is_stretched and not is_teno7)

    @property
    def switches(self) -> dict[str, Switch]:
        modules = [module for model in self.models for module in model.modules]
        return {
            **self._switches,
            **self.layout.switches,
            **hook_switches(flow.KERNELS, modules),
            "NUM_DIMS": self.grid.num_dims,
            "HALO": self.storage.halo,
            "FIRST_STRESS": self._stress.start + 1,
            "LAST_STRESS": self._stress.stop,
            "NUM_FLUXES": self.storage.num_fluxes,
            "TABULATED_WENO": self.tabulates_weno,
            "HAS_OPEN_FACES": self.has_open_faces,
        }

    @property
    def first_order_switches(self) -> dict[str, Switch]:
        """The same layout under a scheme that keeps density and pressure positive."""
        switches = self.switches
        switches.update(FIRST_ORDER=True, ON_SIDES="", LOW_MACH=0, PRESSURE_BASED_SPEEDS=False)
        if switches.get("RIEMANN_MODULE") == "hlld":
            switches["RIEMANN_MODULE"] = "hll"
        return switches

    @property
    def num_face_values(self) -> int:
        """A bound on the values that a face holds, be they one side's or the fluxes."""
        layout = self.layout
        return max(
            layout.num_carried + layout.num_sided - layout.num_filled + self.scheme.own_edge_values,
            self.storage.num_fluxes,
        )

    @property
    def departures(self) -> list[str]:
        """The ways in which following MFC changes this case's result."""
        of_models = [text for model in self.models for text in model.departures]
        return [*self.scheme.departures, *self.patches.departures, *of_models] if self.case.mfc_compatible else []

    @property
    def _stress(self) -> slice:
        """The entries of `flux` for stresses. Before them lie the variables, and a velocity or else the fractions."""
        start = self.layout.num_carried + (1 if self._switches["HAS_FACE_VELOCITY"] else self.layout.num_fluids)
        return slice(start, start + (self.layout.num_vels + 1 if any(model.has_stress for model in self.models) else 0))

    def _storage(self) -> flow.Storage:
        reach = self.scheme.reach
        return flow.Storage(
            halo=max([reach, *(model.halo(reach) for model in self.models)]),
            num_prim=self.layout.num_prim,
            num_fluxes=self._stress.stop + bool(self._switches.get("CYLINDRICAL")),  # for the hoop pressure
        )

    def _constants(self) -> Reals:
        """The fluids' rows and then the models'. A row that is shorter than the others repeats its last value."""
        rows = [
            *scheme.fluid_table(self.case),
            *(np.atleast_1d(row) for model in self.models for row in model.constants),
        ]
        return np.array([np.pad(row, (0, max(map(len, rows)) - len(row)), "edge") for row in rows], np.float64)

    def _check_size(self, share: float) -> None:
        cells, num_dims, halo = grid.shape_of(self.case), grid.num_dims_of(self.case), self.storage.halo
        for key, count in zip(LAST_INDEX_KEYS[:num_dims], cells, strict=False):
            if count < halo:
                self.case.fail(key, f"{key} = {count - 1} is impossible: this scheme needs {halo} cells on each axis")
        self.bytes_needed = 8 * sum(map(prod, self.storage.shapes(cells, num_dims, self.layout.num_vars).values()))
        needed = share * self.bytes_needed + 64 * sum(cells)  # every process holds the whole axes
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if needed > memory:
            size = " x ".join(map(str, cells[:num_dims]))
            amounts = f"it needs {needed / 2**30:,.0f} GiB, and this machine has {memory / 2**30:,.0f}"
            self.case.fail("m", f"a grid of {size} cells does not fit in memory: {amounts}")
