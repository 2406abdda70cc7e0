"""The transport of one stage with every flux kept in memory: for a GPU, and wherever fluxes are read or redone."""

from collections.abc import Sequence

from directrix.solvers.boxes import Box, bounds_of, whole
from directrix.solvers.fallback import Fallback
from directrix.solvers.flow import Flow
from directrix.solvers.models.base import Model


def find_fluxes(flow: Flow, axis: int, box: Box) -> None:
    """Through the face after each of the box's cells, and the block's first face if the box starts there."""
    faces = [range(0, cells.stop) if each == axis and cells.start == 1 else cells for each, cells in enumerate(box)]
    flow.launch("face_flux.face_fluxes", flux=flow.flux, **flow.sweeps[axis], **bounds_of(faces))


def find_transport(flow: Flow, models: Sequence[Model], left: Sequence[Box], fallback: Fallback | None = None) -> None:
    """Sets `rhs`. Along x, only the fluxes of the boxes that are `left` are still to be found."""
    rhs = flow.rhs
    for axis in range(flow.grid.num_dims):
        for box in [whole(flow.block)] if axis else left:
            find_fluxes(flow, axis, box)
        if fallback:
            fallback.redo_faces(axis)
        for model in models:
            model.after_fluxes(flow, axis)
        flow.launch("divergence.add_divergence", rhs=rhs, axis=axis + 1)
