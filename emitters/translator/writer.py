"""Writes blocks as C statements.

With lanes, a value that differs between cells is a vector, and one with a known slope is the scalar of lane 0. Code
runs under a mask of the lanes that would reach it, and only while at least one would. A vector load therefore overlaps
a valid element, and the margin around every array keeps the rest of it harmless. Stores, gathers and reductions obey
the mask.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from directrix.emitters.translator.dialects import Dialect
from directrix.emitters.translator.ir import Block, Branch, Loop, Memory, Nest, Store, Type, Value, operands
from directrix.emitters.translator.lanes import Slopes
from directrix.emitters.translator.scheduling import blocks_of, fused_products
from directrix.emitters.translator.spelling import COMPUTED, REPEATS_OPERANDS, Spelling, c_name, input_name, literal

_LONGEST_INLINED = 70  # characters


class Mask(NamedTuple):
    lanes: str
    full: str  # true when no lane is idle


_ROW = Mask("active", "full")


def _bare(text: str) -> str:
    """Without its outer parentheses, if it has a pair."""
    depth = 0
    for place, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return text[1:-1] if place == len(text) - 1 and place else text
    return text


def _inlinable(nest: Nest, keeps_order: bool) -> set[Value]:
    """The values that are written where they are used. All have one use, in their own block, and read no memory."""
    uses = Counter(reduction.contribution for reduction in nest.reductions for _ in range(2))
    local: set[Value] = set()
    for block in (nest.setup, *blocks_of(nest.body)):
        here = set(block)
        for step in block:
            once = isinstance(step, Value) and step.op not in REPEATS_OPERANDS and step.op not in ("load", "checked")
            uses.update(operands(step) * (1 if once else 2))
            local.update(operand for operand in operands(step) if operand in here)
    unnamed = {value for value in local if uses[value] == 1 and not value.name and value.op not in ("load", "checked")}
    return {value for value in unnamed if value.type.is_integer or not keeps_order}


class Writer:
    def __init__(self, nest: Nest, dialect: Dialect, lanes: int, slopes: Slopes) -> None:
        self.lines: list[str] = []
        self.dialect, self.spelling = dialect, Spelling(dialect, lanes)
        self.slopes = slopes
        self.mask = None if slopes.axis is None else _ROW
        self.texts: dict[Value, str] = {}
        self._memories: dict[Memory, str] = {}
        self._inlinable = _inlinable(nest, keeps_order=lanes > 1)
        self._fused = fused_products(nest)
        self._prefetched: set[object] = set()
        self._depth = 0
        self._names = 0

    def line(self, *texts: str) -> None:
        self.lines += ["    " * self._depth + text for text in texts]

    @contextmanager
    def braces(self, opening: str) -> Iterator[None]:
        self.line(f"{opening} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")

    def _name(self, hint: str) -> str:
        self._names += 1
        return f"{hint or 't'}_{self._names}"

    def _let(self, c_type: str, hint: str, text: str) -> str:
        name = self._name(hint)
        self.line(f"const {c_type} {name} = {_bare(text)};")
        return name

    # Values

    def is_wide(self, value: Value) -> bool:
        return self.slopes[value] is None

    def text(self, value: Value, wide: bool = False) -> str:
        if value.op == "constant":
            text = literal(value.data, value.type)
        elif value.op == "undefined":
            text = literal(0.0 if value.type.is_real else 0, value.type)
        elif value.op == "input":
            text = f"({input_name(value.data)} != 0)" if value.type is Type.BOOL else input_name(value.data)
        else:
            text = self.texts[value]
        slope = self.slopes[value]
        if not wide or slope is None:
            return text
        if slope == 0:
            return self.spelling.spread(text, value.type)
        return f"({text} + LANE)" if slope == 1 else f"({text} + {slope}L * LANE)"

    def _define(self, value: Value) -> None:
        wide = self.is_wide(value)
        text = self._expression(value, wide)
        if value not in self._fused and (value not in self._inlinable or len(text) > _LONGEST_INLINED):
            text = self._let(self.spelling.type(value.type, wide), value.name, text)
        self.texts[value] = text

    def _expression(self, value: Value, wide: bool) -> str:
        if value.op == "load":
            return self._load(value.data[0], value.args, wide)
        if value.op == "checked":
            return self._checked(value)
        args = [self.text(arg, wide) for arg in value.args]
        if value.op == "sum":
            return self._sum(args, *value.data)
        if value.op == "select":
            return self.spelling.choice(args[0], args[1], args[2], value.type, wide)
        if value.op == "convert":
            return self.spelling.converted(args[0], COMPUTED[value.args[0].type], COMPUTED[value.type], wide)
        return self.spelling.operation(value.op, args, value.args[0].type, wide)

    @staticmethod
    def _sum(atoms: list[str], factors: tuple[int, ...], constant: int) -> str:
        terms = [(f, atom if abs(f) == 1 else f"{abs(f)}L * {atom}") for f, atom in zip(factors, atoms, strict=True)]
        terms += [(constant, f"{abs(constant)}L")] * (constant != 0)
        text = " ".join(f"{'-' if factor < 0 else '+'} {term}" for factor, term in terms)
        return f"({text.removeprefix('+ ')})"

    def _checked(self, value: Value) -> str:
        """Written in place: one compiler corrupts a 64-bit index that is passed to an inlined function."""
        index, lower, upper = (self.text(arg) for arg in value.args)
        outside = self._let("bool", "outside", f"{index} < {lower} || {index} > {upper}")
        flag = f"(volatile {self.dialect.global_space}int *)fault"
        with self.braces(f"if ({outside} && {self.dialect.swaps[0]}({flag}, 0, 1) == 0)"):
            self.line(*(f"fault[{n}] = {text};" for n, text in enumerate((value.data, index, lower, upper), 1)))
        return f"({outside} ? {lower} : {index})"

    # Memory

    def declare(self, memory: Memory) -> None:
        if memory.space == "global":
            self._memories[memory] = c_name(memory.name)
            return
        name = self._memories[memory] = self._name(memory.name)
        is_per_lane, stored = self.slopes.is_per_lane(memory), self._stored(memory)
        if is_per_lane or (memory.space == "private" and not self.slopes.loops):
            self.line(f"{self.spelling.type(memory.type, is_per_lane)} {name}[{max(memory.size, 1)}];")
        elif memory.space == "private":
            # Idle lanes reach past either end, and what a stack holds is often a subnormal number, which is slow.
            self.line(f"{stored} {name}room[{memory.size} + 2 * LANES] __attribute__((aligned(64))) = {{0}};")
            self.line(f"__private {stored} *const {name} = {name}room + LANES;")
        else:
            numbers = ", ".join(literal(number, memory.type) for number in memory.contents)
            self.line(f"{self.dialect.constant_space}{stored} {name}[] = {{{numbers}}};")

    def _stored(self, memory: Memory) -> str:
        return COMPUTED[memory.type] if memory.space == "private" else self.spelling.stored(memory.type)

    def _is_contiguous(self, memory: Memory, offset: tuple[Value, ...]) -> bool:
        return self.slopes[offset[0]] == 1 and memory.space != "constant" and not self.slopes.is_per_lane(memory)

    def _element(self, memory: Memory, offset: tuple[Value, ...]) -> str:
        return f"{self._memories[memory]}[{self._offset(offset)}]"

    def _offset(self, offset: tuple[Value, ...], wide: bool = False) -> str:
        parts = [self.text(part, wide) for part in offset[::-1] if not (part.is_constant and part.data == 0)]
        return " + ".join(parts) or self.text(offset[0], wide)

    def _elements(self, memory: Memory, offset: tuple[Value, ...]) -> list[str]:
        """Each lane's element; an idle lane gets the array's first."""
        assert self.mask is not None
        lanes, name = self.spelling.lanes, self._memories[memory]
        places = self._let(f"long{lanes}", "places", f"({self._offset(offset, True)}) & {self.mask.lanes}")
        if not self.slopes.is_per_lane(memory):
            return [f"{name}[{place}]" for place in self.spelling.parts(places)]
        flat = f"(({COMPUTED[memory.type]} *){name})"
        return [f"{flat}[{place} * {lanes} + {lane}]" for lane, place in enumerate(self.spelling.parts(places))]

    def _prefetch(self, memory: Memory, offset: tuple[Value, ...]) -> None:
        """Once for each row that the kernel reads: a stencil over many fields has more than the processor follows."""
        moving, fixed = offset
        row = (memory, moving, () if fixed.is_constant else (fixed.args, fixed.data[0]) if fixed.op == "sum" else fixed)
        if row not in self._prefetched:
            self._prefetched.add(row)
            # An inner loop ends soon, and what lies just beyond it is mostly the next row's.
            self.line(f"PREFETCH{'_FAR' * bool(self.slopes.loops)}({self._memories[memory]} + {self._offset(offset)});")

    def _load(self, memory: Memory, offset: tuple[Value, ...], wide: bool) -> str:
        stored = self._stored(memory)
        if self.slopes[offset[0]] == 0:
            text = self._element(memory, offset)
        elif self._is_contiguous(memory, offset):
            if memory.space == "global":
                self._prefetch(memory, offset)
            text = f"LOAD(__{memory.space}, {stored}, {self._memories[memory]} + {self._offset(offset)})"
        else:
            text = self.spelling.vector(stored, self._elements(memory, offset))
        if wide or memory.type is not Type.BOOL:
            text = self.spelling.converted(text, stored, COMPUTED[memory.type], wide)
        return f"({text} != 0)" if memory.type is Type.BOOL else text

    def _store(self, store: Store) -> None:
        memory, slope = store.memory, self.slopes[store.offset[0]]
        if self.mask is None:
            target, value = self._element(memory, store.offset), self.text(store.value)
            if store.atomic:
                self._atomic(store, target, value)
            else:
                self.line(f"{target} = {_bare(value)};")
            return
        value, stored = self.text(store.value, True), self._stored(memory)
        if self.slopes.is_per_lane(memory) and slope == 0:
            target = self._element(memory, store.offset)
            if self.mask.lanes != "active":  # lanes past the end of a row never come back
                value = self.spelling.choice(self.mask.lanes, value, target, memory.type, True)
            self.line(f"{target} = {_bare(value)};")
            return
        if not self.slopes.is_per_lane(memory):
            value = f"(-{value})" if memory.type is Type.BOOL else value
            value = self.spelling.converted(value, COMPUTED[memory.type], stored, True)
        if not value.isidentifier():
            value = self._let(f"{stored}{self.spelling.lanes}", "", value)
        if self._is_contiguous(memory, store.offset):
            where = f"{self._memories[memory]} + {self._offset(store.offset)}"
            if memory.space == "global":
                self.line(
                    f"if (WORTH_ASKING({stored}) && {self.mask.full}) STORE(__global, {stored}, {where}, {value});"
                )
                self.line(f"else STORE_SOME_{stored}({where}, {value}, {self.mask.lanes});")
            else:  # no other thread can see that the idle lanes are written back
                value = self.spelling.choice(
                    self.mask.lanes, value, f"LOAD(__private, {stored}, {where})", memory.type, True
                )
                self.line(f"STORE(__private, {stored}, {where}, {value});")
            return
        targets = self._elements(memory, store.offset)
        lanes = zip(self.spelling.parts(self.mask.lanes), targets, self.spelling.parts(value), strict=True)
        self.line(*(f"if ({busy}) {target} = {part};" for busy, target, part in lanes))

    def _atomic(self, store: Store, target: str, value: str) -> None:
        type_ = store.memory.type
        stored = self.spelling.stored(type_)
        bits, swap = ("long", self.dialect.swaps[1]) if type_.kind == 8 else ("int", self.dialect.swaps[0])
        pointer = f"volatile {self.dialect.global_space}{bits} *"
        combined = self.spelling.operation(store.atomic, [f"({COMPUTED[type_]})as_{stored}(old)", value], type_, False)
        with self.braces(""):
            self.line(f"{pointer}cell = ({pointer})&{target};")
            self.line(f"{bits} old, seen = {swap}(cell, 0, 0);")
            with self.braces("do"):
                self.line("old = seen;", f"seen = {swap}(cell, old, as_{bits}(({stored}){combined}));")
            self.line("while (seen != old);")

    # Control

    def block(self, block: Block) -> None:
        for step in block:
            if isinstance(step, Value):
                self._define(step)
            elif isinstance(step, Store):
                self._store(step)
            elif isinstance(step, Branch):
                self._branch(step)
            elif step in self.slopes.loops:
                self._vector_loop(step)
            else:
                self._loop(step)

    def _variable(self, variable: Value, first: Value | None = None) -> None:
        wide = self.is_wide(variable)
        self.texts[variable] = self._name(variable.name)
        start = "0" if first is None else _bare(self.text(first, wide))
        self.line(f"{self.spelling.type(variable.type, wide)} {self.texts[variable]} = {start};")

    def _set(self, variable: Value, value: Value, only: str = "") -> None:
        """Assign to the variable, in the lanes of the mask `only` if there is one."""
        if value.op != "undefined":
            name, text = self.texts[variable], self.text(value, self.is_wide(variable))
            if only and self.is_wide(variable):
                text = self.spelling.choice(only, text, name, variable.type, True)
            self.line(f"{name} = {_bare(text)};")

    @contextmanager
    def _under(self, lanes: str) -> Iterator[None]:
        outer, self.mask = self.mask, Mask(lanes, f"!ANY(~{lanes})")
        yield
        self.mask = outer

    def _branch(self, branch: Branch) -> None:
        for merge in branch.merges:
            self._variable(merge.result)
        arms = (
            (branch.then, [(merge.result, merge.then) for merge in branch.merges]),
            (branch.otherwise, [(merge.result, merge.otherwise) for merge in branch.merges]),
        )
        if self.is_wide(branch.condition):
            self._divergent(self.text(branch.condition), arms)
            return
        for opening, (block, results) in zip((f"if ({_bare(self.text(branch.condition))})", "else"), arms, strict=True):
            if block or results or opening != "else":
                with self.braces(opening):
                    self.block(block)
                    for variable, value in results:
                        self._set(variable, value)

    def _divergent(self, condition: str, arms: tuple[tuple[Block, list[tuple[Value, Value]]], ...]) -> None:
        """Each arm runs if any lane takes it. The first to be written sets all lanes; the second blends its own in."""
        assert self.mask is not None
        ordered = sorted(zip((condition, f"~{condition}"), arms, strict=True), key=lambda arm: bool(arm[1][0]))
        for is_second, (taken, (block, results)) in enumerate(ordered):
            if not block:
                for variable, value in results:
                    self._set(variable, value, taken if is_second else "")
                continue
            lanes = self._let(self.spelling.type(Type.BOOL, True), "taking", f"{self.mask.lanes} & {taken}")
            with self.braces(f"if (ANY({lanes}))"), self._under(lanes):
                self.block(block)
                for variable, value in results:
                    self._set(variable, value, lanes if is_second else "")

    def _vector_loop(self, loop: Loop) -> None:
        assert loop.trips
        trip, trips = self._name("trip"), self.text(loop.trips)
        self.texts[loop.carried[0].inside] = trip
        self.line("#pragma unroll 1")
        with self.braces(f"for (long {trip} = 0; {trip} < {trips}; {trip} = HIDDEN({trip} + LANES))"):
            self.line(f"const bool full = {trip} + LANES <= {trips};", f"const longs active = LANE < {trips} - {trip};")
            self.mask = _ROW
            self.block(loop.body)
            self.mask = None

    def _loop(self, loop: Loop) -> None:
        for each in loop.carried:
            self._variable(each.inside, each.first)
        going = self._name("going")
        if not self.slopes.diverges(loop):
            self.line(f"bool {going} = {self.text(loop.enter)};")
            with self.braces(f"while ({going})"):
                self.block(loop.body)
                self.line(f"{going} = {self.text(loop.repeat)};")
                self._advance(loop)
            self.texts.update((each.result, self.texts[each.inside]) for each in loop.carried)
            return
        assert self.mask is not None
        for each in loop.carried:
            self._variable(each.result, each.first)
        self.line(f"{self.spelling.type(Type.BOOL, True)} {going} = {self.mask.lanes} & {self.text(loop.enter, True)};")
        with self.braces(f"while (ANY({going}))"), self._under(going):
            self.block(loop.body)
            for each in loop.carried:
                self._set(each.result, each.following, going)
            self.line(f"{going} &= {self.text(loop.repeat, True)};")
            self._advance(loop)

    def _advance(self, loop: Loop) -> None:
        """All variables change at once, since one may take another's old value."""
        updates = []
        for each in loop.carried:
            wide = self.is_wide(each.inside)
            following = self._let(self.spelling.type(each.inside.type, wide), "next", self.text(each.following, wide))
            updates.append(f"{self.texts[each.inside]} = {following};")
        self.line(*updates)
