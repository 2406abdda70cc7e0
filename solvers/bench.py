"""Timing a case. Grind is nanoseconds per cell, equation and right-hand side, over whole steps."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from pathlib import Path
from statistics import median

from directrix.runtime.base import Backend, Kernel
from directrix.solvers.problem import Problem
from directrix.solvers.simulation import Simulation

_WARM_UP_STEPS = 2
_PROFILED_STEPS = 2
_TRIAD_SHAPE = (4096, 4096)  # three arrays of 128 MiB, well past the caches


@dataclass(frozen=True)
class Timing:
    """The fields are the keys of `directrix bench --json`."""

    case: str
    backend: str
    device: str
    threads: int
    grind_ns: float
    peak_bytes_per_cell: float
    grind_range_ns: tuple[float, float]
    cells: int
    kernels_ns: dict[str, float]  # each kernel's part of the grind, when every launch is waited for
    traffic_gb_per_s: float
    bandwidth_gb_per_s: float


def _seconds(backend: Backend, action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    backend.finish()
    return time.perf_counter() - started


def measure(name: str, problem: Problem, backend: Backend, steps: int, bandwidth: float) -> Timing:
    """`backend` must be fresh, since its peak memory is the case's."""
    simulation = Simulation(problem, backend)
    simulation.start()
    for _ in range(_WARM_UP_STEPS):
        _seconds(backend, simulation.step)
    cells, stages = prod(problem.grid.shape), len(problem.clock.stages)
    equations = sum(variable.packed_as == "cons" for variable in problem.layout.variables)
    to_grind = 1e9 / (cells * equations * stages)
    seconds = [_seconds(backend, simulation.step) for _ in range(steps)]
    by_kernel = _profile(simulation)
    simulation.check_state()  # NaN runs at another speed
    return Timing(
        case=name,
        backend=backend.name,
        device=backend.device,
        threads=backend.threads,
        grind_ns=median(seconds) * to_grind,
        peak_bytes_per_cell=backend.bytes_held() / cells,
        grind_range_ns=(min(seconds) * to_grind, max(seconds) * to_grind),
        cells=cells,
        kernels_ns={kernel: spent * to_grind for kernel, spent in by_kernel.items()},
        traffic_gb_per_s=_least_traffic(simulation) * cells * stages / median(seconds) / 1e9,
        bandwidth_gb_per_s=bandwidth,
    )


def _profile(simulation: Simulation) -> dict[str, float]:
    spent: Counter[str] = Counter()
    last = time.perf_counter_ns()

    def charge(kernel: Kernel) -> None:
        nonlocal last
        simulation.flow.backend.finish()
        earlier, last = last, time.perf_counter_ns()
        spent[kernel.name] += last - earlier

    simulation.flow.after_launch = charge
    for _ in range(_PROFILED_STEPS):
        simulation.step()
    simulation.flow.after_launch = None
    return {name: nanoseconds / 1e9 / _PROFILED_STEPS for name, nanoseconds in spent.most_common()}


def _least_traffic(simulation: Simulation) -> int:
    """Bytes per cell and stage, if each kernel of the transport moved each array that it needs just once."""
    problem, rows = simulation.problem, simulation.rows
    variables, storage = problem.layout.num_vars, problem.storage
    conversion, update = 2 * variables, 4 * variables
    if rows:
        return 8 * (conversion + storage.num_prim + update + (variables if rows.stores_rates else -variables))
    sweep = storage.num_prim + 2 * storage.num_fluxes + 2 * variables
    return 8 * (conversion + problem.grid.num_dims * sweep - variables + update)  # the first sweep does not read rhs


def triad_bandwidth(backend: Backend) -> float:
    """In GB/s: the best of a few runs."""
    arrays = {name: backend.allocate(_TRIAD_SHAPE) for name in "abc"}
    kernel = Kernel(Path(__file__).with_name("stream.fpp"), "triad")
    best = min(_seconds(backend, lambda: backend.launch(kernel, {**arrays, "factor": 3.0})) for _ in range(5))
    return len(arrays) * 8 * prod(_TRIAD_SHAPE) / best / 1e9
