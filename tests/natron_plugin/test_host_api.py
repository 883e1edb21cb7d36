"""The PyPlug uses only what Natron provides, and the double matches the recorded API."""

import ast
import json
import sys

import pytest

from tests.natron_plugin.host_double import API
from tests.natron_plugin.mock_natron import PYPLUG
from tests.natron_plugin.real_natron import SCRIPTS, needs_renderer


def test_pyplug_is_python_3_9_and_imports_only_bundled_modules():
    imported = set()
    for path in PYPLUG.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes(), feature_version=(3, 9))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    third_party = {name.split(".")[0] for name in imported} - sys.stdlib_module_names
    assert third_party == {"NatronEngine", "qtpy", "vabcut_node"}


def test_double_rejects_names_missing_from_the_recorded_api(host):
    read = host.create_reader()
    with pytest.raises(AssertionError, match="Effect has no getFrameRange"):
        read.getFrameRange()
    with pytest.raises(AssertionError, match="IntParam has no getOption"):
        read.getParam("firstFrame").getOption(0)
    with pytest.raises(ValueError, match="grey"):
        read.getParam("before").set("grey")
    assert read.getParam("fileName") is None


@needs_renderer
def test_real_natron_has_every_recorded_name(natron):
    natron.env["VABCUT_API"] = str(natron.directory / "api.json")
    natron.run_command("NatronRenderer", "-t", SCRIPTS / "record_api.py")
    real = json.loads((natron.directory / "api.json").read_text())
    for owner, names in API["names"].items():
        assert set(names.split()) <= set(real["names"][owner].split()), owner
    for owner, params in API["params"].items():
        for name, description in params.items():
            actual = real["params"][owner][name]
            assert set(description.split("|")) <= set(actual.split("|")), (owner, name)
