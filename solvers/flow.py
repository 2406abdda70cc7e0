"""One rank's fields on the device, and the launching of kernels on them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from directrix.runtime.base import Argument, Backend, DeviceArray, Kernel, Switch
from directrix.solvers.grid import Block, Grid, Reals, Triple
from directrix.solvers.kernel_files import switches_read
from directrix.solvers.layout import Layout
from directrix.solvers.ranks import Ranks

KERNELS = Path(__file__).with_name("kernels")
_NO_FAULT = float(2**62)


@dataclass(frozen=True)
class Storage:
    """How many values a cell holds in each array, besides those of `Layout`."""

    halo: int
    num_prim: int
    num_fluxes: int

    def shapes(self, cells: Triple, num_dims: int, num_vars: int) -> dict[str, tuple[int, ...]]:
        def grown(extra: int) -> list[int]:
            return [count + extra * (axis < num_dims) for axis, count in enumerate(cells)]

        interior = dict.fromkeys(("state", "start", "rhs"), (*cells, num_vars))
        return interior | {"prim": (*grown(2 * self.halo), self.num_prim), "flux": (*grown(1), self.num_fluxes)}


class GivenFaces(NamedTuple):
    """The fluxes that the boundaries of one axis set: `depths` faces at its start and at its end, with none between."""

    array: DeviceArray
    depths: tuple[int, int]


class Flow:
    """Whatever is in `shared` goes to every kernel that has a dummy argument of that name.

    `sweeps` holds, for each axis, the further arguments of a kernel that reconstructs along it. `rhs` and `flux` take
    no memory until they are first asked for, and are shared from then on.
    """

    def __init__(
        self,
        backend: Backend,
        ranks: Ranks,
        grid: Grid,
        block: Block,
        layout: Layout,
        storage: Storage,
        switches: Mapping[str, Switch],
        constants: Reals,
    ) -> None:
        self.backend, self.ranks, self.grid, self.block = backend, ranks, grid, block
        self.layout, self.storage, self.switches = layout, storage, switches
        self.sweeps: list[dict[str, Argument]] = []
        self.after_launch: Callable[[Kernel], None] | None = None
        self.launches = 0
        self._kernels: dict[str, Kernel] = {}
        self.given_faces: dict[int, GivenFaces] = {}  # by axis
        self.shapes = storage.shapes(block.shape, grid.num_dims, layout.num_vars)
        self.shared: dict[str, Argument] = dict(zip(("nx", "ny", "nz"), block.shape, strict=True))
        self.state, self.start, self.prim = map(self._field, ("state", "start", "prim"))
        for axis, name in enumerate(("dx", "dy", "dz")):
            self.shared[name] = self.upload(self.with_halo(axis, grid.axes[axis].padded_widths(self.halo_on(axis))))
        self.constants = self.shared["constants"] = self.upload(constants)
        self.shared["radius"] = self.upload(self.with_halo(1, grid.axes[1].padded_centres(self.halo_on(1))))

    def _field(self, name: str) -> DeviceArray:
        field = self.shared[name] = self.backend.allocate(self.shapes[name])
        return field

    @cached_property
    def rhs(self) -> DeviceArray:
        return self._field("rhs")

    @cached_property
    def flux(self) -> DeviceArray:
        return self._field("flux")

    @property
    def works_in_rows(self) -> bool:
        """Whether inner vector loops are fast here: on a CPU, where the back end writes the vectors itself."""
        return self.backend.lanes > 1

    def halo_on(self, axis: int) -> int:
        return self.storage.halo if axis < self.grid.num_dims else 0

    def touches(self, axis: int, side: int) -> bool:
        """Whether the block lies at that end of the whole axis."""
        return self.block.first[axis] + side * self.block.shape[axis] == side * self.grid.shape[axis]

    def with_halo(self, axis: int, padded: Reals) -> Reals:
        """This block's part, halo included, of values along a whole axis and its halo."""
        first = self.block.first[axis]
        return padded[first : first + self.block.shape[axis] + 2 * self.halo_on(axis)]

    def upload(self, values: NDArray[Any]) -> DeviceArray:
        array = self.backend.allocate(values.shape, values.dtype)
        self.backend.put(array, values)
        return array

    def launch(
        self, kernel_name: str, switches: Mapping[str, Switch] | None = None, /, **arguments: Argument
    ) -> dict[str, float]:
        """Runs `module.procedure` from the kernels folder. In kernels, axes and cells count from 1.

        A kernel that is built with other `switches` than the case's must get the same ones at every launch.
        """
        kernel = self._kernels.get(kernel_name)
        if kernel is None:
            module, procedure = kernel_name.split(".")
            kernel = Kernel(
                KERNELS / f"{module}.fpp", procedure, switches_read(KERNELS, module, switches or self.switches)
            )
            self._kernels[kernel_name] = kernel
        reduced = self.backend.launch(kernel, self.shared | arguments)
        self.launches += 1
        if self.after_launch:
            self.after_launch(kernel)
        return reduced

    def total(self, kernel_name: str, reduced: str, /, **arguments: Argument) -> float:
        """A kernel's sum, over all ranks."""
        return sum(self.ranks.all_gather(self.launch(kernel_name, **arguments, **{reduced: 0.0})[reduced]))

    def update_primitives(self, checks: bool = False) -> int | None:
        """Sets `prim` from `state` inside the block. With `checks`, numbers the first cell without fluid, x fastest."""
        number = self.launch("conversion.to_primitive", checks=checks, first_fault=_NO_FAULT)["first_fault"]
        return None if number == _NO_FAULT else int(number)

    def conserved(self) -> Reals:
        return self.backend.get(self.state)

    @property
    def interior(self) -> tuple[slice, ...]:
        """The block's own cells in a field that has a halo."""
        return tuple(slice(self.halo_on(axis), self.halo_on(axis) + self.block.shape[axis]) for axis in range(3))

    def inside(self, field: DeviceArray) -> Reals:
        """A host copy of a field that has a halo, without it."""
        return self.backend.get(field)[self.interior]

    def with_empty_halo(self, values: Reals) -> Reals:
        return np.pad(values, [(self.halo_on(axis),) * 2 for axis in range(4)])

    def primitives(self) -> Reals:
        self.update_primitives()
        return self.inside(self.prim)[..., : self.layout.num_vars]

    def sound_speeds(self) -> Reals:
        self.update_primitives()
        speeds = self.backend.allocate(self.block.shape)
        self.launch("time_step.store_sound_speed", speeds=speeds)
        return self.backend.get(speeds)

    def copy(self, source: DeviceArray, copy: DeviceArray, count: int, from_base: int = 0, to_base: int = 0) -> None:
        """Copies entries between two fields of one extent."""
        self.launch(
            "runge_kutta.copy_entries", source=source, copy=copy, count=count, from_base=from_base, to_base=to_base
        )
