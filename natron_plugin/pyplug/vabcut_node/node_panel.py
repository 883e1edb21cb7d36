"""The node's parameters. Projects store their names and option indices, so only append."""

from __future__ import annotations

from typing import Any

import NatronEngine

from .node_graph import PLACEHOLDER_FILENAME

FORMAT_VERSION = 2  # version 1 flagged every output as premultiplied
METHODS = {
    "temporal": "Finds the subject by its motion alone. Fast, and needs no model.",
    "vabcut": "A graph cut on colour and motion, as in the VabCut paper.",
    "ncut": "A normalized cut of regions by their motion.",
    "sam2": "Finds people, animals and moving objects with neural networks. "
    "The first analysis downloads their models.",
}
DEFAULT_METHOD = MODEL_METHOD = "sam2"
PRESETS = {
    "fast": "The fastest, for a preview.",
    "balanced": "The default.",
    "best": "The slowest, with the finest detail.",
}
OUTPUTS = {
    "RGBA": "The source's colour, unpremultiplied, with the matte in alpha.",
    "Premultiplied": "The colour multiplied by the matte, ready for a Merge.",
    "Matte": "The matte alone, in all four channels.",
    "Overlay": "The source with its background tinted red, for inspecting the edge.",
}
AUTO_SUBJECT, ALL_OBJECTS = "auto", "All objects"
HIDDEN_PARAM_HELP = "Set by the node."  # also identifies those parameters in a saved project
HANDLES = ("point", "corner1", "corner2")
SUBLABEL = "NatronOfxParamStringSublabelName"  # shown under the node's name in the graph


class _PageBuilder:
    def __init__(self, group: Any, page: Any) -> None:
        self._group, self._page = group, page
        self._starts_row = True

    def add_param(
        self,
        kind: str,
        name: str,
        label: str,
        tooltip: str,
        affects_image: bool = False,
        ends_row: bool = True,
    ) -> Any:
        """Only a parameter that `affects_image` triggers a render and can be animated."""
        param = getattr(self._group, f"create{kind}Param")(name, label)
        param.setHelp(tooltip)
        param.setEvaluateOnChange(affects_image)
        param.setAnimationEnabled(affects_image)
        param.setAddNewLine(self._starts_row)
        self._starts_row = ends_row
        self._page.addParam(param)
        return param

    def add_choice(self, name: str, label: str, tooltip: str, options: dict[str, str]) -> Any:
        param = self.add_param("Choice", name, label, tooltip)
        param.setOptions(list(options.items()))
        return param

    def add_label(self, name: str, label: str, tooltip: str) -> Any:
        param = self.add_param("String", name, label, tooltip)
        param.setType(NatronEngine.StringParam.TypeEnum.eStringTypeLabel)
        param.setPersistent(False)
        return param

    def add_hidden(self, kind: str, name: str, affects_image: bool = False) -> Any:
        param = self.add_param(kind, name, name, HIDDEN_PARAM_HELP, affects_image)
        param.setAnimationEnabled(False)
        param.setVisibleByDefault(False)
        return param

    def add_heading(self, label: str) -> None:
        self.add_param("Separator", f"{label.lower()}Heading", label, "")


def build_panel(group: Any) -> None:
    page = _PageBuilder(group, group.createPageParam("vabcut", "VabCut"))
    _add_analysis_params(page)
    _add_result_params(page)
    _add_hint_params(page)
    page.add_hidden("Int", "vabcutFormat").set(FORMAT_VERSION)
    page.add_hidden("Int2D", "followedRange")
    page.add_hidden("String", SUBLABEL).setPersistent(False)
    for name in ("mattesFirst", "mattesLast", "mattesStart", "analysed", "outputIndex"):
        page.add_hidden("Int", name, affects_image=True)
    page.add_hidden("Int", "mattesMissing").setPersistent(False)
    page.add_hidden("Boolean", "running").setPersistent(False)
    page.add_hidden("Int", "alarmed", affects_image=True).setPersistent(False)
    page.add_hidden("Boolean", "watched", affects_image=True).setPersistent(False)
    mattes = page.add_hidden("File", "mattes", affects_image=True)
    mattes.setSequenceEnabled(True)
    _set_default(mattes, PLACEHOLDER_FILENAME)
    group.setPagesOrder(["vabcut", "Node"])
    group.refreshUserParamsGUI()


def migrate_panel(group: Any) -> None:
    """Append the controls that a node saved by an earlier release lacks."""
    if group.getParam("object") is not None:
        return
    page = _PageBuilder(group, group.getParam("vabcut"))
    page.add_heading("Objects")
    _add_subject_param(page)
    _add_object_params(page)
    _add_hint_object_param(page)
    group.refreshUserParamsGUI()


def hide_internal_params(group: Any) -> None:
    """Natron makes every user parameter visible when it loads a project."""
    for param in group.getParams():
        if param.getHelp() == HIDDEN_PARAM_HELP and param.getIsVisible():
            param.setVisible(False)


def update_method_help(group: Any) -> None:
    """A project stores the options' help, so it is that of the release that created the node."""
    group.getParam("method").setOptions(list(METHODS.items()))


def _add_analysis_params(page: _PageBuilder) -> None:
    method = page.add_choice("method", "Method", "The segmentation method.", METHODS)
    _set_default(method, list(METHODS).index(DEFAULT_METHOD))
    _set_default(
        page.add_choice("preset", "Preset", "The trade-off between speed and quality.", PRESETS), 1
    )
    _add_subject_param(page)
    tooltip = (
        "Keep the subject inside the source's own alpha, if it has one. Off ignores that alpha."
    )
    _set_default(page.add_param("Boolean", "sourceAlpha", "Within Source Alpha", tooltip), True)
    for name in ("first", "last"):
        tooltip = f"The {name} frame to analyse. It follows the source until you change it."
        page.add_param("Int", name, name.title(), tooltip, ends_row=False)
    page.add_param("Button", "resetRange", "Reset", "Follow the source's range again.")
    tooltip = "Compute the mattes. The previous ones stay in use until the new ones are complete."
    page.add_param("Button", "analyse", "Analyse", tooltip, ends_row=False)
    page.add_param(
        "Button", "cancel", "Cancel", "Stop, and keep the previous mattes.", ends_row=False
    )
    page.add_param(
        "Button", "check", "Check", "Compare the mattes with the source and settings now."
    )
    page.add_label("status", "Status", "Progress, or whether the mattes exist and are up to date.")
    page.add_label("message", "Message", "Why the last action failed.")


def _add_subject_param(page: _PageBuilder) -> None:
    tooltip = (
        "For sam2, what to cut out: auto, moving, or a class such as person, dog or car. "
        "Separate several with commas."
    )
    _set_default(page.add_param("String", "subject", "Subject", tooltip), AUTO_SUBJECT)


def _add_object_params(page: _PageBuilder) -> None:
    page.add_label("objects", "Found", "The objects that the last analysis found.")
    tooltip = "The object to output. Changing it needs no new analysis."
    menu = page.add_param("Choice", "objectMenu", "Object", tooltip, ends_row=False)
    menu.setOptions([(ALL_OBJECTS, "")])
    menu.setPersistent(False)
    page.add_param("String", "object", "Name", "The name of the object to output; empty for all.")


def _add_hint_object_param(page: _PageBuilder) -> None:
    tooltip = "The object that the next hint is about: a found or a new name, or empty for none."
    page.add_param("String", "hintObject", "Hint Object", tooltip)


def _add_result_params(page: _PageBuilder) -> None:
    page.add_heading("Result")
    _add_object_params(page)
    page.add_choice("output", "Output", "The content of the output image.", OUTPUTS)
    grow = page.add_param(
        "Int",
        "grow",
        "Grow",
        "Dilate the matte by this many pixels. A negative value erodes.",
        True,
    )
    feather = page.add_param("Double", "feather", "Feather", "The blur size, in pixels.", True)
    for param, min_factor in ((grow, -1), (feather, 0)):
        param.setMinimum(200 * min_factor)
        param.setMaximum(200)
        param.setDisplayMinimum(20 * min_factor)
        param.setDisplayMaximum(20)
    page.add_param(
        "Boolean", "invert", "Invert", "Keep the background instead of the subject.", True
    )


def _add_hint_params(page: _PageBuilder) -> None:
    def add_handle(name: str, label: str, tooltip: str) -> None:
        param = page.add_param("Double2D", name, label, f"{tooltip} Drag it in the viewer.")
        param.setCanAutoFoldDimensions(False)
        param.setUsePointInteract(True)

    def add_button(name: str, label: str, tooltip: str, ends_row: bool = True) -> None:
        page.add_param("Button", name, label, f"On the current frame: {tooltip}", ends_row=ends_row)

    page.add_heading("Hints")
    _add_hint_object_param(page)
    add_handle("point", "Point", "Where Keep and Drop act.")
    add_button("keep", "Keep", "add the object under the point.", ends_row=False)
    add_button("drop", "Drop", "remove the object under the point.")
    add_handle("corner1", "Corner 1", "One corner of the box.")
    add_handle("corner2", "Corner 2", "The opposite corner of the box.")
    add_button("box", "Box", "the subject is the object between the corners, moving or not.", False)
    add_button("mask", "Hint as Mask", "the Hint input's alpha is the matte.", ends_row=False)
    add_button("scribble", "Hint as Paint", "the Hint input's white paint keeps, and black drops.")
    tooltip = "One hint a line, in pixels from the top left. Edit or delete lines, then Analyse."
    hints = page.add_param("String", "hints", "Hints", tooltip)
    hints.setType(NatronEngine.StringParam.TypeEnum.eStringTypeMultiLine)
    add_button("clearFrame", "Clear Frame", "remove every hint.")


def _set_default(param: Any, value: Any) -> None:
    param.setDefaultValue(value)
    param.restoreDefaultValue()
