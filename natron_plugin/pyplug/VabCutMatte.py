# Natron PyPlug
"""The VabCut Matte node. Saved projects call this module's functions by name: do not rename."""

from __future__ import annotations

import inspect
from typing import Any

from vabcut_node import callback_params, node_events, project_saving

if not hasattr(inspect, "getargspec"):  # Natron checks every callback with it; 3.11 removed it
    vars(inspect)["getargspec"] = lambda function: tuple(inspect.getfullargspec(function))[:4]


def getPluginID() -> str:
    return "vabcut.VabCutMatte"


def getLabel() -> str:
    return "VabCut Matte"


def getVersion() -> int:
    return 1


def getGrouping() -> str:
    return "Keyer"


def getPluginDescription() -> str:
    return (
        "Cuts the subject out of ordinary footage, with no green screen. Connect Source "
        "and press Analyse. The mattes are kept in vabcut_mattes, beside the project."
    )


def createInstance(app: Any, group: Any) -> None:
    node_events.create_node(app, group)


@callback_params.strip_annotations
def onParamChanged(
    thisParam: Any, thisNode: Any, thisGroup: Any, app: Any, userEdited: bool
) -> None:
    node_events.handle_param_change(app, thisNode, thisParam.getScriptName())


@callback_params.strip_annotations
def onInputChanged(inputIndex: int, thisNode: Any, thisGroup: Any, app: Any) -> None:
    node_events.handle_input_change(app, thisNode)


@callback_params.strip_annotations
def afterExport(aborted: bool, thisNode: Any, app: Any) -> None:
    node_events.handle_export_end(thisNode)


beforeFrame = node_events.handle_guard_evaluation
beforeSave = project_saving.create_save_callback
beforeProjectSave = project_saving.create_save_callback(None)
temporary_callbacks = callback_params.temporary_callbacks

node_events.start_polling()
