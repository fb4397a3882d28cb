"""The ONNX graphs on a CPU, through OpenVINO."""

import io
import sys
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from quic_ros.errors import EngineError
from quic_ros.runtime.compiler import Compiler
from quic_ros.runtime.graph import Array, Engine, Graph, Precision, Rows

# Importing OpenVINO reports to an analytics service, unless this module cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402


class CpuRuntime(Compiler):
    """Float16 graphs compute in the CPU's fastest float type; float32 ones in float32."""

    name = "cpu"

    def __init__(self, precision: Precision = "float16") -> None:
        super().__init__(precision)
        self._core = ov.Core()
        # Pinned threads would wait behind a robot's other nodes while other cores stand idle.
        self._core.set_property("CPU", {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False})
        if precision == "float32":
            self._core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        processor = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        features = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.reason = f"OpenVINO {ov.__version__.split('-')[0]} on {processor}"
        self.target = f"{ov.__version__} {processor} {features}"

    def compile(self, graph: Graph, onnx: Path, engine: Path, progress: "tqdm[Any]") -> None:
        blob = io.BytesIO()
        self._core.compile_model(onnx, "CPU").export_model(blob)
        engine.write_bytes(blob.getbuffer())

    def open(self, graph: Graph, engine: Path) -> Engine:
        return _CpuEngine(graph, self._core, engine, self.precision)

    def allocate(self, shape: tuple[int, ...]) -> Rows:
        return np.zeros(shape, self.precision)


class _CpuEngine:
    def __init__(self, graph: Graph, core: ov.Core, file: Path, precision: Precision) -> None:
        self._name = graph.name
        self._types = [port.type_at(precision) for port in graph.inputs]
        # Mapped, so that the system can drop the weights once OpenVINO has repacked them.
        self._blob = ov.Tensor(np.memmap(file, np.uint8, mode="c"), shared_memory=True)
        self._request = core.import_model(self._blob, "CPU").create_infer_request()

    def __call__(self, *inputs: Array | Rows, into: Rows | None = None) -> list[Array]:
        arrays = [np.ascontiguousarray(x, t) for x, t in zip(inputs, self._types, strict=True)]
        try:
            results = self._request.infer(arrays, share_inputs=True, share_outputs=True)
        except RuntimeError as error:
            raise EngineError(f"OpenVINO failed in {self._name}: {error}") from error
        outputs = list(results.to_tuple())
        if into is not None:
            into[:] = outputs.pop(0)
        return [output.copy() for output in outputs]
