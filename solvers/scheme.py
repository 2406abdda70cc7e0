"""The gas law and the numerical scheme of a case, as switches and tables for the kernels."""

from dataclasses import dataclass

import numpy as np

from directrix.runtime.base import Switch
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import Key
from directrix.solvers.grid import Reals, num_dims_of

HLL, HLLC, HLLD, LAX_FRIEDRICHS = 1, 2, 4, 5
FIVE_EQUATIONS, SIX_EQUATIONS = 2, 3
MAX_FLUIDS = 16

_LIMITERS = {0: "unlimited", 1: "minmod", 2: "monotonised central", 3: "van Albada", 4: "van Leer", 5: "superbee"}
_SUPERBEE, _UNLIMITED = 5, 6  # in the kernels, where 0 selects WENO
_RIEMANN_MODULES = {HLL: "hll", HLLC: "hllc", HLLD: "hlld", LAX_FRIEDRICHS: "hll"}
_WEIGHT_KEYS = ("mapped_weno", "wenoz", "teno")  # in the kernels' numbering, from 1
_OTHER_MODELS = {1: "the gamma-law model", 4: "the four-equation model"}

KEYS = (
    Key(
        "model_eqns",
        int,
        "the flow model",
        FIVE_EQUATIONS,
        choices={FIVE_EQUATIONS: "five equations", SIX_EQUATIONS: "six equations, with pressure relaxation"}
        | {number: f"{name}, unsupported" for number, name in _OTHER_MODELS.items()},
    ),
    Key("num_fluids", int, "fluids in the mixture", 1, at_least=1, at_most=MAX_FLUIDS),
    Key("fluid_pp(#)%gamma", float, "1/(k - 1), for the usual exponent k", above=0),
    Key("fluid_pp(#)%pi_inf", float, "k p_inf/(k - 1), for the usual stiffness p_inf", 0.0, at_least=0),
    Key("fluid_pp(#)%qv", float, "energy of formation per mass", 0.0),
    Key("mpp_lim", bool, "clip partial densities and fractions where they are mixed"),
    Key("mixture_err", bool, "take a tiny sound speed where its square is negative"),
    Key("recon_type", int, "reconstruction", 1, choices={1: "WENO", 2: "MUSCL"}),
    Key("weno_order", int, "order of WENO", 5, choices={1: "none", 3: "third", 5: "fifth", 7: "seventh"}),
    Key("weno_eps", float, "added to each smoothness indicator", 1e-16, at_least=1e-40),
    Key("mapped_weno", bool, "Henrick's mapped weights"),
    Key("wenoz", bool, "WENO-Z weights"),
    Key("wenoz_q", float, "the power in WENO-Z of order 7", 2.0, above=0, at_most=6),
    Key("teno", bool, "TENO weights, of order 5 or 7"),
    Key("teno_CT", float, "the share below which TENO drops a stencil", 1e-6, above=0, at_most=0.1),
    Key("mp_weno", bool, "monotonicity-preserving bounds, at order 5"),
    Key("null_weights", bool, "drop the stencils that cross an open boundary (-4)"),
    Key("muscl_order", int, "order of MUSCL", 2, choices={1: "first", 2: "second"}),
    Key("muscl_lim", int, "slope limiter", 1, choices=_LIMITERS),
    Key(
        "muscl_eps", float, "least product of jumps that gets a slope; else 1e-9, or 1e-6 from limiter 3 on", at_least=0
    ),
    Key(
        "riemann_solver",
        int,
        "flux",
        HLLC,
        choices={HLL: "HLL", HLLC: "HLLC", HLLD: "HLLD", LAX_FRIEDRICHS: "Lax-Friedrichs"},
    ),
    Key("wave_speeds", int, "estimate of the wave speeds", 1, choices={1: "direct", 2: "from the star pressure"}),
    Key("avg_state", int, "mean state for wave_speeds = 2", 2, choices={1: "Roe", 2: "arithmetic"}),
    Key("low_Mach", int, "low-Mach correction", 0, choices={0: "none", 1: "on pressure", 2: "on velocity"}),
    Key(
        "fd_order",
        int,
        "of the differences in elastic stress, and in MFC's forces on bodies",
        4,
        choices={1: "first", 2: "second", 4: "fourth"},
    ),
    Key("mfc_compatible", bool, "follow MFC where it departs from the published method; on for .json and .inp files"),
)


@dataclass(frozen=True)
class Scheme:
    reach: int
    switches: dict[str, Switch]
    tuning: Reals
    departures: list[str]  # where following MFC changes this case's result
    own_edge_values: int = 0  # that it reconstructs besides the entries of `prim`

    @property
    def is_weno(self) -> bool:
        return self.reach > 1 and self.switches.get("LIMITER") == 0


def num_fluids_of(case: Case) -> int:
    return case.integer("num_fluids")


def num_vels_of(case: Case) -> int:
    """A magnetic field turns the flow out of the grid's plane."""
    return 3 if case.flag("mhd") else num_dims_of(case)


def of_fluids(case: Case, name: str) -> list[float]:
    return [case.real(f"fluid_pp({fluid + 1})%{name}") for fluid in range(num_fluids_of(case))]


def fluid_table(case: Case) -> Reals:
    """A column for each fluid, with the rows that `kernels/switches.fpp` names."""
    return np.array([of_fluids(case, name) for name in ("gamma", "pi_inf", "qv")])


def check_model(case: Case) -> None:
    if case.integer("model_eqns") in _OTHER_MODELS:
        case.unsupported("model_eqns", _OTHER_MODELS[case.integer("model_eqns")])


def read_scheme(case: Case) -> Scheme:
    reach, reconstruction, tuning = _weno(case) if case.integer("recon_type") == 1 else _muscl(case)
    switches = {"REACH": reach, **reconstruction, **_riemann_switches(case), "MFC_COMPATIBLE": case.mfc_compatible}
    differs = {
        "the superbee slope is never negative": switches["LIMITER"] == _SUPERBEE,
        "Lax-Friedrichs does not advect the fractions": (switches["LAX_FRIEDRICHS"] and num_fluids_of(case) > 1),
        "the Roe mean leaves out y and z velocity": switches["ROE_AVERAGE"] and num_dims_of(case) > 1,
    }
    return Scheme(reach, switches, np.array(tuning), [text for text, applies in differs.items() if applies])


def _muscl(case: Case) -> tuple[int, dict[str, Switch], list[float]]:
    order, limiter = case.integer("muscl_order"), case.integer("muscl_lim")
    threshold = case.real("muscl_eps", 1e-9 if limiter <= 2 else 1e-6)
    return order, {"LIMITER": (limiter or _UNLIMITED) if order == 2 else 0}, [0.0, 0.0, 0.0, threshold]


def _weno(case: Case) -> tuple[int, dict[str, Switch], list[float]]:
    order = case.integer("weno_order")
    if order == 1:
        return 1, {"LIMITER": 0}, [0.0] * 4
    chosen = [key for key in _WEIGHT_KEYS if case.flag(key)]
    if len(chosen) > 1:
        case.fail(chosen[1], f"{' and '.join(chosen)} exclude each other")
    if case.flag("teno") and order < 5:
        case.fail("teno", "teno needs weno_order 5 or 7")
    if case.flag("mp_weno") and order != 5:
        case.fail("mp_weno", "mp_weno needs weno_order 5")
    switches: dict[str, Switch] = {
        "LIMITER": 0,
        "WEIGHTS": _WEIGHT_KEYS.index(chosen[0]) + 1 if chosen else 0,
        "MONOTONICITY_PRESERVING": case.flag("mp_weno"),
    }
    z_power = case.real("wenoz_q") if case.flag("wenoz") else 0.0
    cutoff = case.real("teno_CT") if case.flag("teno") else 0.0
    return (order + 1) // 2, switches, [case.real("weno_eps"), z_power, cutoff, 0.0]


def _riemann_switches(case: Case) -> dict[str, Switch]:
    solver = case.integer("riemann_solver")
    if solver == HLLD and not case.flag("mhd"):
        case.fail("riemann_solver", "HLLD (riemann_solver = 4) needs mhd = T")
    if case.integer("low_Mach") == 2 and solver != HLLC:
        case.fail("low_Mach", "low_Mach = 2 needs HLLC (riemann_solver = 2)")
    by_pressure = solver in (HLL, HLLC) and case.integer("wave_speeds") == 2
    return {
        "FACE_MODULE": "godunov",
        "RIEMANN_MODULE": _RIEMANN_MODULES[solver],
        "HAS_FACE_VELOCITY": solver == HLLC,
        "LAX_FRIEDRICHS": solver == LAX_FRIEDRICHS,
        "FRACTION_AS_VELOCITY": solver == LAX_FRIEDRICHS and case.mfc_compatible,
        "PRESSURE_BASED_SPEEDS": by_pressure,
        "ROE_AVERAGE": by_pressure and case.integer("avg_state") == 1,
        "LOW_MACH": case.integer("low_Mach"),
        "LIMIT_MIXTURE": case.flag("mpp_lim"),
        "GUARD_SOUND_SPEED": case.flag("mixture_err"),
    }
