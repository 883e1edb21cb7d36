"""Detect any change to a node's input images within this Natron process.

This is stricter than `source_digest`, which must also survive a copy to another machine.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from typing import Any

from .graph_traversal import GraphNode, list_upstream
from .matte_node import MatteNode
from .natron_host import READ
from .source_digest import compute_digest, list_sequence_files, read_file_version

# The file versions of each Read at its last reload, by project ID and node name.
_reloaded_versions: dict[tuple[int, str], list[Any]] = {}


def compute_fingerprint(node: MatteNode, frames: range) -> list[Any]:
    """Return a value that compares equal only while the source renders the same `frames`.

    It omits the project's format, which Natron itself sets during the first render of a Read.
    """
    app, upstream = node.app, list_upstream(node.get_source())
    project_range = app.getProjectParam("frameRange")
    formats = (other.effect.getOutputFormat() for other in upstream)
    return [
        frames,
        node.get_source_format(),
        compute_digest(app, node.get_source(), frames, guard_disabled=True),
        [_get_cache_hash(other.effect) for other in upstream],
        [list(_list_file_versions(app, other)) for other in upstream],
        [(bounds.width(), bounds.height()) for bounds in formats],
        [project_range.getValue(dimension) for dimension in (0, 1)],
        app.getProjectParam("frameRate").get(),
    ]


def reload_changed_reads(node: MatteNode) -> None:
    """Natron's cache key omits file contents, so a Read keeps the old pixels of a replaced file."""
    for other in list_upstream(node.graph_node):
        if other.plugin_id != READ:
            continue
        key = node.app.getAppID(), other.full_name
        versions = list(_list_file_versions(node.app, other))
        if versions and versions != _reloaded_versions.get(key):
            # Either parameter purges the Read's caches, but `filename` also resets its range.
            other.effect.getParam("proxy").reloadFile()
            _reloaded_versions[key] = versions


def _get_cache_hash(effect: Any) -> float | None:
    """Natron seeds `random` with the node's cache hash, which changes at every edit.

    That includes the edits that Python cannot read, such as the points of a paint stroke.
    """
    param = effect.getParam("disableNode")
    return None if param is None else float(param.random(0.0, 1.0, 0.0, 0))


def _list_file_versions(app: Any, node: GraphNode) -> Iterator[Any]:
    if node.parent is not None and node.parent.is_matte_node():  # mattes are immutable
        return
    for param in node.effect.getParams():
        if param.getTypeName() != "InputFile":
            continue
        filename = param.get()
        if param.getExpression(0)[0] or param.getIsAnimated(0) or "%v" in filename.lower():
            yield secrets.token_hex()  # its files cannot be listed, so they count as changed
        elif filename:
            yield [(path, read_file_version(path)) for path in list_sequence_files(app, filename)]
