"""How each value differs between neighbouring cells, and so whether and along which axis to use vector lanes."""

from collections.abc import Sequence

from directrix.emitters.translator.arrays import MAX_LOCAL_ELEMENTS
from directrix.emitters.translator.ir import Block, Branch, Loop, Memory, Nest, Store, Value, cost, walk
from directrix.emitters.translator.vector_loops import loops_for_lanes

Slope = int | None  # the step from one lane to the next: 0 for the same in all lanes, None for no known pattern

_GATHER_COST = 8  # in additions; high, since gathers are also slow to build


def _join(*slopes: Slope) -> Slope:
    return slopes[0] if len(set(slopes)) == 1 else None


class Slopes:
    """The lanes run along one `axis` of the nest, or else along its inner `loops`. With neither, all is scalar."""

    def __init__(self, nest: Nest, axis: int | None = None, loops: Sequence[Loop] = ()) -> None:
        self._slopes: dict[Value, Slope] = {}
        self.axis, self.loops = axis, loops
        if axis is not None:
            self._slopes[nest.counters[axis]] = 1
            self._block(nest.body)
        for loop in loops:
            self._slopes[loop.carried[0].inside] = 1
            self._block(loop.body)

    def is_per_lane(self, memory: Memory) -> bool:
        """Whether each lane has a copy of its own."""
        return memory.space == "private" and (self.axis is not None or (memory.is_of_one_trip and bool(self.loops)))

    def __getitem__(self, value: Value) -> Slope:
        return self._slopes.get(value, 0)

    def _block(self, block: Block) -> None:
        for step in block:
            if isinstance(step, Value):
                self._slopes[step] = self._value(step)
            elif isinstance(step, Branch):
                self._block(step.then)
                self._block(step.otherwise)
                for merge in step.merges:
                    arms = [self[arm] for arm in (merge.then, merge.otherwise) if arm.op != "undefined"] or [0]
                    self._slopes[merge.result] = _join(*arms) if self[step.condition] == 0 or len(arms) == 1 else None
            elif isinstance(step, Loop):
                self._loop(step)

    def _value(self, value: Value) -> Slope:
        slopes = [self[arg] for arg in value.args]
        if value.op == "load" and self.is_per_lane(value.data[0]):
            return None
        if None in slopes:
            return None
        if value.op == "sum":
            return sum(factor * (slope or 0) for factor, slope in zip(value.data[0], slopes, strict=True))
        if value.op == "select" and slopes[0] == 0:
            return _join(*slopes[1:])
        return None if any(slopes) else 0

    def _loop(self, loop: Loop) -> None:
        """Lanes that have left the loop no longer matter inside it, so its variables may stay uniform there."""
        slopes = [self[each.first] for each in loop.carried]
        while True:
            self._slopes.update((each.inside, slope) for each, slope in zip(loop.carried, slopes, strict=True))
            self._block(loop.body)
            joined = [_join(self[each.inside], self[each.following]) for each in loop.carried]
            if joined == slopes:
                break
            slopes = joined
        for each in loop.carried:
            self._slopes[each.result] = None if self.diverges(loop) else self[each.inside]

    def diverges(self, loop: Loop) -> bool:
        return self[loop.enter] != 0 or self[loop.repeat] != 0


def _accesses(block: Block) -> list[tuple[Memory, Value, bool]]:
    """Each load and store: the memory, the moving part of the offset, and whether it is a store."""
    found = []
    for step in walk(block):
        if isinstance(step, Store):
            found.append((step.memory, step.offset[0], True))
        elif isinstance(step, Value) and step.op == "load":
            found.append((step.data[0], step.args[0], False))
    return found


def _gathers(block: Block, slopes: Slopes) -> int:
    """How many accesses would be made one lane at a time."""
    count = 0
    for memory, offset, is_store in _accesses(block):
        whole = (0,) if memory.space == "constant" or slopes.is_per_lane(memory) else (1,) if is_store else (0, 1)
        count += slopes[offset] not in whole
    return count


def fastest_axis(nest: Nest) -> int:
    """The parallel loop along which most accesses are contiguous; the innermost wins a tie."""
    return min(range(len(nest.counters)), key=lambda axis: _gathers(nest.body, Slopes(nest, axis)))


def _needs_scalars(nest: Nest) -> bool:
    return any(
        (isinstance(step, Store) and step.atomic) or (isinstance(step, Value) and step.op == "checked")
        for step in walk(nest.body)
    )


def _along_inner_loops(nest: Nest) -> tuple[Slopes, Block] | None:
    """Each lane must write an element of its own in a local array that they share."""
    slopes = Slopes(nest, loops=loops_for_lanes(nest))
    inner = [step for loop in slopes.loops for step in loop.body]
    stores = [(memory, offset) for memory, offset, is_store in _accesses(inner) if is_store]
    is_safe = all(m.space == "global" or slopes.is_per_lane(m) or slopes[offset] == 1 for m, offset in stores)
    return (slopes, inner) if inner and is_safe else None


def lanes_pay(block: Block, slopes: Slopes) -> bool:
    return _GATHER_COST * _gathers(block, slopes) < cost(block) // 2


def best_lanes(nest: Nest, axis: int) -> Slopes | None:
    """Along that axis or along the inner vector loops, whichever has fewer gathers; None if scalars are as good."""
    if _needs_scalars(nest):
        return None
    ways = []
    if all(memory.size <= MAX_LOCAL_ELEMENTS for memory, _, _ in _accesses(nest.body)):
        ways.append((Slopes(nest, axis), nest.body))
    if inner := _along_inner_loops(nest):
        ways.append(inner)
    paying = [(_gathers(block, slopes), slopes) for slopes, block in ways if lanes_pay(block, slopes)]
    return min(paying, key=lambda way: way[0])[1] if paying else None
