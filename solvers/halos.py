"""Filling the halo of a field, from boundaries and from neighbouring ranks."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from directrix.runtime.base import DeviceArray
from directrix.solvers.boundary_patches import BoundaryPatch, read_boundary_patches
from directrix.solvers.boxes import bounds_of
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import AXIS_NAMES, Key
from directrix.solvers.flow import Flow
from directrix.solvers.grid import SIDE_NAMES, Boundary, Reals
from directrix.solvers.parcels import Arguments, Parcels, Shift

KEYS = tuple(
    Key(f"bc_{{x}}%v{side[0]}{component}", float, f"{axis} velocity of the wall at the axis's {where}", 0.0)
    for side, where in (("beg", "start"), ("end", "end"))
    for component, axis in enumerate(AXIS_NAMES, 1)
)


class Halos:
    """Each axis covers the halos of the axes before it, so that edges and corners are filled too.

    By default they are the halos of the primitive variables. One other `entry` of a field counts as a scalar.
    A Dirichlet boundary copies the edge cell until it is given values to hold.
    """

    def __init__(self, case: Case, flow: Flow, field: DeviceArray | None = None, entry: int | None = None) -> None:
        self._case, self._flow = case, flow
        self._field: Arguments = {"field": field or flow.prim, "base": entry or 0}
        self._field |= {name: 1 - flow.halo_on(axis) for axis, name in enumerate(("i0", "j0", "k0"))}
        self._count = flow.layout.num_filled if entry is None else 1
        self._patches = read_boundary_patches(case, flow.grid)
        self.held: dict[str, Reals] = {}  # for each side that holds values, those of all its cells
        axes = range(flow.grid.num_dims)
        self._fills = [self._launches(axis) for axis in axes]
        self._parcels = {axis: self._parcels_on(axis) for axis in axes if flow.block.neighbours[axis] != (None, None)}

    def fill(self, meanwhile: Sequence[Callable[[], None]] = ()) -> None:
        """Each piece of work in `meanwhile` runs during the swap along one axis, when the boundaries' halos are set."""
        work, is_early = list(meanwhile), bool(meanwhile)
        if is_early:
            for axis in range(len(self._fills)):
                self._fill_boundaries(axis)
        for axis in range(len(self._fills)):
            if axis in self._parcels:
                self._parcels[axis].swap(work.pop(0) if work else lambda: None)
            if not is_early or axis > min(self._parcels):  # their corners have changed
                self._fill_boundaries(axis)

    def _fill_boundaries(self, axis: int) -> None:
        for kernel, arguments in self._fills[axis]:
            self._flow.launch(kernel, **arguments)

    @property
    def held_sides(self) -> dict[str, tuple[int, int]]:
        sides = {(patch.axis, patch.side) for patch in self._patches if patch.kind == Boundary.DIRICHLET}
        return {_held_name(*side): side for side in sorted(sides)}

    def hold(self, earlier: Mapping[str, Reals]) -> None:
        """Fixes the Dirichlet boundaries at the `earlier` values of `held`, or else at their edge cells' in `prim`."""
        flow = self._flow
        inside = flow.inside(flow.prim)[..., : self._count]
        for name, (axis, side) in self.held_sides.items():
            edge = None
            if flow.touches(axis, side):
                edge = inside.take([-side], axis)
            whole = np.empty([1 if d == axis else count for d, count in enumerate((*flow.grid.shape, self._count))])
            for cells, values in flow.ranks.all_gather((flow.block.cells, edge)):
                if values is not None:
                    whole[(*cells[:axis], slice(1), *cells[axis + 1 :])] = values
            self.held[name] = earlier.get(name, whole)
        self._fills = [self._launches(axis) for axis in range(flow.grid.num_dims)]

    def _slab(self, axis: int, first: int) -> list[range]:
        """The cells of a halo-thick slab that starts at `first` on the axis."""
        margins = [self._flow.halo_on(other) * (other < axis) for other in range(3)]
        box = [
            range(1 - margin, count + margin + 1) for margin, count in zip(margins, self._flow.block.shape, strict=True)
        ]
        box[axis] = range(first, first + self._flow.storage.halo)
        return box

    def _bounds(self, axis: int, first: int) -> Arguments:
        return {**self._field, **bounds_of(self._slab(axis, first))}

    def _launches(self, axis: int) -> list[tuple[str, Arguments]]:
        flow, launches = self._flow, []
        for side, kind in enumerate(flow.grid.axes[axis].boundaries):
            if flow.block.neighbours[axis][side] is None:
                launches.append(
                    ("boundaries.fill_across_x" if axis else "boundaries.fill_along_x", self._fill(axis, side, kind))
                )
            if flow.touches(axis, side):
                patches = (patch for patch in self._patches if (patch.axis, patch.side) == (axis, side))
                launches += [("boundaries.fill_patch", self._fill_patch(patch)) for patch in patches]
        return launches

    def _fill(self, axis: int, side: int, kind: Boundary) -> Arguments:
        flow, count = self._flow, self._flow.block.shape[axis]
        mirror = 2 * count + 1 if side else 1
        image = (mirror, -1)
        sources = {Boundary.PERIODIC: (-count if side else count, 1), Boundary.MIRROR: image, Boundary.AXIS: image}
        origin, stride = sources.get(kind, (count if side else 1, 0))
        return self._bounds(axis, count + 1 if side else 1 - flow.storage.halo) | {
            "axis": axis + 1,
            "origin": origin,
            "stride": stride,
            "mirror": mirror,
            "half_turn": flow.block.shape[2] // 2 if kind == Boundary.AXIS else 0,
            "rule": flow.upload(self._rule(axis, side, kind).T),
        }

    def _rule(self, axis: int, side: int, kind: Boundary) -> Reals:
        """For each entry: its sign, whether a wall stops it, and that wall's velocity."""
        layout, rule = self._flow.layout, np.tile([1.0, 0.0, 0.0], (self._count, 1))
        if self._count == 1:
            return rule
        first = layout.velocities.start
        odd = (entry for entry, variable in enumerate(layout.variables) if axis in variable.odd_along)
        reversed_by = {Boundary.AXIS: [first + 1, first + 2], Boundary.MIRROR: [first + axis, *odd]}
        rule[reversed_by.get(kind, []), 0] = -1
        stopped_by = {Boundary.SLIP_WALL: [axis], Boundary.NO_SLIP_WALL: list(range(layout.num_vels))}
        for component in stopped_by.get(kind, []):
            rule[first + component, 1:] = 1, self._case.real(f"bc_{AXIS_NAMES[axis]}%v{'be'[side]}{component + 1}")
        return rule

    def _fill_patch(self, patch: BoundaryPatch) -> Arguments:
        flow, axis = self._flow, patch.axis
        places = []
        for other, cells in enumerate(self._slab(axis, 1)):
            place, count = np.array(cells) - 1 + flow.block.first[other], flow.grid.shape[other]
            wraps = flow.grid.axes[other].boundaries[0] == Boundary.PERIODIC
            places.append(np.zeros(1, int) if other == axis else place % count if wraps else place.clip(0, count - 1))
        part = np.ix_(*places)
        held = self.held.get(_held_name(axis, patch.side)) if patch.kind == Boundary.DIRICHLET else None
        return self._fill(axis, patch.side, patch.kind) | {
            "covers": flow.upload(patch.covers[part].astype(np.int32)),
            "held": flow.upload(np.zeros((1, 1, 1, 1)) if held is None else held[part]),
            "holds": held is not None,
        }

    def _parcels_on(self, axis: int) -> Parcels:
        flow = self._flow
        count, halo = flow.block.shape[axis], flow.storage.halo
        low, high = flow.block.neighbours[axis]
        down = Shift(self._bounds(axis, 1), low, self._bounds(axis, count + 1), high)
        up = Shift(self._bounds(axis, count - halo + 1), high, self._bounds(axis, 1 - halo), low)
        return Parcels(flow, (*map(len, self._slab(axis, 1)), self._count), [down, up])


def _held_name(axis: int, side: int) -> str:
    return f"held_{AXIS_NAMES[axis]}_{SIDE_NAMES[side]}"
