"""A stand-in for the CUDA driver and TensorRT's executor, for machines with no GPU.

Device memory is host memory, and an engine is its ONNX graph on the CPU. As on a GPU, queued work
happens only when the stream is synchronised, a captured graph repeats the recorded addresses, and
new memory holds junk. It tests our side of the interface; it cannot show that a GPU agrees.
"""

import ctypes
import math
from enum import IntEnum
from types import SimpleNamespace

import numpy as np
from cuda.bindings import driver as real_driver

from quic_ros.runtime.cpu import ov

OK = IntEnum("Status", {"CUDA_SUCCESS": 0}).CUDA_SUCCESS


class Driver:
    CUstream_flags = real_driver.CUstream_flags
    CUstreamCaptureMode = real_driver.CUstreamCaptureMode

    def __init__(self):
        self.memory = {}
        self.queue = []
        self.launches = 0
        self._held = None

    def __getattr__(self, name):
        assert hasattr(real_driver, name)
        functions = {
            "cuDeviceGetName": lambda length, device: b"Simulated\0\0",
            "cuDeviceTotalMem": lambda device: 8 << 30,
            "cuMemAlloc": self._allocate,
            "cuMemAllocHost": self._allocate,
            "cuMemFree": self.memory.pop,
            "cuMemFreeHost": self.memory.pop,
            "cuMemsetD8Async": lambda at, value, size, stream: self.queue.append(
                lambda: self.view(at, size).fill(value)
            ),
            "cuMemcpyAsync": lambda to, source, size, stream: self.queue.append(
                lambda: np.copyto(self.view(to, size), self.view(source, size))
            ),
            "cuStreamSynchronize": self._drain,
            "cuStreamBeginCapture": self._swap,
            "cuStreamEndCapture": self._swap,
            "cuGraphInstantiate": lambda graph, flags: graph,
            "cuGraphLaunch": self._launch,
        }
        return lambda *arguments: (OK, functions.get(name, lambda *_: 1)(*arguments))

    def view(self, address, size):
        assert any(at <= address <= at + len(block) - size for at, block in self.memory.items())
        return np.frombuffer((ctypes.c_uint8 * size).from_address(address), np.uint8)

    def _allocate(self, size):
        block = np.full(size, 0xFF, np.uint8)  # NaN, as a float
        self.memory[block.ctypes.data] = block
        return block.ctypes.data

    def _drain(self, stream):
        assert self._held is None, "a stream cannot be synchronised during a capture"
        while self.queue:
            self.queue.pop(0)()

    def _swap(self, stream, mode=None):
        queued = self.queue
        self.queue, self._held = ([], queued) if mode is not None else (self._held, None)
        return queued

    def _launch(self, graph, stream):
        self.launches += 1
        self.queue += graph


class Context:
    def __init__(self, model, driver):
        self._model, self._driver = model, driver
        self._shapes, self._addresses = {}, {}

    def set_optimization_profile_async(self, index, stream):
        return True

    def set_device_memory(self, address, size):
        self._driver.view(address, size)

    def set_input_shape(self, name, shape):
        self._shapes[name] = shape
        return True

    def set_tensor_address(self, name, address):
        self._addresses[name] = address
        return True

    def execute_async_v3(self, stream):
        self._driver.queue.append(self._run)
        return True

    def _tensor(self, port, shape):
        name = next(name for name in port.names if name in self._addresses)
        dtype = port.element_type.to_dtype()
        shape = self._shapes[name] if shape is None else shape
        size = math.prod(shape) * dtype.itemsize
        return self._driver.view(self._addresses[name], size).view(dtype).reshape(shape)

    def _run(self):
        results = self._model([self._tensor(port, None) for port in self._model.inputs])
        for port, result in zip(self._model.outputs, results.to_tuple(), strict=True):
            self._tensor(port, result.shape)[:] = result


def install(monkeypatch):
    """Make TensorRtRuntime run on the simulation, and return its driver."""
    from quic_ros.runtime import cuda, tensorrt

    driver = Driver()

    def deserialize(blob):
        model = ov.Core().compile_model(
            bytes(blob).decode(), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
        )
        return SimpleNamespace(
            device_memory_size_v2=1024,
            create_execution_context=lambda strategy: Context(model, driver),
        )

    library = SimpleNamespace(
        __name__="tensorrt",
        __version__="10.3",
        Runtime=lambda logger: SimpleNamespace(deserialize_cuda_engine=deserialize),
        ExecutionContextAllocationStrategy=tensorrt.trt.ExecutionContextAllocationStrategy,
    )
    monkeypatch.setattr(cuda, "driver", driver)
    monkeypatch.setattr(tensorrt, "trt", library)
    monkeypatch.setattr(
        tensorrt, "build_engine", lambda graph, onnx, engine, _: engine.write_text(str(onnx))
    )
    return driver
