"""What the back ends that run translated kernels share: preparing launches, reductions and bounds faults."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from directrix.emitters.translator.arithmetic import identity
from directrix.emitters.translator.ir import Input, Number, Type
from directrix.emitters.translator.plan import Plan, Stage, Target
from directrix.grammar.errors import DirectrixError
from directrix.runtime.arguments import Bound, Repeats, no_room, stored_type, wrong
from directrix.runtime.base import Argument, Backend, Contents, DeviceArray, Kernel, KernelFault, Ledger, out_of_bounds
from directrix.runtime.layout import Layout, dense_layout
from directrix.runtime.signatures import Dummy, Signature
from directrix.runtime.sources import names_of, plan_of

GROUP_SIZE = 128

_REALS: dict[Type, Any] = {Type.DOUBLE: np.float64, Type.FLOAT: np.float32}
_COMBINE = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
_COMBINE |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_MOST_GROUPS = 2**23  # some drivers count threads in 31 bits; past this, a stage is launched in parts
_MOST_REDUCING_GROUPS = 2048
_MOST_QUEUED = 256
_FAULT_WORDS = 5


@dataclass(frozen=True)
class Storage:
    buffer: Any
    layout: Layout
    dtype: np.dtype[Any]


class Geometry(NamedTuple):
    sizes: tuple[int, ...]  # the kernel's counts, and then those of a tile or else the first cell
    groups: int
    group_size: int
    parts: int  # the partial results of a reduction
    later_firsts: range = range(0)  # the first cell of each further launch


def thread_per_cell(stage: Stage, counts: tuple[int, ...], group_size: int) -> Geometry:
    groups = min(-(-math.prod(counts) // group_size), _MOST_REDUCING_GROUPS if stage.reductions else _MOST_GROUPS)
    threads = groups * group_size
    later_firsts = range(threads, 0 if stage.reductions else math.prod(counts), threads)
    return Geometry((*counts, 0), groups, group_size, groups, later_firsts)


@dataclass(frozen=True)
class _Ready:
    """One stage with all its arguments, though those in `_Function.changing` are set anew at each launch."""

    values: list[Any]
    geometry: Geometry
    parts: list[tuple[Any, NDArray[Any]]]  # for each reduction, a buffer and the host's copy


@dataclass(frozen=True)
class _Launch:
    known: dict[Input, Number]
    arrays: dict[str, Storage]
    stages: dict[int, _Ready | None]  # None for one with no cells


class _Function(NamedTuple):
    stage: Stage
    handle: Any
    changing: list[tuple[int, Input, Any]]  # an argument's place, meaning and NumPy type
    has_fixed_counts: bool  # no earlier stage's reduction decides them


class _Program:
    def __init__(self, plan: Plan, handles: Sequence[Any]) -> None:
        dummies = tuple(Dummy(each.name, np.dtype(each.type), each.ranks, each.intent) for each in plan.arguments)
        names = tuple(dict.fromkeys(dummy.name.partition("%")[0] for dummy in dummies))
        self.plan, self.signature = plan, Signature(plan.module, plan.name, plan.position, names, dummies)
        sizes = [*(stage.counts for stage in plan.stages), *(each.explicit_shape for each in plan.arguments)]
        decisive = frozenset(name for formulas in sizes for _, name, _ in formulas.inputs)
        self.repeats = Repeats(self.signature, self._prepare, decisive)
        self.results = [dummy.name for dummy in self.signature.results]
        self.free: list[Input] = [("scalar", name, 0) for name in self.repeats.free]
        self.functions = [self._function(stage, handle) for stage, handle in zip(plan.stages, handles, strict=True)]

    def _prepare(self, bound: Bound) -> _Launch:
        arrays: dict[str, Storage] = {name: array.storage for name, array in bound.arrays.items()}
        known: dict[Input, Number] = {("scalar", name, 0): value for name, value in bound.scalars.items()}
        for name, array in bound.arrays.items():
            for dimension, (extent, stride) in enumerate(zip(array.shape, arrays[name].layout.strides, strict=True)):
                known["extent", name, dimension], known["stride", name, dimension] = extent, stride
        targets = [each for each in self.plan.arguments if each.is_target and each.name in arrays]
        for each in self.plan.arguments:
            declared = tuple(max(extent, 0) for extent in each.explicit_shape.evaluate(known.__getitem__))
            if declared and declared != (given := bound.arrays[each.name].shape):
                raise wrong(self.signature, each.name, f"is declared with shape {declared}, but is given {given}")
        for changed, other in permutations(targets, 2):
            if changed.intent != "in" and arrays[changed.name] is arrays[other.name]:
                problem = f"is also given for '{other.name}'; a translated kernel takes its arrays to be distinct"
                raise wrong(self.signature, changed.name, problem)
        return _Launch(known, arrays, {})

    def _function(self, stage: Stage, handle: Any) -> _Function:
        changing = [
            (place, what, _REALS.get(type_, np.int64))
            for place, (what, type_) in enumerate(stage.inputs, 2 * len(stage.arrays))
            if what in self.free or what[0] == "reduced"
        ]
        return _Function(stage, handle, changing, all(kind != "reduced" for kind, _, _ in stage.counts.inputs))


class TranslatedBackend(Backend):
    """A subclass drives one kind of device. Its own errors are of the classes in `_errors`."""

    _errors: tuple[type[Exception], ...]

    def __init__(self, target: Target) -> None:
        self._target = target
        self._programs: dict[Kernel, _Program] = {}
        self._ledger = Ledger()
        self._queued = 0
        self._fault: Any = None

    @abstractmethod
    def _build(self, plan: Plan) -> list[Any]:
        """A handle for each stage."""

    @abstractmethod
    def _zeros(self, size: int) -> Any:
        """A buffer of so many bytes, freed when its last reference goes."""

    @abstractmethod
    def _read(self, buffer: Any, host: NDArray[Any]) -> None:
        """After all earlier launches."""

    @abstractmethod
    def _geometry(self, stage: Stage, handle: Any, counts: tuple[int, ...]) -> Geometry: ...

    @abstractmethod
    def _start(self, handle: Any, values: list[Any], geometry: Geometry) -> None:
        """Queue one function. Its values are buffers and NumPy scalars."""

    @abstractmethod
    def _wait(self) -> None: ...

    def _layout(self, shape: tuple[int, ...], itemsize: int) -> Layout:
        return dense_layout(shape)

    def load(self, kernel: Kernel) -> None:
        if kernel in self._programs:
            return
        plan = plan_of(kernel, self._target)
        try:
            self._programs[kernel] = _Program(plan, self._build(plan) if plan.stages else [])
        except self._errors as error:
            message = f"{self.device} could not build the kernel '{kernel.name}'"
            raise DirectrixError(message, plan.position, str(error)) from None

    @property
    def loaded(self) -> list[Kernel]:
        return list(self._programs)

    def plan(self, kernel: Kernel) -> Plan:
        self.load(kernel)
        return self._programs[kernel].plan

    def contents(self, file: Kernel) -> Contents:
        return Contents(names_of(file), [], False)

    def signature(self, kernel: Kernel) -> Signature:
        self.load(kernel)
        return self._programs[kernel].signature

    def lower_bounds(self, kernel: Kernel, arguments: Mapping[str, Argument]) -> dict[str, tuple[int, ...]]:
        arrays = [each for each in self.plan(kernel).arguments if any(each.ranks)]
        known = self._programs[kernel].repeats.prepared(arguments).known
        return {each.name: tuple(map(int, each.lower_bounds.evaluate(known.__getitem__))) for each in arrays}

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> DeviceArray:
        stored = stored_type(shape, dtype)
        layout = self._layout(shape, stored.itemsize)
        size = layout.size * stored.itemsize
        refusals: tuple[type[Exception], ...] = (*self._errors, MemoryError, OverflowError)
        try:
            buffer = self._zeros(size)
        except refusals as error:
            raise no_room(self.device, shape, size, str(error)) from None
        array = DeviceArray(tuple(shape), np.dtype(dtype), Storage(buffer, layout, stored))
        self._ledger.hold(array, size, partial(self._forget, array.serial))
        return array

    def _forget(self, serial: int) -> None:
        """A prepared launch would keep a dropped array's buffer alive."""
        for program in list(self._programs.values()):
            program.repeats.forget(serial)

    def bytes_held(self) -> int:
        return self._ledger.peak

    def finish(self) -> None:
        try:
            self._wait()
        except self._errors as error:
            raise KernelFault(f"a queued kernel failed on {self.device}", detail=f"    {error}") from None
        self._queued = 0

    def launch(self, kernel: Kernel, arguments: Mapping[str, Argument]) -> dict[str, float]:
        program = self._programs.get(kernel)
        if program is None:
            self.load(kernel)
            program = self._programs[kernel]
        plan, launch = program.plan, program.repeats.prepared(arguments)
        known = launch.known
        for what in program.free:
            known[what] = arguments[what[1]]  # type: ignore[assignment]
        try:
            for number, function in enumerate(program.functions):
                if number not in launch.stages or not function.has_fixed_counts:
                    launch.stages[number] = self._ready(function, launch)
                self._run(plan, function, launch.stages[number], known)
        except self._errors as error:
            message = f"kernel '{kernel.name}', or one queued before it, failed on {self.device}"
            raise KernelFault(message, plan.position, f"    {error}") from None
        if not program.results:
            return {}
        return dict(zip(program.results, plan.results.evaluate(known.__getitem__), strict=True))

    def _ready(self, function: _Function, launch: _Launch) -> _Ready | None:
        stage = function.stage
        x, y, *rest = map(int, stage.counts.evaluate(launch.known.__getitem__))
        counts = (x, y, math.prod(rest))
        if 0 in counts:
            return None
        geometry = self._geometry(stage, function.handle, counts)
        values: list[Any] = []
        for name in stage.arrays:
            values += [launch.arrays[name].buffer, np.int64(launch.arrays[name].layout.start)]
        values += [_REALS.get(type_, np.int64)(launch.known[what]) for what, type_ in stage.inputs]
        hosts = [np.empty(geometry.parts, _REALS.get(type_, np.int64)) for _, _, type_ in stage.reductions]
        parts = [(self._zeros(host.nbytes), host) for host in hosts]
        values += [*map(np.int64, geometry.sizes), *(buffer for buffer, _ in parts)]
        return _Ready(values, geometry, parts)

    def _run(self, plan: Plan, function: _Function, ready: _Ready | None, known: dict[Input, Number]) -> None:
        stage = function.stage
        if ready is None:
            known.update((what, identity(op, type_)) for what, op, type_ in stage.reductions)
            return
        for place, what, number_type in function.changing:
            ready.values[place] = number_type(known[what])
        if stage.is_checked:
            self._run_checked(plan, function, ready)
        else:
            self._start_all(function, ready)
        for (what, op, _), (buffer, host) in zip(stage.reductions, ready.parts, strict=True):
            self._read(buffer, host)
            with np.errstate(all="ignore"):
                known[what] = _COMBINE[op].reduce(host).item()
        self._queued += 1
        if self._queued >= _MOST_QUEUED:
            self.finish()

    def _start_all(self, function: _Function, ready: _Ready, *fault: Any) -> None:
        self._start(function.handle, [*ready.values, *fault], ready.geometry)
        for first in ready.geometry.later_firsts:
            self._start(function.handle, [*ready.values[:-1], np.int64(first), *fault], ready.geometry)

    def _run_checked(self, plan: Plan, function: _Function, ready: _Ready) -> None:
        fault = np.zeros(_FAULT_WORDS, np.int64)
        if self._fault is None:
            self._fault = self._zeros(fault.nbytes)
        self._start_all(function, ready, self._fault)
        self._read(self._fault, fault)
        if fault[0]:
            self._fault = None
            site, (index, lower, upper) = plan.sites[fault[1]], map(int, fault[2:])
            raise out_of_bounds(plan.name, site.position, site.array, site.dimension, index, f"{lower}:{upper}")
