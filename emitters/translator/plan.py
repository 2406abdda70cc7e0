"""What a launcher needs to know about a kernel, with no reference to the trees that it came from."""

from dataclasses import dataclass

from directrix.emitters.translator.arithmetic import Formulas
from directrix.emitters.translator.dialects import OPENCL, Dialect, preamble
from directrix.emitters.translator.ir import Input, Site, Type
from directrix.grammar.errors import Position

LANE_COUNTS = (1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Argument:
    """A dummy argument, or one leaf of one of a derived type, named by its path."""

    name: str
    type: Type
    ranks: tuple[int, ...]  # of each name on the path
    intent: str  # in, out or inout
    is_target: bool  # so Fortran lets it be the same array as another
    lower_bounds: Formulas
    explicit_shape: Formulas  # empty for an assumed shape


@dataclass(frozen=True)
class Target:
    """A CPU works through tiles of cells, some lanes at a time. Any other device takes a thread per cell."""

    tiled: bool = False
    lanes: int = 1
    checked: bool = False
    dialect: Dialect = OPENCL


@dataclass(frozen=True)
class Stage:
    """One parallel loop nest. The function `entry` takes, in this order:

    - for each of `arrays`, a buffer and the number of elements before the array's first;
    - each of `inputs`, as a 64-bit integer, a double or a float;
    - the trips along three axes (`counts`, with those past the second multiplied), and then the sizes of a tile, or
      else the number of the first thread's cell;
    - a buffer for each reduction, which gets `lanes` partial results per tile, or one per group of threads;
    - if it `is_checked`, five zeroed 64-bit integers for a fault: a flag, the site, the index and its bounds.
    """

    entry: str
    lanes: int  # the nest's own cells that run at once
    inner_lanes: int  # the same for the trips of its vector loops
    cost: int  # of one cell, in additions
    arrays: tuple[str, ...]
    inputs: tuple[tuple[Input, Type], ...]
    counts: Formulas
    reductions: tuple[tuple[Input, str, Type], ...]  # the input that later formulas know it as, operation, type
    is_checked: bool


@dataclass(frozen=True)
class Plan:
    """A procedure's nests, to be launched in order. `text` holds their functions."""

    module: str
    name: str
    position: Position
    arguments: tuple[Argument, ...]
    dialect: Dialect
    text: str
    stages: tuple[Stage, ...]
    results: Formulas  # the last values of the scalar arguments that are not intent(in)
    sites: tuple[Site, ...]

    @property
    def lanes(self) -> int:
        return max((max(stage.lanes, stage.inner_lanes) for stage in self.stages), default=1)

    @property
    def program(self) -> str:
        return f"{preamble(self.dialect, self.lanes)}\n{self.text}"
