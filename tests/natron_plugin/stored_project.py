"""A project that release 0.1.0 saved in real Natron, and a reader for its .ntp file.

The only edit to project-v1/shot.ntp is the removal of absolute paths.

VABCUT_TEST_PROJECT selects another such directory. It must hold shot.ntp, with a Read1 of
[Project]/plate/f.####.png, an analysed VabCut_Matte1 with default Result controls, and a Write1 of
[Project]/out/cut.####.png.
"""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from tests.natron_plugin.plates import read_sequence

SOURCE_DIRECTORY = os.environ.get("VABCUT_TEST_PROJECT") or Path(__file__).parent / "project-v1"
NODE_NAME = "VabCut_Matte1"
PARSERS = {"Int": int, "Choice": int, "Bool": int, "Double": float, "Color": float}


@dataclass
class StoredParam:
    type_name: str
    values: list
    options: list[str]
    expression: str
    linked_params: list[str]


@dataclass
class StoredNode:
    plugin_id: str
    params: dict[str, StoredParam]
    inputs: dict[str, str]
    children: dict[str, StoredNode]


def parse_project(path):
    """Return the project as a group node whose parameters are the project settings."""
    project = ElementTree.parse(path).find("Project")
    return StoredNode("", _parse_params(project), {}, _parse_nodes(project.find("NodesCollection")))


def _parse_nodes(parent):
    return {
        node.findtext("Plugin_script_name"): StoredNode(
            node.findtext("Plugin_id"),
            _parse_params(node),
            {i.findtext("first"): i.findtext("second") for i in node.findall("Inputs_map/item")},
            _parse_nodes(node),
        )
        for node in parent.findall("item[Plugin_id]")
    }


def _parse_params(parent):
    params = {}
    for param in parent.findall("item[Dimension]") + parent.findall("item/item[Dimension]"):
        if param.findtext("UserKnob") == "1" or param in parent:
            type_name = param.findtext("Type")
            parse = PARSERS.get(type_name, str)
            params[param.findtext("Name")] = StoredParam(
                type_name,
                [parse(value.text or "") for value in param.findall("item/Value")],
                [option.text for option in param.findall("Entries/item")],
                param.findtext("item/Expression"),
                [name.text for name in param.iter("MasterKnobName")],
            )
    return params


class StoredProject:
    """A working copy of the project in `directory`."""

    def __init__(self, directory):
        self.directory = shutil.copytree(SOURCE_DIRECTORY, directory, copy_function=shutil.copyfile)
        self.path = directory / "shot.ntp"
        self.node = parse_project(self.path).children[NODE_NAME]
        self.matte_pattern = directory / self.node.params["mattes"].values[0]
        self.record = json.loads(self.matte_pattern.with_name("record.json").read_text())
        self.first, self.last = self.record["range"]
        self.frames = range(self.first, self.last + 1)
        self.ready_status = f"Ready: frames {self.first}-{self.last}."
        self.mattes = read_sequence(self.matte_pattern, self.frames)
