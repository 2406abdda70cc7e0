"""Removes the steps that no store, check or reduction depends on."""

from collections import defaultdict
from typing import Any

from directrix.emitters.translator.ir import Block, Branch, Loop, Nest, Store, Value


class _Needs:
    """What each value, step and private array needs in order to be right."""

    def __init__(self) -> None:
        self.edges: dict[Any, list[Any]] = defaultdict(list)
        self.roots: list[Any] = []

    def add(self, block: Block, parent: Branch | Loop | None = None) -> None:
        for step in block:
            self.edges[step].append(parent)
            if isinstance(step, Value):
                self._value(step)
            elif isinstance(step, Store):
                self.edges[step] += [*step.offset, step.value]
                (self.roots if step.memory.space == "global" else self.edges[step.memory]).append(step)
            elif isinstance(step, Branch):
                self.edges[step].append(step.condition)
                for merge in step.merges:
                    self.edges[merge.result] += [step, merge.then, merge.otherwise]
                self.add(step.then + step.otherwise, step)
            else:
                self.edges[step] += [step.enter, step.repeat, step.trips]
                for each in step.carried:
                    for variable in (each.inside, each.result):
                        self.edges[variable] += [step, each.first, each.following]
                self.add(step.body, step)

    def _value(self, value: Value) -> None:
        self.edges[value] += value.args
        if value.op == "load":
            self.edges[value].append(value.data[0])
        elif value.op == "checked":
            self.roots.append(value)

    def reached(self) -> set[Any]:
        live, pending = set(), list(self.roots)
        while pending:
            item = pending.pop()
            if item not in live:
                live.add(item)
                pending += self.edges.get(item, ())
        return live


def _keep(block: Block, live: set[Any]) -> None:
    block[:] = [step for step in block if step in live]
    for step in block:
        if isinstance(step, Branch):
            step.merges = [merge for merge in step.merges if merge.result in live]
            _keep(step.then, live)
            _keep(step.otherwise, live)
        elif isinstance(step, Loop):
            step.carried = [each for each in step.carried if each.inside in live or each.result in live]
            _keep(step.body, live)


def prune(nest: Nest) -> None:
    needs = _Needs()
    needs.add(nest.setup + nest.body)
    needs.roots += [reduction.contribution for reduction in nest.reductions]
    if len(nest.counts) > 3:  # the kernel itself then splits its third axis
        needs.roots += nest.counts
    live = needs.reached()
    _keep(nest.setup, live)
    _keep(nest.body, live)
