"""The Object controls. The text parameter `object` is the selection; `objectMenu` mirrors it."""

from __future__ import annotations

import threading
from contextlib import suppress

from . import NodeError, matte_store
from .matte_node import MatteNode
from .node_panel import ALL_OBJECTS

_menu_lock = threading.Lock()  # held while this module, not the user, edits a menu


def list_found_objects(node: MatteNode) -> list[str]:
    directory = node.get_matte_directory()
    with suppress(NodeError):  # the status reports an unreadable record
        return list(matte_store.read_record(directory).get("objects", [])) if directory else []
    return []


def describe_absent_object(node: MatteNode) -> str | None:
    """Return status text if the selected object is not one that the analysis found."""
    name, found_names = node.get_object_name(), list_found_objects(node)
    if not name or _find_index(name, found_names) is not None:
        return None
    others = f", only {', '.join(found_names)}" if found_names else ""
    return f'these mattes have no object "{name}"{others}. Change Object, or press Analyse.'


def apply_object_selection(node: MatteNode) -> None:
    """Idempotent. An absent object has no files, so it fails a render as any missing matte does."""
    prefix, separator, _ = node.get_value("mattes").rpartition("/")
    name, found_names = node.get_object_name(), list_found_objects(node)
    if separator:
        node.set_value("mattes", f"{prefix}/{matte_store.get_matte_pattern(name)}")
    node.set_label("objects", f"Found: {', '.join(found_names)}" if found_names else "")

    options = [ALL_OBJECTS, *found_names]
    index = _find_index(name, found_names) if name else -1
    if index is None:
        index, options = len(found_names), [*options, name]
    menu = node.effect.getParam("objectMenu")
    if list(menu.getOptions()) != options or menu.get() != index + 1:
        with _menu_lock:
            menu.setOptions([(option, "") for option in options])
            menu.set(index + 1)


def copy_menu_selection(node: MatteNode) -> None:
    node.set_value("object", node.get_option("objectMenu") if node.get_value("objectMenu") else "")


def is_updating_menu() -> bool:
    return _menu_lock.locked()


def _find_index(name: str, names: list[str]) -> int | None:
    keys = list(map(matte_store.fold_name, names))
    key = matte_store.fold_name(name)
    return keys.index(key) if key in keys else None
