"""Record the names that the host double may use, from a running Natron.

cd tests/natron_plugin && VABCUT_API=host_api.json NatronRenderer -t scripts/record_api.py
"""

import json
import os
import re
import sys
from pathlib import Path

import NatronEngine

CLASSES = r"\w*Param|App|AppSettings|Effect|ImageLayer|PyCoreApplication|RectI|BoolNodeCreation\w+"
PLUGINS = [
    *(f"fr.inria.built-in.{name}" for name in ("Dot", "Group", "Input", "Output", "Roto")),
    *(f"net.sf.cimg.CImg{name}" for name in ("Blur", "Dilate")),
    *(f"net.sf.openfx.{name}" for name in ("GradePlugin", "Invert", "Premult", "Unpremult")),
    *(f"net.sf.openfx.{name}Plugin" for name in ("NoOp", "Shuffle", "switch")),
    "fr.inria.openfx.OCIOFileTransform",
]
# These depend on the installation, or repeat for each of a Switch's 100 inputs.
EXCLUDED_PARAMS = re.compile(
    r"ocio\w+Index|\w+PluginChoice|\w+FormatChoice|outputFormat|p\d+_channels"
)


def list_public_names(value):
    return " ".join(name for name in dir(value) if not name.startswith("_"))


def describe_params(params):
    """Map each parameter's name to its class, followed by a choice's options."""
    return {
        param.getScriptName(): "|".join(
            [type(param).__name__, *(param.getOptions() if hasattr(param, "getOptions") else [])]
        )
        for param in params
        if param is not None and not EXCLUDED_PARAMS.fullmatch(param.getScriptName())
    }


def record_api(app):
    nodes = {plugin: app.createNode(plugin) for plugin in PLUGINS}
    for suffix in ("png", "exr"):
        nodes[f"fr.inria.built-in.Write.{suffix}"] = app.createWriter(f"none.{suffix}")
    nodes["fr.inria.built-in.Read"] = app.createReader("none.png")
    for name, node in nodes.items():  # some options appear only when inputs are connected
        for index in range(2 * ("Shuffle" in name)):
            node.connectInput(index, nodes["net.sf.openfx.GradePlugin"])
    project = ("projectPath", "projectPaths", "frameRange", "lockRange", "frameRate")
    project += ("afterNodeCreated", "afterProjectLoad", "beforeProjectSave")
    settings = NatronEngine.natron.getSettings()
    params = {name: describe_params(node.getParams()) for name, node in nodes.items()}
    params["project"] = describe_params(map(app.getProjectParam, project))
    params["project"]["outputFormat"] = type(app.getProjectParam("outputFormat")).__name__
    params["settings"] = describe_params(
        map(settings.getParam, ("renderNewProcess", "queueRenders"))
    )
    classes = (name for name in dir(NatronEngine) if re.fullmatch(CLASSES, name))
    names = {name: list_public_names(getattr(NatronEngine, name)) for name in classes}
    for enum in (NatronEngine.StringParam.TypeEnum, NatronEngine.Natron.ImagePremultiplicationEnum):
        names[enum.__name__] = " ".join(sorted(enum.values))
    return {"names": names, "params": params}


api = record_api(sys.modules["__main__"].app)
Path(os.environ["VABCUT_API"]).write_text(json.dumps(api, indent=1, sort_keys=True) + "\n")
sys.exit(0)
