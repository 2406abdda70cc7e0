"""From a kernel's name to its text and plan."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from directrix.emitters.translator import lanes
from directrix.emitters.translator.arrays import Decisions, StartAgain
from directrix.emitters.translator.ir import Nest, Type, cost, operands, walk
from directrix.emitters.translator.kernels import NEST_KINDS, KernelRunner, require_known
from directrix.emitters.translator.names import FindModule, Frame, Names, Source
from directrix.emitters.translator.plan import Plan, Stage, Target
from directrix.emitters.translator.pressure import shorten_lives
from directrix.emitters.translator.pruning import prune
from directrix.emitters.translator.scheduling import interleave
from directrix.emitters.translator.shells import Shell
from directrix.emitters.translator.writer import Writer
from directrix.grammar.directive import Kind
from directrix.grammar.errors import DirectrixError, suggestion
from directrix.grammar.fortran import tree

_PYTHON_FRAMES = 6000  # inlined calls and nested blocks each take a dozen


def _procedures(source: Source) -> dict[str, tuple[tree.Module, tree.Procedure]]:
    modules = source.modules.values()
    return {each.name: (module, each) for module in modules for each in module.body if isinstance(each, tree.Procedure)}


def _is_kernel(source: Source, procedure: tree.Procedure) -> bool:
    """In a function or a device routine, `do concurrent` is a loop like any other."""
    statements = list(tree.walk(procedure.body))
    kinds = {source.directives[each].kind for each in statements if each in source.directives}
    has_concurrent = procedure.kind == "subroutine" and any(isinstance(each, tree.DoConcurrent) for each in statements)
    return bool(kinds & NEST_KINDS) or (has_concurrent and Kind.ROUTINE not in kinds)


def kernel_names(source: Source) -> list[str]:
    """The module procedures that hold a parallel loop."""
    return [name for name, (_, each) in _procedures(source).items() if _is_kernel(source, each)]


def _find(source: Source, name: str) -> tuple[tree.Module, tree.Procedure]:
    known = kernel_names(source)
    if name not in known:
        hint = suggestion(name, known) or f"; its kernels are: {', '.join(known) or 'none'}"
        message = f"the file has no module procedure '{name}' with a parallel loop{hint}"
        raise DirectrixError(message, source.file.position._replace(line=0))
    return _procedures(source)[name]


@contextmanager
def _room_to_recurse(source: Source) -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _PYTHON_FRAMES))
    try:
        yield
    except RecursionError:
        raise DirectrixError("the kernel nests too deeply to translate", source.file.position) from None
    finally:
        sys.setrecursionlimit(limit)


def translate(source: Source, name: str, find_module: FindModule, target: Target) -> Plan:
    (module, procedure), decisions = _find(source, name), Decisions()
    with _room_to_recurse(source):
        while True:
            names = Names(find_module)
            frame = Frame(source, source.scopes[procedure], names.module(source, module.name))
            runner = KernelRunner(names, frame, decisions, target.checked)
            with suppress(StartAgain), runner.at(procedure.position):
                arguments = runner.take_arguments(procedure)
                runner.declare_all()
                runner.run_procedure(procedure)
                text, stages = _stages(runner, name, target)
                results, sites = runner.results(arguments), tuple(runner.sites)
                return Plan(
                    module.name, name, procedure.position, arguments, target.dialect, text, stages, results, sites
                )


def _stages(runner: KernelRunner, name: str, target: Target) -> tuple[str, tuple[Stage, ...]]:
    written = []
    for number, nest in enumerate(runner.nests):
        nest.setup = list(runner.builder.block)
        prune(nest)
        contributions = [reduction.contribution for reduction in nest.reductions]
        require_known([value for step in walk(nest.setup + nest.body) for value in operands(step)] + contributions)
        written.append(_stage(runner, nest, number, f"{name}_kernel{number + 1 if number else ''}", target))
    return "\n".join(text for _, text in written), tuple(stage for stage, _ in written)


def _stage(runner: KernelRunner, nest: Nest, number: int, entry: str, target: Target) -> tuple[Stage, str]:
    first = lanes.fastest_axis(nest)
    order = [first, *(axis for axis in range(len(nest.counters)) if axis != first)]
    slopes = lanes.best_lanes(nest, first) if target.tiled and target.lanes > 1 else None
    if slopes:
        interleave(nest)
    elif not target.tiled:
        shorten_lives(nest)
    writer = Writer(nest, target.dialect, target.lanes if slopes else 1, slopes or lanes.Slopes(nest))
    shell = Shell(nest, order, writer, target.tiled)
    counts = [nest.counts[axis] for axis in order] + [runner.builder.constant(1, Type.LONG)] * 2
    stage = Stage(
        entry=entry,
        lanes=shell.lanes,
        inner_lanes=target.lanes if slopes and slopes.loops else 1,
        cost=cost(nest.body),
        arrays=tuple(memory.name for memory in shell.arrays),
        inputs=tuple(shell.inputs),
        counts=runner.formulas(counts),
        reductions=tuple((("reduced", r.name, number), r.op, r.contribution.type) for r in nest.reductions),
        is_checked=shell.is_checked,
    )
    return stage, shell.text(entry)
