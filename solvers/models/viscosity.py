"""Shear and bulk viscosity; the kernels are in `kernels/viscosity.fpp`."""

from collections.abc import Mapping

from directrix.runtime.base import Switch
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import Key
from directrix.solvers.clock import steps_by_courant
from directrix.solvers.flow import Flow
from directrix.solvers.grid import num_dims_of
from directrix.solvers.models.base import Model
from directrix.solvers.scheme import num_fluids_of, num_vels_of, read_scheme


def newtonian_viscosity(case: Case, fluid: int, kind: int) -> float:
    """The shear (1) or bulk (2) viscosity. MFC's non-Newtonian fluids have an Re too, which counts for nothing."""
    key = f"fluid_pp({fluid})%Re({kind})"
    return 1 / case.real(key) if case.has(key) and not case.flag(f"fluid_pp({fluid})%non_newtonian") else 0.0


class Viscosity(Model):
    title = "Viscosity"
    name = "viscosity"
    switch = "viscous"
    modules = ("viscosity",)
    keys = (
        Key("viscous", bool, "add viscous stress"),
        Key("fluid_pp(#)%Re(#)", float, "1/(shear viscosity), then 1/(bulk viscosity); else none", above=0),
        Key("weno_Re_flux", bool, "take velocity gradients from the reconstruction, in place of differences"),
        Key("weno_avg", bool, "for those gradients, average both sides of each face"),
    )

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        fluids = range(1, num_fluids_of(case) + 1)
        if all(
            case.is_off(f"fluid_pp({fluid})%{key}") for fluid in fluids for key in ("Re(1)", "Re(2)", "non_newtonian")
        ):
            case.fail("viscous", "viscous = T needs fluid_pp(1)%Re(1), or another fluid's")
        self.has_stress = not case.flag("igr")  # whose flux holds the stress itself
        self._reconstructs = self.has_stress and case.flag("weno_Re_flux")
        if self._reconstructs and read_scheme(case).reach == 1 and not case.flag("weno_avg"):
            case.fail("weno_Re_flux", "at first order a cell has no gradient: set weno_avg, or clear weno_Re_flux")
        if self._reconstructs:
            is_plain = not any(case.flag(f"fluid_pp({fluid})%non_newtonian") for fluid in fluids)
            self.num_scratch = 2 * (num_dims_of(case) == 3 and is_plain and not case.flag("cyl_coord"))
            self.num_reconstructed = num_vels_of(case) * num_dims_of(case) - self.num_scratch
        self._averages = self._reconstructs and case.flag("weno_avg")
        self.constants = [[newtonian_viscosity(case, fluid, kind) for fluid in fluids] for kind in (1, 2)]
        if steps_by_courant(case):
            self.departures = ["the viscous limit on the time step, if it binds, is too long to be stable"]

    def switches(self) -> Mapping[str, Switch]:
        return {"RECONSTRUCTED_GRADIENTS": self._reconstructs, "AVERAGED_GRADIENTS": self._averages}

    def halo(self, reach: int) -> int:
        return 2 * reach if self._reconstructs else reach

    @property
    def reads_halos(self) -> bool:
        return self._reconstructs

    def after_halos(self, flow: Flow) -> None:
        if self._reconstructs:
            in_rows = self._averages and flow.works_in_rows
            for sweep in flow.sweeps:
                flow.launch("gradient_rows.row_gradients" if in_rows else "velocity_gradients.cell_gradients", **sweep)
