"""One VabCut node in an open project."""

from __future__ import annotations

import html
import math
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import NodeError
from .graph_traversal import GraphNode, find_image_producer, walk_nodes
from .hint_lines import HintLine, parse_hints
from .matte_store import find_missing_frames, get_matte_pattern
from .natron_host import (
    READ,
    get_input_range,
    get_project_directory,
    is_headless,
    resolve_filename,
    update_param,
)
from .node_graph import PLACEHOLDER_FILENAME, generate_reader_name
from .node_panel import AUTO_SUBJECT, HANDLES

LABEL_WIDTH = 60
NodeKey = tuple[int, str]


@dataclass(frozen=True)
class MatteNode:
    """Valid for one callback, since access to a destroyed node crashes Natron. Store `key`."""

    app: Any
    graph_node: GraphNode

    @property
    def effect(self) -> Any:
        return self.graph_node.effect

    @property
    def key(self) -> NodeKey:
        return self.app.getAppID(), _find_reader(self.effect).getScriptName()

    @property
    def name(self) -> str:
        return str(self.effect.getScriptName())

    def get_value(self, name: str) -> Any:
        return self.effect.getParam(name).get()

    def get_option(self, name: str) -> str:
        return str(self.effect.getParam(name).getOption(self.get_value(name)))

    def set_value(self, name: str, value: Any) -> None:
        update_param(self.effect.getParam(name), value)

    def set_label(self, name: str, text: str) -> None:
        self.set_value(name, text if is_headless() else _format_label(text))

    def log_message(self, text: str) -> None:
        if is_headless():
            print(f"{self.name}: {text}", file=sys.stderr, flush=True)

    def is_graph_connected(self) -> bool:
        """A load connects the inner nodes only after it has created all of them."""
        guard = self.effect.getNode("Guard")
        return guard is not None and guard.getInput(0) is not None

    def get_source(self) -> GraphNode:
        source = self.graph_node.get_input(0)
        if source is None:
            raise NodeError("Connect the Source input.")
        return source

    def get_hints(self) -> list[HintLine]:
        return parse_hints(self.get_value("hints"))

    def get_subjects(self) -> list[str]:
        """Return the values for --subject, or [] for the default."""
        names = {" ".join(name.lower().split()) for name in self.get_value("subject").split(",")}
        return [] if names <= {"", AUTO_SUBJECT} else sorted(names - {""})

    def get_object_name(self) -> str:
        """Return "" for all objects."""
        return str(self.get_value("object")).strip()

    def get_requested_frames(self) -> range:
        return range(self.get_value("first"), self.get_value("last") + 1)

    def get_analysed_frames(self) -> range:
        return range(self.get_value("mattesFirst"), self.get_value("mattesLast") + 1)

    def get_source_frames(self) -> range:
        """Return the source's range as of the last `follow_source_range`."""
        followed_range = self.effect.getParam("followedRange")
        return range(followed_range.getValue(0), followed_range.getValue(1) + 1)

    def follow_source_range(self, reset: bool = False) -> None:
        """Set `first` and `last` to the source's range, except for one that the user has edited."""
        if self.graph_node.get_input(0) is None:
            return
        followed_range = self.effect.getParam("followedRange")
        source_range = get_input_range(self.app, self.effect.getNode("Join"))
        for dimension, (name, frame) in enumerate(zip(("first", "last"), source_range)):
            previous_frame = followed_range.getValue(dimension)
            if frame != previous_frame:
                followed_range.setValue(frame, dimension)
            if reset or self.get_value(name) == previous_frame:
                self.set_value(name, frame)

    def initialise_handles(self) -> None:
        """Position the viewer handles inside the image, if they are all still at the origin."""
        handles = [self.effect.getParam(name) for name in HANDLES]
        if any(handle.getValue(axis) for handle in handles for axis in (0, 1)):
            return
        width, height, pixel_aspect = self.get_source_format()
        for handle, fraction in zip(handles, (0.5, 0.25, 0.75)):
            handle.set(round(width * pixel_aspect * fraction), round(height * fraction))

    def get_source_format(self) -> tuple[int, int, float]:
        """Return the width, the height and the pixel aspect ratio."""
        source = find_image_producer(self.get_source())
        bounds = source.getOutputFormat()
        return bounds.width(), bounds.height(), source.getPixelAspectRatio()

    def get_handle_position(self, name: str) -> tuple[float, float]:
        """Convert Natron's canonical coordinates to pixels with the origin at the top left."""
        source, handle = find_image_producer(self.get_source()), self.effect.getParam(name)
        bounds = source.getOutputFormat()
        x = handle.getValue(0) / source.getPixelAspectRatio()
        return x - bounds.left(), bounds.top() - handle.getValue(1)

    def create_hint(self, kind: str) -> HintLine:
        """Return a hint of this `kind` for the current frame and handle positions."""
        width, height, _ = self.get_source_format()
        frame = self.app.timelineGetTime()
        if frame not in self.get_requested_frames():
            raise NodeError(f"Frame {frame} is outside the range to analyse.")
        name = " ".join(self.get_value("hintObject").splitlines()).strip()
        if kind in ("keep", "drop"):
            x, y = map(math.floor, self.get_handle_position("point"))
            if not (0 <= x < width and 0 <= y < height):
                raise NodeError(f"Point ({x}, {y}) is outside the {width}x{height} image.")
            return HintLine(kind, frame, (x, y), name)
        if kind == "box":
            xs, ys = zip(self.get_handle_position("corner1"), self.get_handle_position("corner2"))
            left, top = max(round(min(xs)), 0), max(round(min(ys)), 0)
            right, bottom = min(round(max(xs)), width), min(round(max(ys)), height)
            if right <= left or bottom <= top:
                raise NodeError("Corner 1 and Corner 2 enclose no pixels of the image.")
            return HintLine(kind, frame, (left, top, right - left, bottom - top), name)
        return HintLine(kind, frame, (), name)

    def get_matte_directory(self) -> Path | None:
        filename = self.get_value("mattes")
        if filename == PLACEHOLDER_FILENAME:
            return None
        return resolve_filename(self.app, filename).parent

    def set_matte_directory(self, directory: Path, project_directory: Path | None) -> None:
        """Store a relative path with no [Project] prefix, which Save As does not rewrite."""
        path = directory.relative_to(project_directory) if project_directory else directory
        self.set_value("mattes", (path / get_matte_pattern(self.get_object_name())).as_posix())

    def set_mattes(self, directory: Path, frames: range) -> None:
        _find_reader(self.effect).setScriptName(generate_reader_name())
        self.effect.getParam("mattesFirst").set(frames[0])
        self.effect.getParam("mattesLast").set(frames[-1])
        self.effect.getParam("mattesStart").set(frames[0])
        self.set_matte_directory(directory, get_project_directory(self.app))
        self.set_value("analysed", 1)

    def find_missing_frames(self) -> list[int]:
        directory, pattern = self.get_matte_directory(), Path(self.get_value("mattes")).name
        frames = self.get_analysed_frames()
        return find_missing_frames(directory, frames, pattern) if directory else []

    def update_missing_count(self) -> None:
        """Natron caches the absence of a file until its Read is reloaded."""
        missing_count = len(self.find_missing_frames())
        if missing_count != self.get_value("mattesMissing"):
            self.set_value("mattesMissing", missing_count)
            _find_reader(self.effect).getParam("filename").reloadFile()
        self.set_value("alarmed", int(missing_count > 0 and not is_headless()))


def find_matte_nodes(app: Any) -> Iterator[MatteNode]:
    for node in walk_nodes(app):
        if node.is_matte_node() and _find_reader(node.effect):
            yield MatteNode(app, node)


def locate_node(app: Any, effect: Any) -> MatteNode | None:
    """Find a callback's `effect` in the project, which determines its parent groups."""
    reader = _find_reader(effect)
    if reader is None:
        return None
    key = app.getAppID(), reader.getScriptName()
    return next((node for node in find_matte_nodes(app) if node.key == key), None)


def _find_reader(effect: Any) -> Any:
    return next((child for child in effect.getChildren() if child.getPluginID() == READ), None)


def _format_label(text: str) -> str:
    """Escape and wrap: a label is rich text, and its longest line sets the panel's width."""
    lines = (part for line in text.splitlines() for part in textwrap.wrap(line, LABEL_WIDTH))
    return "<br>".join(map(html.escape, lines))
