"""The solver's speed on one core and on two, its memory at ten times the cells, and its wait for the first step.

    python benchmarks/solver_speed.py CASE.json... [--mfc DIR]...

Each DIR is one build of MFC. DIR/<case name>/, if it is there, holds its programs `pre_process` and `simulation`, and
the case as their two .inp files. MFC and our variants take turns over several rounds, since a shared machine is slow
for seconds at a time, and each figure is the median of the rounds. It needs Linux, to hold a run to one core.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import prod
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

_DIRECTRIX = [sys.executable, "-m", "directrix"]
_PARTS = ("speed", "memory", "start")
_ONE_THREAD = ["--backend", "opencl", "--threads", "1"]
_SLOWER_WAYS = {
    "OpenCL, scalar": [*_ONE_THREAD, "--lanes", "1", "--steps", "3"],
    "Fortran, gfortran": ["--backend", "fortran", "--steps", "3"],
}

Values = dict[str, Any]


class Finished(NamedTuple):
    output: str
    cpu_seconds: float
    peak_bytes: int


def finished(command: Sequence[object], core: int | None = None, **options: Any) -> Finished:
    """`core` counts those that this process may use."""
    pinning = [] if core is None else ["taskset", "-c", sorted(os.sched_getaffinity(0))[core]]
    words = list(map(str, [*pinning, *command]))
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, **options) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(words)} failed:\n{output}")
    return Finished(output, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss)


def last_indices(values: Values) -> dict[str, int]:
    return {key: values[key] for key in "mnp" if values[key]}


def cells_of(values: Values) -> int:
    return prod(last + 1 for last in last_indices(values).values())


def bench(case: Path, options: list[str], core: int | None = 0) -> Values:
    (record,) = json.loads(finished([*_DIRECTRIX, "bench", case, "--json", "--steps", "12", *options], core).output)
    return dict(record)


def grind(case: Path, options: list[str], core: int | None = 0) -> float:
    return float(bench(case, options, core)["grind_ns"])


def two_runs_at_once(case: Path) -> float:
    with ThreadPoolExecutor(2) as pool:
        return 1 / sum(1 / each for each in pool.map(partial(grind, case, _ONE_THREAD), (0, 1)))


def run_mfc(folder: Path, changes: Values, scratch: Path) -> Finished:
    work = Path(tempfile.mkdtemp(dir=scratch))
    for program in ("pre_process", "simulation"):
        text = (folder / f"{program}.inp").read_text()
        for key, value in changes.items():
            text = re.sub(rf"(?m)^{key} *=.*", f"{key} = {value}", text)
        (work / f"{program}.inp").write_text(text)
        last = finished([(folder / program).absolute()], 0, cwd=work)
    shutil.rmtree(work)
    return last


def mfc_grind(folder: Path, values: Values, scratch: Path) -> float:
    """MFC reports its fastest stage, over one cell fewer on each axis; this rescales that to all the cells."""
    report = re.search(r"Performance:\s*(\S+)", run_mfc(folder, {"t_step_stop": 4, "t_step_save": 4}, scratch).output)
    if report is None:
        raise SystemExit(f"{folder}/simulation printed no grind")
    return float(report[1]) * prod(last_indices(values).values()) / cells_of(values)


def speed(case: Path, builds: list[Path], rounds: int, scratch: Path) -> None:
    values = json.loads(case.read_text())
    runs: dict[str, Callable[[], float]] = {"OpenCL, one core": partial(grind, case, _ONE_THREAD)}
    runs |= {f"MFC {build.name}": partial(mfc_grind, build / case.stem, values, scratch) for build in builds}
    runs["OpenCL, two cores"] = partial(grind, case, ["--backend", "opencl", "--threads", "2"], None)
    runs["two runs at once"] = partial(two_runs_at_once, case)
    figures = list(map(median, zip(*([run() for run in runs.values()] for _ in range(rounds)), strict=True)))
    named = dict(zip(runs, figures, strict=True)) | {name: grind(case, way) for name, way in _SLOWER_WAYS.items()}
    for name, figure in named.items():
        print(f"  {name:28}{figure:8.1f} ns{figure / figures[0]:8.2f} x our time on one core", flush=True)
    profile = bench(case, _ONE_THREAD)["kernels_ns"]
    print("  " + ", ".join(f"{name} {spent / sum(profile.values()):.0%}" for name, spent in profile.items()))


def memory(case: Path, builds: list[Path], scratch: Path) -> None:
    values = json.loads(case.read_text())
    factor = 10 ** (1 / len(last_indices(values)))
    changes: Values = {key: round((last + 1) * factor) - 1 for key, last in last_indices(values).items()}
    changes |= {"dt": values["dt"] / factor, "t_step_stop": 1, "t_step_save": 1}
    (large := scratch / case.name).write_text(json.dumps(values | changes))
    ours = [*_DIRECTRIX, "run", large, *_ONE_THREAD]
    finished(ours)  # fills the cache, so that no compiler is counted
    peaks = {"Directrix": finished(ours), "Directrix, saving": finished([*ours, "--out", scratch / "out"])}
    shutil.rmtree(scratch / "out")
    peaks |= {f"MFC {build.name}": run_mfc(build / case.stem, changes, scratch) for build in builds}
    for name, run in peaks.items():
        ratio = run.peak_bytes / peaks["Directrix"].peak_bytes
        print(f"  {name:28}{run.peak_bytes / cells_of(values | changes):8.0f} bytes per cell{ratio:6.2f} x", flush=True)


def start(rounds: int, scratch: Path) -> None:
    for command, repeats in ((["run", "sod"], rounds), (["suite"], 1)):
        pairs = []
        for _ in range(repeats):
            environment = os.environ | {"XDG_CACHE_HOME": tempfile.mkdtemp(dir=scratch)}
            pairs.append([finished([*_DIRECTRIX, *command], env=environment).cpu_seconds for _ in range(2)])
        cold, warm = map(median, zip(*pairs, strict=True))
        print(f"{' '.join(command)}: {cold:.2f} s of CPU with an empty cache, {warm:.2f} s after: {cold / warm:.1f} x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", type=Path)
    parser.add_argument("--mfc", type=Path, action="append", default=[], metavar="DIR")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=_PARTS, action="append")
    args = parser.parse_args()
    parts = args.only or _PARTS
    with tempfile.TemporaryDirectory() as folder:
        for case in args.cases:
            print(case.stem)
            builds = [build for build in args.mfc if (build / case.stem).is_dir()]
            if "speed" in parts:
                speed(case, builds, args.rounds, Path(folder))
            if "memory" in parts:
                memory(case, builds, Path(folder))
        if "start" in parts:
            start(args.rounds, Path(folder))


if __name__ == "__main__":
    main()
