"""Render a node's inputs to files for the engine, through a hidden, temporary Write."""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import NatronEngine

from . import NodeError
from . import natron_host as host
from .graph_traversal import GraphNode, find_image_producer, list_upstream
from .hint_lines import HintLine
from .matte_node import MatteNode
from .matte_store import find_missing_frames
from .natron_host import set_params
from .node_graph import SHUFFLE, map_channels
from .source_digest import list_sequence_files
from .viewer_display import get_current_tabs, hide_progress_panel

FLOAT_SUFFIXES = (".exr", ".hdr", ".pfm", ".sxr")
HIGH_BIT_DEPTH_SUFFIXES = (".cin", ".dpx", ".tif", ".tiff")
PNG_BIT_DEPTH_OFFSET = 24
PNG_SETTINGS = {"enableDithering": False, "compression": "rle", "compressionLevel": 1}
CALLBACK_TIMEOUT_SECONDS = 3.0

finished_writes: set[str] = set()  # script names of the Writes whose afterRender callback has run


def choose_plate_encoding(node: MatteNode) -> tuple[str, dict[str, Any]]:
    """Return the file pattern and Write settings that reproduce the main Read's stored values.

    The engine's input then equals what `vabcut` would read from that Read's files.
    """
    premultiplication = host.get_premultiplication(find_image_producer(node.get_source()))
    with_alpha = node.get_value("sourceAlpha") and premultiplication != host.OPAQUE
    settings: dict[str, Any] = {"outputComponents": "RGBA" if with_alpha else "RGB"}
    if not with_alpha:
        settings["inputPremult"] = "opaque"
    reads = [n.effect for n in list_upstream(node.get_source()) if n.plugin_id == host.READ]
    files = list_sequence_files(node.app, reads[0].getParam("filename").get()) if reads else []
    if reads and not (files and files[0].is_file()):
        raise NodeError(f"{reads[0].getLabel()} cannot find {reads[0].getParam('filename').get()}.")
    if files and files[0].suffix.lower() in FLOAT_SUFFIXES:
        return "plate.####.exr", {**settings, "bitDepth": "32f", "compression": "zip"}
    if reads:
        settings["ocioOutputSpace"] = reads[0].getParam("ocioInputSpace").get()
    depth = "16u" if files and _has_high_bit_depth(files[0]) else "8u"
    return "plate.####.png", {**settings, **PNG_SETTINGS, "bitDepth": depth}


def _has_high_bit_depth(path: Path) -> bool:
    if path.suffix.lower() != ".png":
        return path.suffix.lower() in HIGH_BIT_DEPTH_SUFFIXES
    with path.open("rb") as file:
        return file.read(PNG_BIT_DEPTH_OFFSET + 1)[PNG_BIT_DEPTH_OFFSET:] == bytes([16])


def validate_hint_input(node: MatteNode, hint: HintLine) -> GraphNode:
    """Return the Hint input, or raise NodeError if it cannot provide the image for `hint`."""
    hint_input = node.graph_node.get_input(1)
    if hint_input is None:
        raise NodeError(f'The hint "{hint}" needs the Hint input: connect a Roto or a RotoPaint.')
    if find_image_producer(hint_input).getPixelAspectRatio() != node.get_source_format()[2]:
        raise NodeError("The Hint input's pixel aspect ratio differs from the source's.")
    _validate_rotos(hint_input, hint)
    return hint_input


def _validate_rotos(hint_input: GraphNode | None, hint: HintLine) -> None:
    rotos = []
    while hint_input is not None and hint_input.plugin_id in (*host.ROTOS, host.DOT):
        if hint_input.plugin_id != host.DOT:
            rotos.append(hint_input.effect)
        hint_input = hint_input.get_input(0)
    if not rotos:
        return
    name = rotos[-1].getLabel()
    if hint_input is not None and host.has_alpha(find_image_producer(hint_input)):
        raise NodeError(f"The alpha of {name}'s Bg hides its shapes: disconnect Bg.")
    # A Roto with no active item passes Bg through, which would export the plate as the hint.
    items = (item for roto in rotos for item in host.walk_roto_items(roto))
    if not any(host.is_roto_item_active(item, hint.frame) for item in items):
        raise NodeError(f"{name} has no shape or stroke on frame {hint.frame}.")
    has_colour = all(roto.getParam("NatronOfxParamProcessR").get() for roto in rotos)
    if hint.kind == "scribble" and not has_colour:
        raise NodeError("Paint needs colour: use a RotoPaint, or turn on the Roto's R, G and B.")


def export_hint(node: MatteNode, hint: HintLine, directory: Path) -> Generator[int, None, None]:
    hint_input = validate_hint_input(node, hint)
    settings = {
        **PNG_SETTINGS,
        "outputComponents": "RGBA" if host.has_alpha(find_image_producer(hint_input)) else "RGB",
        "inputPremult": "premult",
        "ocioOutputSpace": "scene_linear",
    }
    frames = range(hint.frame, hint.frame + 1)
    pattern, source = directory / f"{hint.kind}.####.png", hint_input.effect
    with ExitStack() as stack:
        if hint.kind == "mask" and find_image_producer(hint_input).getPluginID() in host.ROTOS:
            # The mask is the Roto's alpha. The engine could mistake the colour of Bg for a mask.
            shuffle = stack.enter_context(
                _create_hidden_node(node.app.createNode, SHUFFLE, 3, node.app)
            )
            shuffle.connectInput(0, source)
            set_params(shuffle, **map_channels("B", "AAAA"))
            source = shuffle
        yield from export_frames(node, source, pattern, frames, settings)


def export_frames(
    node: MatteNode, source: Any, pattern: Path, frames: range, settings: dict[str, Any]
) -> Generator[int, None, None]:
    """Yield the count of written frames until the render ends. Closing the generator aborts it."""

    def list_missing() -> list[int]:
        return find_missing_frames(pattern.parent, frames, pattern.name)

    width, height, pixel_aspect = node.get_source_format()
    with _create_hidden_node(node.app.createWriter, pattern.as_posix(), node.app) as write:
        name = write.getScriptName()
        write.connectInput(0, source)
        set_params(write, formatType="fixed", afterRender="VabCutMatte.afterExport", **settings)
        set_params(write, NatronParamFormatSize=(width, height), NatronParamFormatPar=pixel_aspect)
        previous_tabs = get_current_tabs(node.app)
        with _force_immediate_render():
            node.app.render(write, frames[0], frames[-1])
        # Natron can drop one of two concurrent callbacks, so also finish once all files exist.
        deadline = math.inf
        while not (host.is_headless() or name in finished_writes or time.monotonic() > deadline):
            missing_count = len(list_missing())
            if not missing_count:
                deadline = min(deadline, time.monotonic() + CALLBACK_TIMEOUT_SECONDS)
            yield len(frames) - missing_count
    hide_progress_panel(node.app, previous_tabs)
    if list_missing():
        raise NodeError(f"Natron did not render frame {list_missing()[0]} of the node's input.")


@contextmanager
def _create_hidden_node(create: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    """The node has no GUI node and is not saved with the project."""
    flags = ("CreateNodeArgsPropOutOfProject", "CreateNodeArgsPropNoNodeGUI")
    properties = {flag: NatronEngine.BoolNodeCreationProperty(True) for flag in flags}
    effect = create(*arguments, properties)
    name = f"VabCutExport_{secrets.token_hex(6)}"
    effect.setScriptName(name)
    effect.setLabel("VabCut export")
    try:
        yield effect
    finally:
        finished_writes.discard(name)
        # `destroy` also aborts the render. The project may already be closed.
        if any(project.getNode(name) is not None for project in host.list_open_projects()):
            effect.destroy(False)


@contextmanager
def _force_immediate_render() -> Iterator[None]:
    """A separate process could not load the unsaved Write, and a queued render would outlive it."""
    preferences = map(
        NatronEngine.natron.getSettings().getParam, ("renderNewProcess", "queueRenders")
    )
    enabled = [preference for preference in preferences if preference.get()]
    for preference in enabled:
        preference.set(False)
    try:
        yield
    finally:
        for preference in enabled:
            preference.set(True)
