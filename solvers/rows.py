"""A stage in one pass over memory, for a CPU; the kernel is in `kernels/rows.fpp`."""

from itertools import pairwise, product
from math import prod

import numpy as np

from directrix.runtime.base import Argument, DeviceArray, Switch
from directrix.solvers.boxes import Box
from directrix.solvers.case.keys import AXIS_NAMES
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Triple
from directrix.solvers.models.base import Stage

_BUFFER_ELEMENTS = 28_000  # of the largest buffer; all of them then fit in a second-level cache
_ROW_ROOMS = (136, 72, 40, 24)  # odd numbers of cache lines, so that rows do not compete for one set
_FEWEST_ROWS, _MOST_ROWS = 4, 32
_TILES_PER_THREAD = 2
_LEAST_TILE_CELLS = 2048  # that are worth waking another thread for


def tile_limits(values: int) -> tuple[int, int] | None:
    """The room in a row's buffer and the rows in a plane, for so many values to a face; None if they are too many."""
    for room in _ROW_ROOMS:
        rows = _BUFFER_ELEMENTS // (room * values) - 4
        if rows >= _FEWEST_ROWS:
            return room, min(rows, _MOST_ROWS)
    return None


def _even_ends(cells: range, parts: int, multiple: int) -> list[int]:
    """Where each part starts, and where the last one stops."""
    lengths = (-(-len(cells) * part // (parts * multiple)) * multiple for part in range(parts + 1))
    return sorted({cells.start + min(length, len(cells)) for length in lengths})


def cut_into_tiles(box: Box, most: Triple, lanes: int, threads: int) -> list[tuple[int, ...]]:
    """Of about equal size, each as its lowest and then its highest indices."""
    cells = list(map(len, box))
    parts = [-(-count // limit) for count, limit in zip(cells, most, strict=True)]
    wanted = min(_TILES_PER_THREAD * threads, prod(cells) // _LEAST_TILE_CELLS) if threads > 1 else 1
    while prod(parts) < wanted:
        # Every cut along y or z costs two more rows, and one along x part of a vector.
        parts[int(np.argmax(np.divide(cells, parts) / (4 * lanes, 1, 1)))] += 1
    ends = list(map(_even_ends, box, parts, (lanes, 1, 1)))
    return [(x[0], y[0], z[0], x[1] - 1, y[1] - 1, z[1] - 1) for z, y, x in product(*map(pairwise, reversed(ends)))]


class Rows:
    """With `stores_rates` it leaves the transport in `rhs`, and otherwise it advances `state`."""

    def __init__(self, flow: Flow, limits: tuple[int, int], stores_rates: bool) -> None:
        self._flow, self.stores_rates = flow, stores_rates
        (room, rows), backend, cells = limits, flow.backend, flow.block.shape
        self._switches: dict[str, Switch] = {
            **flow.switches,
            "ROW_ROOM": room,
            "TILE_ROWS": rows,
            "STORES_RATES": stores_rates,
            "HAS_GIVEN_FACES": bool(flow.given_faces),
        }
        self._tiles: dict[tuple[Box, ...], DeviceArray] = {}
        self._largest_tile = (room - 8, rows if flow.grid.num_dims == 3 else cells[1], cells[2])
        nothing = backend.allocate((1, 1, 1, 1))
        given = [flow.given_faces.get(axis) for axis in range(3)]
        ends = [
            (count, sweep["open_low"], sweep["open_high"], *(faces.depths if faces else (0, 0)))
            for count, sweep, faces in zip(cells, flow.sweeps, given, strict=False)
        ]
        self._arguments: dict[str, Argument] = {
            "rhs": flow.rhs if stores_rates else backend.allocate((1, 1, 1, 1)),
            "ends": flow.upload(np.array(ends, np.int32).T),
            **{
                f"given_{name}": faces.array if faces else nothing
                for name, faces in zip(AXIS_NAMES, given, strict=True)
            },
        }

    def run(self, stage: Stage, *boxes: Box) -> None:
        flow = self._flow
        if boxes not in self._tiles:
            sharing = min(flow.backend.lanes, 8), flow.backend.threads
            tiles = [tile for box in boxes for tile in cut_into_tiles(box, self._largest_tile, *sharing)]
            self._tiles[boxes] = flow.upload(np.array(tiles, np.int32).T)
        weights: dict[str, Argument] = {"own": stage.own, "earlier": stage.earlier, "dt": stage.now.dt}
        flow.launch("rows.advance_rows", self._switches, tiles=self._tiles[boxes], **self._arguments, **weights)
