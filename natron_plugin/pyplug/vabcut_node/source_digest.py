"""A digest of a node's upstream graph.

Python has no access to Natron's pixels, so this hashes parameters, connections and samples of the
input files. It excludes names and paths, so moving or renaming a source does not change it.
Digests are stored in record.json: any change to the hashed values makes saved projects out of date.
"""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from .graph_traversal import GraphNode, list_upstream
from .natron_host import DOT, FRAME_NUMBER_PATTERN, ROTOS, resolve_filename, walk_roto_items
from .node_graph import OUTPUT_METADATA, UNPREMULTIPLY

VALUE_TYPES = {"Int", "Double", "Bool", "Color", "Choice", "String"}
# These vary between machines or processes without affecting the image.
IGNORED_PARAMS = re.compile(
    r"ocioConfigFile|decodingPluginID|timeDomainUserEdited|premultChanged|highDefUpstream"
    r"|proxy.*|originalProxyScale|on(Param|Input)Changed|afterNodeCreated|beforeNodeRemoval"
)
# A Roto's other parameters mirror the selected shape.
ROTO_NODE_PARAMS = re.compile(r"NatronOfxParamProcess.|premultiply|hostMix|disableNode")
SHAPE_PARAMS = (
    *("opacity", "color", "feather", "featherFallOff", "operator", "lifeTime", "lifeTimeFrame"),
    *("activated", "translate", "rotate", "scale", "center", "brushSize", "brushHardness"),
)
SAMPLE_COUNT, SAMPLE_BYTES = 16, 1024


def compute_digest(
    app: Any, root: GraphNode | None, frames: Sequence[int], guard_disabled: bool
) -> str:
    """`guard_disabled` replaces the transient state of an upstream VabCut node's Guard."""
    nodes = [node for node in list_upstream(root) if not _is_excluded(node)]
    indices = {node.full_name: index for index, node in enumerate(nodes)}
    entries = []
    for node in nodes:
        dependencies = map(_skip_excluded, node.get_dependencies())
        connections = [indices[other.full_name] if other else None for other in dependencies]
        settings = list(_serialise_settings(app, node.effect, frames))
        if _is_inner_node(node, "Guard"):
            settings = list({**dict(settings), "disableNode": [guard_disabled]}.items())
        entries.append((node.plugin_id, connections, settings))
    return hashlib.sha256(repr(entries).encode()).hexdigest()[:20]


def list_sequence_files(app: Any, filename: str) -> list[Path]:
    """Return the files that match a Read's `filename`, in either Unicode normalisation (macOS)."""
    path = resolve_filename(app, filename)
    parts = FRAME_NUMBER_PATTERN.split(unicodedata.normalize("NFC", path.name))
    if len(parts) == 1:
        return [path]
    pattern = re.compile(r"-?\d+".join(map(re.escape, parts)))
    files = path.parent.glob("*")
    return sorted(f for f in files if pattern.fullmatch(unicodedata.normalize("NFC", f.name)))


def read_file_version(path: Path) -> tuple[int, ...] | None:
    """Return values that change at any write, even one that restores the modification time."""
    with suppress(OSError):
        stat = path.stat()
        return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino
    return None


def _is_excluded(node: GraphNode) -> bool:
    """Exclude Dots, and the nodes that migration adds inside an upstream VabCut node."""
    return node.plugin_id == DOT or _is_inner_node(node, UNPREMULTIPLY, OUTPUT_METADATA)


def _is_inner_node(node: GraphNode, *names: str) -> bool:
    parent = node.parent
    return parent is not None and parent.is_matte_node() and node.effect.getScriptName() in names


def _skip_excluded(node: GraphNode | None) -> GraphNode | None:
    while node is not None and _is_excluded(node):
        node = node.get_input(0)
    return node


def _serialise_settings(app: Any, effect: Any, frames: Sequence[int]) -> Iterator[Any]:
    plugin_id = effect.getPluginID()
    for param in effect.getParams():
        name = param.getScriptName()
        affects_image = param.getIsPersistent() and param.getEvaluateOnChange()
        if not affects_image or IGNORED_PARAMS.fullmatch(name):
            continue
        if plugin_id in ROTOS and not ROTO_NODE_PARAMS.fullmatch(name):
            continue
        type_name = param.getTypeName()
        if type_name in VALUE_TYPES:
            yield name, _serialise_values(param, frames)
        elif type_name == "InputFile" and param.get():
            yield name, list(map(_hash_file, list_sequence_files(app, param.get())))
        elif type_name == "Parametric":
            yield name, _serialise_curves(param)
    if plugin_id in ROTOS:
        yield [list(_serialise_shape(item, frames)) for item in walk_roto_items(effect)]


def _serialise_values(param: Any, frames: Sequence[int]) -> list[Any]:
    values = []
    takes_dimension = param.getTypeName() in ("Int", "Double", "Color")
    for dimension in range(param.getNumDimensions()):
        is_time_varying = param.getIsAnimated(dimension) or param.getExpression(dimension)[0]
        for frame in frames if is_time_varying else frames[:1]:
            value = param.getValueAtTime(frame, *[dimension] * takes_dimension)
            values.append(_round_value(value))
    return values


def _serialise_curves(param: Any) -> list[Any]:
    return [
        [_round_value(number) for number in param.getNthControlPoint(curve, index)[1:]]
        for curve in range(param.getNumDimensions())
        for index in range(param.getNControlPoints(curve))
    ]


def _serialise_shape(item: Any, frames: Sequence[int]) -> Iterator[Any]:
    params = (item.getParam(name) for name in SHAPE_PARAMS)
    yield [_serialise_values(param, frames) for param in params if param is not None]
    # The API does not expose a stroke's points, but `center` changes when its bounding box does.
    for time in item.getKeyframes() if hasattr(item, "getKeyframes") else []:
        for index in range(item.getNumControlPoints()):
            point = item.getControlPointPosition(index, time)
            feather = item.getFeatherPointPosition(index, time)
            yield [_round_value(number) for number in (time, *point, *feather)]


def _round_value(value: Any) -> Any:
    """Saving a project can change a float's last digits."""
    return f"{value + 0.0:.6g}" if isinstance(value, float) else value


def _hash_file(path: Path) -> str | None:
    with suppress(OSError):
        return _hash_file_samples(path, read_file_version(path))
    return None


@lru_cache(maxsize=100_000)
def _hash_file_samples(path: Path, version: tuple[int, ...] | None) -> str:
    """`version` is only a cache key. It is not hashed, since copying a project changes it."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb", buffering=0) as file:
        for index in range(SAMPLE_COUNT):
            file.seek(size * index // SAMPLE_COUNT)
            digest.update(file.read(SAMPLE_BYTES))
    return digest.hexdigest()
