import shutil

import pytest
from support.cases import opencl

from directrix.runtime.base import Kernel
from directrix.runtime.choose import BackendOptions
from directrix.solvers import flow
from directrix.solvers.catalogue import BUILT_IN, entries_in
from directrix.solvers.kernel_files import modules_used
from directrix.solvers.meshes import Mesh
from directrix.solvers.models.body_motion import Motion
from directrix.solvers.models.smoothing import Smoothing
from directrix.solvers.suite import SuiteOptions, Verdict, judge, run_suite

ENTRIES = {entry.name: entry for entry in entries_in(BUILT_IN)}
SHARDS = 4  # the cases of one share a worker process, and the kernels that it has loaded

# For each kernel file: a case that must notice, a piece of the file, and the same with an error of about 1e-6.
PLANTED = {
    "acoustic_source": ("sound_tube", "sqrt(2.0_wp)*period", "sqrt(2.000001_wp)*period"),
    "bodies": ("shock_bodies_2d", "merge(1.0_wp, 2.0_wp, mfc", "merge(1.0_wp, 2.000001_wp, mfc"),
    "body_force": ("sinking_blob", "= rho*g(", "= 1.000001_wp*rho*g("),
    "body_loads": ("free_bodies", "= f(num_fluids + v)", "= 1.000001_wp*f(num_fluids + v)"),
    "boundaries": ("cavity", "2.0_wp*rule", "2.000001_wp*rule"),
    "bubble_dynamics": ("bubble_collapse", "0.5_wp*mach", "0.5001_wp*mach"),
    "bubble_mixture": ("qbmm_cloud", "gas(density)*averages", "1.001_wp*gas(density)*averages"),
    "bubble_sources": ("bubble_screen", "n*rdot", "1.000001_wp*n*rdot"),
    "bubble_substeps": ("bubble_collapse", "4.0_wp*k3", "4.000001_wp*k3"),
    "characteristics": ("sound_tube", "0.5_wp*(incoming + outgoing)", "0.50001_wp*(incoming + outgoing)"),
    "conversion": ("sod", "0.5_wp*q(v)", "0.500001_wp*q(v)"),
    "damage": ("elastic_impact", "0.25_wp*(tau", "0.250001_wp*(tau"),
    "differences": ("elastic_impact", "8.0_wp*near", "8.00001_wp*near"),
    "directions": ("sod", "= w(first_vel)**2", "= 1.000001_wp*w(first_vel)**2"),
    "divergence": ("gas_water", "expansion = -net", "expansion = -1.000001_wp*net"),
    "elasticity": ("elastic_impact", "(4.0_wp*max", "(4.00001_wp*max"),
    "entropic_pressure": ("igr_jet", "2.0_wp*alpha", "2.000001_wp*alpha"),
    "face_flux": ("free_bodies", "v) = f(v)", "v) = 1.000001_wp*f(v)"),
    "fallback": ("vacuum", "v) = f(v)", "v) = 1.000001_wp*f(v)"),
    "field_divergence": ("cleaned_field", "0.5_wp*c*(c", "0.500001_wp*c*(c"),
    "gas_law": ("sod", "(gas(mixed_gamma) + 1.0_wp)", "(gas(mixed_gamma) + 1.00001_wp)"),
    "geometry": ("sod", "width_at = on_axis", "width_at = 1.000001_wp*on_axis"),
    "godunov": ("qbmm_cloud", "extra_l(v) = prim", "extra_l(v) = 1e-4_wp + prim"),
    "gradient_rows": ("taylor_green", "after) = high", "after) = 1.000001_wp*high"),
    "hll": ("blast_3d", "s_l = -s_r", "s_l = -1.000001_wp*s_r"),
    "hllc": ("sod", "gas(density)*(s - u)", "gas(density)*(s - 1.00001_wp*u)"),
    "hlld": ("brio_wu", "turn = b*", "turn = 1.000001_wp*b*"),
    "igr_flux": ("igr_jet", "+ edge(sigma_slot)", "+ 1.000001_wp*edge(sigma_slot)"),
    "kapila": ("shock_bubble", "excess = first", "excess = 1.000001_wp*first"),
    "magnetic_field": ("brio_wu", "4.0_wp*c**2", "4.0001_wp*c**2"),
    "muscl": ("brio_wu", "2.0_wp*smaller*larger", "2.000001_wp*smaller*larger"),
    "near_axis": ("sinking_blob", "v) + change", "v) + 1.00001_wp*change"),
    "non_newtonian": ("sinking_blob", "sqrt(0.5_wp*sum", "sqrt(0.5001_wp*sum"),
    "probes": ("sound_tube", "step) = w(v)", "step) = 1.000001_wp*w(v)"),
    "qbmm": ("qbmm_thermal", "0.5_wp*square_rate", "0.500001_wp*square_rate"),
    "reconstruction": ("sod", "(0.5_wp*towards)*weno", "(0.500001_wp*towards)*weno"),
    "relaxation": ("ringing_drop", "**(1.0_wp/", "**(1.0001_wp/"),
    "rows": ("sod", "fluxes(n, :) = f", "fluxes(n, :) = 1.000001_wp*f"),
    "runge_kutta": ("sod", "value + dt*rate\n", "value + 1.000001_wp*dt*rate\n"),
    "six_equation": ("ringing_drop", "pressure)*expansion", "pressure)*1.000001_wp*expansion"),
    "stiffened_gas": ("shock_bubble", "(gamma + 1.0_wp)", "(gamma + 1.00001_wp)"),
    "surface_tension": ("ringing_drop", "- tension*sum", "- 1.000001_wp*tension*sum"),
    "switches": ("bubble_screen", "3.141592653589793_wp", "3.1416_wp"),
    "thinc": ("sinking_blob", "sqrt(0.6_wp)", "sqrt(0.6001_wp)"),
    "time_step": ("gas_water", "time, width/", "time, 1.001_wp*width/"),
    "velocity_gradients": ("taylor_green", "merge(0.5_wp*", "merge(0.500001_wp*"),
    "viscosity": ("cavity", "gradient_r = gradient_l", "gradient_r = 1.000001_wp*gradient_l"),
    "wave_speeds": ("lax_stretched", "gas(mixed_gamma) + 0.5_wp", "gas(mixed_gamma) + 0.5001_wp"),
    "weno": ("sod", "(13.0_wp/12.0_wp)*bend", "(13.0001_wp/12.0_wp)*bend"),
}
WITHOUT_ARITHMETIC = {"faces", "physics"}

# The same for each model that shares its file with another.
PLANTED_IN_SHARED_FILES = {
    "axisymmetry": ("divergence", "ringing_drop", "- total(:last_conserved)", "- 1.000001_wp*total(:last_conserved)"),
    "angle": ("divergence", "sinking_blob", "- total(outward)\n", "- 1.0001_wp*total(outward)\n"),
    "held_boundaries": ("boundaries", "igr_jet", "= held(a", "= 1.000001_wp*held(a"),
    "thinc_along_axes": ("thinc", "helium_slab", "rising*tangent)", "rising*1.00001_wp*tangent)"),
}

# For what the host works out: a case, and a method whose result is made wrong.
PLANTED_ON_THE_HOST = {
    "smoothing": ("igr_jet", Smoothing, "prepare_start"),
    "motion": ("free_bodies", Motion, "_drift"),
}


@pytest.mark.parametrize("name", ENTRIES)
def test_on_opencl(name):
    outcome = judge(ENTRIES[name], opencl, False, lambda: None)
    assert outcome.verdict == Verdict.PASSED, outcome


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize(
    ("compiler", "model", "flags"),
    [
        # gfortran's optimiser gets the same arithmetic in both models, so one of them may build quickly.
        pytest.param("gnu", "acc", "-O1", marks=pytest.mark.needs("gfortran")),
        pytest.param("gnu", "omp", "", marks=pytest.mark.needs("gfortran")),
        pytest.param("flang", "omp", "", marks=pytest.mark.needs("flang-22")),
    ],
)
def test_on_fortran(shard, compiler, model, flags):
    entries = list(ENTRIES.values())[shard::SHARDS]
    options = SuiteOptions(BackendOptions(compiler=compiler, model=model, flags=flags, threads=1))
    outcomes = list(run_suite(entries, options, jobs=1))
    assert len(outcomes) == len(entries)
    assert [outcome for outcome in outcomes if outcome.verdict != Verdict.PASSED] == []


@pytest.mark.needs("gfortran")
@pytest.mark.parametrize("model", ["none", "threads"])
def test_without_offload(cli, model):
    assert (
        cli("suite", "--only", "shock_bubble", "--backend", "fortran", "--model", model, "--threads", "2").status == 0
    )


@pytest.mark.parametrize("module", sorted({path.stem for path in flow.KERNELS.glob("*.fpp")} - WITHOUT_ARITHMETIC))
def test_a_small_error_in_any_kernel_file_fails_a_case(module, tmp_path, monkeypatch):
    check_planted(module, *PLANTED[module], tmp_path, monkeypatch)


@pytest.mark.parametrize("model", PLANTED_IN_SHARED_FILES)
def test_a_small_error_in_a_model_with_no_file_of_its_own_fails_a_case(model, tmp_path, monkeypatch):
    check_planted(*PLANTED_IN_SHARED_FILES[model], tmp_path, monkeypatch)


@pytest.mark.parametrize("model", PLANTED_ON_THE_HOST)
def test_a_small_error_on_the_host_fails_a_case(model, monkeypatch):
    case, owner, method = PLANTED_ON_THE_HOST[model]
    spoil(owner, method, monkeypatch)
    check_fails_narrowly(ENTRIES[case])


@pytest.mark.needs("module:igl", "module:trimesh")
def test_a_meshed_plate_gives_the_golden_of_the_exact_one_unless_it_has_an_error(tmp_path, monkeypatch):
    """No built-in case holds a mesh, since they must all run without the `mesh` extra."""
    folder = shutil.copytree(BUILT_IN / "free_bodies", tmp_path / "meshed")
    corners = "".join(f"v {x * 0.095} {y * 0.21} 0\n" for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1)))
    (folder / "plate.obj").write_text(corners + "f 1 2 3\nf 1 3 4\n")
    mesh = "stl_models(1)%model_filepath = 'plate.obj', patch_ib(1)%model_id = 1, patch_ib(1)%geometry = 5"
    (folder / "case.nml").write_text((folder / "case.nml").read_text().replace("patch_ib(1)%geometry = 3", mesh))
    (entry,) = entries_in(tmp_path)
    outcome = judge(entry, opencl, False, lambda: None)
    assert outcome.verdict == Verdict.PASSED, outcome
    spoil(Mesh, "nearest", monkeypatch)
    check_fails_narrowly(entry)


def spoil(owner, method, monkeypatch):
    right = getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *arguments: 1.000001 * right(*arguments))


def check_fails_narrowly(entry):
    outcome = judge(entry, opencl, False, lambda: None)
    assert outcome.verdict == Verdict.FAILED, outcome
    assert outcome.error < 1e-2


def check_planted(module, case, right, wrong, tmp_path, monkeypatch):
    kernels = shutil.copytree(flow.KERNELS, tmp_path / "kernels")
    source = (kernels / f"{module}.fpp").read_text()
    assert right in source
    (kernels / f"{module}.fpp").write_text(source.replace(right, wrong, 1))

    def from_copy_if_changed(source, name, switches):
        is_changed = module in modules_used(flow.KERNELS, source.stem, dict(switches))
        return Kernel(kernels / source.name if is_changed else source, name, switches)

    monkeypatch.setattr(flow, "Kernel", from_copy_if_changed)
    check_fails_narrowly(ENTRIES[case])
