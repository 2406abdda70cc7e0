"""What every back end offers: load, allocate, put, get, launch."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from directrix.grammar.errors import DirectrixError, Position
from directrix.runtime.signatures import Signature

Switch = bool | int | str


@dataclass(eq=False)
class DeviceArray:
    """A contiguous array in Fortran order that stays on the device between launches."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    storage: Any  # private to the back end that allocated it
    serial: int = field(default_factory=count().__next__)  # unlike `id`, never used again


class Span(NamedTuple):
    """Where an array's elements lie, without gaps, for a library such as MPI to read or write in place."""

    address: int
    size: int  # in bytes
    is_on_device: bool  # the host cannot read it, so the library must know the GPU


Description = tuple[str, str, int, bool, int]
Argument = DeviceArray | bool | int | float | complex


@dataclass(frozen=True)
class Kernel:
    """A module procedure with parallel loop nests, and the fypp variables to expand its source with."""

    source: Path
    name: str
    switches: tuple[tuple[str, Switch], ...] = ()
    include_dirs: tuple[Path, ...] = ()  # for `#:include`, and for used modules that are not beside the source


class Contents(NamedTuple):
    """What a back end can reach in a file and the modules that it uses."""

    procedures: list[str]
    variables: list[str]  # as `module::name`. Launching one as a kernel sets it.
    is_fragile: bool  # a call may end the process, for want of an allocation or at a `stop`


class KernelFault(DirectrixError):
    """A kernel that was built went wrong: it crashed, hung, left its arrays or made a NaN."""


def out_of_bounds(kernel: str, position: Position, array: str, dimension: int, index: int, bounds: str) -> KernelFault:
    message = f"kernel '{kernel}': index {index} in dimension {dimension} of '{array}' is outside its bounds ({bounds})"
    return KernelFault(message, position)


class Backend(ABC):
    name: str
    device: str
    threads: int
    is_gpu: bool = False
    lanes: int = 1  # of the vectors that the back end itself writes

    @abstractmethod
    def load(self, kernel: Kernel) -> None:
        """Build the kernel, or find it in the cache. `launch` does this on first use."""

    @abstractmethod
    def contents(self, file: Kernel) -> Contents:
        """The kernel's name does not matter. Nothing is built."""

    @abstractmethod
    def signature(self, kernel: Kernel) -> Signature:
        """Loads the kernel."""

    @abstractmethod
    def lower_bounds(self, kernel: Kernel, arguments: Mapping[str, Argument]) -> dict[str, tuple[int, ...]]:
        """Of each array, as the kernel would see them in that launch."""

    def value_of(self, variable: Kernel) -> dict[str, NDArray[Any]]:
        """The host's copy of each allocated leaf of one of the `contents`' variables."""
        raise DirectrixError(f"the {self.name} back end has no module variables")

    def unallocated(self, kernel: Kernel) -> list[str]:
        """The module variables that the kernel names, and that are not allocated or associated now."""
        return []

    @abstractmethod
    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> DeviceArray:
        """A zero-filled array, freed when its last reference goes."""

    @abstractmethod
    def put(self, array: DeviceArray, values: NDArray[Any]) -> None:
        """Copy host values of the same shape, in any memory order, to the device."""

    @abstractmethod
    def get(self, array: DeviceArray) -> NDArray[Any]:
        """A host copy, taken after all earlier launches have ended."""

    def borrow(self, array: DeviceArray) -> NDArray[Any]:
        """As `get`, but perhaps with no copy: it is for reading only, and holds until the array is next written."""
        return self.get(array)

    def span(self, array: DeviceArray) -> Span | None:
        """Waits for earlier launches. None if only `get` and `put` can reach the array.

        It holds while the array lives. Later launches that leave the array alone may run while it is being sent.
        """
        return None

    @abstractmethod
    def launch(self, kernel: Kernel, arguments: Mapping[str, Argument]) -> dict[str, float]:
        """Run the kernel on arguments keyed by dummy name; returns its reduced scalars by name.

        Keys that the kernel has no dummy for are ignored. A kernel without reductions may still be running on return.
        """

    @abstractmethod
    def finish(self) -> None:
        """Wait for all launches."""

    @abstractmethod
    def bytes_held(self) -> int:
        """The peak size of the live arrays, on host and device together."""

    @property
    def description(self) -> Description:
        return self.name, self.device, self.threads, self.is_gpu, self.lanes

    @description.setter
    def description(self, described: Description) -> None:
        self.name, self.device, self.threads, self.is_gpu, self.lanes = described

    @property
    def is_alive(self) -> bool:
        """False once its process has ended."""
        return True

    def close(self) -> None:
        """End any process that the back end started."""


class Ledger:
    """Counts the bytes of live arrays."""

    def __init__(self) -> None:
        self._live = self.peak = 0

    def hold(self, array: DeviceArray, size: int, release: Callable[[], object] = lambda: None) -> None:
        def let_go() -> None:
            self._live -= size
            release()

        self._live += size
        self.peak = max(self.peak, self._live)
        weakref.finalize(array, let_go).atexit = False
