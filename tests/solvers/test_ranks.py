import os
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from support import flows
from support.cases import changed, problem_from
from support.kernels import backend

from directrix import DirectrixError
from directrix.solvers.catalogue import BUILT_IN
from directrix.solvers.golden import read_pack, worst_difference
from directrix.solvers.grid import split
from directrix.solvers.ranks import Ranks, launched_ranks, reaches_gpus
from directrix.solvers.simulation import Simulation

needs_mpi = pytest.mark.needs("mpiexec", "module:mpi4py")

# Open MPI needs leave to run as root and on more ranks than cores; other libraries ignore these.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_btl": "^tcp",
}


def run_on(ranks, *arguments):
    command = ["mpiexec", "-n", str(ranks), sys.executable, "-m", "directrix", "run", *arguments]
    return subprocess.run(command, env=os.environ | OPEN_MPI, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 6, 8, 12])
def test_blocks_tile_the_grid_and_know_each_other(size):
    grid = changed("blast_3d").grid
    blocks = [split(grid, size, rank, 2) for rank in range(size)]
    owners = np.zeros(grid.shape, int)
    for rank, block in enumerate(blocks):
        owners[block.cells] += 1
        for axis, (_, high) in enumerate(block.neighbours):
            if high is not None:
                assert blocks[high].neighbours[axis][0] == rank
                assert blocks[high].first[axis] == block.cells[axis].stop % grid.shape[axis]
    assert (owners == 1).all()
    assert split(grid, 13, 0, 2) is None


@needs_mpi
@pytest.mark.parametrize(
    ("name", "ranks"),
    [(name, ranks) for name in ("shock_bubble", "qbmm_cloud", "shock_bodies_2d") for ranks in (2, 4)]
    + [("blast_3d", 4), ("lax_stretched", 3), ("gas_water", 2), ("taylor_green", 2), ("sound_tube", 2)],
)
def test_many_ranks_match_the_one_rank_golden(tmp_path, name, ranks):
    result = run_on(ranks, name, "--pack", tmp_path / "pack.txt")
    assert result.returncode == 0, result.stderr
    golden = read_pack(BUILT_IN / name / "golden.txt.xz")
    assert worst_difference(read_pack(tmp_path / "pack.txt"), golden, changed(name)).size < 1e-10


@needs_mpi
@pytest.mark.needs("gfortran")
@pytest.mark.parametrize(("name", "ranks"), [("blast_3d", 4), ("gas_water", 2)])
def test_halos_are_sent_from_the_memory_of_a_back_end_that_shows_it(tmp_path, name, ranks):
    result = run_on(ranks, name, "--pack", tmp_path / "pack.txt", "--backend", "fortran", "--flags=-O0")
    assert result.returncode == 0, result.stderr
    golden = read_pack(BUILT_IN / name / "golden.txt.xz")
    assert worst_difference(read_pack(tmp_path / "pack.txt"), golden, changed(name)).size < 1e-10


@needs_mpi
@pytest.mark.needs("g++")
@pytest.mark.parametrize("is_aware", ["0", "1"])
def test_a_device_hands_its_halos_to_mpi_or_to_the_host(tmp_path, monkeypatch, gpu, is_aware):
    monkeypatch.setenv("DIRECTRIX_GPU_AWARE_MPI", "0" if os.environ.get("DIRECTRIX_TEST_GPU") else is_aware)
    result = run_on(2, "sod", "--pack", tmp_path / "pack.txt", "--backend", "cuda")
    assert result.returncode == 0, result.stderr
    golden = read_pack(BUILT_IN / "sod" / "golden.txt.xz")
    assert worst_difference(read_pack(tmp_path / "pack.txt"), golden, changed("sod")).size < 1e-10


@pytest.mark.parametrize(
    ("vendor", "answer", "variables", "expected"),
    [
        (("Open MPI", (5, 0, 3)), 1, {}, True),
        (("Open MPI", (5, 0, 3)), 0, {"MPICH_GPU_SUPPORT_ENABLED": "1"}, False),
        (("Open MPI", (4, 1, 4)), 1, {}, False),
        (("Open MPI", (4, 1, 4)), 0, {"DIRECTRIX_GPU_AWARE_MPI": "1"}, True),
        (("MPICH", (3, 4, 0)), 0, {"MPICH_GPU_SUPPORT_ENABLED": "1"}, True),
        (("MPICH", (4, 2, 0)), 1, {"DIRECTRIX_GPU_AWARE_MPI": "0"}, False),
    ],
)
def test_mpi_gets_a_device_s_memory_only_on_good_word(monkeypatch, vendor, answer, variables, expected):
    for name in ("DIRECTRIX_GPU_AWARE_MPI", "MPICH_GPU_SUPPORT_ENABLED"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert reaches_gpus(vendor, SimpleNamespace(MPIX_Query_cuda_support=lambda: answer)) == expected


@pytest.mark.parametrize("size", [2, 4, 8])
@pytest.mark.parametrize("on", ["4", "scalar"])
def test_the_inside_is_worked_on_while_halos_travel_and_gives_the_same(on, size):
    keys = flows.still_gas(17, 16, 15, boundary=-16) | {"bc_y%beg": -1, "bc_y%end": -1}
    problem = problem_from(keys | {"viscous": True, "fluid_pp(1)%re(1)": 50.0})
    start = problem.patches.sample(split(problem.grid, 1, 0, 2))
    start[..., :5] += np.random.default_rng(0).uniform(0, 0.1, start[..., :5].shape)

    def stepped(ranks):
        simulation, under_way, start_messages = Simulation(problem, backend(on), ranks), [], ranks.start_messages
        flow = simulation.flow

        def watched(messages):
            wait, launches = start_messages(messages), flow.launches
            return lambda: (under_way.append(flow.launches - launches), wait())

        ranks.start_messages = watched
        simulation.start(start[flow.block.cells])
        simulation.step()
        return flow.block.cells, flow.conserved(), set(under_way)

    _, expected, _ = stepped(Ranks())
    for cells, state, launches_per_swap in flows.on_ranks(size, stepped):
        assert launches_per_swap == {1}
        np.testing.assert_array_equal(state, expected[cells])


@needs_mpi
def test_a_save_resumes_on_another_number_of_ranks(cli, tmp_path):
    case = tmp_path / "case.nml"
    case.write_text((BUILT_IN / "qbmm_cloud" / "case.nml").read_text().replace("&case", "&case t_step_save = 25"))
    assert run_on(4, case, "--out", tmp_path / "four").returncode == 0
    assert np.load(tmp_path / "four" / "save_000025.part3of4.npz")["energy"].shape == (8, 8, 1)
    assert (tmp_path / "four" / "save_000025.pvtr").read_text().count("<Piece") == 4
    assert run_on(2, case, "--resume", tmp_path / "four" / "save_000025.npz", "--out", tmp_path / "two").returncode == 0
    assert cli("run", case, "--resume", tmp_path / "two" / "save_000050.npz", "--out", tmp_path / "one").status == 0
    golden = read_pack(BUILT_IN / "qbmm_cloud" / "golden.txt.xz")["D/cons.2.00.000075.dat"]
    assert np.load(tmp_path / "one" / "save_000075.npz")["momentum_x"].ravel() == pytest.approx(golden, abs=1e-10)


@needs_mpi
def test_a_rank_that_fails_alone_ends_the_job_with_its_message(tmp_path):
    case = tmp_path / "case.nml"
    case.write_text((BUILT_IN / "sod" / "case.nml").read_text().replace("num_patches = 2", "num_patches = 1"))
    result = run_on(2, case)
    assert result.returncode == 2
    assert "rank 1:" in result.stderr
    assert "no patch covers 100 of the cells" in result.stderr


INTERRUPTED_ON_RANK_1 = """
import os, signal, sys
from directrix.cli import main
from directrix.solvers.simulation import Simulation
step = Simulation.step
def interrupted_step(self):
    if self.flow.ranks.rank == 1 and self.now.step == 3:
        os.kill(os.getpid(), signal.SIGINT)
    step(self)
Simulation.step = interrupted_step
for name in ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE"):  # as under a launcher that tells only the rank
    os.environ.pop(name, None)
sys.exit(main(["run", "-"]))
"""


@needs_mpi
def test_ranks_that_know_no_size_share_standard_input_and_an_interrupt_on_one_ends_them():
    command = ["mpiexec", "-n", "2", sys.executable, "-c", INTERRUPTED_ON_RANK_1]
    case = (BUILT_IN / "sod" / "case.nml").read_text()
    result = subprocess.run(command, input=case, env=os.environ | OPEN_MPI, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stdout) == (130, ""), result.stderr
    assert result.stderr.count("back end:") == 1


@pytest.mark.parametrize(
    ("variables", "is_job"),
    [
        ({"PALS_RANKID": "1"}, True),
        ({"PMIX_RANK": "3"}, True),
        ({"FLUX_JOB_SIZE": "2"}, True),
        ({"PMIX_RANK": "0"}, False),
        ({"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "1"}, False),
    ],
)
def test_a_rank_of_a_job_never_runs_alone(monkeypatch, variables, is_job):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(DirectrixError, match="need mpi4py") if is_job else nullcontext():
        assert launched_ranks().size == 1
