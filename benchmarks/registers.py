"""Registers and spills of each kernel on NVIDIA's sm_90 and AMD's gfx90a. It needs nvcc and clang, and no GPU.

    python benchmarks/registers.py [CASE | KERNELS.fpp]...

With no argument it builds every kernel of every built-in case. The exit status is 1 if a kernel does not build.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from directrix.emitters.translator.dialects import CUDA, HIP, Dialect, preamble
from directrix.emitters.translator.plan import Target
from directrix.grammar.errors import DirectrixError
from directrix.runtime.base import Kernel
from directrix.runtime.choose import BackendOptions, open_backend
from directrix.runtime.sources import names_of, plan_of
from directrix.runtime.translated import TranslatedBackend
from directrix.solvers.catalogue import BUILT_IN, entries_in, find_case
from directrix.solvers.problem import Problem, read_case
from directrix.solvers.simulation import Simulation
from directrix.toolchain.flags.banners import find_program
from directrix.toolchain.processes import build_timeout, run_program

# Debian 12's ROCm 5.2 keeps its libraries here, and predates clang's present defaults.
_DEBIAN_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")
_FOR_DEBIAN = [f"--rocm-device-lib-path={_DEBIAN_LIBRARIES}", "-mcode-object-version=5", "-D__AMDGCN_WAVEFRONT_SIZE=64"]
_PTXAS = re.compile(
    r"Function properties for (\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores.*\n.*Used (\d+) reg"
)
_AMD_FIELDS = ("vgpr_count", "sgpr_count", "vgpr_spill_count", "sgpr_spill_count", "private_segment_fixed_size")
_HEADINGS = ("registers", "spilled B", "stack B", "| vector", "scalar", "v spills", "s spills", "scratch B")


class Compiled(NamedTuple):
    log: str
    output: str


def kernels_of(name: str) -> list[Kernel]:
    """Those of a source file, or those that a case launches in its first step."""
    if name.lower().endswith((".fpp", ".f90")):
        path = Path(name).absolute()
        return [Kernel(path, each) for each in names_of(Kernel(path, ""))]
    backend = open_backend(BackendOptions())
    if backend.lanes > 1:  # without lanes a CPU launches the kernels that a GPU would
        backend = open_backend(BackendOptions(lanes=1))
    if not isinstance(backend, TranslatedBackend):
        raise DirectrixError("a case's kernels are found by running it on an OpenCL or CUDA device, and there is none")
    simulation = Simulation(Problem(read_case(find_case(name))), backend)
    simulation.start()
    simulation.step()
    return backend.loaded


def compiled(kernels: list[Kernel], dialect: Dialect, program: str, flags: list[str]) -> Compiled:
    found = find_program(program)
    if found is None:
        raise DirectrixError(f"found no {program} on PATH")
    texts = [plan_of(kernel, Target(dialect=dialect)).text for kernel in kernels]
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, f"kernels{dialect.suffix}"), Path(folder, "output")
        source.write_text("\n".join([preamble(dialect), *texts]), encoding="utf-8")
        ending = run_program([found, *flags, str(source), "-o", str(output)], build_timeout())
        if ending.problem:
            raise SystemExit(f"{program} {ending.problem}:\n{ending.output}")
        return Compiled(ending.output, output.read_text(encoding="utf-8", errors="replace"))


def on_nvidia(kernels: list[Kernel]) -> dict[str, list[str]]:
    log = compiled(kernels, CUDA, "nvcc", ["-arch=sm_90", "-cubin", "-Xptxas", "-v"]).log
    return {name: [registers, spilled, stack] for name, stack, spilled, registers in _PTXAS.findall(log)}


def on_amd(kernels: list[Kernel]) -> dict[str, list[str]]:
    flags = ["-xhip", "--offload-arch=gfx90a", "--offload-device-only", "-O3", "-S"]
    assembly = compiled(kernels, HIP, "clang", flags + _FOR_DEBIAN if _DEBIAN_LIBRARIES.is_dir() else flags).output
    described = [dict(re.findall(r"(?m)^    \.(\w+): +(\S+)", each)) for each in re.split(r"(?m)^  - ", assembly)[1:]]
    return {each["name"]: [each[field] for field in _AMD_FIELDS] for each in described if "name" in each}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="CASE")
    names = parser.parse_args().names or [entry.name for entry in entries_in(BUILT_IN)]
    print(f"{'':32}{'sm_90':30}| gfx90a\n{'':30}{''.join(f'{heading:>10}' for heading in _HEADINGS)}")
    for name in names:
        kernels = kernels_of(name)
        nvidia, amd = on_nvidia(kernels), on_amd(kernels)
        print(name)
        for stage in (stage for kernel in kernels for stage in plan_of(kernel, Target(dialect=CUDA)).stages):
            figures = "".join(f"{figure:>10}" for figure in (*nvidia[stage.entry], *amd[stage.entry]))
            print(f"  {stage.entry.replace('_kernel', ' '):28}{figures}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except DirectrixError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
