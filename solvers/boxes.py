"""Parts of a block: those that can be worked on while its halos travel, and the rest."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from directrix.solvers.grid import Block

Box = tuple[range, range, range]  # of cells, counted from 1


class Parts(NamedTuple):
    inner: list[Box]  # need nothing from another rank; one for each axis that has neighbours, or none
    outer: list[Box]


def _with(box: Box, axis: int, cells: range) -> Box:
    x, y, z = (cells if each == axis else box[each] for each in range(3))
    return x, y, z


def whole(block: Block) -> Box:
    x, y, z = (range(1, count + 1) for count in block.shape)
    return x, y, z


def bounds_of(box: Sequence[range]) -> dict[str, int]:
    """As kernels take them."""
    ends = zip("ijk", box, strict=True)
    return {f"{index}_{end}": cells[at] for index, cells in ends for end, at in (("low", 0), ("high", -1))}


def around_halos(block: Block, halo: int) -> Parts:
    """The inner parts stay `halo` cells away from each side that has a neighbour."""
    core, shell, uncut = whole(block), [], Parts([], [whole(block)])
    for axis in (2, 1, 0):  # in this order most of the shell has long rows
        cells, (low, high) = core[axis], (halo * (neighbour is not None) for neighbour in block.neighbours[axis])
        if len(cells) <= low + high:
            return uncut
        shell += [_with(core, axis, part) for part in (cells[:low], cells[len(cells) - high :]) if part]
        core = _with(core, axis, cells[low : len(cells) - high])
    swaps = sum(pair != (None, None) for pair in block.neighbours)
    if not swaps:
        return uncut
    axis = max((2, 1, 0), key=lambda axis: len(core[axis]) >= swaps)
    ends = [len(core[axis]) * number // swaps for number in range(swaps + 1)]
    return Parts([_with(core, axis, core[axis][first:end]) for first, end in pairwise(ends) if end > first], shell)
