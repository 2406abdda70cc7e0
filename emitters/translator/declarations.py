"""Turns declarations into types, variables and constants."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from directrix.emitters.translator import records
from directrix.emitters.translator.arrays import Array, Arrays, Component, Data, Decisions, Derived, Path
from directrix.emitters.translator.builder import Builder
from directrix.emitters.translator.elementals import constant_integer, type_of_kind
from directrix.emitters.translator.flow import Flow, Untranslatable
from directrix.emitters.translator.ir import Type, Value
from directrix.emitters.translator.names import (
    Declared,
    Definition,
    Frame,
    Generic,
    Names,
    is_conditional,
    require_unconditional,
)
from directrix.emitters.translator.vector_loops import blocks_around_vector_loops
from directrix.grammar.errors import DirectrixError, Position
from directrix.grammar.fortran import tree
from directrix.grammar.fortran.scopes import Symbol

# Any other, such as save, common or pointer, gives a variable a life or a storage that a kernel does not have.
_PLAIN_ATTRIBUTES = frozenset(("dummy", "result", "target", "volatile", "asynchronous", "public", "private"))


def has_assumed_rank(symbol: Symbol) -> bool:
    return any(isinstance(bound, tree.OtherExpression) and bound.text == ".." for bound in symbol.bounds)


class Declarer(ABC):
    def __init__(self, names: Names, frame: Frame, decisions: Decisions) -> None:
        self.names, self.frame, self.decisions = names, frame, decisions
        self.builder = Builder()
        self.flow = Flow(self.builder)
        self.arrays = Arrays(self.flow, decisions)
        self.position = frame.scope.position
        self._declaring: set[object] = set()
        self._derived: dict[object, Derived] = {}

    @abstractmethod
    def value_of(self, expression: tree.Expression) -> Value | Data:
        """Of any type."""

    @abstractmethod
    def integer(self, expression: tree.Expression) -> Value:
        """A scalar."""

    @contextmanager
    def at(self, position: Position, frame: Frame | None = None, text: str = "") -> Iterator[None]:
        outer = self.position, self.frame
        self.position, self.frame = position, frame or self.frame
        try:
            yield
        except Untranslatable as error:
            raise DirectrixError(str(error), position, f"    {text}" if text else "") from None
        finally:
            self.position, self.frame = outer

    @contextmanager
    def _once(self, key: object, name: str) -> Iterator[None]:
        if key in self._declaring:
            raise Untranslatable(f"the declaration of '{name}' depends on itself")
        self._declaring.add(key)
        try:
            yield
        finally:
            self._declaring.remove(key)

    # Types

    def type_of(self, symbol: Symbol) -> Type | Derived:
        if symbol.type is None:
            raise Untranslatable(f"'{symbol.name}' needs a declared type")
        return self.type_named(symbol.type)

    def type_named(self, spec: tree.TypeSpec) -> Type | Derived:
        if spec.name == "double precision":
            return Type.DOUBLE
        if spec.name in ("type", "class"):
            return self._type_called(spec.derived or "*")
        if spec.name not in ("integer", "real", "logical"):
            raise Untranslatable(f"{spec.name} variables are not translated, only integer, real and logical ones")
        return type_of_kind(spec.name, self._kind(spec))

    def _kind(self, spec: tree.TypeSpec) -> int:
        return constant_integer(self.integer(spec.kind), "a kind") if spec.kind else 4

    def is_foreign(self, spec: tree.TypeSpec) -> bool:
        """Whether it is an intrinsic type that no translated value has."""
        if spec.name not in ("integer", "real", "logical"):
            return spec.name in ("complex", "double complex", "character")
        kind = self._kind(spec)
        return not any(type_.fortran.startswith(spec.name) and type_.kind == kind for type_ in Type)

    def _type_called(self, name: str) -> Derived:
        found = self.names.find(name, self.frame)
        while isinstance(found, Generic) and not found.type:
            found = self.names.find(name, found.outer)
        if not isinstance(found, Generic) or not found.type:
            raise Untranslatable(f"type({name}) is not defined in these modules")
        return self.derived(found.type)

    def derived(self, definition: Definition) -> Derived:
        scope = definition.scope
        if scope not in self._derived:
            with self._once(scope, scope.name), self.at(scope.position, definition.host):
                self._derived[scope] = self._define(definition)
        return self._derived[scope]

    def _define(self, definition: Definition) -> Derived:
        scope, type_ = definition.scope, Derived(definition.scope.name)
        block = definition.host.source.blocks[scope]
        require_unconditional(block.arms, self.frame, type_.fortran)
        for statement in block.body:
            is_binding = isinstance(statement, tree.Other) and statement.keyword in ("final", "generic")
            if is_binding and any(word in statement.text.lower() for word in ("final", "assignment")):
                raise Untranslatable(f"{type_.fortran} has a final or assignment procedure, which is not translated")
        if scope.extends:
            parent = self._type_called(scope.extends)
            type_ = Derived(scope.name, parent, dict(parent.components), dict(parent.defaults), dict(parent.refused))
        for name, symbol in scope.symbols.items():
            if is_conditional(symbol.arms, self.frame):
                type_.refused[name] = f"the component '{name}' depends on a cpp condition"
                continue
            if symbol.attributes - _PLAIN_ATTRIBUTES or (symbol.type and self.is_foreign(symbol.type)):
                type_.refused[name] = f"only scalars and fixed arrays are translated as components, and not '{name}'"
                continue
            with self.at(symbol.position):
                part = type_.components[name] = self._of_constant_shape(symbol, "the component")
                type_.defaults |= {(name, *path): list(each) for path, each in self._defaults(symbol, part).items()}
        return type_

    def _defaults(self, symbol: Symbol, part: Component) -> records.Elements:
        if symbol.value:
            return records.filling(self.arrays, self.value_of(symbol.value), part, symbol.name)
        inner = part.type.defaults if isinstance(part.type, Derived) else {}
        return {path: values * len(self.arrays.constant_indices(part.extents)) for path, values in inner.items()}

    # Variables

    def declared_bounds(self, symbol: Symbol) -> tuple[tuple[Value, ...], tuple[Value | None, ...]]:
        """Lower bounds and extents. An assumed extent is None."""
        lowers, extents = [], []
        if has_assumed_rank(symbol):
            raise Untranslatable(f"'{symbol.name}' has an assumed rank, which is not translated")
        for bound in symbol.bounds:
            lower, upper = (bound.lower, bound.upper) if isinstance(bound, tree.Range) else (None, bound)
            lowers.append(self.integer(lower) if lower else self.builder.constant(1))
            last = self.integer(upper) if upper and not isinstance(upper, tree.OtherExpression) else None
            extents.append(last and self.builder.sum([(1, last), (-1, lowers[-1])], 1, Type.LONG))
        return tuple(lowers), tuple(extents)

    def _of_constant_shape(self, symbol: Symbol, role: str) -> Component:
        type_, (lowers, declared) = self.type_of(symbol), self.declared_bounds(symbol)
        extents = tuple(self.builder.at_least_zero(extent) for extent in declared if extent and extent.is_constant)
        if len(extents) < len(declared):
            raise Untranslatable(f"{role} '{symbol.name}' needs a constant size")
        return Component(type_, lowers, extents)

    def declare_all(self) -> None:
        """On entry, so that a variable outlives the branch that first names it. Constants can wait until needed."""
        for symbol in self.frame.scope.symbols.values():
            can_wait = not symbol.attributes.isdisjoint(("parameter", "intrinsic")) or is_conditional(
                symbol.arms, self.frame
            )
            if symbol.name not in self.frame.variables and not can_wait:
                self.variable(Declared(symbol, self.frame))

    def variable(self, declared: Declared) -> Data:
        symbol, frame = declared
        if symbol.name not in frame.variables:
            if frame.scope.kind == "module" and "parameter" not in symbol.attributes:
                raise Untranslatable(f"'{symbol.name}' is a module variable; pass it to the kernel as an argument")
            require_unconditional(symbol.arms, frame, f"the declaration of '{symbol.name}'")
            with self._once(declared, symbol.name), self.at(symbol.position, frame):
                bind = frame.binders.get(symbol.name)
                frame.variables[symbol.name] = bind() if bind else self._declare(symbol)
        data = frame.variables[symbol.name]
        if data is None:
            raise Untranslatable(f"the optional argument '{symbol.name}' is used but absent")
        return data

    def _declare(self, symbol: Symbol) -> Data:
        if "parameter" in symbol.attributes:
            return self._parameter(symbol)
        if refused := symbol.attributes - _PLAIN_ATTRIBUTES:
            raise Untranslatable(f"'{symbol.name}' has the {min(refused)} attribute, which is not translated")
        if symbol.value:
            raise Untranslatable(f"the initial value makes '{symbol.name}' a saved variable; assign it in a statement")
        data = self.local(symbol, self._of_constant_shape(symbol, "the local array"))
        records.initialise(self.arrays, data)
        return data

    def local(self, symbol: Symbol, whole: Component) -> Data:
        source = self.frame.source
        serves_vector_loops = source.blocks.get(self.frame.scope) in blocks_around_vector_loops(source)

        def make(path: Path, type_: Type, leaf: Component) -> Array:
            if not leaf.extents:
                return self.arrays.scalar(symbol.name, type_)
            if not all(extent.is_constant for extent in leaf.extents):
                raise Untranslatable(f"the local array '{symbol.name}' needs a constant size")
            shape = tuple(max(extent.data, 0) for extent in leaf.extents)
            return self.arrays.local(symbol.name, type_, shape, (symbol, path), serves_vector_loops)

        return records.assemble(whole, make)

    def _parameter(self, symbol: Symbol) -> Data:
        if symbol.value is None:
            raise Untranslatable(f"the parameter '{symbol.name}' has no value")
        type_, (lowers, declared) = self.type_of(symbol), self.declared_bounds(symbol)
        value = self.value_of(symbol.value)
        given = () if isinstance(value, Value) else value.extents
        extents = tuple(extent or given[n] for n, extent in enumerate(declared) if extent or n < len(given))
        for extent in extents:
            constant_integer(extent, "a parameter's size")
        elements = records.filling(self.arrays, value, Component(type_, lowers, extents), symbol.name)
        if len(extents) < len(lowers) or not all(each.is_constant for leaf in elements.values() for each in leaf):
            raise Untranslatable(f"the value of '{symbol.name}' must be a constant of its declared shape")
        return replace(records.constant(self.arrays, type_, extents, elements), lowers=lowers)
