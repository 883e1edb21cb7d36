"""Traverse a project's node graph, into and out of groups."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from . import NodeError
from .natron_host import DOT, INPUT, OUTPUT, WRITE


@dataclass(frozen=True)
class GraphNode:
    """An Effect with its parent group, which Natron's API does not expose."""

    effect: Any
    parent: GraphNode | None = None

    @property
    def plugin_id(self) -> str:
        return str(self.effect.getPluginID())

    @property
    def full_name(self) -> str:
        prefix = f"{self.parent.full_name}." if self.parent else ""
        return prefix + str(self.effect.getScriptName())

    def is_matte_node(self) -> bool:
        return self.effect.getParam("vabcutFormat") is not None

    def get_input(self, index: int) -> GraphNode | None:
        effect = self.effect.getInput(index)
        return None if effect is None else GraphNode(effect, self.parent)

    def get_dependencies(self) -> list[GraphNode | None]:
        """Return a group's Output node and the inputs, with None for each disconnected input."""
        effect, group = self.effect, self.parent
        if self.plugin_id == INPUT and group is not None:
            external = group.effect.getInput(effect.getLabel())
            external = external or group.effect.getInput(effect.getLabel().removeprefix("Input"))
            return [external and GraphNode(external, group.parent)]
        outputs: list[GraphNode | None] = [
            GraphNode(child, self)
            for child in effect.getChildren()
            if child.getPluginID() == OUTPUT
        ]
        return outputs + [self.get_input(index) for index in range(effect.getMaxInputCount())]


def walk_nodes(group: Any, parent: GraphNode | None = None) -> Iterator[GraphNode]:
    for effect in group.getChildren():
        node = GraphNode(effect, parent)
        yield node
        yield from walk_nodes(effect, node)


def find_writes(app: Any) -> list[GraphNode]:
    return [node for node in walk_nodes(app) if node.plugin_id == WRITE]


def list_upstream(node: GraphNode | None) -> list[GraphNode]:
    """Return `node` and its transitive dependencies in depth-first order, each once."""
    visited: dict[str, GraphNode] = {}
    stack = [node]
    while stack:
        node = stack.pop()
        if node is not None and node.full_name not in visited:
            visited[node.full_name] = node
            stack += reversed(node.get_dependencies())
    return list(visited.values())


def find_image_producer(node: GraphNode) -> Any:
    """Return the nearest Effect with a valid format and layers; groups and Dots have neither."""
    for candidate in list_upstream(node):
        if candidate.plugin_id not in (DOT, INPUT, OUTPUT) and not candidate.effect.getChildren():
            return candidate.effect
    raise NodeError(f"Nothing is connected to {node.effect.getLabel()}.")
