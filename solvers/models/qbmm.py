"""Bubbles whose radius and wall speed have a distribution; the kernels are in `kernels/qbmm.fpp`."""

from collections.abc import Mapping, Sequence
from math import exp, sqrt

import numpy as np

from directrix.runtime.base import Switch
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import Key
from directrix.solvers.clock import Moment
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Reals
from directrix.solvers.layout import Layout, Variable
from directrix.solvers.models.base import Stage
from directrix.solvers.models.bubbles import BubblyLiquid

MOMENTS = ("00", "10", "01", "20", "11", "02")
_NODE_SIDES = np.array([-1, -1, 1, 1])
_NORMAL = 1


class Qbmm(BubblyLiquid):
    title = "QBMM"
    keys = (
        Key("qbmm", bool, "carry six moments of radius and wall speed in each bin; needs bubbles_euler"),
        Key(
            "dist_type",
            int,
            "initial distribution",
            2,
            choices={_NORMAL: "normal", 2: "log-normal radius, normal speed"},
        ),
        Key("sigR", float, "relative spread of the radius", above=0, at_most=0.8),
        Key("sigV", float, "spread of the wall speed, in units of sqrt(p0ref/rho0ref)", at_least=0),
        Key("rhoRV", float, "correlation of the two, for dist_type = 1", 0.0, at_least=-1, at_most=1),
    )
    modules = (*BubblyLiquid.modules, "qbmm")
    num_derived = 3
    has_source_hook = True

    @classmethod
    def is_used(cls, case: Case) -> bool:
        return case.flag("qbmm")

    def __init__(self, case: Case) -> None:
        if not case.flag("bubbles_euler"):
            case.fail("qbmm", "qbmm needs bubbles_euler = T")
        for key in ("adv_n", "adap_dt"):
            if case.flag(key):
                case.fail(key, f"{key} does not go with qbmm")
        super().__init__(case)
        moments = [
            Variable(f"n_moment{m}_{number}", f"moment{m}_{number}") for number in self.bin_numbers for m in MOMENTS
        ]
        moments[0] = Variable("bubble_count", "bubble_count")
        of_nodes = [
            Variable(f"{name}_{number}_{node}", f"{name}_{number}_{node}", False, f"{line}.{number}.{node}")
            for name, line in (("node_pressure", "pres"), ("node_vapour", "mv"))
            for number in self.bin_numbers
            for node in range(1, len(_NODE_SIDES) + 1)
        ]
        self.variables = moments if self.polytropic else moments + of_nodes
        self.departures = [*self.departures, "QBMM's first count of bubbles takes sigR as an absolute spread"]
        if self.keller_miksis:
            self.departures.append("QBMM's Keller-Miksis equation is a first-order expansion")

    def switches(self) -> Mapping[str, Switch]:
        return {**super().switches(), "QUADRATURE": True}

    def patch_values(self, prefix: str) -> Sequence[float]:
        moments = [moment for radius in self.patch_radii(prefix) for moment in self._moments(prefix, radius)]
        return moments + [0.0] * (len(self.variables) - len(moments))

    def _moments(self, prefix: str, radius: float) -> list[float]:
        case = self.case
        speed, spread = case.real(prefix + "v0"), case.real("sigR")
        speed_spread = case.real("sigV") * sqrt(case.real("bub_pp%p0ref") / case.real("bub_pp%rho0ref"))
        if case.integer("dist_type") == _NORMAL:
            spread *= case.real("bub_pp%R0ref")
            mean, square, covariance = radius, radius**2 + spread**2, case.real("rhoRV") * spread * speed_spread
        else:
            mean, square, covariance = radius * exp(spread**2 / 2), radius**2 * exp(2 * spread**2), 0.0
        if square >= 2 * mean**2:
            case.fail("sigR", f"sigR is so wide that {prefix[:-1]} would have bubbles of negative radius")
        return [1.0, mean, speed, square, mean * speed + covariance, speed**2 + speed_spread**2]

    def complete_start(self, prim: Reals, layout: Layout) -> None:
        first, bins = self.own(layout).start, self.bins
        mean, square = (prim[..., first + MOMENTS.index(m) : layout.num_carried : len(MOMENTS)] for m in ("10", "20"))
        radii = mean[..., None] + np.sqrt(square - mean**2)[..., None] * _NODE_SIDES
        counted = mean[..., None] + self.case.real("sigR") * _NODE_SIDES if self.case.mfc_compatible else radii
        prim[..., first] = self.count_from_void(prim, layout, (counted**3).mean(axis=-1))
        if not self.polytropic:
            # Each node starts at the liquid's temperature, with saturated vapour.
            growth = (radii / bins.rest_radius[:, None]) ** 3
            vapour = bins.rest_vapour_mass[:, None] * growth
            per_mass = bins.rest_pressure / (bins.gas_mass + bins.rest_vapour_mass)
            pressure = per_mass[:, None] * (bins.gas_mass[:, None] + vapour) / growth
            prim[..., layout.num_carried :] = np.stack([pressure, vapour], axis=-3).reshape(*prim.shape[:3], -1)

    def derive(self, flow: Flow) -> None:
        flow.launch("qbmm.store_averages")

    def add_sources(self, flow: Flow, stage: Stage) -> None:
        flow.launch("qbmm.add_moment_sources")

    def adjust_packed(self, prim: Reals, layout: Layout, now: Moment) -> None:
        prim[..., self.own(layout).start] = 1.0  # moment 00, in whose place `prim` holds the count
