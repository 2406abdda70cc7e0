"""The OpenCL back end: launches translated kernels with pyopencl."""

import math
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from directrix.emitters.translator.plan import Plan, Stage, Target
from directrix.runtime.arguments import require_shape
from directrix.runtime.base import DeviceArray
from directrix.runtime.devices import Device
from directrix.runtime.layout import Layout, dense_layout, layout_of, tile_count, tile_of
from directrix.runtime.opencl_devices import build, cl, context_of
from directrix.runtime.translated import GROUP_SIZE, Geometry, Storage, TranslatedBackend, thread_per_cell

_HUGE_PAGE = 2 * 2**20


class _HostBuffer(cl.Buffer):  # type: ignore[misc]
    """Unlike its base, it can have a finaliser."""


def _let_go(queue: Any, host: NDArray[np.uint8]) -> None:
    """Holds the memory until no queued kernel can be using it."""
    queue.finish()


def _elements(array: DeviceArray, flat: NDArray[Any]) -> NDArray[Any]:
    layout, dtype = array.storage.layout, array.storage.dtype
    return np.ndarray(
        array.shape, dtype, flat, layout.start * dtype.itemsize, [s * dtype.itemsize for s in layout.strides]
    )


class _Function:
    def __init__(self, handle: Any) -> None:
        self.handle, self.is_typed = handle, False


class OpenCLBackend(TranslatedBackend):
    name = "opencl"
    _errors = (cl.Error,)

    def __init__(
        self,
        device: Device,
        *,
        threads: int | None = None,
        lanes: int | None = None,
        flags: str = "",
        checked: bool = False,
        tiled: bool | None = None,
    ) -> None:
        self._device, self._flags = device, flags
        self._cores = int(device.handle.max_compute_units)
        is_tiled = device.kind == "cpu" if tiled is None else tiled
        native = max(int(device.handle.native_vector_width_double), 2)
        super().__init__(Target(is_tiled, min(lanes or native, 16) if is_tiled else 1, checked))
        self.device, self.is_gpu, self.lanes = device.name, device.kind != "cpu", self._target.lanes
        self.threads = min(threads or self._cores, self._cores) if is_tiled else self._cores
        self._context = context_of(device)
        self._queue = cl.CommandQueue(self._context)
        self._allocated = 0

    def _build(self, plan: Plan) -> list[Any]:
        program = build(self._device, plan.program, self._flags)
        return [_Function(cl.Kernel(program, stage.entry)) for stage in plan.stages]

    # Arrays

    def _layout(self, shape: tuple[int, ...], itemsize: int) -> Layout:
        self._allocated += 1
        return layout_of(shape, itemsize, self._allocated) if self._target.tiled else dense_layout(shape)

    def _zeros(self, size: int) -> Any:
        most = self._device.handle.max_mem_alloc_size
        if size > most:
            raise MemoryError(f"its limit for one array is {most / 2**30:.1f} GiB")
        if self._device.kind == "cpu" and size >= _HUGE_PAGE:
            return self._in_huge_pages(size)
        buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)
        cl.enqueue_fill_buffer(self._queue, buffer, np.zeros(math.gcd(size, 8), np.uint8), 0, size).wait()
        return buffer

    def _in_huge_pages(self, size: int) -> Any:
        """NumPy asks the system for them. Its pages are zero, and take no room until they are first used."""
        host = np.zeros(size + _HUGE_PAGE, np.uint8)
        start = -host.ctypes.data % _HUGE_PAGE
        buffer = _HostBuffer(self._context, cl.mem_flags.USE_HOST_PTR, hostbuf=host[start : start + size])
        weakref.finalize(buffer, _let_go, self._queue, host)
        return buffer

    def _read(self, buffer: Any, host: NDArray[Any]) -> None:
        cl.enqueue_copy(self._queue, host, buffer)

    @contextmanager
    def _mapped(self, array: DeviceArray, flags: int) -> Iterator[NDArray[Any]]:
        storage: Storage = array.storage
        self.finish()
        flat, _ = cl.enqueue_map_buffer(self._queue, storage.buffer, flags, 0, (storage.layout.size,), storage.dtype)
        try:
            yield _elements(array, flat)
        finally:
            flat.base.release(self._queue)

    def put(self, array: DeviceArray, values: NDArray[Any]) -> None:
        require_shape(array, values)
        with self._mapped(array, cl.map_flags.WRITE) as elements:
            elements[...] = values

    def get(self, array: DeviceArray) -> NDArray[Any]:
        with self._mapped(array, cl.map_flags.READ) as elements:
            return elements.astype(array.dtype, order="F")

    def borrow(self, array: DeviceArray) -> NDArray[Any]:
        if not isinstance(array.storage.buffer, _HostBuffer):
            return self.get(array)
        with self._mapped(array, cl.map_flags.READ):  # which brings the host's memory up to date
            elements = _elements(array, array.storage.buffer.hostbuf).astype(array.dtype, copy=False)
        elements.flags.writeable = False
        return elements

    # Launches

    def _geometry(self, stage: Stage, handle: Any, counts: tuple[int, ...]) -> Geometry:
        if not self._target.tiled:
            allowed = handle.handle.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self._device.handle)
            return thread_per_cell(stage, counts, 1 << min(GROUP_SIZE, allowed).bit_length() - 1)
        # One tile visits the cells in the loops' order, so that the fault reported is the first.
        tile = counts if stage.is_checked else tile_of(counts, stage.lanes, stage.cost, self._cores)
        tiles = tile_count(counts, tile)
        groups = tiles if self.threads == self._cores else min(tiles, self.threads)
        return Geometry(counts + tile, groups, 1, tiles * stage.lanes)

    def _start(self, handle: Any, values: list[Any], geometry: Geometry) -> None:
        function = handle.handle
        if not handle.is_typed:  # pyopencl then sets all of them in the time that it would take for one
            function.set_scalar_arg_dtypes([getattr(value, "dtype", None) for value in values])
            handle.is_typed = True
        function.set_args(*values)
        size = geometry.group_size
        cl.enqueue_nd_range_kernel(self._queue, function, (geometry.groups * size,), (size,))

    def _wait(self) -> None:
        self._queue.finish()
