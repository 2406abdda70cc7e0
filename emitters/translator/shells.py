"""The kernel function around a nest's body: tiles and lanes for a CPU, a thread per cell for a GPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from directrix.emitters.translator.arithmetic import identity
from directrix.emitters.translator.dialects import GROUP_LIMIT
from directrix.emitters.translator.ir import Input, Memory, Nest, Reduction, Store, Type, Value, operands, walk
from directrix.emitters.translator.spelling import COMPUTED, c_name, input_name, literal
from directrix.emitters.translator.writer import Writer

AXES = "xyz"


class Shell:
    """`order` lists the nest's axes, fastest first. The third and any later ones share z."""

    def __init__(self, nest: Nest, order: list[int], writer: Writer, tiled: bool) -> None:
        self.nest, self.order, self.tiled = nest, order, tiled
        self.writer, self.dialect = writer, writer.dialect
        self.lanes = writer.spelling.lanes if writer.mask else 1
        self._steps = list(walk(nest.setup + nest.body))
        self._stores = [step for step in self._steps if isinstance(step, Store)]
        self._values = [step for step in self._steps if isinstance(step, Value)]
        loaded = [value.data[0] for value in self._values if value.op == "load"]
        self._memories: list[Memory] = list(dict.fromkeys(loaded + [store.memory for store in self._stores]))
        self.arrays = [memory for memory in self._memories if memory.space == "global"]
        self.is_checked = any(value.op == "checked" for value in self._values)
        read = [value for step in self._steps for value in operands(step)]
        read += [reduction.contribution for reduction in nest.reductions] + self._folded_counts
        self.inputs: list[tuple[Input, Type]] = sorted({(v.data, v.type) for v in read if v.op == "input"})

    @property
    def _folded_counts(self) -> list[Value]:
        return [self.nest.counts[axis] for axis in self.order[2:-1]]

    def text(self, entry: str) -> str:
        writer, dialect, parameters = self.writer, self.dialect, self._parameters()
        for memory in self._memories:
            if memory.space == "global":
                writer.declare(memory)
        if not self.tiled:
            with self._function(f"{dialect.kernel} {entry}", parameters):
                self._work(self._cells)
            return "\n".join(writer.lines) + "\n"
        for memory in self._memories:
            if memory.space == "constant":
                writer.declare(memory)
        # PoCL makes three copies of a kernel, but only one of a function that it calls.
        share = "const long first_tile, const long tile_step"
        with self._function(f"static __attribute__((noinline)) void {entry}_tiles", [share, *parameters]):
            self._work(self._tiles)
        with self._function(f"\n{dialect.kernel} {entry}", parameters):
            names = [parameter.split()[-1].lstrip("*") for line in parameters for parameter in line.split(",")]
            writer.line(f"{entry}_tiles({dialect.thread}, {dialect.threads}, {', '.join(names)});")
        return "\n".join(writer.lines) + "\n"

    def _function(self, head: str, parameters: list[str]) -> AbstractContextManager[None]:
        self.writer.line(f"{head}(", ",\n".join(f"    {line}" for line in parameters))
        return self.writer.braces(")")

    def _work(self, loops: Callable[[], None]) -> None:
        writer = self.writer
        writer.line(*(f"{c_name(memory.name)} += {c_name(memory.name)}start;" for memory in self.arrays))
        for memory in self._memories:
            if memory.space == "private" or (memory.space == "constant" and not self.tiled):
                writer.declare(memory)
        writer.block(self.nest.setup)
        loops()

    def _parameters(self) -> list[str]:
        written = {store.memory for store in self._stores}
        space, lines = self.dialect.global_space, []
        for memory in self.arrays:
            element = f"{space}{'' if memory in written else 'const '}{self.writer.spelling.stored(memory.type)}"
            name = c_name(memory.name)
            lines.append(f"{element} *{self.dialect.restrict} {name}, const long {name}start")
        lines += [f"const {COMPUTED[type_]} {input_name(what)}" for what, type_ in self.inputs]
        lines.append(", ".join(f"const long count_{axis}" for axis in AXES))
        lines.append(", ".join(f"const long tile_{axis}" for axis in AXES) if self.tiled else "const long first_cell")
        lines += [f"{space}{COMPUTED[r.contribution.type]} *{r.name}_parts" for r in self.nest.reductions]
        if self.is_checked:
            lines.append(f"{space}long *fault")
        return lines

    def _tiles(self) -> None:
        writer = self.writer
        writer.line(*(f"const long tiles_{a} = (count_{a} + tile_{a} - 1) / tile_{a};" for a in AXES))
        tiles = "tile < tiles_x * tiles_y * tiles_z"
        with writer.braces(f"for (long tile = first_tile; {tiles}; tile += tile_step)"):
            for a, place in zip(
                AXES, ("tile % tiles_x", "tile / tiles_x % tiles_y", "tile / tiles_x / tiles_y"), strict=True
            ):
                writer.line(f"const long first_{a} = {place} * tile_{a};")
                writer.line(
                    f"const long end_{a} = first_{a} + tile_{a} < count_{a} ? first_{a} + tile_{a} : count_{a};"
                )
            self._start_reductions()
            writer.line(*(f"for (long {a} = first_{a}; {a} < end_{a}; {a} = HIDDEN({a} + 1))" for a in "zy"))
            writer.line("#pragma unroll 1")
            with writer.braces(f"for (long x = first_x; x < end_x; x = HIDDEN(x + {self.lanes}))"):
                if self.lanes > 1:
                    writer.line("const bool full = x + LANES <= end_x;", "const longs active = LANE < end_x - x;")
                self._body()
            for reduction in self.nest.reductions:
                parts = self.writer.spelling.parts(_total(reduction)) if self.lanes > 1 else [_total(reduction)]
                writer.line(*(f"{reduction.name}_parts[tile * {self.lanes} + {n}] = {p};" for n, p in enumerate(parts)))

    def _cells(self) -> None:
        writer = self.writer
        self._start_reductions()
        cells = "cell_number < count_x * count_y * count_z"
        first, step = self.dialect.thread, self.dialect.threads
        writer.line(f"long cell_number = first_cell + {first};")
        # In a loop a compiler keeps every offset of a stencil in registers, so only a reduction has one.
        with writer.braces(f"for (; {cells}; cell_number += {step})" if self.nest.reductions else f"if ({cells})"):
            writer.line("const long row = cell_number / count_x, x = cell_number - row * count_x;")
            writer.line("const long z = row / count_y, y = row - z * count_y;")
            self._body()
        for reduction in self.nest.reductions:
            self._reduce_group(reduction)

    def _body(self) -> None:
        writer, nest = self.writer, self.nest
        places = ["x", "y"]
        rest = "z"
        for count in self._folded_counts:
            places.append(f"({rest} % {writer.text(count)})")
            rest = f"({rest} / {writer.text(count)})"
        writer.texts.update(
            (nest.counters[axis], place) for axis, place in zip(self.order, [*places, rest], strict=False)
        )
        writer.block(nest.body)
        for reduction in nest.reductions:
            wide, type_ = self.lanes > 1, reduction.contribution.type
            total = _total(reduction)
            combined = self._combined(reduction, total, writer.text(reduction.contribution, wide))
            writer.line(
                f"{total} = {writer.spelling.choice('active', combined, total, type_, True) if wide else combined};"
            )

    def _start_reductions(self) -> None:
        spelling = self.writer.spelling
        for reduction in self.nest.reductions:
            type_, wide = reduction.contribution.type, self.lanes > 1
            start = literal(identity(reduction.op, type_), type_)
            start = spelling.spread(start, type_) if wide else start
            self.writer.line(f"{spelling.type(type_, wide)} {_total(reduction)} = {start};")

    def _combined(self, reduction: Reduction, total: str, part: str) -> str:
        type_, spelling = reduction.contribution.type, self.writer.spelling
        combined = spelling.operation(reduction.op, [total, part], type_, self.lanes > 1)
        if type_.is_real and reduction.op in ("max", "min"):
            return f"({total} != {total} ? {total} : {combined})"  # a NaN stays, so that the caller sees it
        return combined

    def _reduce_group(self, reduction: Reduction) -> None:
        writer, dialect, shared = self.writer, self.dialect, f"{reduction.name}_shared"
        mine = f"{shared}[{dialect.member}]"
        writer.line(f"{dialect.group_space}{COMPUTED[reduction.contribution.type]} {shared}[{GROUP_LIMIT}];")
        writer.line(f"{mine} = {_total(reduction)};")
        with writer.braces(f"for (size_t reach = {dialect.members} / 2; reach > 0; reach /= 2)"):
            combined = self._combined(reduction, mine, f"{shared}[{dialect.member} + reach]")
            writer.line(f"{dialect.barrier};", f"if ({dialect.member} < reach) {mine} = {combined};")
        writer.line(f"if ({dialect.member} == 0) {reduction.name}_parts[{dialect.group}] = {mine};")


def _total(reduction: Reduction) -> str:
    return f"{reduction.name}_total"
