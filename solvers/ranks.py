"""The processes that share a run: one alone, or the ranks of an MPI job."""

import ctypes
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from directrix.grammar.errors import DirectrixError
from directrix.runtime.base import Span
from directrix.solvers.grid import Reals

T = TypeVar("T")

# Set by Open MPI, by MPICH and its relatives, by srun and by Flux.
_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "FLUX_JOB_SIZE")
# HPE's PALS and launchers that speak PMIx tell a process its rank, but not how many there are.
_RANK_VARIABLES = ("PALS_RANKID", "PMIX_RANK", "PMI_RANK")
_GPU_QUERIES = ("MPIX_Query_cuda_support", "MPIX_Query_rocm_support", "MPIX_Query_hip_support")


class Message(NamedTuple):
    """One rank's part in a shift: it sends to one rank, and receives as much from another. Either may be missing."""

    outgoing: Reals | Span
    to: int | None
    room: Reals | Span
    source: int | None


class Ranks:
    """A process on its own."""

    rank = 0
    size = 1
    rank_on_node = 0
    size_on_node = 1

    def all_gather(self, value: T) -> list[T]:
        """Every rank's value, in order; it also waits for them all."""
        return [value]

    def gather(self, value: T) -> list[T]:
        """Every rank's value on rank 0, and nothing on the others."""
        return [value]

    def exchange(self, outgoing: Reals, to: int | None, source: int | None) -> Reals:
        """Sends an array to one rank while receiving one of the same shape from another."""
        return outgoing

    def can_reach(self, span: Span) -> bool:
        """Whether a message may lie there."""
        return False

    def start_messages(self, messages: Sequence[Message]) -> Callable[[], None]:
        """Returns what waits for them all. Until then their memory, which has no gaps, must be left alone."""

        def one_by_one() -> None:
            for outgoing, to, room, source in messages:
                assert not isinstance(outgoing, Span)
                assert not isinstance(room, Span)
                room[...] = self.exchange(outgoing, to, source)

        return one_by_one

    def abort(self, status: int) -> None:
        """Ends the other ranks, which would wait for this one for ever."""


class _MpiRanks(Ranks):
    def __init__(self, mpi: Any) -> None:
        self._mpi, self._world, self._nobody = mpi, mpi.COMM_WORLD, mpi.PROC_NULL
        self._reaches_gpus = reaches_gpus(mpi.get_vendor(), ctypes.CDLL(mpi.__file__))
        self.rank, self.size = self._world.rank, self._world.size
        node = self._world.Split_type(mpi.COMM_TYPE_SHARED)
        self.rank_on_node, self.size_on_node = node.rank, node.size

    def all_gather(self, value: T) -> list[T]:
        return list(self._world.allgather(value))

    def gather(self, value: T) -> list[T]:
        return list(self._world.gather(value) or [])

    def exchange(self, outgoing: Reals, to: int | None, source: int | None) -> Reals:
        outgoing = np.asfortranarray(outgoing)
        incoming = np.empty_like(outgoing)
        to, source = (self._nobody if rank is None else rank for rank in (to, source))
        self._world.Sendrecv(outgoing, to, recvbuf=incoming, source=source)
        return incoming

    def can_reach(self, span: Span) -> bool:
        return self._reaches_gpus or not span.is_on_device

    def start_messages(self, messages: Sequence[Message]) -> Callable[[], None]:
        requests = []
        for tag, (outgoing, to, room, source) in enumerate(messages):  # both neighbours may be one rank
            if source is not None:
                requests.append(self._world.Irecv(self._doubles(room), source, tag))
            if to is not None:
                requests.append(self._world.Isend(self._doubles(outgoing), to, tag))
        return partial(self._mpi.Request.Waitall, requests)

    def _doubles(self, memory: Reals | Span) -> tuple[Any, Any]:
        is_span = isinstance(memory, Span)
        return self._mpi.buffer.fromaddress(*memory[:2]) if is_span else memory, self._mpi.DOUBLE

    def abort(self, status: int) -> None:
        self._world.Abort(status)


def reaches_gpus(vendor: tuple[str, tuple[int, ...]], library: object) -> bool:
    """Only on the word of the user or of the library, since a wrong yes ends in a crash."""
    if (chosen := os.environ.get("DIRECTRIX_GPU_AWARE_MPI")) is not None:
        return chosen == "1"
    if vendor[0] == "Open MPI":
        if vendor[1] < (5,):  # its answer may be how it was built, and not how it is set up
            return False
    elif "MPICH_GPU_SUPPORT_ENABLED" in os.environ:  # HPE Cray's switch
        return os.environ["MPICH_GPU_SUPPORT_ENABLED"] == "1"
    return any(getattr(library, name)() == 1 for name in _GPU_QUERIES if hasattr(library, name))


def launched_ranks() -> Ranks:
    """MPI is loaded only where a launcher may have started more than one of us."""
    sizes = {os.environ[name] for name in _SIZE_VARIABLES if name in os.environ}
    own = {os.environ[name] for name in _RANK_VARIABLES if name in os.environ}
    is_job = bool(sizes - {"1"} or own - {"0"})
    if not is_job and (sizes or not own):
        return Ranks()
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        if not is_job:  # if there are other ranks, they know it and say so
            return Ranks()
        raise DirectrixError(f"many ranks need mpi4py and an MPI library: install the 'mpi' extra ({error})") from None
    if MPI.COMM_WORLD.size > 1:
        return _MpiRanks(MPI)
    if is_job:
        raise DirectrixError("the ranks cannot see each other: mpi4py uses another MPI library than the launcher")
    return Ranks()
