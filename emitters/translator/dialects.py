"""What differs between OpenCL C, CUDA and HIP. The rest of a kernel's text is the same in all three.

Each dialect's prelude defines the few functions and macros that the text uses.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

GROUP_LIMIT = 256  # the most threads in a group, on a GPU


class Dialect(NamedTuple):
    name: str
    suffix: str
    preludes: tuple[str, ...]
    kernel: str  # before an entry's name
    restrict: str
    byte: str  # the signed type of one byte
    # Before the type of an argument array, of a constant table, and of an array that a group shares:
    global_space: str
    constant_space: str
    group_space: str
    # A thread's place in the launch and in its group, and the sizes of both:
    thread: str
    threads: str
    member: str
    members: str
    group: str
    barrier: str
    swaps: tuple[str, str]  # compare and swap, for 32 and for 64 bits


OPENCL = Dialect(
    name="opencl",
    suffix=".cl",
    preludes=("prelude.cl",),
    kernel="__kernel void",
    restrict="restrict",
    byte="char",
    global_space="__global ",
    constant_space="__constant ",
    group_space="__local ",
    thread="get_global_id(0)",
    threads="get_global_size(0)",
    member="get_local_id(0)",
    members="get_local_size(0)",
    group="get_group_id(0)",
    barrier="barrier(CLK_LOCAL_MEM_FENCE)",
    swaps=("atomic_cmpxchg", "atom_cmpxchg"),
)
CUDA = Dialect(
    name="cuda",
    suffix=".cu",
    preludes=("prelude.cu",),
    kernel=f'extern "C" __global__ void __launch_bounds__({GROUP_LIMIT})',
    restrict="__restrict__",
    byte="signed char",
    global_space="",
    constant_space="static const ",
    group_space="__shared__ ",
    thread="(long)blockIdx.x * blockDim.x + threadIdx.x",
    threads="(long)gridDim.x * blockDim.x",
    member="threadIdx.x",
    members="blockDim.x",
    group="blockIdx.x",
    barrier="__syncthreads()",
    swaps=("compare_and_swap", "compare_and_swap"),
)
HIP = CUDA._replace(name="hip", suffix=".hip", preludes=("prelude.hip", "prelude.cu"))

DIALECTS = {dialect.name: dialect for dialect in (OPENCL, CUDA, HIP)}


@cache
def preamble(dialect: Dialect, lanes: int = 1) -> str:
    """What stands once before the kernels of a program. Only OpenCL C has lanes."""
    folder = Path(__file__).parent
    parts = [(folder / name).read_text(encoding="utf-8") for name in (*dialect.preludes, "helpers.h")]
    if lanes > 1:
        parts += [f"#define LANES {lanes}", f"#define LANE (longs)({', '.join(map(str, range(lanes)))})"]
        parts += [(folder / name).read_text(encoding="utf-8") for name in ("lanes.cl", "power.cl")]
    return "\n".join(parts)
