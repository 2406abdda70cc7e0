"""Runs a kernel procedure: its arguments, its parallel loop nests and its atomic updates."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

from directrix.emitters.translator import records
from directrix.emitters.translator.arithmetic import Formulas, identity
from directrix.emitters.translator.arrays import (
    MAX_UNROLLED,
    Array,
    Component,
    Data,
    Decisions,
    Path,
    Shaped,
    read_only,
)
from directrix.emitters.translator.elementals import cast
from directrix.emitters.translator.flow import Changes, Untranslatable
from directrix.emitters.translator.ir import Block, Memory, Nest, Reduction, Store, Type, Value, walk, with_sources
from directrix.emitters.translator.names import Declared, Frame, Names, require_unconditional
from directrix.emitters.translator.plan import Argument
from directrix.emitters.translator.statements import Runner
from directrix.emitters.translator.vector_loops import is_vector_loop
from directrix.grammar.constructs import Construct
from directrix.grammar.directive import Directive, Kind, base_name
from directrix.grammar.errors import DirectrixError
from directrix.grammar.fortran import tree
from directrix.grammar.fortran.lexical import names_in_text
from directrix.grammar.fortran.scopes import Symbol

NEST_KINDS = frozenset((Kind.PARALLEL_LOOP, Kind.KERNELS_LOOP, Kind.FORK_LOOP))
_WITHOUT_EFFECT = frozenset((Kind.LOOP, Kind.ROUTINE, Kind.DECLARE, Kind.HINT, Kind.CACHE, Kind.WAIT, Kind.DATA))
_REDUCTIONS = {"+": "add", "*": "mul", "max": "max", "min": "min", ".and.": "and", ".or.": "or", ".neqv.": "xor"}
_REDUCTIONS |= {"iand": "and", "ior": "or", "ieor": "xor"}
_ATOMIC_OPERATORS = {"+": "add", "-": "sub", "*": "mul"}
_MAX_NESTS = 64

Control = tuple[Value, Value, Value]  # a loop's first value, step and number of trips


class Clauses(NamedTuple):
    """What a parallel loop says of its variables."""

    reduced: Mapping[str, str]  # the operation for each
    private: frozenset[str] = frozenset()
    firstprivate: frozenset[str] = frozenset()


def require_known(values: Iterable[Value]) -> None:
    for value in values:
        if value.op == "lost":
            name, position = value.data
            message = f"'{name}' is changed in this parallel loop and read after it; list it as a reduction or private"
            raise DirectrixError(message, position)


def _stored(block: Block, space: str) -> set[Memory]:
    return {step.memory for step in walk(block) if isinstance(step, Store) and step.memory.space == space}


def _reduced(operators: Iterable[tuple[str, str]]) -> dict[str, str]:
    reduced = {}
    for name, operator in operators:
        if operator not in _REDUCTIONS:
            raise Untranslatable(f"a reduction by {operator} is not translated")
        reduced[name] = _REDUCTIONS[operator]
    return reduced


def _require_rectangular(controls: Sequence[tree.LoopControl]) -> None:
    variables = {tree.Name(control.variable) for control in controls}
    for control in controls:
        if variables & set(tree.subexpressions(*tree.present(control.start, control.stop, control.step))):
            raise Untranslatable(f"the bounds of '{control.variable}' depend on a loop that is collapsed with it")


class KernelRunner(Runner):
    def __init__(self, names: Names, frame: Frame, decisions: Decisions, checked: bool) -> None:
        super().__init__(names, frame, decisions, checked)
        self.nests: list[Nest] = []
        self._dummies: dict[str, list[Argument]] = {}
        self._scalars: dict[str, Array] = {}
        self._trusts_inner_loops = False

    # Arguments

    def take_arguments(self, procedure: tree.Procedure) -> tuple[Argument, ...]:
        if procedure.kind != "subroutine":
            raise Untranslatable(f"the kernel '{procedure.name}' must be a subroutine")
        symbols = [self.frame.scope.symbols[name] for name in procedure.arguments]
        self.frame.binders = {symbol.name: partial(self._argument, symbol) for symbol in symbols}
        for symbol in symbols:
            self.variable(Declared(symbol, self.frame))
        return tuple(dummy for name in procedure.arguments for dummy in self._dummies[name])

    def _argument(self, symbol: Symbol) -> Data:
        """Each leaf of a derived type is an argument of its own, named by its path."""
        builder, name, type_ = self.builder, symbol.name, self.type_of(symbol)
        if refused := symbol.attributes & {"optional", "allocatable", "pointer"}:
            raise Untranslatable(f"a kernel's argument cannot be {min(refused)}, as '{name}' is")
        intent = "in" if "value" in symbol.attributes else symbol.intent or "inout"
        lowers, declared = self.declared_bounds(symbol)
        extents = tuple(extent for extent in declared if extent)
        if len(extents) not in (0, len(declared)):
            raise Untranslatable(f"give '{name}' an assumed or an explicit shape, not an assumed size")
        is_assumed = len(extents) < len(declared)
        if is_assumed:
            path, _, first = next(records.leaves_of(Component(type_, (), ())), ((), None, Component(type_, (), ())))
            dimensions = range(len(first.extents), len(first.extents) + len(declared))
            extents = tuple(builder.input(("extent", "%".join((name, *path)), n), Type.LONG) for n in dimensions)
        dummies = self._dummies[name] = []
        declared_type = type_

        def leaf(path: Path, type_: Type, bounds: Component) -> Array:
            full = "%".join((name, *path))
            shape = () if is_assumed and not path else bounds.extents
            ranks = (len(extents), *records.ranks_along(declared_type, path))
            formulas = Formulas.of(bounds.lowers), Formulas.of(shape)
            dummies.append(Argument(full, type_, ranks, intent, "target" in symbol.attributes, *formulas))
            if not bounds.extents:
                given = None if intent == "out" else builder.input(("scalar", full, 0), type_)
                return self._scalars.setdefault(full, self.arrays.scalar(name, type_, given))
            strides = [builder.input(("stride", full, n), Type.LONG) for n in range(len(bounds.extents))]
            strides[0] = builder.constant(1, Type.LONG)
            return self.arrays.stored(Memory(full, type_, "global"), bounds.extents, strides, intent != "in")

        data = records.assemble(Component(type_, lowers, extents), leaf)
        if intent == "out":
            records.initialise(self.arrays, data)
        return read_only(data) if symbol.intent == "in" else data

    def results(self, arguments: Sequence[Argument]) -> Formulas:
        names = [each.name for each in arguments if each.name in self._scalars and each.intent != "in"]
        return self.formulas([self._scalars[name].get(()) for name in names])

    @staticmethod
    def formulas(values: Sequence[Value]) -> Formulas:
        require_known(with_sources(values))
        return Formulas.of(values)

    def _scalar(self, name: str) -> Array:
        variable, _ = self.assignable(tree.Name(name))
        if variable.rank:
            raise Untranslatable(f"'{name}' is an array; reductions are translated for scalars only")
        return variable

    # Directives

    def directed(self, statements: Sequence[tree.Statement], place: int) -> int:
        statement = statements[place]
        construct = self.frame.source.program.constructs.of[statement]
        directive = construct.written
        if self._trusts_inner_loops and is_vector_loop(construct):
            self._mark_vector_loop(directive, self._code(statements[place + 1 :])[:1])
        if directive.end or directive.kind in _WITHOUT_EFFECT:
            return 1
        with self.at(statement.position):
            if directive.kind not in NEST_KINDS and directive.kind is not Kind.ATOMIC:
                raise Untranslatable(f"{directive.title} is not translated: a kernel is made of parallel loop nests")
            governed = next(iter(self._code(statements[place + 1 :])), None)
            if directive.kind is Kind.ATOMIC:
                self._atomic(directive, governed)
            else:
                self._nest(construct, governed)
        assert governed
        return statements.index(governed) - place + 1

    def _mark_vector_loop(self, directive: Directive, loop: Sequence[tree.Statement]) -> None:
        """Unless it has a private array that is kept in memory, which its lanes would share."""
        own = self._storage(*map(base_name, directive.items("private")))
        if not any(isinstance(storage, Memory) for storage in own):
            self.vector_loops.update(loop)

    def _code(self, statements: Sequence[tree.Statement]) -> list[tree.Statement]:
        directives = self.frame.source.directives
        return [each for each in statements if each not in directives]

    def _collapsed(self, directive: Directive, first: tree.Statement | None) -> list[tree.Do]:
        count = directive.value("collapse") or "1"
        if not count.isdigit():
            raise Untranslatable("a translated parallel loop has a literal collapse")
        loops: list[tree.Do] = []
        inner = [first]
        while len(loops) < max(int(count), 1):
            if len(inner) != 1 or not isinstance(inner[0], tree.Do):
                raise Untranslatable(f"{directive.title} needs {count} counted do loops, with nothing between them")
            require_unconditional(inner[0].arms, self.frame, "this loop")
            loops.append(inner[0])
            inner = [*self._code(inner[0].body)]
        _require_rectangular([loop.control for loop in loops])
        return loops

    def _nest(self, construct: Construct, first: tree.Statement | None) -> None:
        directive = construct.written
        clauses = Clauses(
            _reduced((base_name(item), c.modifiers[-1]) for c in directive.named("reduction") for item in c.items),
            frozenset(map(base_name, directive.items("private"))),
            frozenset(map(base_name, directive.items("firstprivate"))),
        )
        if directive.has("seq", "lastprivate", "if"):
            raise Untranslatable("a translated parallel loop has no seq, if or lastprivate")
        self._require_no_result_in_a_local(construct)
        is_asserted = directive.has("independent") or (
            directive.kind is not Kind.KERNELS_LOOP and not directive.has("auto")
        )
        if first and not is_asserted and self._may_carry_a_dependence(construct):
            once = self.builder.constant(1, Type.LONG)
            in_order = partial(self.landing, "parallel", None, False, partial(self.run, [first]))
            self._parallel([(once, once, once)], lambda _: in_order(), clauses)
            return
        if isinstance(first, tree.DoConcurrent):
            self._concurrent_nest(first, clauses)
            return
        loops = self._collapsed(directive, first)[::-1]
        controls = []
        for loop in loops:
            with self.at(loop.position, text=loop.text):
                controls.append(self.control(loop.control))

        def cell(indices: Sequence[Value]) -> None:
            for loop, index in zip(loops, indices, strict=True):
                self._set(loop.control.variable, index)
            body = partial(self.landing, "cycle", loops[0].label, True, partial(self.run, loops[0].body))
            self.landing("parallel", None, False, body)

        self._trusts_inner_loops = directive.kind is not Kind.KERNELS_LOOP
        self._parallel(controls, cell, clauses)
        self._trusts_inner_loops = False

    def _may_carry_a_dependence(self, construct: Construct) -> bool:
        from directrix.analysis.dependence import dependence_of_nest

        return dependence_of_nest(self.frame.source.dataflow, construct).answer.is_possible

    def _require_no_result_in_a_local(self, construct: Construct) -> None:
        """Each cell has its own copy of the procedure's locals, so none can bring a result out of the nest."""
        unit, listed = construct.unit, construct.directive.items("private", "firstprivate", "reduction")
        locals_ = unit.symbols.keys() - unit.arguments - set(map(base_name, listed))
        words = {word for each in tree.walk(construct.body) for word in names_in_text(each.text)}
        if not any(
            unit.symbols[name].bounds and "parameter" not in unit.symbols[name].attributes for name in locals_ & words
        ):
            return  # a scalar's value is followed as it is translated
        dataflow = self.frame.source.dataflow
        flow = dataflow.of_body(construct)
        for variable in (each for each in flow.variables if each.owner is unit and each.name in locals_):
            if variable.symbol and variable.symbol.bounds and flow.writes(variable).is_yes:
                later = dataflow.is_needed_after(construct, variable)
                if later.is_yes:
                    message = f"the local '{variable.name}' is set in this parallel loop and {later.reason}"
                    raise Untranslatable(f"{message}; make it an argument")

    def concurrent(self, loop: tree.DoConcurrent) -> None:
        if self.flow.in_nest or self._is_for_the_host(loop):
            super().concurrent(loop)
        else:
            self._concurrent_nest(loop, Clauses({}))

    def _is_for_the_host(self, loop: tree.DoConcurrent) -> bool:
        """Whether it is short and touches no array argument, as one that fills a small table."""
        with self.flow.nest(), self.arrays.recording() as accesses:
            if Shaped(extents=tuple(self.control(control)[2] for control in loop.controls)).size > MAX_UNROLLED:
                return False
            super().concurrent(loop)
        return not any(isinstance(storage, Memory) and storage.space == "global" for storage, _ in accesses)

    def _concurrent_nest(self, loop: tree.DoConcurrent, clauses: Clauses) -> None:
        require_unconditional(loop.arms, self.frame, "this loop")
        _require_rectangular(loop.controls)
        reduced = _reduced((name, how) for name, how in loop.locality if how not in ("local", "local_init", "shared"))
        controls = [self.control(control) for control in loop.controls]
        self._parallel(
            controls, partial(self.iteration, loop), clauses._replace(reduced={**clauses.reduced, **reduced})
        )

    def _parallel(self, controls: Sequence[Control], cell: Callable[[Sequence[Value]], None], clauses: Clauses) -> None:
        """`controls` start with the innermost loop's, and `cell` runs the body for their indices."""
        builder = self.builder
        if self.flow.in_nest:
            raise Untranslatable("this parallel loop is inside another; use GPU_LOOP or collapse")
        if len(self.nests) == _MAX_NESTS:
            raise Untranslatable(f"once its loops are unrolled, the kernel is past the limit of {_MAX_NESTS} nests")
        reached = reduce(partial(builder.apply, "and"), self.flow.conditions, builder.true)
        zero = builder.constant(0, Type.LONG)
        counts = [builder.select(reached, builder.apply("max", trips, zero), zero) for _, _, trips in controls]
        counters = [builder.fresh("counter", Type.LONG, axis) for axis in range(len(controls))]
        with self.flow.nest() as (region, changes):
            for name, op in clauses.reduced.items():
                self._set(name, builder.constant(identity(op, self._scalar(name).type), self._scalar(name).type))
            cell([self.nth(start, step, counter) for (start, step, _), counter in zip(controls, counters, strict=True)])
            reductions = [Reduction(name, op, self._scalar(name).get(())) for name, op in clauses.reduced.items()]
        self._require_independent(clauses, changes)
        self._lose_shared(clauses, changes, region.block)
        for each in reductions:
            total = builder.input(("reduced", each.name, len(self.nests)), each.contribution.type)
            self._set(each.name, builder.apply(each.op, self._scalar(each.name).get(()), total))
        self.nests.append(Nest(counters, counts, region.block, reductions, self.position))

    def _set(self, name: str, value: Value) -> None:
        self.assignable(tree.Name(name))[1]((), value)

    def _storage(self, *names: str) -> set[object]:
        """Where the variables of these names are kept, which a procedure may know by other names."""
        found = [self.names.find(name, self.frame) for name in names]
        known = [each.frame.variables.get(each.symbol.name) for each in found if isinstance(each, Declared)]
        return {leaf.storage for data in known if data for leaf in data.leaves.values()}

    def _require_independent(self, clauses: Clauses, changes: Changes) -> None:
        """What one cell sets must not reach another, or the caller, except through a reduction."""
        excused = self._storage(*clauses.reduced, *clauses.firstprivate)
        returned = {scalar.storage for scalar in self._scalars.values()} - self._storage(*clauses.private)
        for cell in changes:
            if cell[0] not in excused and (cell in self.flow.read_from_outside or cell[0] in returned):
                raise Untranslatable(
                    f"cells both read and change the same '{cell[0].name}'; list it as a reduction or firstprivate"
                )

    def _lose_shared(self, clauses: Clauses, changes: Changes, body: Block) -> None:
        """No value leaves a cell, so later code, and a later nest, must not depend on one that a cell set."""
        own = self._storage(*clauses.reduced, *clauses.private, *clauses.firstprivate) | {self.running}
        for variable, element in changes:
            if variable not in own:
                lost = self.builder.fresh("lost", variable.type, (variable.name, self.position), fixed=True)
                self.flow.set(variable, lost, element)
        loaded = {step.data[0] for step in walk(body) if isinstance(step, Value) and step.op == "load"}
        for earlier in self.nests:
            for memory in (loaded - _stored(body, "private")) & _stored(earlier.body, "private"):
                require_known([self.builder.fresh("lost", memory.type, (memory.name, earlier.position))])

    def _atomic(self, directive: Directive, statement: tree.Statement | None) -> None:
        if directive.has("capture") or not isinstance(statement, tree.Assignment):
            raise Untranslatable("an atomic read, write or update of one assignment is translated; capture is not")
        with self.at(statement.position, text=statement.text):
            require_unconditional(statement.arms, self.frame, "this statement")
            target, _ = self.assignable(statement.target)
            if directive.has("read", "write") or not target.is_global:
                self.run([statement])
                return
            op, operand = self._atomic_update(statement)
            if target.rank or (target.type.is_integer and not operand.type.is_integer):
                raise Untranslatable("an atomic update needs one element, and an integer one needs an integer operand")
            if target.type.kind < 4:
                raise Untranslatable("an atomic update needs an element of 4 or 8 bytes")
            element = target.get(())
            offset = element.args[0], element.args[1]
            self.builder.store(element.data[0], offset, cast(self.builder, operand, target.type), op)

    def _atomic_update(self, assignment: tree.Assignment) -> tuple[str, Value]:
        target = assignment.target
        match assignment.value:
            case tree.Binary(operator, left, right) if operator in _ATOMIC_OPERATORS and target in (left, right):
                if left == target or operator != "-":
                    return _ATOMIC_OPERATORS[operator], self.scalar(right if left == target else left, "numeric")
            case tree.Apply(tree.Name("max" | "min" | "iand" | "ior" | "ieor" as name), (a, b)) if target in (a, b):
                return _REDUCTIONS[name], self.scalar(b if a == target else a, "numeric")
        raise Untranslatable("write an atomic update as x = x + (e), or with -, *, max, min, iand, ior or ieor")
