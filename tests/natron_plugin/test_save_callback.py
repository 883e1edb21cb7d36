"""The project's save callback is a plain name, as Natron 2.6 requires, and the user's own runs."""

import re
import sys
from types import SimpleNamespace

import pytest

from tests.natron_plugin.mock_natron import get_value
from tests.natron_plugin.plates import SCRIPTS_DIRECTORY
from tests.natron_plugin.real_natron import needs_renderer
from tests.natron_plugin.stored_project import NODE_NAME, parse_project

NO_USER_CALLBACK = "lambda filename, app, autoSave: filename"


def set_stored_user_callback(project, name):
    """Rewrite the expression as release 0.1.0 stored it for the user's callback `name`."""
    text = project.path.read_text()
    assert "beforeSave(None)" in text and NO_USER_CALLBACK in text
    text = text.replace("beforeSave(None)", f"beforeSave({name})").replace(NO_USER_CALLBACK, name)
    project.path.write_text(text)


def read_stored_callback(path):
    return parse_project(path).params["beforeProjectSave"].values[0]


def test_new_node_sets_a_plain_name(host):
    host.create_matte_node()
    assert re.fullmatch(r"[\w.]+", host.app.getProjectParam("beforeProjectSave").get())


@pytest.mark.parametrize("name", [None, "on_save", "studio.on_save", "(on_save or None)"])
def test_stored_expression_is_migrated(host, stored_project, tmp_path, monkeypatch, name):
    calls = []

    def on_save(filename, app, autoSave):
        calls.append(filename)
        return filename

    main = vars(sys.modules["__main__"])
    monkeypatch.setitem(main, "on_save", on_save)
    monkeypatch.setitem(main, "studio", SimpleNamespace(on_save=on_save))
    if name:
        set_stored_user_callback(stored_project, name)
    for _ in range(2):
        app = host.load_project(stored_project.path)
    app.saveProjectAs(str(tmp_path / "copy.ntp"))
    assert calls == [str(tmp_path / "copy.ntp")] * bool(name)
    assert (tmp_path / get_value(app.getNode(NODE_NAME), "mattes")).parent.is_dir()
    assert app.getProjectParam("afterProjectLoad").get() == ""
    if name != "(on_save or None)":
        expected = name or "VabCutMatte.beforeProjectSave"
        assert app.getProjectParam("beforeProjectSave").get() == expected


@needs_renderer
@pytest.mark.parametrize("has_user_callbacks", [False, True])
def test_migrated_project_saves_with_and_without_the_pyplug(
    natron, stored_project, tmp_path, has_user_callbacks
):
    path = stored_project.path
    if has_user_callbacks:
        set_stored_user_callback(stored_project, "on_save")
    (tmp_path / "home/.Natron/init.py").write_text(
        "import inspect\n"  # without the PyPlug, no callback runs on Python 3.11
        "inspect.getargspec = lambda function: tuple(inspect.getfullargspec(function))[:4]\n"
        "def on_save(filename, app, autoSave):\n"
        "    print('user save callback')\n"
        "    return filename\n"
        "def on_load(app):\n"
        "    print('user load callback')\n"
    )
    for name in ("migrated", "reopened", "uninstalled"):
        if name == "uninstalled":
            natron.run_command(SCRIPTS_DIRECTORY / "vabcut-natron", "uninstall")
        (tmp_path / name).mkdir()
        natron.run_headless(f"""
            app.loadProject({str(path)!r})
            if {name == "migrated"}:
                app.getProjectParam("afterProjectLoad").set("on_load")
            app.saveProjectAs(str(ROOT / {name!r} / "shot.ntp"))
        """)
        path = tmp_path / name / "shot.ntp"
        expected = "on_save" if has_user_callbacks else "VabCutMatte.beforeProjectSave"
        assert read_stored_callback(path) == expected
        assert parse_project(path).params["afterProjectLoad"].values == ["on_load"]
        assert natron.log.count("user save callback") == has_user_callbacks
        assert natron.log.count("user load callback") == (name != "migrated")
        assert (tmp_path / name / "vabcut_mattes").is_dir() == (name != "uninstalled")
