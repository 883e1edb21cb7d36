"""Before a render, analyse each top-level VabCut node that is not Ready, and save the result.

NatronRenderer -l samples/natron/analyse_all.py -w Write1 samples/natron/sample.ntp
"""

import shutil
import sys
import uuid
from pathlib import Path
from xml.etree import ElementTree

PLUGIN_ID = "vabcut.VabCutMatte"
# An analysis can also change the Input Premult of a downstream Write.
MODIFIED_PLUGIN_IDS = (PLUGIN_ID, "fr.inria.built-in.Write")


def copy_modified_nodes(source: ElementTree.Element, target: ElementTree.Element) -> None:
    name = "Plugin_script_name"
    source_nodes = {node.findtext(name): node for node in source.findall(f"item[{name}]")}
    for node in target.findall(f"item[{name}]"):
        source_node = source_nodes.get(node.findtext(name))
        if source_node is not None and node.findtext("Plugin_id") in MODIFIED_PLUGIN_IDS:
            node[:] = source_node
        elif source_node is not None:
            copy_modified_nodes(source_node, node)


def save_project(app) -> None:
    """NatronRenderer's own save would drop the viewers, node positions and window layout."""
    path = Path(app.getProjectParam("projectPath").get(), app.getProjectParam("projectName").get())
    temporary_path = path.with_name(f"{uuid.uuid4().hex}.ntp")
    try:
        app.saveTempProject(temporary_path.as_posix())
        original = path.read_bytes()
        project, saved = ElementTree.fromstring(original), ElementTree.parse(temporary_path)
        nodes = "Project/NodesCollection"
        copy_modified_nodes(saved.find(nodes), project.find(nodes))
        header = original[: original.index(b"<boost_serialization")]
        body = ElementTree.tostring(project, "utf-8", short_empty_elements=False)
        temporary_path.write_bytes(header + body + b"\n")
        shutil.copymode(path, temporary_path)
        temporary_path.replace(path.resolve())
    finally:
        temporary_path.unlink(missing_ok=True)


def analyse_nodes(app) -> None:
    for node in app.getChildren():
        if node.getPluginID() != PLUGIN_ID:
            continue
        node.getParam("check").trigger()
        if node.getParam("status").get().startswith("Ready"):
            continue
        node.getParam("analyse").trigger()
        if node.getParam("message").get():
            sys.exit(1)
        save_project(app)
        node.getParam("check").trigger()
        if not node.getParam("status").get().startswith("Ready"):  # its Object was not found
            sys.exit(1)


analyse_nodes(sys.modules["__main__"].app)
