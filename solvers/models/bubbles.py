"""The ensemble-averaged model of a bubbly liquid; the kernels are in `kernels/bubble_*.fpp`."""

from collections.abc import Mapping, Sequence
from math import pi

from directrix.runtime.base import Switch
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import Key
from directrix.solvers.clock import Moment
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Reals
from directrix.solvers.layout import Layout, Variable
from directrix.solvers.models import bubble_bins
from directrix.solvers.models.base import Model, Stage
from directrix.solvers.scheme import HLLC, num_fluids_of

_GILMORE, _KELLER_MIKSIS, _RAYLEIGH_PLESSET = 1, 2, 3
_EQUATIONS = {_GILMORE: "Gilmore, unsupported", _KELLER_MIKSIS: "Keller-Miksis", _RAYLEIGH_PLESSET: "Rayleigh-Plesset"}


class BubblyLiquid(Model):
    """What the ensemble-averaged model and QBMM have in common."""

    name = "bubbles"
    switch = "bubbles_euler"
    needs = {"riemann_solver": (HLLC,), "avg_state": (2,)}
    modules: Sequence[str] = ("bubble_mixture",)
    departures: Sequence[str] = ("the energy that a bubbly liquid carries across a face ignores the void",)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        if num_fluids_of(case) > 1:
            case.unsupported("bubbles_euler", "bubbles in more than one fluid")
        if case.integer("bubble_model") == _GILMORE:
            case.unsupported("bubble_model", "Gilmore's bubble equation")
        self.bins = bubble_bins.read_bins(case)
        self.constants = list(self.bins.table())
        self.bin_numbers = range(1, case.integer("nb") + 1)
        self.polytropic = case.flag("polytropic")
        self.keller_miksis = case.integer("bubble_model") == _KELLER_MIKSIS

    def switches(self) -> Mapping[str, Switch]:
        return {
            "NUM_BINS": len(self.bin_numbers),
            "NON_POLYTROPIC": not self.polytropic,
            "BUBBLE_TRANSFER": bubble_bins.has_transfer(self.case),
            "KELLER_MIKSIS": self.keller_miksis,
            "LIMIT_MIXTURE": False,  # the one fraction is the void's, and must not be scaled to one
        }

    def patch_radii(self, prefix: str) -> Reals:
        void = self.case.real(prefix + "alpha(1)")
        if not 0 < void < 1:
            self.case.fail(prefix + "alpha(1)", f"with bubbles {prefix}alpha(1) is the void fraction, between 0 and 1")
        reference = self.case.real("bub_pp%R0ref")
        return self.bins.rest_radius * self.case.real(prefix + "r0", reference) / reference

    def count_from_void(self, prim: Reals, layout: Layout, cubed_radii: Reals) -> Reals:
        return prim[..., layout.fractions.start] / (4 * pi / 3 * (cubed_radii @ self.bins.weight))


class Bubbles(BubblyLiquid):
    title = "Bubbles"
    keys = (
        Key("bubbles_euler", bool, "a dilute cloud of bubbles in one liquid; alpha(1) is then the void fraction"),
        Key("bubble_model", int, "equation of the bubble wall", _KELLER_MIKSIS, choices=_EQUATIONS),
        *bubble_bins.KEYS,
        Key(
            "patch_icpp(#)%r0", float, "radius of the bubbles whose radius at rest is bub_pp%R0ref; else that", above=0
        ),
        Key("patch_icpp(#)%v0", float, "speed of the bubbles' walls", 0.0),
        Key("patch_icpp(#)%p0", float, "pressure in bubbles that are not polytropic; else as at rest", above=0),
        Key("patch_icpp(#)%m0", float, "vapour mass in bubbles that are not polytropic; else as at rest", at_least=0),
        Key("adv_n", bool, "carry the number of bubbles, and derive the void fraction from it"),
        Key("adap_dt", bool, "split off the bubbles' motion and give it its own steps; needs adv_n and polytropic"),
        Key("adap_dt_tol", float, "relative error of such a step", 1e-4, above=0),
        Key("adap_dt_max_iters", int, "most such steps tried in half a time step", 100, at_least=1, at_most=10**7),
    )

    @classmethod
    def is_used(cls, case: Case) -> bool:
        return case.flag("bubbles_euler") and not case.flag("qbmm")

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._carries_count, self._is_split = case.flag("adv_n"), case.flag("adap_dt")
        if self._is_split and not (self._carries_count and self.polytropic):
            case.fail("adap_dt", "adap_dt needs adv_n = T and polytropic = T")
        self._names = ["radius", "wall_speed"] + ([] if self.polytropic else ["bubble_pressure", "vapour_mass"])
        binned = [
            Variable(f"n_{name}_{number}", f"{name}_{number}") for number in self.bin_numbers for name in self._names
        ]
        self.variables = binned + [Variable("bubble_count", "bubble_count")] * self._carries_count

    def switches(self) -> Mapping[str, Switch]:
        return {**super().switches(), "CARRIED_COUNT": self._carries_count}

    def patch_values(self, prefix: str) -> Sequence[float]:
        values: list[float] = []
        for radius, pressure, vapour in zip(
            self.patch_radii(prefix), self.bins.rest_pressure, self.bins.rest_vapour_mass, strict=True
        ):
            values += [radius, self.case.real(prefix + "v0")]
            if not self.polytropic:
                values += [self.case.real(prefix + "p0", pressure), self.case.real(prefix + "m0", vapour)]
        return values + [0.0] * self._carries_count

    def complete_start(self, prim: Reals, layout: Layout) -> None:
        if self._carries_count:
            radii = prim[..., self.own(layout).start : -1 : len(self._names)]
            prim[..., -1] = self.count_from_void(prim, layout, radii**3)

    def attach(self, flow: Flow) -> None:
        if self._is_split:
            self._before_step = flow.backend.allocate(flow.state.shape)

    def undo_step(self, flow: Flow) -> None:
        if self._is_split:
            flow.copy(self._before_step, flow.state, flow.layout.num_vars)

    def before_step(self, flow: Flow, now: Moment) -> None:
        if self._is_split:
            flow.copy(flow.state, self._before_step, flow.layout.num_vars)
        self._half_step(flow, now)

    def add_sources(self, flow: Flow, stage: Stage) -> None:
        if not self._is_split:
            flow.launch("bubble_sources.add_bubble_sources")

    def after_stage(self, flow: Flow, stage: Stage) -> None:
        if self._carries_count:
            flow.launch("bubble_sources.void_from_count")

    def after_step(self, flow: Flow, now: Moment) -> None:
        self._half_step(flow, now)

    def _half_step(self, flow: Flow, now: Moment) -> None:
        """Strang splitting: the bubbles move for half a step on either side of the flow's step."""
        if not self._is_split:
            return
        flow.update_primitives()
        tolerance, tries = self.case.real("adap_dt_tol"), self.case.integer("adap_dt_max_iters")
        kernel = "bubble_substeps.advance_bubbles"
        if flow.total(kernel, "unfinished", duration=now.dt / 2, tolerance=tolerance, max_tries=tries):
            message = f"in step {now.step + 1} a bubble needed more than adap_dt_max_iters = {tries} tries"
            self.case.fail("adap_dt", f"{message}; raise that, or shorten the time step")
        flow.launch("bubble_sources.void_from_count")
