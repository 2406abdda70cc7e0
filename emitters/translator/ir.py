"""The translator's form of a kernel: values that are assigned once, in nested blocks without jumps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from directrix.grammar.errors import Position


class Type(StrEnum):
    """Spelled as NumPy spells them."""

    BOOL = "bool"
    BYTE = "int8"
    SHORT = "int16"
    INT = "int32"
    LONG = "int64"
    FLOAT = "float32"
    DOUBLE = "float64"

    @property
    def is_integer(self) -> bool:
        return self in _INTEGERS

    @property
    def is_real(self) -> bool:
        return self is Type.DOUBLE or self is Type.FLOAT

    @property
    def kind(self) -> int:
        return _KINDS.get(self, 4)

    @property
    def fortran(self) -> str:
        return "logical" if self is Type.BOOL else f"{'real' if self.is_real else 'integer'}({self.kind})"


_INTEGERS = frozenset((Type.BYTE, Type.SHORT, Type.INT, Type.LONG))
_KINDS = {Type.BYTE: 1, Type.SHORT: 2, Type.LONG: 8, Type.DOUBLE: 8}

Number = bool | int | float


@dataclass(eq=False, slots=True)
class Value:
    """One scalar. Besides the operations of `arithmetic`, `op` is one of:

    constant    `data` is the number
    undefined   read before it was set
    lost        what the cells of a parallel loop left in a shared variable; `data` is its name and the loop's position
    input       given by the host; `data` is an `Input`
    counter     counts from 0 along the parallel axis `data`
    variable    set by a `Branch` or `Loop`
    sum         integers: `data` is (a coefficient for each argument, a constant)
    load        `data` is (memory, version); the arguments add up to the offset
    checked     argument 0, or argument 1 after reporting site `data` if it lies outside arguments 1 to 2
    """

    op: str
    type: Type
    args: tuple["Value", ...]
    data: Any
    serial: int
    fixed: bool  # the same throughout a launch, and computable on the host
    name: str = ""

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"


# What, of which name, and along which dimension or by which nest.
Input = tuple[Literal["scalar", "extent", "stride", "reduced"], str, int]


@dataclass(eq=False)
class Memory:
    """An array that is not split into scalars."""

    name: str
    type: Type
    space: Literal["global", "private", "constant"]
    size: int = 0
    contents: tuple[Number, ...] = ()
    is_of_one_trip: bool = False  # it was declared inside a vector loop


@dataclass(eq=False)
class Store:
    memory: Memory
    offset: tuple[Value, Value]
    value: Value
    atomic: str = ""  # the operation that combines the stored value with this one


@dataclass(eq=False)
class Merge:
    """`result` takes one value or the other, by the arm that ran."""

    result: Value
    then: Value
    otherwise: Value


@dataclass(eq=False)
class Branch:
    condition: Value
    then: "Block"
    otherwise: "Block"
    merges: list[Merge]


@dataclass(eq=False)
class Carried:
    """A variable of a loop: `inside` starts as `first` and becomes `following`; `result` is its value afterwards."""

    inside: Value
    first: Value
    following: Value
    result: Value


@dataclass(eq=False)
class Loop:
    """Runs `body` if `enter` holds, and again while `repeat` does."""

    enter: Value
    body: "Block"
    repeat: Value
    carried: list[Carried]
    trips: Value | None = None  # of a vector loop, whose `carried[0]` counts them; undefined if it can be left early


Step = Value | Store | Branch | Loop
Block = list[Step]


@dataclass(eq=False)
class Reduction:
    name: str
    op: str
    contribution: Value


@dataclass(frozen=True)
class Site:
    """A subscript that checked mode watches."""

    array: str
    dimension: int
    position: Position


@dataclass(eq=False)
class Nest:
    """A parallel loop nest. Axis 0 is the innermost loop."""

    counters: list[Value]
    counts: list[Value]
    body: Block
    reductions: list[Reduction]
    position: Position
    setup: Block = field(default_factory=list)


def walk(block: Block) -> Iterator[Step]:
    """Every step, at any depth, in the order written."""
    for step in block:
        yield step
        if isinstance(step, Branch):
            yield from walk(step.then)
            yield from walk(step.otherwise)
        elif isinstance(step, Loop):
            yield from walk(step.body)


def with_sources(values: Iterable[Value]) -> set[Value]:
    """The values and all that they are computed from."""
    found, pending = set(), list(values)
    while pending:
        value = pending.pop()
        if value not in found:
            found.add(value)
            pending += value.args
    return found


def operands(step: Step) -> tuple[Value, ...]:
    """The values that a step reads itself, leaving out those of its inner blocks."""
    if isinstance(step, Value):
        return step.args
    if isinstance(step, Store):
        return (*step.offset, step.value)
    if isinstance(step, Branch):
        return (step.condition, *(value for merge in step.merges for value in (merge.then, merge.otherwise)))
    carried = (value for each in step.carried for value in (each.first, each.following))
    return (step.enter, step.repeat, *carried, *filter(None, [step.trips]))


def results(step: Step) -> list[Value]:
    """The values that a step gives to those after it."""
    if isinstance(step, Branch):
        return [merge.result for merge in step.merges]
    if isinstance(step, Loop):
        return [each.result for each in step.carried]
    return [step] if isinstance(step, Value) else []


_LIBRARY_CALLS = "pow exp log log10 sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc hypot"
_COSTS = {"div": 8, "quotient": 8, "mod": 8, "sqrt": 14, "tgamma": 80, "lgamma": 80}
_COSTS |= dict.fromkeys(_LIBRARY_CALLS.split(), 60)
_ASSUMED_TRIPS = 4


def cost(block: Block) -> int:
    """A rough time for one run of the block, in additions."""
    total = 0
    for step in block:
        if isinstance(step, Value):
            total += 0 if step.fixed else _COSTS.get(step.op, 1)
        elif isinstance(step, Branch):
            total += cost(step.then) + cost(step.otherwise)
        else:
            total += _ASSUMED_TRIPS * cost(step.body) if isinstance(step, Loop) else 2
    return total
