"""A GPU through the CUDA driver: memory, one stream, and graphs to replay on it."""

import ctypes
import math
import weakref
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np
from cuda.bindings import driver

from quic_ros.errors import EngineError
from quic_ros.runtime.graph import Array


def _call(function: str, *arguments: object) -> Any:  # noqa: ANN401
    status, *results = getattr(driver, function)(*arguments)
    if int(status):
        raise EngineError(f"{function} failed with {status.name}.")
    return results[0] if results else None


class Device:
    """The first visible GPU. All that it hands out is freed with it."""

    def __init__(self) -> None:
        try:
            _call("cuInit", 0)
        except RuntimeError as error:
            raise EngineError("no NVIDIA driver is installed.") from error
        device = _call("cuDeviceGet", 0)
        self.name: str = _call("cuDeviceGetName", 128, device).split(b"\0")[0].decode()
        self.memory: int = _call("cuDeviceTotalMem", device)
        # The primary context is the one that TensorRT and torch use.
        self._context = _call("cuDevicePrimaryCtxRetain", device)
        self.enter()
        self._stream = _call("cuStreamCreate", int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self.stream = int(self._stream)
        self._owned: list[tuple[str, object]] = [("cuStreamDestroy", self._stream)]
        self._spare: dict[int, list[int]] = defaultdict(list)
        weakref.finalize(self, _release, driver, self._context, self._owned).atexit = False

    def enter(self) -> None:
        """Make the GPU current in this thread."""
        _call("cuCtxSetCurrent", self._context)

    def reserve(self, size: int) -> int:
        pointer = _call("cuMemAlloc", max(size, 1))
        self._owned.append(("cuMemFree", pointer))
        return int(pointer)

    def pin(self, size: int) -> Array:
        """Host bytes that the GPU copies without waiting for the host."""
        pointer = _call("cuMemAllocHost", size)
        self._owned.append(("cuMemFreeHost", pointer))
        return np.asarray((ctypes.c_uint8 * size).from_address(int(pointer)))

    def zeros(self, shape: tuple[int, ...], itemsize: int) -> "DeviceRows":
        """An array whose memory is reused once it is dropped: freeing would stall the stream."""
        self.enter()
        stride = math.prod(shape[1:]) * itemsize
        size = shape[0] * stride
        spare = self._spare[size]
        pointer = spare.pop() if spare else self.reserve(size)
        _call("cuMemsetD8Async", pointer, 0, size, self._stream)
        lease = _Lease(self, pointer + size)
        weakref.finalize(lease, spare.append, pointer)
        return DeviceRows(lease, pointer, shape, stride)

    def copy(self, target: int, source: int, size: int) -> None:
        """Queue a copy between any two of device memory and pinned memory."""
        _call("cuMemcpyAsync", target, source, size, self._stream)

    def wait(self) -> None:
        _call("cuStreamSynchronize", self._stream)

    def record(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Capture the work that `enqueue` queues, as a CUDA graph that the result launches."""
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        _call("cuStreamBeginCapture", self._stream, mode)
        try:
            enqueue()
        finally:
            graph = _call("cuStreamEndCapture", self._stream)
        executable = _call("cuGraphInstantiate", graph, 0)
        _call("cuGraphDestroy", graph)
        self._owned.append(("cuGraphExecDestroy", executable))
        return lambda: _call("cuGraphLaunch", executable, self._stream)


@dataclass(eq=False)
class _Lease:
    device: Device
    end: int  # the address just past the allocation


@dataclass(frozen=True)
class DeviceRows:
    """`Rows` in GPU memory."""

    lease: _Lease
    pointer: int
    shape: tuple[int, ...]
    stride: int  # bytes in a row

    @property
    def size(self) -> int:
        return self.shape[0] * self.stride

    def __getitem__(self, rows: slice, /) -> "DeviceRows":
        start, stop, _ = rows.indices(self.shape[0])
        shape = (stop - start, *self.shape[1:])
        return replace(self, pointer=self.pointer + start * self.stride, shape=shape)

    def __setitem__(self, rows: slice, source: "DeviceRows", /) -> None:
        target = self[rows]
        if target.shape != source.shape:
            raise ValueError(f"Cannot copy {source.shape} into {target.shape}.")
        self.lease.device.enter()
        self.lease.device.copy(target.pointer, source.pointer, source.size)


def _release(owner: ModuleType, context: object, owned: list[tuple[str, object]]) -> None:
    owner.cuCtxSetCurrent(context)
    for function, handle in reversed(owned):
        getattr(owner, function)(handle)
