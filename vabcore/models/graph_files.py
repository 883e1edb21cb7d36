"""The package's ONNX graphs, which name their weights but do not contain them."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

GRAPH_DIRECTORY = Path(__file__).with_name("graphs")
GRAPH_ENTRY, WEIGHTS_ENTRY = "graph.onnx", "weights.json"


@dataclass(frozen=True)
class Graph:
    model: bytes  # a serialised ModelProto
    weight_shapes: dict[str, list[int]]  # by name in model.safetensors


def read_graph(name: str) -> Graph:
    with zipfile.ZipFile(GRAPH_DIRECTORY / f"{name}.zip") as archive:
        return Graph(archive.read(GRAPH_ENTRY), json.loads(archive.read(WEIGHTS_ENTRY)))
