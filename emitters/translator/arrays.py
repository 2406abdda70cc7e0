"""Variables, sections and array expressions, each known by how to read and write one element."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, overload

from directrix.emitters.translator.flow import Flow, Untranslatable, Variable
from directrix.emitters.translator.ir import Memory, Type, Value

Index = tuple[Value, ...]  # counted from 0 along each dimension
Path = tuple[str, ...]  # the names of components, outermost first

MAX_LOCAL_ELEMENTS = 4096
MAX_BUFFER_ELEMENTS = 32768  # of a local array that vector loops share
MAX_UNROLLED = 128
_SELECTED_IN_LOOPS = 4  # a subscript known only at run time selects among at most so many scalars
_SELECTED_ELSEWHERE = 24


@dataclass(slots=True, kw_only=True)
class Shaped:
    extents: tuple[Value, ...]  # one below zero counts as zero
    lowers: tuple[Value, ...] | None = None  # None for all ones
    has_vector_subscript: bool = False
    sequence: "Callable[[], tuple[Data, Value]] | None" = None  # for an element: its array, and its number there

    @property
    def rank(self) -> int:
        return len(self.extents)

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The extents, if they are constants."""
        if all(extent.is_constant for extent in self.extents):
            return tuple(max(extent.data, 0) for extent in self.extents)
        return None

    @property
    def size(self) -> float:
        """Infinite unless it is a constant."""
        shape = self.shape
        return math.inf if shape is None else math.prod(shape)


@dataclass(slots=True)
class Array(Shaped):
    """A scalar variable is an array of no dimensions. What cannot be assigned to has no `put`."""

    type: Type
    get: Callable[[Index], Value]
    put: Callable[[Index, Value], None] | None = None
    storage: Variable | Memory | None = None  # None for the value of an expression

    @property
    def is_global(self) -> bool:
        return isinstance(self.storage, Memory) and self.storage.space == "global"

    @property
    def leaves(self) -> "Mapping[Path, Array]":
        return {(): self}


class Component(NamedTuple):
    type: "Type | Derived"
    lowers: tuple[Value, ...]
    extents: tuple[Value, ...]


@dataclass(eq=False)
class Derived:
    """A derived type. Inherited components come first."""

    name: str
    parent: "Derived | None" = None
    components: dict[str, Component] = field(default_factory=dict)
    defaults: dict[Path, list[Value]] = field(default_factory=dict)  # the elements of each leaf that has initial ones
    refused: dict[str, str] = field(default_factory=dict)  # for each component that is not translated, the reason

    @property
    def fortran(self) -> str:
        return f"type({self.name})"


@dataclass(slots=True)
class Records(Shaped):
    """Values of a derived type, kept as an array for each leaf: each component of an intrinsic type, at any depth.

    A leaf's dimensions are those of the components on its path, innermost first, and then those of the records.
    """

    type: Derived
    leaves: Mapping[Path, Array]


Data = Array | Records
Operand = Value | Array


class Access(NamedTuple):
    storage: object
    place: Index


@dataclass
class Decisions:
    """What earlier attempts at a kernel found out too late."""

    in_memory: set[Hashable] = field(default_factory=set)  # local arrays
    rolled: set[Hashable] = field(default_factory=set)  # loops


class StartAgain(Exception):
    """A new decision was recorded."""


class Arrays:
    def __init__(self, flow: Flow, decisions: Decisions) -> None:
        self.flow, self.builder, self.decisions = flow, flow.builder, decisions
        self._tables: dict[tuple[Value, ...], Memory] = {}
        self._logs: list[list[Access]] = []

    @contextmanager
    def recording(self) -> Iterator[list[Access]]:
        """Lists the elements of array variables that are read or written, under whatever name."""
        self._logs.append([])
        yield self._logs[-1]
        self._logs.pop()

    def _record(self, storage: object, index: Index) -> None:
        for log in self._logs:
            log.append(Access(storage, index))

    def constants(self, numbers: Sequence[int]) -> tuple[Value, ...]:
        return tuple(self.builder.constant(number) for number in numbers)

    def lowers(self, array: Shaped) -> tuple[Value, ...]:
        return array.lowers or self.constants([1] * array.rank)

    def upper(self, array: Shaped, dimension: int) -> Value:
        lower, extent = self.lowers(array)[dimension], array.extents[dimension]
        return self.builder.sum([(1, lower), (1, extent)], -1)

    def _strides(self, extents: Sequence[Value]) -> list[Value]:
        strides = [self.builder.constant(1, Type.LONG)]
        for extent in extents[:-1]:
            strides.append(self.builder.apply("mul", strides[-1], extent))
        return strides[: len(extents)]

    def flatten(self, index: Index, extents: Sequence[Value]) -> Value:
        if len(index) == 1:
            return index[0]
        pairs = zip(index, self._strides(extents), strict=True)
        return self.builder.sum([(1, self.builder.apply("mul", at, stride)) for at, stride in pairs], 0, Type.LONG)

    def reshaped(self, array: Data, extents: tuple[Value, ...], start: Value | None = None) -> Data:
        """The same elements in array order, from the element number `start` on."""
        builder = self.builder
        wanted, given = ([builder.terms(extent) for extent in each[:-1]] for each in (extents, array.extents))

        def place(index: Index) -> Index:
            if start is None and len(extents) == array.rank and wanted == given:
                return index
            rest = self.flatten(index, extents)
            rest = builder.apply("add", rest, start) if start else rest
            found = []
            for extent in array.extents[:-1]:
                found.append(builder.apply("mod", rest, extent))
                rest = builder.apply("quotient", rest, extent)
            return (*found, rest)

        return self.view(array, extents, place)

    @overload
    def view(self, array: Array, extents: tuple[Value, ...], place: Callable[[Index], Index]) -> Array: ...
    @overload
    def view(self, array: Records, extents: tuple[Value, ...], place: Callable[[Index], Index]) -> Records: ...
    def view(self, array: Data, extents: tuple[Value, ...], place: Callable[[Index], Index]) -> Data:
        """An array whose element at an index is that of `array` at the index's `place`."""
        if isinstance(array, Records):

            def of_leaf(leaf: Array) -> Array:
                own = leaf.rank - array.rank
                return self.view(leaf, leaf.extents[:own] + extents, lambda index: index[:own] + place(index[own:]))

            return Records(array.type, {path: of_leaf(leaf) for path, leaf in array.leaves.items()}, extents=extents)
        get, put = array.get, array.put
        return Array(
            array.type,
            lambda index: get(place(index)),
            (lambda index, value: put(place(index), value)) if put else None,
            array.storage,
            extents=extents,
        )

    def element(self, array: Data, index: Index) -> Data:
        """A scalar stands for itself at every index."""
        return self.view(array, (), lambda _: index) if array.rank else array

    def indices(self, shape: tuple[int, ...]) -> list[Index]:
        """In array element order."""
        return [self.constants(index[::-1]) for index in itertools.product(*map(range, shape[::-1]))]

    def constant_indices(self, extents: tuple[Value, ...]) -> list[Index]:
        shape = Shaped(extents=extents).shape
        if shape is None or math.prod(shape) > MAX_LOCAL_ELEMENTS:
            limit = f"{MAX_LOCAL_ELEMENTS} elements"
            raise Untranslatable(f"this array expression needs a constant size of at most {limit}")
        return self.indices(shape)

    def elements(self, array: Array) -> list[Value]:
        return (
            [array.get(index) for index in self.constant_indices(array.extents)] if array.extents else [array.get(())]
        )

    def each(self, extents: tuple[Value, ...], visit: Callable[[Index], None]) -> None:
        """Visit every index, in loops at run time where the extents are large or not constant."""
        if not extents:
            visit(())
            return

        def inner(last: Value) -> Value:
            self.each(extents[:-1], lambda index: visit((*index, last)))
            return self.builder.true

        size = math.prod(extent.data for extent in extents if extent.is_constant)
        is_short = extents[-1].is_constant and extents[-1].data <= MAX_UNROLLED and size <= MAX_LOCAL_ELEMENTS
        if is_short or (extents[-1].is_constant and size <= MAX_LOCAL_ELEMENTS and not self.flow.in_nest):
            for last in self.constants(range(extents[-1].data)):
                inner(last)
        else:
            self.flow.repeat(extents[-1], inner)

    # Where the elements are kept

    def of(self, values: Sequence[Value], type_: Type, extents: tuple[Value, ...] | None = None) -> Array:
        """A constant array, or the value of an expression."""
        sizes = self.constants([len(values)]) if extents is None else extents
        return Array(type_, lambda index: self._pick(values, self.flatten(index, sizes), type_), extents=sizes)

    def _pick(self, values: Sequence[Value], number: Value, type_: Type) -> Value:
        builder = self.builder
        if number.is_constant or not values:
            return values[number.data] if values and 0 <= number.data < len(values) else builder.undefined(type_)
        if len(values) > _SELECTED_IN_LOOPS and self.flow.in_nest and all(value.is_constant for value in values):
            table = Memory("table", type_, "constant", contents=tuple(value.data for value in values))
            memory = self._tables.setdefault(tuple(values), table)
            return builder.load(memory, builder.offset([number], self.constants([1])))
        picked = values[-1]
        for place in range(len(values) - 2, -1, -1):
            picked = builder.select(builder.apply("eq", number, builder.constant(place)), values[place], picked)
        return picked

    def scalar(self, name: str, type_: Type, value: Value | None = None) -> Array:
        flow, variable = self.flow, self.flow.variable(name, type_)
        if value:
            flow.set(variable, value)
        return Array(type_, lambda _: flow.read(variable), lambda _, new: flow.set(variable, new), variable, extents=())

    def local(self, name: str, type_: Type, shape: tuple[int, ...], key: Hashable, serves_vector_loops: bool) -> Array:
        """Separate scalars, unless it turns out to be subscripted at run time and too large to select among."""
        flow, builder, size, extents = self.flow, self.builder, math.prod(shape), self.constants(shape)
        limit = MAX_BUFFER_ELEMENTS if serves_vector_loops else MAX_LOCAL_ELEMENTS
        if size > limit:
            raise Untranslatable(f"the local array '{name}' is past the limit of {limit} elements")
        is_buffer = serves_vector_loops and size > (MAX_UNROLLED if flow.in_nest else MAX_LOCAL_ELEMENTS)
        if is_buffer or key in self.decisions.in_memory:
            memory = Memory(name, type_, "private", size, is_of_one_trip=flow.open_vector_loops > 0)
            return self.stored(memory, extents, self._strides(extents), True)
        variable = flow.variable(name, type_)

        def allow_selects() -> None:
            if flow.in_nest and size > (_SELECTED_IN_LOOPS if flow.open_loops else _SELECTED_ELSEWHERE):
                self.decisions.in_memory.add(key)
                raise StartAgain

        def get(index: Index) -> Value:
            self._record(variable, index)
            number = self.flatten(index, extents)
            if number.is_constant:
                return flow.read(variable, number.data)
            values = [flow.read(variable, place) for place in range(size)]
            if not all(value.fixed and value.op != "undefined" for value in values):
                allow_selects()
            return self._pick(values, number, type_)

        def put(index: Index, value: Value) -> None:
            self._record(variable, index)
            number = self.flatten(index, extents)
            if number.is_constant:
                flow.set(variable, value, number.data)
                return
            allow_selects()
            for place in range(size):
                here = builder.apply("eq", number, builder.constant(place))
                flow.set(variable, builder.select(here, value, flow.get(variable, place)), place)

        return Array(type_, get, put, variable, extents=extents)

    def stored(self, memory: Memory, extents: tuple[Value, ...], strides: Sequence[Value], writable: bool) -> Array:
        builder = self.builder

        def offset(index: Index) -> tuple[Value, Value]:
            if not self.flow.in_nest:
                raise Untranslatable(f"the elements of '{memory.name}' can be used only inside the parallel loop")
            self._record(memory, index)
            return builder.offset(index, strides)

        return Array(
            memory.type,
            lambda index: builder.load(memory, offset(index)),
            (lambda index, value: builder.store(memory, offset(index), value)) if writable else None,
            memory,
            extents=extents,
        )

    # Expressions

    def elementwise(self, function: Callable[..., Value], operands: Sequence[Operand]) -> Operand:
        arrays = [operand for operand in operands if isinstance(operand, Array)]
        if not arrays:
            return function(*operands)
        return Array(
            self._type_of(function, operands),
            lambda index: function(*(each.get(index) if isinstance(each, Array) else each for each in operands)),
            extents=common_extents(arrays),
        )

    def _type_of(self, function: Callable[..., Value], operands: Sequence[Operand]) -> Type:
        with self.builder.region():  # thrown away
            samples = [self.builder.undefined(each.type) if isinstance(each, Array) else each for each in operands]
            return function(*samples).type


def common_extents(arrays: Sequence[Shaped]) -> tuple[Value, ...]:
    """Those of arrays that must have one shape, as constants if any has them so."""
    best = min(arrays, key=lambda array: array.shape is None)
    for other in arrays:
        if other.rank != arrays[0].rank:
            raise Untranslatable(f"an array of rank {arrays[0].rank} is combined with one of rank {other.rank}")
        if other is not best and best.shape and other.shape and best.shape != other.shape:
            shapes = list(best.shape), list(other.shape)
            raise Untranslatable(f"an array of shape {shapes[0]} is combined with one of shape {shapes[1]}")
    return best.extents


def read_only(data: Data) -> Data:
    if isinstance(data, Array):
        return replace(data, put=None)
    return replace(data, leaves={path: replace(leaf, put=None) for path, leaf in data.leaves.items()})
