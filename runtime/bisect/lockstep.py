"""A back end that runs every launch on two others, and stops at the first on which they part."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from directrix.runtime.arguments import require_shape
from directrix.runtime.base import Argument, Backend, Contents, DeviceArray, Kernel, KernelFault
from directrix.runtime.bisect.comparison import Difference, Inputs, Outputs, Side, compare
from directrix.runtime.signatures import Signature


class Parting(Exception):
    """The sides gave a `difference`, or the side numbered `failed` met a `fault`."""

    def __init__(self, kernel: Kernel, signature: Signature, inputs: Inputs) -> None:
        super().__init__(kernel.name)
        self.kernel, self.signature, self.inputs = kernel, signature, inputs
        self.outputs: list[Outputs] = []
        self.difference: Difference | None = None
        self.fault: KernelFault | None = None
        self.failed = 0


def _inputs(signature: Signature, arguments: Mapping[str, Argument]) -> Inputs:
    given = {dummy.name: arguments[dummy.name] for dummy in signature.dummies if dummy.name in arguments}
    return {name: value.storage if isinstance(value, DeviceArray) else value for name, value in given.items()}


class _WatchedSide(Side):
    has_failed = False
    fault: KernelFault | None = None

    def run(self, kernel: Kernel, signature: Signature, inputs: Inputs) -> Outputs:
        self.has_failed = True
        if self.fault:
            raise self.fault
        outputs = super().run(kernel, signature, inputs)
        self.has_failed = False
        return outputs


class Lockstep(Backend):
    """Arrays live on the host. Both sides start each launch from the first side's results, so errors never add up."""

    def __init__(self, backends: Sequence[Backend], tolerance: float | None = None) -> None:
        self.description = backends[0].description
        self.lanes = min(backend.lanes for backend in backends)  # kernels that are meant for lanes must suit both
        self.launches = 0
        self.signatures: dict[Kernel, Signature] = {}
        self._sides, self._tolerance = [_WatchedSide(backend) for backend in backends], tolerance

    def load(self, kernel: Kernel) -> None:
        self.signature(kernel)

    def signature(self, kernel: Kernel) -> Signature:
        if kernel not in self.signatures:
            first, second = self._sides
            try:
                self.signatures[kernel] = first.backend.signature(kernel)
            except KernelFault as fault:  # its launch is then reported as the one that failed
                self.signatures[kernel], first.fault = second.backend.signature(kernel), fault
        return self.signatures[kernel]

    def contents(self, file: Kernel) -> Contents:
        return self._sides[0].backend.contents(file)

    def lower_bounds(self, kernel: Kernel, arguments: Mapping[str, Argument]) -> dict[str, tuple[int, ...]]:
        return self._sides[0].lower_bounds(kernel, _inputs(self.signature(kernel), arguments))

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> DeviceArray:
        return DeviceArray(tuple(shape), np.dtype(dtype), np.zeros(shape, dtype, order="F"))

    def put(self, array: DeviceArray, values: NDArray[Any]) -> None:
        require_shape(array, values)
        array.storage = np.array(values, array.dtype, order="F")

    def get(self, array: DeviceArray) -> NDArray[Any]:
        return np.array(array.storage, order="F")

    def launch(self, kernel: Kernel, arguments: Mapping[str, Argument]) -> dict[str, float]:
        signature = self.signature(kernel)
        inputs = _inputs(signature, arguments)
        self.launches += 1
        parting = Parting(kernel, signature, inputs)
        try:
            parting.outputs, parting.difference = compare(self._sides, kernel, signature, inputs, self._tolerance)
        except KernelFault as fault:
            parting.fault, parting.failed = fault, [side.has_failed for side in self._sides].index(True)
        if parting.fault or parting.difference:
            raise parting
        for name in inputs:
            if isinstance(value := arguments[name], DeviceArray):
                value.storage = parting.outputs[0].get(name, value.storage)
        return {dummy.name: parting.outputs[0][dummy.name].item() for dummy in signature.results}

    def finish(self) -> None:
        """Every launch has ended on return."""

    def bytes_held(self) -> int:
        return sum(side.backend.bytes_held() for side in self._sides)
