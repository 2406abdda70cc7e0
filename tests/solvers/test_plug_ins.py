import re

import pytest
from support.cases import changed

from directrix import DirectrixError
from directrix.solvers.flow import KERNELS
from directrix.solvers.kernel_files import hook_switches, modules_used, switches_read

MODULES = [path.stem for path in KERNELS.glob("*.fpp")]


def test_the_hooks_that_are_defined_called_and_described_are_the_same():
    text = "".join((KERNELS / f"{module}.fpp").read_text() for module in MODULES)
    described = {name.upper() for name in re.findall(r"^#!   (on_\w+)", text, re.MULTILINE)}
    assert set(hook_switches(KERNELS, MODULES)) == set(re.findall(r"\$:each\('(\w+)'", text)) == described


@pytest.mark.parametrize("module", ["face_flux", "divergence", "conversion", "rows", "time_step"])
def test_the_core_builds_no_model_that_is_off(module):
    assert not hook_switches(KERNELS, modules_used(KERNELS, module, changed("sod").switches))


def test_a_switch_rebuilds_only_the_files_that_read_it():
    before, after = changed("sod").switches, changed("sod", {"mp_weno": True}).switches
    launched = ["boundaries", "conversion", "divergence", "face_flux", "rows", "runge_kutta", "time_step"]
    rebuilt = [name for name in launched if switches_read(KERNELS, name, before) != switches_read(KERNELS, name, after)]
    assert rebuilt == ["face_flux", "rows"]


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("elastic_impact", {"riemann_solver": 2}, r"hypoelasticity needs riemann_solver = 1 \(HLL\)"),
        ("elastic_impact", {"hypoelasticity": False}, "cont_damage needs hypoelasticity"),
        ("ringing_drop", {"num_fluids": 3}, "surface tension needs num_fluids = 2"),
        ("ringing_drop", {"bc_y%beg": -3}, "needs bc_y%beg = -2"),
        ("ringing_drop", {"y_domain%beg": -1}, "cannot be negative"),
        ("sinking_blob", {"p": 8}, "p must be odd"),
        ("sinking_blob", {"z_domain%end": 3}, "2 pi long"),
        ("sinking_blob", {"cyl_coord": False}, r"the axis \(-14\) can only be"),
        ("sinking_blob", {"viscous": False}, "non_newtonian needs viscous"),
        ("sinking_blob", {"fluid_pp(2)%hb_m": None}, "must set fluid_pp.2.%hb_m"),
        ("igr_jet", {"ib": True, "patch_ib(1)%geometry": 2}, "unsupported: the case needs IGR with bodies"),
        ("igr_jet", {"patch_bc(1)%centroid(2)": 9}, "holds no cell's centre"),
        ("igr_jet", {"patch_bc(1)%geometry": 2}, "does not fit a 2D grid"),
        ("igr_jet", {"bc_x%beg": -4}, "cannot lie in a boundary"),
        ("brio_wu", {"hyper_cleaning": True}, "a 2D or 3D grid"),
        ("sod", {"bf_y": True}, "has no y velocity"),
        ("free_bodies", {"patch_ib(2)%moving_ibm": 0}, "has a velocity"),
        ("free_bodies", {"patch_ib(2)%vel(1)": "1/t"}, "no number at time 0"),
    ],
)
def test_what_a_model_needs_or_excludes_is_named(name, keys, message):
    with pytest.raises(DirectrixError, match=message):
        changed(name, keys)
