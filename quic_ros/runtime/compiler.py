"""What the runtimes that compile ONNX share: export once, compile once, then only load."""

from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from quic_ros.errors import ModelError
from quic_ros.runtime import cache
from quic_ros.runtime.bundle import Bundle
from quic_ros.runtime.graph import Engine, Graph, Precision, Program, Recipe, Rows


def exported(source: Recipe | Path, precision: Precision, skip: str = "") -> Path:
    """The folder of a model's bundle, checked but for the files named by `skip`."""
    if isinstance(source, Path):
        if not cache.is_whole(source, skip):
            raise ModelError(f"{source} is damaged or incomplete. Copy or export it again.")
        return source

    def make(folder: Path) -> None:
        from quic_ros.runtime.export import export

        export(source, precision, folder)

    return cache.obtain(f"{source.name}-onnx", cache.digest(source.key, precision), make, skip)


class Compiler(ABC):
    """A runtime that turns each ONNX graph into an engine file."""

    name: str
    reason: str
    target: str  # the library's version and the processor: an engine fits nothing else

    def __init__(self, precision: Precision = "float16") -> None:
        self.precision = precision

    def load(self, source: Recipe | Path) -> Program:
        folder = exported(source, self.precision, skip=".onnx")
        bundle = Bundle.read(folder)
        if bundle.precision != self.precision:
            raise ModelError(f"{folder} holds {bundle.precision} graphs, not {self.precision}.")

        def make(graph: Graph, draft: Path) -> None:
            onnx = exported(source, self.precision) / f"{graph.name}.onnx"
            title = f"Compiling {source.name} {graph.name} ({self.name})"
            with tqdm(desc=title, total=1, unit="graph") as progress:
                self.compile(graph, onnx, draft / "engine", progress)
                progress.update()

        key = cache.digest(cache.checksums(folder), self.target)
        # Compile all before loading any: a build needs the memory that loaded engines would hold.
        files = [
            cache.obtain(f"{source.name}-{graph.name}-{self.name}", key, partial(make, graph))
            for graph in bundle.graphs
        ]
        engines = {
            graph.name: self.open(graph, file / "engine")
            for graph, file in zip(bundle.graphs, files, strict=True)
        }
        return Program(bundle.assets, engines, self.allocate)

    @abstractmethod
    def compile(self, graph: Graph, onnx: Path, engine: Path, progress: "tqdm[Any]") -> None: ...

    @abstractmethod
    def open(self, graph: Graph, engine: Path) -> Engine: ...

    @abstractmethod
    def allocate(self, shape: tuple[int, ...]) -> Rows: ...
