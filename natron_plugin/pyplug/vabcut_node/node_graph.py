"""The nodes inside the group. A saved project stores them, and renders without the PyPlug."""

from __future__ import annotations

import secrets
from typing import Any

from . import NodeError
from .natron_host import INPUT, OUTPUT, UNPREMULTIPLIED, set_params

PLACEHOLDER_FILENAME = "none.png"  # a Read created without one is reset by its first filename
ALPHA_ONLY = {f"NatronOfxParamProcess{channel}": channel == "A" for channel in "RGBA"}
SHUFFLE = "net.sf.openfx.ShufflePlugin"
SWITCH = "net.sf.openfx.switchPlugin"
UNPREMULTIPLY, OUTPUT_METADATA = "Unpremultiply", "OutputMetadata"

# A Read with a missing file outputs black, and the render succeeds. An OCIOFileTransform with a
# nonexistent file fails the render whenever its `mix` is not 0.
FILE_TRANSFORM = "fr.inria.openfx.OCIOFileTransform"
NONEXISTENT_FILENAME = "VabCut matte (missing: press Analyse)"

# Natron deadlocks if Python edits a node while a render thread waits to evaluate an expression. So
# this is the only expression, and the GUI disables Guard, polls the files and enables Alarm.
# Natron evaluates it in the user's namespace, so it assigns only `ret`.
GUARD_EXPRESSION = """\
ret = (
    lambda path, project, name, analysed, first, last, number: int(
        analysed and first <= number <= last
        and not path.isfile(path.join(project(), name.replace("####", "%04d" % number)))
    )
)(
    __import__("os").path,
    getattr(app.getProjectParam("projectPath"), "getValue"),
    thisGroup.mattes.get(),
    thisGroup.analysed.get(),
    thisGroup.mattesFirst.get(),
    thisGroup.mattesLast.get(),
    int(frame + 0.5),
)
if "VabCutMatte" in globals():
    VabCutMatte.beforeFrame(app, thisGroup, frame)"""


def generate_reader_name() -> str:
    """Natron's cache key holds a Read's script name and edit count, but not its filename."""
    return f"Mattes_{secrets.token_hex(6)}"


class GraphBuilder:
    """Creates the inner nodes of `group`, whose own parameters must already exist."""

    def __init__(self, app: Any, group: Any) -> None:
        self._app, self._group = app, group

    def build_graph(self) -> None:
        add_node, link_param = self._add_node, self._link_param
        source = add_node("Source", INPUT, 1)
        add_node("Hint", INPUT, 1, optional=True)
        reader = self._add_reader()

        red_to_alpha = map_channels("B", "---R")
        matte = add_node("ToAlpha", SHUFFLE, 3, reader, outputComponents="alpha", **red_to_alpha)
        grow = add_node("Grow", "net.sf.cimg.CImgDilate", 2, matte, expandRoD=False, **ALPHA_ONLY)
        blur = add_node("Feather", "net.sf.cimg.CImgBlur", 4, grow, expandRoD=False, **ALPHA_ONLY)
        set_params(blur, boundary="nearest", filter="quadratic")
        join = add_node("Join", SHUFFLE, 3, source, blur, **map_channels("A", "---A"))
        rgba = add_node("Invert", "net.sf.openfx.Invert", 2, join, premult=False, **ALPHA_ONLY)
        link_param(grow, "size", "grow")
        link_param(blur, "size", "feather")
        link_param(rgba, "NatronOfxParamProcessA", "invert")

        premultiplied = add_node("Premultiplied", "net.sf.openfx.Premult", 2, rgba)
        alpha_to_all = map_channels("B", "AAAA")
        grey = add_node("Alone", SHUFFLE, 3, rgba, outputPremult="Premultiplied", **alpha_to_all)
        overlay = add_node("Overlay", "net.sf.openfx.GradePlugin", 2, rgba, rgba, premult=False)
        set_params(overlay, maskInvert=True, multiply=(0.3, 0.15, 0.15, 1), offset=(0.1, 0, 0, 0))
        selected = add_node("Chosen", SWITCH, 1, rgba, premultiplied, grey, overlay)
        result = add_node("Result", SWITCH, 1, source, selected)
        link_param(selected, "which", "outputIndex")
        link_param(result, "which", "analysed")

        alarm = add_node("Alarm", FILE_TRANSFORM, 1, result, file=NONEXISTENT_FILENAME)
        link_param(alarm, "mix", "alarmed")
        guard = add_node("Guard", FILE_TRANSFORM, 1, alarm, file=NONEXISTENT_FILENAME)
        link_param(guard, "disableNode", "watched")
        guard.getParam("mix").setExpression(GUARD_EXPRESSION, True)
        add_node("Output", OUTPUT, 1, guard)
        self.add_premultiplication_nodes(False, UNPREMULTIPLIED)

    def add_premultiplication_nodes(self, unpremultiply: bool, output_state: int) -> None:
        """Add the nodes that a graph of format version 1 lacks."""
        self._insert_node(
            "Join", UNPREMULTIPLY, "net.sf.openfx.Unpremult", disableNode=not unpremultiply
        )
        # A Switch is flagged as premultiplied if any of its inputs is, whichever one is selected.
        metadata = {"setPremult": True, "outputPremult": output_state}
        self._insert_node("Alarm", OUTPUT_METADATA, "net.sf.openfx.NoOpPlugin", **metadata)

    def _add_node(
        self, name: str, plugin_id: str, version: int, *inputs: Any, **values: Any
    ) -> Any:
        node = self._app.createNode(plugin_id, version, self._group)
        if node is None:
            raise NodeError(f"The standard plug-in {plugin_id} is missing from this Natron.")
        node.setScriptName(name)
        node.setLabel(name)
        for index, upstream in enumerate(inputs):
            node.connectInput(index, upstream)
        set_params(node, **values)
        return node

    def _insert_node(self, downstream_name: str, name: str, plugin_id: str, **values: Any) -> None:
        downstream = self._group.getNode(downstream_name)
        node = self._add_node(name, plugin_id, 2, **values)
        # Connect last: during a load, only a connection makes Natron recompute the metadata.
        node.connectInput(0, downstream.getInput(0))
        downstream.disconnectInput(0)
        downstream.connectInput(0, node)

    def _link_param(self, node: Any, inner_name: str, group_name: str) -> None:
        param = node.getParam(inner_name)
        for dimension in range(param.getNumDimensions()):
            param.slaveTo(self._group.getParam(group_name), dimension, 0)

    def _add_reader(self) -> Any:
        lock_range = self._app.getProjectParam("lockRange")  # a new Read extends an unlocked range
        was_locked = lock_range.get()
        lock_range.set(True)
        try:
            reader = self._app.createReader(PLACEHOLDER_FILENAME, self._group)
            reader.setScriptName(generate_reader_name())
            set_params(reader, before="black", after="black")
            set_params(reader, ocioInputSpace="scene_linear", ocioInputSpaceSet=True)
            # Pasting a node restores only the group's own parameters.
            for group_name, inner_name in (
                ("mattesFirst", "firstFrame"),
                ("mattesLast", "lastFrame"),
                ("mattesStart", "startingTime"),
                ("mattes", "filename"),
            ):
                self._group.getParam(group_name).setAsAlias(reader.getParam(inner_name))
        finally:
            lock_range.set(was_locked)
        return reader


def map_channels(input_name: str, channels: str) -> dict[str, Any]:
    """Return Shuffle settings that fill RGBA from `channels` of input A or B; "-" skips one."""
    mapping = {
        f"output{target}": f"{input_name}.uk.co.thefoundry.OfxImagePlaneColour.{channel}"
        for target, channel in zip("RGBA", channels)
        if channel != "-"
    }
    return {"setGBAFromR": False, **mapping}
