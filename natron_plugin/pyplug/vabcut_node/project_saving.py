"""Keep mattes beside their project through Save and Save As, and delete unreferenced ones."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import NodeError, matte_store
from .callback_params import evaluate_in_main, restore_callback, strip_annotations
from .graph_traversal import walk_nodes
from .matte_node import find_matte_nodes
from .natron_host import (
    READ,
    get_project_directory,
    list_open_projects,
    resolve_filename,
    update_param,
)
from .plate_cache import list_plate_directories
from .render_checks import remove_frame_callbacks

SAVE_CALLBACK = "VabCutMatte.beforeProjectSave"
# Natron 2.6 accepts only a function name. Release 0.1.0 stored this expression in every project.
SAVE_EXPRESSION = '(VabCutMatte.beforeSave({0}) if "VabCutMatte" in globals() else {0})'
SAVE_EXPRESSION_PATTERN = re.compile(
    r'\(VabCutMatte\.beforeSave\((.*)\) if "VabCutMatte" in globals\(\) else .*\)', re.DOTALL
)


def install_save_callback(app: Any) -> None:
    """Idempotent. A project stores the user's callback if there is one, else SAVE_CALLBACK."""
    param = app.getProjectParam("beforeProjectSave")
    user_text = param.get().strip()
    if match := SAVE_EXPRESSION_PATTERN.fullmatch(user_text):
        user_text = match[1]
    if user_text in ("", "None", SAVE_CALLBACK):
        update_param(param, SAVE_CALLBACK)
    elif all(part.isidentifier() for part in user_text.split(".")):
        update_param(param, user_text)
        _wrap_in_place(user_text)
    elif "VabCutMatte.beforeSave" not in user_text:  # the user's callback is itself an expression
        update_param(param, SAVE_EXPRESSION.format(user_text))


def _wrap_in_place(name: str) -> None:
    """Rebind `name` in this process only, so that it still runs where the PyPlug is absent."""
    owner_name, _, attribute = name.rpartition(".")
    with suppress(NameError, AttributeError):  # Natron itself reports an undefined callback
        owner = evaluate_in_main(owner_name) if owner_name else sys.modules["__main__"]
        user_callback = getattr(owner, attribute)
        if getattr(user_callback, "__module__", None) != __name__:
            setattr(owner, attribute, create_save_callback(user_callback))


def create_save_callback(user_callback: Callable[..., str] | None) -> Callable[..., str]:
    """`user_callback` runs first, since it may change the filename."""

    @strip_annotations
    def callback(filename: str, app: Any, autoSave: bool) -> str:
        if user_callback:
            filename = user_callback(filename, app, autoSave)
        if not autoSave:
            restore_callback(app.getProjectParam("afterProjectLoad"))
            remove_frame_callbacks(app)
            _copy_mattes_to_project(app, filename)
        return filename

    return callback


def _copy_mattes_to_project(app: Any, filename: str) -> None:
    nodes = list(find_matte_nodes(app))
    if not nodes:
        return
    project_directory = Path(filename).absolute().parent
    if min(filename) < " " or not project_directory.is_dir():
        # Natron passes `filename` as an unescaped string literal. After an exception it saves
        # under the original filename.
        raise NodeError("VabCut could not move its mattes; use / in the project's path.")
    store, unsaved_store = matte_store.get_store(project_directory), matte_store.get_store(None)
    copies = set()
    for node in nodes:
        directory = node.get_matte_directory()
        if directory is None or not directory.is_dir():
            continue
        try:
            copy = matte_store.copy_into_store(store, directory)
        except OSError as error:
            node.set_matte_directory(directory, None)
            node.set_label("message", f"The mattes could not be copied to {store}: {error}")
            continue
        if get_project_directory(app) is None:
            _set_project_directory(app, project_directory)
        node.set_matte_directory(copy, project_directory)
        copies.add(copy)
        if directory.parent == unsaved_store and directory != copy:
            matte_store.mark_superseded(directory)
    collect_garbage({store, unsaved_store}, copies)


def _set_project_directory(app: Any, directory: Path) -> None:
    """Natron sets it after the callback, when a viewer has already cached the mattes as missing."""
    variables = app.getProjectParam("projectPaths")
    other_rows = [row for row in variables.getTable() if row[0] != "Project"]
    variables.setTable([*other_rows, ["Project", directory.as_posix()]])
    app.getProjectParam("projectPath").set(directory.as_posix() + "/")


def collect_garbage(stores: set[Path], extra_references: set[Path]) -> None:
    """Any Read in any open project counts as a reference to its directory."""
    references = extra_references | {
        resolve_filename(app, node.effect.getParam("filename").get()).parent
        for app in list_open_projects()
        for node in walk_nodes(app)
        if node.plugin_id == READ
    }
    references |= list_plate_directories()
    for store in stores:
        with suppress(OSError):  # a store that cannot be checked is left as it is
            matte_store.delete_unreferenced(store, {path.resolve() for path in references})
