"""Orders a kernel for a GPU, so that few values wait in registers at once. No operation changes, so no result does.

Memory is read as late as possible: when the next store needs it. Then all that can be worked out from it is, at once.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator

from directrix.emitters.translator.ir import Block, Memory, Nest, Step, Store, Value, operands, results, walk
from directrix.emitters.translator.scheduling import blocks_of

_MOST_AWAITED = 8  # keeps the cost linear along a chain of integers


def _is_cheap_to_delay(step: Step) -> bool:
    return isinstance(step, Value) and (step.op == "load" or step.fixed or step.type.is_integer)


def _invites_its_users(step: Step) -> bool:
    """Constants, subscripts and conditions have users all over the kernel, which should wait for their turn."""
    if not isinstance(step, Value):
        return True
    is_of_a_table = step.op == "load" and all(arg.fixed for arg in step.args)
    return step.type.is_real and not (step.fixed or is_of_a_table)


class _LazyOrder:
    """Stores keep their order, and no other of the steps has an effect or sees one."""

    def __init__(self, steps: Block) -> None:
        makers = {value: step for step in steps for value in results(step)}
        self._steps = steps
        self._needs: dict[Step, list[Step]] = {}
        self._awaits: dict[Step, set[Step]] = {}  # its needs, looking through those that can be met just before it
        self._users: dict[Step, list[int]] = defaultdict(list)
        for place, step in enumerate(steps):
            read = (value for each in walk([step]) for value in operands(each))
            self._needs[step] = list(dict.fromkeys(makers[value] for value in read if value in makers))
            self._awaits[step] = set().union(*map(self._behind, self._needs[step]))
            for need in self._needs[step] if isinstance(step, Value) else ():
                self._users[need].append(place)
        self.order: dict[Step, None] = {}
        self._invited: list[int] = []
        for step in sorted(steps, key=lambda step: not isinstance(step, Store)):
            for due in self._due_before(step):
                self._place(due)
                self._admit_the_invited()

    def _behind(self, need: Step) -> set[Step]:
        return self._awaits[need] if _is_cheap_to_delay(need) and len(self._awaits[need]) < _MOST_AWAITED else {need}

    def _due_before(self, last: Step) -> Iterator[Step]:
        """Depth first, ending with `last`. The caller places each."""
        path = [(last, iter(self._needs[last]))]
        while path:
            step, needs = path[-1]
            if need := next((each for each in needs if each not in self.order), None):
                path.append((need, iter(self._needs[need])))
                continue
            path.pop()
            if step not in self.order:
                yield step

    def _place(self, step: Step) -> None:
        self.order[step] = None
        for user in self._users[step] if _invites_its_users(step) else ():
            heapq.heappush(self._invited, user)

    def _admit_the_invited(self) -> None:
        while self._invited:
            guest = self._steps[heapq.heappop(self._invited)]
            if self._awaits[guest] <= self.order.keys():
                for due in self._due_before(guest):
                    self._place(due)


def _has_effects(step: Step) -> bool:
    return any(isinstance(each, Store) or (isinstance(each, Value) and each.op == "checked") for each in walk([step]))


def _loaded(step: Step) -> set[Memory]:
    return {each.data[0] for each in walk([step]) if isinstance(each, Value) and each.op == "load"}


def shorten_lives(nest: Nest) -> None:
    """No load moves past a store to its array, and nothing past a check or past a branch or loop that stores."""
    for block in blocks_of(nest.body):
        runs: list[Block] = [[]]
        loaded: set[Memory] = set()
        stored: set[Memory] = set()
        for step in block:
            reads = _loaded(step)
            is_wall = step.memory in loaded if isinstance(step, Store) else _has_effects(step) or bool(reads & stored)
            if is_wall:
                runs += [[step], []]
                loaded, stored = set(), set()
                continue
            runs[-1].append(step)
            loaded |= reads
            if isinstance(step, Store):
                stored.add(step.memory)
        block[:] = [step for run in runs for step in _LazyOrder(run).order]
