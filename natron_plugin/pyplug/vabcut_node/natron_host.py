"""Queries on Natron's projects and nodes that its Python API does not provide directly."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import NatronEngine

DOT = "fr.inria.built-in.Dot"
READ = "fr.inria.built-in.Read"
WRITE = "fr.inria.built-in.Write"
INPUT = "fr.inria.built-in.Input"
OUTPUT = "fr.inria.built-in.Output"
ROTOS = ("fr.inria.built-in.Roto", "fr.inria.built-in.RotoPaint")
FRAME_NUMBER_PATTERN = re.compile(r"#+|%\d*d")
# The option indices of every premultiplication parameter.
OPAQUE, PREMULTIPLIED, UNPREMULTIPLIED = range(3)


def is_headless() -> bool:
    return bool(NatronEngine.natron.isBackground())


def list_open_projects() -> list[Any]:
    natron = NatronEngine.natron
    apps = (natron.getInstance(index) for index in range(natron.getNumInstances()))
    return [app for app in apps if app is not None]


def get_project_directory(app: Any) -> Path | None:
    directory = app.getProjectParam("projectPath").get()
    return Path(directory).absolute() if directory else None


def is_loading(app: Any) -> bool:
    """A load defines the [Project] variable before it creates nodes, and `projectPath` after.

    The restored auto-save of an unsaved project stays in that state, so it never counts as loading.
    """
    directory = dict(app.getProjectParam("projectPaths").getTable()).get("Project")
    is_saved_project = directory is not None and Path(directory).name != "Autosaves"
    return is_saved_project and get_project_directory(app) is None


def resolve_filename(app: Any, filename: str) -> Path:
    """Expand a leading [Variable], and resolve a relative path against the project directory."""
    for variable, directory in app.getProjectParam("projectPaths").getTable():
        if filename.startswith(f"[{variable}]"):
            filename = directory + "/" + filename[len(variable) + 2 :]
    return (get_project_directory(app) or Path.cwd()) / filename


def set_params(effect: Any, **values: Any) -> None:
    for name, value in values.items():
        param = effect.getParam(name)
        if isinstance(value, tuple):
            param.set(*value)
        else:
            param.set(value)


def update_param(param: Any, value: Any) -> None:
    """Skip an unchanged value: any `set` marks the project as modified and restarts renders."""
    if param.get() != value:
        param.set(value)


def get_input_range(app: Any, effect: Any) -> tuple[int, int]:
    """Parse the first input's frame range from the Info page. An infinite one is the project's."""
    effect.getParam("refreshButton").trigger()
    match = re.search(r">([-+.e\d]+) - ([-+.e\d]+)<", effect.getParam("nodeInfos").get())
    if match and max(abs(float(bound)) for bound in match.groups()) < 1e9:
        return round(float(match[1])), round(float(match[2]))
    project_range = app.getProjectParam("frameRange")
    return project_range.getValue(0), project_range.getValue(1)


def get_premultiplication(effect: Any) -> int:
    """Return the output's metadata: OPAQUE, PREMULTIPLIED or UNPREMULTIPLIED."""
    enum = NatronEngine.Natron.ImagePremultiplicationEnum
    names = ("Opaque", "Premultiplied", "UnPremultiplied")
    states = [getattr(enum, f"eImagePremultiplication{name}") for name in names]
    return states.index(effect.getPremult())


def has_alpha(effect: Any) -> bool:
    layers = effect.getAvailableLayers(-1)
    return any(layer.isColorPlane() and layer.getNumComponents() in (1, 4) for layer in layers)


def walk_roto_items(effect: Any, layer: Any = None) -> Iterator[Any]:
    """Yield a Roto's visible shapes and strokes, recursing into its layers."""
    context = effect.getRotoContext()
    for child in (layer or context.getBaseLayer()).getChildren():
        item = context.getItemByName(child.getScriptName())
        if item.getVisible():
            yield from walk_roto_items(effect, item) if hasattr(item, "getChildren") else [item]


def is_roto_item_active(item: Any, frame: int) -> bool:
    """The options of Life Time are: all, single, from start, to end and custom."""
    anchor, custom = item.getParam("lifeTimeFrame").get(), item.getParam("activated").get(frame)
    active_by_option = (True, frame == anchor, frame <= anchor, frame >= anchor, custom)
    return bool(active_by_option[item.getParam("lifeTime").get()])
