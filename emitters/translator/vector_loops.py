"""Inner loops that are marked `vector`. On a CPU they can take the lanes, while the nest's iterations stay scalar."""

from functools import lru_cache

from directrix.emitters.translator.ir import Loop, Nest, operands, walk
from directrix.emitters.translator.names import Source
from directrix.grammar.constructs import Construct
from directrix.grammar.directive import Kind
from directrix.grammar.fortran import tree


def is_vector_loop(construct: Construct) -> bool:
    directive = construct.written
    is_loop = directive.kind is Kind.LOOP and not directive.end
    return is_loop and directive.has("vector") and construct.may_be_independent


@lru_cache(maxsize=64)
def blocks_around_vector_loops(source: Source) -> frozenset[tree.Block]:
    """The procedures and loops that hold one, or call a subroutine of the same file that does."""
    leading = {statement for statement, each in source.program.constructs.of.items() if is_vector_loop(each)}
    if not leading:
        return frozenset()
    statements = list(tree.walk(source.file.body))
    blocks = [each for each in statements if isinstance(each, tree.Procedure | tree.Do)]
    while True:
        found = frozenset(block for block in blocks if not leading.isdisjoint(tree.walk(block.body)))
        names = [tree.Name(block.name) for block in found if isinstance(block, tree.Procedure)]
        calls = {each for each in statements if isinstance(each, tree.Call) and each.procedure in names}
        if calls <= leading:
            return found
        leading |= calls


def loops_for_lanes(nest: Nest) -> list[Loop]:
    """All its vector loops, or none if one of them can end early, hands a value from trip to trip, or holds another."""
    loops = [step for step in walk(nest.body) if isinstance(step, Loop) and step.trips]
    if not loops:
        return []
    read = {value for step in walk(nest.body) for value in operands(step)}
    read.update(reduction.contribution for reduction in nest.reductions)

    def only_counts(loop: Loop) -> bool:
        holds_another = any(isinstance(step, Loop) and step.trips for step in walk(loop.body))
        is_whole = loop.trips is not None and loop.trips.op != "undefined"
        return is_whole and len(loop.carried) == 1 and loop.carried[0].result not in read and not holds_another

    return loops if all(map(only_counts, loops)) else []
