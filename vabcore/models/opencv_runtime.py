"""Runs the package's graphs on the CPU with `cv2.dnn`, bound to a checkpoint's weights."""

import os
import threading
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vabcore.concurrency import run_checkpoint
from vabcore.models.checkpoints import Checkpoint, StoredTensor, report_load_errors

# Field numbers and enum values from onnx.proto.
MODEL_GRAPH, GRAPH_INITIALIZER = 7, 5
TENSOR_DIMS, TENSOR_DATA_TYPE, TENSOR_NAME, TENSOR_RAW_DATA = 1, 2, 8, 9
TENSOR_EXTERNAL_DATA, TENSOR_DATA_LOCATION = 13, 14
ENTRY_KEY, ENTRY_VALUE = 1, 2
FLOAT, EXTERNAL = 1, 1


class OpenCvNetwork:
    """Built on first use. Calls from several threads take turns."""

    max_batch_size = 1

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        self._checkpoint, self._graph = checkpoint, checkpoint.graphs[name]
        self._lock = threading.Lock()
        self._net: cv2.dnn.Net | None = None

    def run(self, *inputs: NDArray[Any]) -> Sequence[NDArray[np.float32]]:
        run_checkpoint()
        with self._lock:
            if self._net is None:
                self._net = self._build_net(inputs)
            for index, values in enumerate(inputs):
                self._net.setInput(np.ascontiguousarray(values), f"input_{index}")
            return self._net.forward(self._net.getUnconnectedOutLayersNames())

    def _build_net(self, inputs: Sequence[NDArray[Any]]) -> cv2.dnn.Net:
        checkpoint = self._checkpoint
        with report_load_errors(checkpoint.family, checkpoint.directory):
            initializers = b"".join(
                _encode_field(GRAPH_INITIALIZER, _encode_tensor(name, checkpoint.tensors[name]))
                for name in self._graph.weight_shapes
            )
            # Protocol Buffers merge concatenated messages, so the graph need not be parsed here.
            model = self._graph.model + _encode_field(MODEL_GRAPH, initializers)
            return cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8))


def _encode_tensor(name: str, tensor: StoredTensor) -> bytes:
    fields: list[tuple[int, int | bytes]] = [(TENSOR_DIMS, size) for size in tensor.shape]
    fields += [(TENSOR_DATA_TYPE, FLOAT), (TENSOR_NAME, name.encode())]
    path = os.fsencode(tensor.path)
    # OpenCV reads the file itself, in half the memory, if it is float32 and its path is portable.
    if tensor.dtype == "F32" and path.isascii():
        fields.append((TENSOR_DATA_LOCATION, EXTERNAL))
        for key, value in (
            (b"location", path),
            (b"offset", b"%d" % tensor.offset),
            (b"length", b"%d" % tensor.length),
        ):
            entry = _encode_field(ENTRY_KEY, key) + _encode_field(ENTRY_VALUE, value)
            fields.append((TENSOR_EXTERNAL_DATA, entry))
    else:
        fields.append((TENSOR_RAW_DATA, tensor.read_float32().tobytes()))
    return b"".join(_encode_field(number, value) for number, value in fields)


def _encode_field(number: int, value: int | bytes) -> bytes:
    """In the Protocol Buffers wire format, whose type 0 is a varint and 2 is length-delimited."""
    if isinstance(value, int):
        return _encode_varint(number << 3) + _encode_varint(value)
    return _encode_varint(number << 3 | 2) + _encode_varint(len(value)) + value


def _encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
