"""Makes values: folds constants, simplifies where no result can change, and reuses what was computed before."""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from directrix.emitters.translator.arithmetic import OPERATIONS, as_type
from directrix.emitters.translator.ir import Block, Input, Memory, Number, Store, Type, Value

_COMPARISONS = ("lt", "le", "eq", "ne")
_COMMUTATIVE = ("add", "mul", "eq", "ne", "and", "or", "xor")
_RANKS = {type_: rank for rank, type_ in enumerate(Type)}

Terms = dict[Value, int]


def wider(*types: Type) -> Type:
    return max(types, key=_RANKS.__getitem__)


@dataclass
class Region:
    """A block being written, with the values in it that later code may reuse."""

    block: Block = field(default_factory=list)
    known: dict[Any, Value] = field(default_factory=dict)


class Builder:
    def __init__(self) -> None:
        self.regions = [Region()]
        self.made = 0
        self._leaves: dict[Any, Value] = {}
        self._integers: dict[tuple[int, Type], Value] = {}
        self._versions: dict[Memory, int] = {}
        self._epoch = 0
        self.true = self.constant(True, Type.BOOL)
        self.false = self.constant(False, Type.BOOL)

    # Blocks

    @property
    def block(self) -> Block:
        return self.regions[-1].block

    @contextmanager
    def region(self) -> Iterator[Region]:
        self.regions.append(Region())
        try:
            yield self.regions[-1]
        finally:
            self.regions.pop()

    def absorb(self, region: Region) -> None:
        """Make the steps of a finished region unconditional."""
        self.block.extend(region.block)
        self.regions[-1].known.update(region.known)

    # Leaves

    def fresh(self, op: str, type_: Type, data: Any = None, args: tuple[Value, ...] = (), fixed: bool = False) -> Value:
        self.made += 1
        return Value(op, type_, args, data, self.made, fixed)

    def _leaf(self, op: str, type_: Type, data: Any) -> Value:
        key = (op, type_, repr(data))  # by spelling, which tells -0.0 from 0.0 and finds NaN again
        if key not in self._leaves:
            self._leaves[key] = self.fresh(op, type_, data, fixed=True)
        return self._leaves[key]

    def constant(self, number: Number, type_: Type = Type.INT) -> Value:
        if type(number) is int and type_.is_integer:  # most constants are subscripts
            if (number, type_) not in self._integers:
                self._integers[number, type_] = self._leaf("constant", type_, as_type(number, type_))
            return self._integers[number, type_]
        return self._leaf("constant", type_, as_type(number, type_))

    def undefined(self, type_: Type) -> Value:
        return self._leaf("undefined", type_, None)

    def input(self, what: Input, type_: Type) -> Value:
        return self._leaf("input", type_, what)

    def recall(self, key: Hashable) -> Value | None:
        """What was remembered under the key, in a place that is sure to have run by now."""
        for region in reversed(self.regions):
            if key in region.known:
                return region.known[key]
        return None

    def remember(self, key: Hashable, value: Value) -> Value:
        self.regions[-1].known[key] = value
        return value

    def node(self, op: str, type_: Type, args: tuple[Value, ...], data: Any = None) -> Value:
        unordered = op in _COMMUTATIVE and args[0].serial > args[1].serial
        key = (op, type_, args[::-1] if unordered else args, data)
        if known := self.recall(key):
            return known
        fixed = op not in ("load", "checked") and all(arg.fixed for arg in args)
        value = self.remember(key, self.fresh(op, type_, data, args, fixed))
        self.block.append(value)
        return value

    # Integers are kept as sums of multiples, so that equal subscripts are seen to be equal.

    def terms(self, value: Value) -> tuple[Terms, int]:
        if value.op == "constant":
            return {}, value.data
        if value.op == "sum":
            return dict(zip(value.args, value.data[0], strict=True)), value.data[1]
        return {value: 1}, 0

    def sum(self, parts: Sequence[tuple[int, Value]], constant: int = 0, type_: Type = Type.INT) -> Value:
        total: Terms = {}
        for factor, part in parts:
            terms, offset = self.terms(part)
            constant += factor * offset
            for atom, coefficient in terms.items():
                total[atom] = total.get(atom, 0) + factor * coefficient
        atoms = tuple(sorted((atom for atom in total if total[atom]), key=lambda atom: atom.serial))
        if not atoms:
            return self.constant(constant, type_)
        if len(atoms) == 1 and total[atoms[0]] == 1 and constant == 0 and atoms[0].type is type_:
            return atoms[0]
        return self.node("sum", type_, atoms, (tuple(total[atom] for atom in atoms), constant))

    def plus(self, value: Value, constant: int) -> Value:
        return self.sum([(1, value)], constant, value.type)

    def at_least_zero(self, value: Value) -> Value:
        zero = self.constant(0, value.type)
        is_extent = value.op == "input" and value.data[0] == "extent"
        is_clamped = value.op == "max" and any(arg.is_constant and arg.data >= 0 for arg in value.args)
        return value if is_extent or is_clamped else self.apply("max", value, zero)

    def _integer(self, op: str, type_: Type, args: tuple[Value, ...]) -> Value | None:
        a, b = args[0], args[-1]
        if op in ("add", "sub"):
            return self.sum([(1, a), (1 if op == "add" else -1, b)], 0, type_)
        if op == "neg":
            return self.sum([(-1, a)], 0, type_)
        if op == "mul" and (a.is_constant or b.is_constant):
            return self.sum([(a.data, b) if a.is_constant else (b.data, a)], 0, type_)
        if op == "quotient" and b.is_constant and abs(b.data) == 1:
            return self.sum([(b.data, a)], 0, type_)
        if op in _COMPARISONS:
            (terms_a, offset_a), (terms_b, offset_b) = self.terms(a), self.terms(b)
            if terms_a == terms_b:
                return self.constant(OPERATIONS[op](offset_a, offset_b), Type.BOOL)
        return None

    def _real(self, op: str, type_: Type, args: tuple[Value, ...]) -> Value | None:
        a, b = args[0], args[-1]
        if op == "neg" and a.op == "neg":
            return a.args[0]
        if op == "mul" and a is b and a.op == "sub" and (opposite := self.recall(("sub", type_, a.args[::-1], None))):
            return self.recall(("mul", type_, (opposite, opposite), None))  # (x - y)**2 is (y - x)**2 to the last bit
        if op in ("add", "mul") and a.is_constant:
            a, b = b, a
        if not b.is_constant:
            return None
        if op in ("add", "sub") and b.data == 0 and (math.copysign(1, b.data) < 0) == (op == "add"):
            return a  # adding +0.0 is not idle: it makes -0.0 positive, which `sign` can tell
        if op in ("mul", "div") and abs(b.data) == 1:
            return a if b.data == 1 else self.apply("neg", a)
        if op == "div" and abs(math.frexp(b.data)[0]) == 0.5 and 2.0**-100 < abs(b.data) < 2.0**100:
            return self.apply("mul", a, self.constant(1 / b.data, type_))
        return None

    def _logical(self, op: str, args: tuple[Value, ...]) -> Value | None:
        a, b = args[0], args[-1]
        if op == "not":
            return a.args[0] if a.op == "not" else None
        if a.is_constant:
            a, b = b, a
        if op == "xor":
            return (self.apply("not", a) if b.data else a) if b.is_constant else None
        decisive = self.false if op == "and" else self.true
        if b is decisive or (a.op == "not" and a.args[0] is b) or (b.op == "not" and b.args[0] is a):
            return decisive
        return a if b.is_constant or a is b else None

    def apply(self, op: str, *args: Value) -> Value:
        """An operation of `arithmetic`, on arguments that are first brought to one type."""
        type_ = args[0].type
        if args[-1].type is not type_:
            type_ = wider(type_, args[-1].type)
            args = tuple(self.convert(arg, type_) for arg in args)
        result_type = Type.BOOL if op in _COMPARISONS else type_
        if args[0].is_constant and args[-1].is_constant:
            return self.constant(OPERATIONS[op](*(arg.data for arg in args)), result_type)
        if type_ is Type.BOOL:
            simpler = self._logical(op, args)
        else:
            simpler = self._real(op, type_, args) if type_.is_real else self._integer(op, type_, args)
        return simpler or self.node(op, result_type, args)

    def convert(self, value: Value, type_: Type) -> Value:
        if value.type is type_:
            return value
        if value.is_constant:
            return self.constant(value.data, type_)
        if value.type.is_integer and type_.is_integer:
            return self.sum([(1, value)], 0, type_)
        return self.node("convert", type_, (value,))

    def select(self, condition: Value, then: Value, otherwise: Value) -> Value:
        if condition.is_constant:
            return then if condition.data else otherwise
        if then is otherwise or otherwise.op == "undefined":
            return then
        if then.op == "undefined":
            return otherwise
        if condition.op == "not":
            return self.select(condition.args[0], otherwise, then)
        if then.type is Type.BOOL and (then.is_constant or otherwise.is_constant):
            if not then.is_constant:
                condition, then, otherwise = self.apply("not", condition), otherwise, then
            if then.data:
                return self.apply("or", condition, otherwise)
            return self.apply("and", self.apply("not", condition), otherwise)
        return self.node("select", then.type, (condition, then, otherwise))

    # Memory

    def offset(self, distances: Sequence[Value], strides: Sequence[Value]) -> tuple[Value, Value]:
        """An element's offset as a part that moves with the cell, which a stencil shares, and one that does not."""
        moving, fixed = [], []
        for distance, stride in zip(distances, strides, strict=True):
            terms, constant = self.terms(distance)
            here = self.sum([(factor, atom) for atom, factor in terms.items() if not atom.fixed], 0, Type.LONG)
            moving.append((1, self.apply("mul", here, stride)))
            fixed.append((constant, stride))
            fixed += [(factor, self.apply("mul", atom, stride)) for atom, factor in terms.items() if atom.fixed]
        return self.sum(moving, 0, Type.LONG), self.sum(fixed, 0, Type.LONG)

    def load(self, memory: Memory, offset: tuple[Value, Value]) -> Value:
        return self.node("load", memory.type, offset, (memory, (self._epoch, self._versions.get(memory, 0))))

    def store(self, memory: Memory, offset: tuple[Value, Value], value: Value, atomic: str = "") -> None:
        self.block.append(Store(memory, offset, value, atomic))
        self._versions[memory] = self._versions.get(memory, 0) + 1

    def forget_loads(self) -> None:
        """At the top of a loop, whose later stores may change what was loaded before it."""
        self._epoch += 1
