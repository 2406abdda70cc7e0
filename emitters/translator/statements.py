"""Runs statements symbolically.

A jump clears the variable `running` and sets a flag of its target. The statements after it become the arm of a branch
on `running`, and the target sets `running` again. So the result has no jumps, and lanes need nothing but masks.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from directrix.emitters.translator import elementals, records
from directrix.emitters.translator.arrays import (
    MAX_LOCAL_ELEMENTS,
    MAX_UNROLLED,
    Array,
    Component,
    Data,
    Decisions,
    Operand,
    StartAgain,
)
from directrix.emitters.translator.assignments import Assigner
from directrix.emitters.translator.flow import Untranslatable, Variable
from directrix.emitters.translator.ir import Type, Value
from directrix.emitters.translator.names import Declared, Frame, Names, require_unconditional
from directrix.emitters.translator.vector_loops import blocks_around_vector_loops
from directrix.grammar.fortran import tree

MAX_VALUES = 300_000
MAX_STATEMENTS = 100_000
_ALWAYS_UNROLLED = 4  # trips
_UNROLLING_BUDGET = 4000  # values, for a loop of more trips than that
_STATEMENT_BUDGET = 20_000  # the same for statements, which may fold to nothing

_SPECIFICATIONS = (tree.Declaration, tree.Use, tree.Interface, tree.Procedure, tree.DerivedType)
_HARMLESS = frozenset(("implicit", "contains", "continue", "intrinsic", "import"))


@dataclass
class Target:
    """Where a jump lands."""

    keyword: str
    label: str | None
    is_loop: bool
    taken: Variable


class Runner(Assigner):
    def __init__(self, names: Names, frame: Frame, decisions: Decisions, checked: bool) -> None:
        super().__init__(names, frame, decisions, checked)
        self._statements = 0
        self.targets: list[Target] = []
        self.vector_loops: set[tree.Statement] = set()
        self.running = self.flow.variable("running", Type.BOOL)
        self._farthest_jump = math.inf  # the place in `targets` of the outermost one that has been jumped to
        self.flow.set(self.running, self.builder.true)

    def directed(self, statements: Sequence[tree.Statement], place: int) -> int:
        """Run the statement at `place` if it is a directive, and those that it governs. Returns how many were run."""
        raise NotImplementedError

    def run(self, statements: Sequence[tree.Statement], place: int = 0) -> None:
        while place < len(statements):
            running = self.flow.get(self.running)
            if running is not self.builder.true:
                self._if_running(running, partial(self.run, statements, place))
                return
            statement = statements[place]
            if statement in self.frame.source.directives:
                place += self.directed(statements, place)
                continue
            place += 1
            if not isinstance(statement, _SPECIFICATIONS):
                with self.at(statement.position, text=statement.text):
                    self._statement(statement)

    def _if_running(self, running: Value, rest: Callable[[], None]) -> None:
        def go_on() -> None:
            self.flow.set(self.running, self.builder.true)
            rest()

        self.flow.branch(running, go_on, lambda: self.flow.set(self.running, self.builder.false))

    def _statement(self, statement: tree.Statement) -> None:
        self._statements += 1
        require_unconditional(statement.arms, self.frame, "this statement")
        if self.builder.made > MAX_VALUES or self._statements > MAX_STATEMENTS:
            limits = f"{MAX_STATEMENTS} statements or {MAX_VALUES} operations"
            raise Untranslatable(f"inlined and unrolled, the kernel is past the limit of {limits}")
        match statement:
            case tree.Assignment(pointer=False):
                self.assign(statement)
            case tree.OtherBlock("where"):
                self.where(statement)
            case tree.Call():
                self.subroutine(statement)
            case tree.Jump():
                self._jump(statement)
            case tree.If() | tree.SelectCase() | tree.Associate() | tree.BlockConstruct():
                self._construct(statement)
            case tree.Do():
                self.landing("exit", statement.label, True, partial(self._do, statement))
            case tree.DoConcurrent():
                self.concurrent(statement)
            case tree.DoWhile():
                self.landing("exit", statement.label, True, partial(self._do_while, statement))
            case tree.Other(keyword) | tree.OtherBlock(keyword):
                if keyword not in _HARMLESS:
                    raise Untranslatable(f"the {keyword} statement is not translated")
            case tree.Preprocessor():
                raise Untranslatable("cpp lines are not translated; use fypp's #:if or #:include")
            case _:
                raise Untranslatable("this statement is not translated")

    # Jumps

    def landing(self, keyword: str, label: str | None, is_loop: bool, run: Callable[[], None]) -> None:
        """Run code from which a jump may lead to its end."""
        flow, place, earlier = self.flow, len(self.targets), self._farthest_jump
        target = Target(keyword, label, is_loop, flow.variable(f"did_{keyword}", Type.BOOL))
        flow.set(target.taken, self.builder.false)
        self.targets.append(target)
        self._farthest_jump = math.inf
        run()
        self.targets.pop()
        if self._farthest_jump == place:
            flow.set(self.running, self.builder.true)
            self._farthest_jump = math.inf
        elif self._farthest_jump < place:
            flow.set(self.running, self.builder.apply("or", flow.get(self.running), flow.get(target.taken)))
        self._farthest_jump = min(self._farthest_jump, earlier)

    def _jump(self, jump: tree.Jump) -> None:
        for place, target in reversed(list(enumerate(self.targets))):
            is_named = target.label == jump.label if jump.label else target.is_loop
            if target.keyword == jump.keyword and (is_named or jump.keyword == "return"):
                self.flow.set(target.taken, self.builder.true)
                self.flow.set(self.running, self.builder.false)
                self._farthest_jump = min(self._farthest_jump, place)
                return
            if target.keyword in ("return", "parallel"):
                break
        raise Untranslatable(f"this {jump.keyword} leaves the parallel loop, or belongs to no construct")

    def run_procedure(self, procedure: tree.Procedure) -> None:
        self.landing("return", None, False, partial(self.run, procedure.body))

    # Choices

    def _construct(self, block: tree.If | tree.SelectCase | tree.Associate | tree.BlockConstruct) -> None:
        def run() -> None:
            if isinstance(block, tree.If):
                self._choose(
                    [(partial(self._condition, arm), arm) for arm in block.body if isinstance(arm, tree.Branch)]
                )
            elif isinstance(block, tree.SelectCase):
                selector = self.evaluate(block.selector)
                cases = sorted((c for c in block.body if isinstance(c, tree.Case)), key=lambda c: c.values is None)
                self._choose([(partial(self._matches, selector, case), case) for case in cases])
            else:
                self._scoped(block)

        if block.label:
            self.landing("exit", block.label, False, run)
        else:
            run()

    def _scoped(self, block: tree.Associate | tree.BlockConstruct) -> None:
        frame = Frame(self.frame.source, self.frame.source.scopes[block], self.frame)
        for name, selector in block.names if isinstance(block, tree.Associate) else ():
            frame.variables[name] = self.actual(selector)
        with self.at(block.position, frame):
            self.declare_all()
            self.run(block.body)

    def _choose(self, arms: Sequence[tuple[Callable[[], Value], tree.Block]]) -> None:
        for place, (test, arm) in enumerate(arms):
            with self.at(arm.position, text=arm.text):
                require_unconditional(arm.arms, self.frame, "this statement")
                condition = test()
            if condition is not self.builder.false:
                self.flow.branch(condition, partial(self.run, arm.body), partial(self._choose, arms[place + 1 :]))
                return

    def _condition(self, block: tree.Branch | tree.DoWhile) -> Value:
        return self.scalar(block.condition, "logical") if block.condition else self.builder.true

    def _matches(self, selector: Operand, case: tree.Case) -> Value:
        builder = self.builder
        if isinstance(selector, Array) or selector.type.is_real:
            raise Untranslatable("select case needs an integer or logical scalar")

        def test(operator: str, bound: tree.Expression | None) -> Value:
            if bound is None:
                return builder.true
            if selector.type is Type.BOOL:
                return elementals.binary(builder, ".eqv.", selector, self.scalar(bound, "logical"))
            return elementals.binary(builder, operator, selector, self.integer(bound))

        tests = [
            builder.apply("and", test(">=", v.lower), test("<=", v.upper))
            if isinstance(v, tree.Range)
            else test("==", v)
            for v in case.values or ()
        ]
        return reduce(partial(builder.apply, "or"), tests) if tests else builder.true

    # Loops

    def _trip(self, loop: tree.Block) -> Value:
        """Run the body once. Returns whether the loop is still running."""
        self.flow.set(self.running, self.builder.true)
        self.landing("cycle", loop.label, True, partial(self.run, loop.body))
        return self.flow.get(self.running)

    def _do(self, loop: tree.Do) -> None:
        first, step, trips = self.control(loop.control)
        _, put = self.assignable(tree.Name(loop.control.variable))

        def trip(number: Value) -> Value:
            put((), self.nth(first, step, number))
            running = self._trip(loop)
            self.flow.when(running, lambda: put((), self.nth(first, step, self.builder.plus(number, 1))))
            return running

        put((), first)
        is_around = self.flow.in_nest and loop in blocks_around_vector_loops(self.frame.source)
        if loop in self.vector_loops and not (trips.is_constant and trips.data <= _ALWAYS_UNROLLED):
            self.flow.repeat(trips, trip, is_vector=True)
        elif is_around and not (trips.is_constant and trips.data <= 1):  # unrolling would only copy the inner loops
            self.flow.repeat(trips, trip)
        else:
            self._counted(loop, trips, trip)

    def _counted(self, loop: object, trips: Value, trip: Callable[[Value], Value]) -> None:
        limit = MAX_UNROLLED if self.flow.in_nest else MAX_LOCAL_ELEMENTS
        if trips.is_constant and trips.data <= limit and loop not in self.decisions.rolled:
            self._unrolled(loop, trip, 0, trips.data)
        else:
            self.flow.repeat(trips, trip)

    def _unrolled(self, loop: object, trip: Callable[[Value], Value], start: int, trips: int) -> None:
        made, statements = self.builder.made, self._statements
        for number in range(start, trips):
            running = trip(self.builder.constant(number))
            if running is self.builder.false or number == trips - 1:
                return
            spent = max(
                (self.builder.made - made) / _UNROLLING_BUDGET, (self._statements - statements) / _STATEMENT_BUDGET
            )
            is_large = spent * trips > number - start + 1
            if self.flow.in_nest and trips > _ALWAYS_UNROLLED and (is_large or running is not self.builder.true):
                self.decisions.rolled.add(loop)
                raise StartAgain
            if running is not self.builder.true:
                self._if_running(running, partial(self._unrolled, loop, trip, number + 1, trips))
                return

    def concurrent(self, loop: tree.DoConcurrent) -> None:
        """In order, with the first index fastest."""
        controls = [self.control(control) for control in loop.controls]

        def from_outermost(numbers: tuple[Value, ...]) -> Value:
            level = len(controls) - len(numbers) - 1
            if level < 0:
                self.iteration(loop, [self.nth(a, step, n) for (a, step, _), n in zip(controls, numbers, strict=True)])
            else:
                self._counted((loop, level), controls[level][2], lambda number: from_outermost((number, *numbers)))
            return self.builder.true

        from_outermost(())

    def iteration(self, loop: tree.DoConcurrent, indices: Sequence[Value]) -> None:
        """No jump leads out of it."""
        with self.at(loop.position, self.index_frame(loop.controls, indices), loop.text):
            is_wanted = self.scalar(loop.mask, "logical") if loop.mask else self.builder.true
            own = {name: self._own_copy(name, how) for name, how in loop.locality if how in ("local", "local_init")}
            with self.at(loop.position, self.inner_frame({**own})):
                body = partial(self.landing, "cycle", loop.label, True, partial(self.run, loop.body))
                self.flow.when(is_wanted, partial(self.landing, "parallel", None, False, body))

    def _own_copy(self, name: str, how: str) -> Data:
        found = self.names.find(name, self.frame)
        if not isinstance(found, Declared):
            raise Untranslatable(f"'{name}' is not a declared variable")
        outer = self.variable(found)
        own = self.local(found.symbol, Component(outer.type, self.arrays.lowers(outer), outer.extents))
        records.initialise(self.arrays, own)
        if how == "local_init":
            for path, leaf in own.leaves.items():
                records.fill(self.arrays, leaf, outer.leaves[path])
        return own

    def _do_while(self, loop: tree.DoWhile) -> None:
        def trip() -> Value:
            again = self.flow.variable("again", Type.BOOL)
            self.flow.set(again, self.builder.false)
            self.flow.when(self._trip(loop), lambda: self.flow.set(again, self._condition(loop)))
            return self.flow.get(again)

        self.flow.loop(self._condition(loop), trip)
