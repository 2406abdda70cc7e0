"""The slabs that a block swaps with its two neighbours on one axis."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from directrix.runtime.base import Argument, DeviceArray, Span
from directrix.solvers.flow import Flow
from directrix.solvers.ranks import Message

Arguments = dict[str, Argument]


class Shift(NamedTuple):
    """In one direction. The boxes are given as `move_parcel` takes them, and a missing rank is a boundary."""

    sent: Arguments
    to: int | None
    received: Arguments
    source: int | None


class Parcels:
    def __init__(self, flow: Flow, shape: tuple[int, ...], shifts: Sequence[Shift]) -> None:
        self._flow = flow
        self._shifts = [(shift, flow.backend.allocate(shape), flow.backend.allocate(shape)) for shift in shifts]

    def swap(self, meanwhile: Callable[[], None]) -> None:
        """`meanwhile` may launch kernels that need neither halo. They run while the messages travel."""
        flow = self._flow
        for shift, outgoing, _ in self._shifts:
            if shift.to is not None:
                flow.launch("boundaries.move_parcel", parcel=outgoing, outward=True, **shift.sent)
        messages = [self._message(*each) for each in self._shifts]
        wait = flow.ranks.start_messages(messages)
        meanwhile()
        wait()
        for (shift, _, incoming), message in zip(self._shifts, messages, strict=True):
            if shift.source is not None:
                if not isinstance(message.room, Span):
                    flow.backend.put(incoming, message.room)
                flow.launch("boundaries.move_parcel", parcel=incoming, outward=False, **shift.received)

    def _message(self, shift: Shift, outgoing: DeviceArray, incoming: DeviceArray) -> Message:
        """In the back end's own memory where the ranks can reach it, and else in copies on the host."""
        backend = self._flow.backend
        sent, room = backend.span(outgoing), backend.span(incoming)
        if sent and room and self._flow.ranks.can_reach(sent):
            return Message(sent, shift.to, room, shift.source)
        copy = np.empty(outgoing.shape, order="F") if shift.to is None else backend.get(outgoing)
        return Message(copy, shift.to, np.empty_like(copy), shift.source)
