"""The values of variables while a kernel is run symbolically, through branches and loops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from directrix.emitters.translator.builder import Builder, Region
from directrix.emitters.translator.ir import Block, Branch, Carried, Loop, Merge, Type, Value, cost, results

_CHEAPER_THAN_A_BRANCH = 24  # arms that cost no more are both evaluated, and the result is selected


class Untranslatable(Exception):
    """The statement being run adds its position."""


@dataclass(eq=False, slots=True)
class Variable:
    """A scalar, or an array whose elements are separate scalars."""

    name: str
    type: Type
    born: int


Cell = tuple[Variable, int]
Changes = dict[Cell, Value]


def _has_no_effects(block: Block) -> bool:
    return all(isinstance(step, Value) and step.op not in ("load", "checked") for step in block)


class Flow:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.in_nest = False
        self.open_loops = self.open_vector_loops = 0
        self.conditions: list[Value] = []  # under which the current statement runs
        self.read_from_outside: set[Cell] = set()
        self._layers: list[Changes] = [{}]
        self._taken_in: dict[int, set[Cell]] = {}  # for the layer of each open loop, what it got from before the loop
        self._nest_layer = 0
        self._variables = 0

    def variable(self, name: str, type_: Type) -> Variable:
        self._variables += 1
        return Variable(name, type_, self._variables)

    def get(self, variable: Variable, element: int = 0) -> Value:
        cell = (variable, element)
        for depth in range(len(self._layers) - 1, -1, -1):
            value = self._layers[depth].get(cell)
            if value is not None:
                return value
            if depth in self._taken_in:
                self._taken_in[depth].add(cell)
        return self.builder.undefined(variable.type)

    def read(self, variable: Variable, element: int = 0) -> Value:
        """As `get`, for a reference that the user wrote."""
        value = self.get(variable, element)
        cell = (variable, element)
        is_set = value.op not in ("undefined", "lost")
        if self.in_nest and is_set and not any(cell in layer for layer in self._layers[self._nest_layer :]):
            self.read_from_outside.add(cell)
        return value

    def set(self, variable: Variable, value: Value, element: int = 0) -> None:
        self._layers[-1][variable, element] = value
        if not value.name and value.args:
            value.name = variable.name

    @contextmanager
    def aside(self) -> Iterator[tuple[Region, Changes]]:
        """Run code without keeping its steps or changes. The changes that it gives are to older variables only."""
        oldest = self._variables
        changes: Changes = {}
        self._layers.append(changes)
        with self.builder.region() as region:
            yield region, changes
        self._layers.pop()
        for cell in [cell for cell in changes if cell[0].born > oldest]:
            del changes[cell]

    @contextmanager
    def nest(self) -> Iterator[tuple[Region, Changes]]:
        self.in_nest, self._nest_layer, self.read_from_outside = True, len(self._layers), set()
        with self.aside() as trial:
            yield trial
        self.in_nest = False

    def _arm(self, condition: Value, run: Callable[[], None]) -> tuple[Region, Changes]:
        self.conditions.append(condition)
        with self.aside() as trial:
            run()
        self.conditions.pop()
        return trial

    def branch(self, condition: Value, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        builder = self.builder
        if condition.is_constant:
            (then if condition.data else otherwise)()
            return
        opposite = builder.apply("not", condition)
        first, first_changes = self._arm(condition, then)
        second, second_changes = self._arm(opposite, otherwise)
        steps = first.block + second.block
        inside: set[Value] = set()
        branch = Branch(condition, first.block, second.block, [])
        if not self.in_nest or (_has_no_effects(steps) and cost(steps) <= _CHEAPER_THAN_A_BRANCH):
            builder.absorb(first)
            builder.absorb(second)
        else:
            builder.block.append(branch)
            inside = {value for step in steps for value in results(step)}
        for cell in {**first_changes, **second_changes}:
            before = self.get(*cell)
            a, b = first_changes.get(cell, before), second_changes.get(cell, before)
            if a in inside or b in inside:
                merged = self._fresh(cell)
                branch.merges.append(Merge(merged, a, b))
            else:
                merged = builder.select(condition, a, b)
            self.set(cell[0], merged, cell[1])

    def when(self, condition: Value, run: Callable[[], None]) -> None:
        self.branch(condition, run, lambda: None)

    def _fresh(self, cell: Cell) -> Value:
        value = self.builder.fresh("variable", cell[0].type)
        value.name = cell[0].name
        return value

    def loop(self, enter: Value, body: Callable[[], Value], counter: Variable | None = None) -> Loop | None:
        """`body` returns whether to go round again. It is run until all that it reads and changes is carried."""
        if enter is self.builder.false:
            return None
        if not self.in_nest:
            raise Untranslatable("outside the parallel loop, only short loops with constant bounds are translated")
        inside: Changes = {(counter, 0): self._fresh((counter, 0))} if counter else {}
        self.open_loops += 1
        while True:
            self.builder.forget_loads()
            taken_in = self._taken_in[len(self._layers)] = set()
            self._layers.append(dict(inside))
            with self.aside() as (region, changes):
                repeat = body()
            self._layers.pop()
            del self._taken_in[len(self._layers)]
            news = [cell for cell in changes if cell not in inside and changes[cell] is not self.get(*cell)]
            inside.update((cell, self._fresh(cell)) for cell in news)
            if taken_in.isdisjoint(news):
                break
        self.open_loops -= 1
        carried = [Carried(old, self.get(*c), changes.get(c, old), self._fresh(c)) for c, old in inside.items()]
        loop = Loop(enter, region.block, repeat, carried)
        self.builder.block.append(loop)
        for cell, each in zip(inside, carried, strict=True):
            self.set(cell[0], each.result, cell[1])
        return loop

    def repeat(self, count: Value, body: Callable[[Value], Value], is_vector: bool = False) -> None:
        """A loop of at most `count` trips. `body` gets the trip's number, from 0, and returns whether to go on."""
        builder = self.builder
        counter = self.variable("trip", count.type)
        self.set(counter, builder.constant(0, count.type))
        goes_on = builder.true

        def trip() -> Value:
            nonlocal goes_on
            number = self.get(counter)
            goes_on = body(number)
            self.set(counter, builder.plus(number, 1))
            return builder.apply("and", goes_on, builder.apply("lt", self.get(counter), count))

        self.open_vector_loops += is_vector
        loop = self.loop(builder.apply("lt", builder.constant(0), count), trip, counter)
        self.open_vector_loops -= is_vector
        if loop and is_vector:
            loop.trips = count if goes_on is builder.true else builder.undefined(count.type)
