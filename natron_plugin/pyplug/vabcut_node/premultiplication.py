"""Keep the output's premultiplication metadata, and the Writes that copy it, true to its pixels."""

from __future__ import annotations

from contextlib import suppress

from . import NodeError
from .graph_traversal import GraphNode, find_image_producer, find_writes
from .matte_node import MatteNode
from .natron_host import OPAQUE, PREMULTIPLIED, UNPREMULTIPLIED, get_premultiplication, update_param
from .node_graph import OUTPUT_METADATA, SHUFFLE, UNPREMULTIPLY, GraphBuilder
from .node_panel import FORMAT_VERSION

PREMULTIPLIED_OUTPUTS = ("Premultiplied", "Matte")
METADATA_SETTING_PLUGINS = ("net.sf.openfx.Premult", "net.sf.openfx.Unpremult", SHUFFLE)


def update_premultiplication(node: MatteNode) -> None:
    """Idempotent. It also migrates a node of format version 1."""
    source_state = OPAQUE
    with suppress(NodeError):  # Source is disconnected
        source_state = get_premultiplication(find_image_producer(node.get_source()))
    unpremultiply = source_state == PREMULTIPLIED and node.get_value("sourceAlpha")
    if node.get_value("analysed"):
        is_premultiplied = node.get_option("output") in PREMULTIPLIED_OUTPUTS
    else:
        is_premultiplied = source_state == PREMULTIPLIED
    state = PREMULTIPLIED if is_premultiplied else UNPREMULTIPLIED

    if node.effect.getNode(OUTPUT_METADATA) is None:
        GraphBuilder(node.app, node.effect).add_premultiplication_nodes(unpremultiply, state)
    state_param = node.effect.getNode(OUTPUT_METADATA).getParam("outputPremult")
    previous_state = state_param.get()
    if node.get_value("vabcutFormat") < FORMAT_VERSION:
        previous_state = PREMULTIPLIED
        node.set_value("vabcutFormat", FORMAT_VERSION)
    update_param(node.effect.getNode(UNPREMULTIPLY).getParam("disableNode"), not unpremultiply)
    update_param(state_param, state)
    if state != previous_state:
        _update_writes(node, previous_state, state)


def _update_writes(node: MatteNode, previous_state: int, state: int) -> None:
    """A Write copies its input's metadata to `inputPremult` only at the moment of connection."""
    for write in find_writes(node.app):
        param, write_input = write.effect.getParam("inputPremult"), write.get_input(0)
        if param is None or write_input is None or param.get() != previous_state:
            continue
        if not propagates_metadata(node.graph_node, write_input):
            continue
        # Both can still be `previous_state`: Natron defers edits while a viewer is rendering.
        producers = map(find_image_producer, (node.graph_node, write_input))
        if len(set(map(get_premultiplication, producers))) == 1:
            param.set(state)


def propagates_metadata(source: GraphNode, node: GraphNode | None) -> bool:
    """Whether the path from `source` to `node` neither merges images nor sets its own metadata."""
    while node is not None and node.full_name != source.full_name:
        effect = node.effect
        is_merge = not effect.getChildren() and any(
            effect.getInput(index) is not None and effect.getInputLabel(index) != "Mask"
            for index in range(1, effect.getMaxInputCount())
        )
        if is_merge or node.is_matte_node() or node.plugin_id in METADATA_SETTING_PLUGINS:
            return False
        node = next(iter(node.get_dependencies()), None)
    return node is not None
