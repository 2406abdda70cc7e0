"""Keeping the interface between two fluids sharp; the kernels are in `kernels/thinc.fpp`."""

from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import Key
from directrix.solvers.flow import Flow
from directrix.solvers.grid import num_dims_of
from directrix.solvers.models.base import Model
from directrix.solvers.scheme import read_scheme

_MTHINC = 2


class InterfaceCompression(Model):
    title = "Interface compression"
    name = "interface compression"
    switch = "int_comp"
    needs = {"num_fluids": (2,)}
    keys = (
        Key(
            "int_comp",
            int,
            "reconstruct the interface between two fluids as a hyperbolic tangent",
            0,
            choices={0: "no", 1: "THINC, along each axis", _MTHINC: "MTHINC, along its normal"},
        ),
        Key("ic_beta", float, "steepness of the tangent, per cell", 1.6, above=0, at_most=20),
        Key("ic_eps", float, "least fraction of each fluid in a cell of the interface", 1e-4, above=0, at_most=0.5),
    )
    modules = ("thinc",)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.num_scratch = int(case.integer("int_comp") == _MTHINC)
        if self.num_scratch and num_dims_of(case) == 1:
            case.fail("int_comp", "MTHINC (int_comp = 2) needs a 2D or 3D grid")
        if read_scheme(case).reach == 1:
            case.fail("int_comp", "int_comp needs a reconstruction above first order")
        self.constants = [case.real("ic_beta"), case.real("ic_eps")]

    @property
    def reads_halos(self) -> bool:
        return bool(self.num_scratch)

    def after_halos(self, flow: Flow) -> None:
        if self.num_scratch:
            flow.launch("thinc.place_planes")
