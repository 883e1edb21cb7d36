"""A model's config and weights, checked against the graphs without reading the tensors."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vabcore.errors import VabError
from vabcore.models.architectures import ModelFamily
from vabcore.models.downloads import (
    CONFIG_FILE,
    WEIGHTS_FILE,
    find_model_directory,
    summarise_error,
)
from vabcore.models.graph_files import Graph, read_graph

HEADER_OFFSET = 8  # a safetensors file starts with its header's length
MAX_HEADER_LENGTH = 100_000_000  # the format's own limit
STORAGE_DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
CLASSIFIER_PREFIX = "class_labels_classifier."  # the tensors with one row for each class


@dataclass(frozen=True)
class StoredTensor:
    path: Path
    dtype: str
    shape: list[int]
    offset: int
    length: int  # in bytes

    def read_float32(self) -> NDArray[np.float32]:
        dtype = STORAGE_DTYPES[self.dtype]
        values = np.fromfile(self.path, dtype, math.prod(self.shape), offset=self.offset)
        if self.dtype == "BF16":  # the upper half of a float32
            return (values.astype("<u4") << 16).view("<f4")
        return values.astype("<f4", copy=False)


@dataclass(frozen=True)
class Checkpoint:
    family: ModelFamily
    directory: Path
    class_names: tuple[str, ...]  # of a detector
    tensors: Mapping[str, StoredTensor]
    graphs: Mapping[str, Graph]  # by network


def open_checkpoint(name: str, family: ModelFamily) -> Checkpoint:
    directory = find_model_directory(name).absolute()
    with report_load_errors(family, directory):
        config = _read_config(directory / CONFIG_FILE)
        graph_names = family.get_graph_names(family.find_variant(config))
        checkpoint = Checkpoint(
            family,
            directory,
            _get_class_names(config),
            _read_header(directory / WEIGHTS_FILE),
            {network: read_graph(graph_name) for network, graph_name in graph_names.items()},
        )
        _check_weights(checkpoint)
    return checkpoint


@contextmanager
def report_load_errors(family: ModelFamily, directory: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library involved raises its own types
        raise VabError(
            f"Cannot load the {family.title} model in {directory}: {summarise_error(error)}."
        ) from error


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(path.read_bytes())}
    except (ValueError, TypeError) as error:
        raise ValueError(f"{CONFIG_FILE} is not a JSON object ({error})") from error


def _get_class_names(config: Mapping[str, Any]) -> tuple[str, ...]:
    labels = config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}  # Transformers omits these
    return tuple(str(labels[index]).lower() for index in sorted(labels, key=int))


def _read_header(path: Path) -> dict[str, StoredTensor]:
    # In the hub's cache `path` is a link, which a download would restore to the same target.
    remedy = f"delete {path.resolve()} and download it again"
    with path.open("rb") as file:
        header_length = int.from_bytes(file.read(HEADER_OFFSET), "little")
        header = file.read(header_length) if header_length <= MAX_HEADER_LENGTH else b""
    tensors = {}
    try:
        for name, entry in json.loads(header).items():
            if name != "__metadata__":
                start, stop = entry["data_offsets"]
                offset = HEADER_OFFSET + header_length + start
                tensors[name] = StoredTensor(
                    path, entry["dtype"], entry["shape"], offset, stop - start
                )
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{WEIGHTS_FILE} has an invalid header; {remedy}") from error
    expected_size = max((each.offset + each.length for each in tensors.values()), default=0)
    if (size := path.stat().st_size) < expected_size:
        raise ValueError(
            f"{WEIGHTS_FILE} is truncated at {size} of {expected_size} bytes; {remedy}"
        )
    return tensors


def _check_weights(checkpoint: Checkpoint) -> None:
    graphs = checkpoint.graphs.values()
    shapes = {name: shape for graph in graphs for name, shape in graph.weight_shapes.items()}
    if missing := [name for name in shapes if name not in checkpoint.tensors]:
        raise ValueError(f"{WEIGHTS_FILE} lacks {len(missing)} tensors, such as {missing[0]}")
    for name, shape in shapes.items():
        tensor = checkpoint.tensors[name]
        if name.startswith(CLASSIFIER_PREFIX):
            shape = [len(checkpoint.class_names) + 1, *shape[1:]]
        if tensor.shape != shape:
            raise ValueError(f"the tensor {name} has the shape {tensor.shape}, not {shape}")
        if tensor.dtype not in STORAGE_DTYPES:
            raise ValueError(f"the tensor {name} is {tensor.dtype}, not F32, F16 or BF16")
