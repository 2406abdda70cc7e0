"""The slabs that a block swaps with its two neighbours on one axis."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from directrix.runtime.base import Argument, DeviceArray, Span
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Reals

Arguments = dict[str, Argument]


class Border(NamedTuple):
    """The boxes are given as `move_parcel` takes them."""

    side: int
    neighbour: int
    sent: Arguments
    received: Arguments


class Parcels:
    def __init__(self, flow: Flow, shape: tuple[int, ...], borders: Sequence[Border]) -> None:
        self._flow, self._borders = flow, borders
        self._outgoing, self._incoming = ([flow.backend.allocate(shape) for _ in borders] for _ in range(2))

    def swap(self, meanwhile: Callable[[], None]) -> None:
        """`meanwhile` may launch kernels that need neither halo. They run while the messages travel."""
        flow, borders = self._flow, self._borders
        for border, parcel in zip(borders, self._outgoing, strict=True):
            flow.launch("boundaries.move_parcel", parcel=parcel, outward=True, **border.sent)
        outgoing = [self._in_place(parcel) or flow.backend.get(parcel) for parcel in self._outgoing]
        incoming = [self._in_place(parcel) or np.empty(parcel.shape, order="F") for parcel in self._incoming]
        # Both neighbours may be one rank, so a message bears the side that it leaves by.
        wait = flow.ranks.start_messages(
            [(border.neighbour, border.side, values) for border, values in zip(borders, outgoing, strict=True)],
            [(border.neighbour, 1 - border.side, room) for border, room in zip(borders, incoming, strict=True)],
        )
        meanwhile()
        wait()
        for border, parcel, values in zip(borders, self._incoming, incoming, strict=True):
            self._unpack(border, parcel, values)

    def _in_place(self, parcel: DeviceArray) -> Span | None:
        span = self._flow.backend.span(parcel)
        return span if span and (self._flow.ranks.reaches_gpus or not span.is_on_device) else None

    def _unpack(self, border: Border, parcel: DeviceArray, values: Span | Reals) -> None:
        if not isinstance(values, Span):
            self._flow.backend.put(parcel, values)
        self._flow.launch("boundaries.move_parcel", parcel=parcel, outward=False, **border.received)
