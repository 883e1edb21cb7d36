"""The Subject and Object controls, and object names in hints."""

import subprocess

import numpy as np
import pytest

from ffmpeg_bridge.render_objects import MAX_OBJECT_COUNT
from tests.natron_plugin.mock_natron import check_status, get_value, press_button, set_params
from tests.natron_plugin.plates import (
    FRAMES,
    SCRIPTS_DIRECTORY,
    compute_command_mattes,
    read_sequence,
    write_plate,
)
from tests.natron_plugin.real_natron import needs_gui, needs_renderer
from tests.natron_plugin.stored_project import NODE_NAME

READY = "Ready: frames 1001-1008."
SPECIAL_NAME = "Zoë's #1 %d [Project] {object} a@1"
HINTS = f"box upper@1003:36,10,38,38\nbox {SPECIAL_NAME}@1003:96,50,38,38"
HINT_OPTIONS = [part for line in HINTS.splitlines() for part in f"--{line}".split(" ", 1)]


def compute_object_mattes(directory, method="temporal", preset="balanced"):
    """Return the command's mattes of the two objects that HINTS names."""
    command = [SCRIPTS_DIRECTORY / "vabcut", "plate/f.####.png", "-o", "{object}/m.####.png"]
    command += ["--matte", "--method", method, "--preset", preset, *HINT_OPTIONS]
    subprocess.run(command, cwd=directory, check=True)
    upper, lower = (read_sequence(directory / n / "m.####.png") for n in ("upper", SPECIAL_NAME))
    assert upper[:, :49].mean() > 0.08 > 10 * lower[:, :49].mean()
    assert lower[:, 49:].mean() > 0.08 > 10 * upper[:, 49:].mean()
    return {"upper": upper, SPECIAL_NAME: lower}


def analyse_objects(host, node, *names):
    (host.directory / "objects").write_text("\n".join(names), "utf-8")
    assert host.analyse(node) == ""


def read_selected_matte(host, node):
    """The fake engine writes an object's name as its matte."""
    name = get_value(node, "mattes").rsplit("/", 1)[1].replace("####", "1002")
    return (host.get_matte_directory(node) / name).read_text("utf-8")


def get_menu(node):
    menu = node.getParam("objectMenu")
    return menu.getOptions(), menu.get()


@pytest.fixture
def real_engine(monkeypatch):
    monkeypatch.setenv("VABCUT_ENGINE", str(SCRIPTS_DIRECTORY / "vabcut"))


def test_each_matte_equals_that_of_the_command(host, tmp_path, real_engine):
    plate = write_plate(tmp_path / "plate", "png-pair")
    node = host.create_matte_node(host.app.createReader(str(plate)))
    set_params(node, hints=HINTS)
    assert host.analyse(node) == ""
    whole = compute_command_mattes(plate, tmp_path, *HINT_OPTIONS)
    for name, expected in {"": whole, **compute_object_mattes(tmp_path)}.items():
        set_params(node, object=name)
        assert np.array_equal(read_sequence(get_value(node, "mattes")), expected)


def test_a_clip_with_too_many_objects_still_gets_its_whole_matte(host, tmp_path, real_engine):
    node = host.create_matte_node(host.app.createReader(str(write_plate(tmp_path / "plate"))))
    hints = (f"drop n{index}@1001:{index},88" for index in range(MAX_OBJECT_COUNT + 1))
    set_params(node, last=1002, preset="fast", hints="\n".join(hints))
    assert host.analyse(node) == ""
    assert check_status(node).startswith("Ready") and "too many objects" in check_status(node)


def test_the_combined_output_requires_an_object_template(tmp_path):
    command = [SCRIPTS_DIRECTORY / "vabcut", "a.mov", "-o", "b.mov", "--combined", "c.mov"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.stderr == "vabcut: --combined requires one clip, and {object} in -o.\n"


def test_the_menu_and_the_name_select_an_object_without_a_new_analysis(host, tmp_path):
    node = host.create_matte_node()
    analyse_objects(host, node, "person-10", "person-2", SPECIAL_NAME)
    options = ["All objects", SPECIAL_NAME, "person-2", "person-10"]
    assert get_menu(node) == (options, 0)
    assert get_value(node, "objects") == "Found: " + ", ".join(options[1:])
    set_params(node, objectMenu="person-2")
    assert get_value(node, "object") == read_selected_matte(host, node) == "person-2"
    set_params(node, object=f" {SPECIAL_NAME.replace('ë', 'E\u0308')} ")
    host.app.saveProjectAs(str(tmp_path / "shot.ntp"))
    assert (read_selected_matte(host, node), get_menu(node)) == (SPECIAL_NAME, (options, 1))
    assert check_status(node) == READY
    set_params(node, objectMenu=0)
    assert (get_value(node, "object"), read_selected_matte(host, node)) == ("", "plate 1002")


def test_the_selection_follows_its_name_through_later_analyses(gui):
    node = gui.create_matte_node()
    set_params(node, object="left")
    assert get_value(node, "mattes") == "none.png"
    analyse_objects(gui, node, "left", "right")
    analyse_objects(gui, node, "dog-1", "left")
    assert (read_selected_matte(gui, node), get_menu(node)[1]) == ("left", 2)
    analyse_objects(gui, node, "dog-1", "right")
    status = get_value(node, "status").replace("<br>", " ").replace("&quot;", '"')
    assert status.startswith('Missing: these mattes have no object "left", only dog-1, right.')
    assert get_value(node, "alarmed")
    set_params(node, objectMenu="right")
    assert (get_value(node, "status"), get_value(node, "alarmed")) == (READY, 0)


@pytest.mark.parametrize("name", ["../other/matte", "matte", "/tmp", "All objects", "'); exit('"])
def test_an_absent_object_has_no_mattes(host, name):
    node = host.create_matte_node()
    analyse_objects(host, node, "left")
    directory = host.get_matte_directory(node)
    set_params(node, object=name)
    assert get_value(node, "status").startswith(f'Missing: these mattes have no object "{name}"')
    assert host.get_matte_directory(node) == directory
    assert get_value(node, "mattesMissing") == len(FRAMES)


def test_the_object_can_be_changed_during_an_analysis(gui, tmp_path):
    node = gui.create_matte_node()
    analyse_objects(gui, node, "left", "right")
    (tmp_path / "hold").touch()
    press_button(node, "analyse")
    set_params(node, objectMenu="right")
    assert read_selected_matte(gui, node) == "right"
    (tmp_path / "hold").unlink()
    gui.tick_until(lambda: not gui.pyplug.node_events.jobs)
    assert (read_selected_matte(gui, node), get_value(node, "status")) == ("right", READY)


def test_hints_name_their_object(host):
    node = host.create_matte_node()
    node.connectInput(1, host.create_reader("drawing"))
    set_params(node, hints=f"--BOX {SPECIAL_NAME} @ 1002:1,2,3,4", hintObject="Left", point=(5, 80))
    host.app.current_frame = 1003
    press_button(node, "keep"), press_button(node, "mask")
    assert host.analyse(node) == ""
    assert host.read_engine_call()["hints"] == [
        {"frame": 1002, "box": [1, 2, 3, 4], "object": SPECIAL_NAME},
        {"frame": 1003, "keep": [5, 11], "object": "Left"},
        {"frame": 1003, "mask": "mask.1003.png", "object": "Left"},
    ]
    set_params(node, hints=get_value(node, "hints").replace("keep Left", "keep right"))
    assert check_status(node).startswith("Out of date: the hints changed")
    set_params(node, hints="mask left@1003\nmask right@1003")
    assert "would use the same image" in host.analyse(node)


def test_an_invalid_name_in_a_hint_is_reported(host, tmp_path, real_engine):
    node = host.create_matte_node(host.app.createReader(str(write_plate(tmp_path / "plate"))))
    set_params(node, hints="keep ../left@1003:55,28")
    assert "'../left' contains '/'" in host.analyse(node)
    assert host.list_matte_directories() == []


def test_subjects_reach_sam2_and_are_part_of_the_status(host):
    node = host.create_matte_node(method="sam2")
    host.analyse(node)
    set_params(node, subject=" Auto, ")
    assert check_status(node) == READY
    set_params(node, subject="Teddy  Bear, person,--help")
    assert check_status(node).startswith("Out of date: the subject changed")
    assert host.analyse(node) == ""
    subjects = [each for each in host.read_engine_call()["arguments"] if "subject" in each]
    assert subjects == ["--subject=--help", "--subject=person", "--subject=teddy bear"]
    set_params(node, method="temporal")
    assert host.analyse(node).startswith("Subject needs the method sam2")


def test_a_stored_node_gains_the_controls(host, stored_project):
    node = host.load_project(stored_project.path).getNode(NODE_NAME)
    assert (get_value(node, "subject"), get_menu(node)) == ("auto", (["All objects"], 0))
    set_params(node, hints="", object="left")
    assert get_value(node, "status").startswith('Missing: these mattes have no object "left". ')
    analyse_objects(host, node, "left")
    assert read_selected_matte(host, node) == "left"


@needs_renderer
def test_objects_of_the_default_method_render_headless(natron, tmp_path):
    write_plate(tmp_path / "plate", "png-pair")
    natron.env |= {"LC_ALL": "C"}
    results = natron.run_headless(f"""
        node = create_matte_node(create_reader(), method=None)
        set_params(node, preset="fast", hints={HINTS!a})
        analyse(node)
        for name, output in (("", "all"), ("upper", "upper"), ("gone", "gone")):
            set_params(node, object=name)
            results[output] = get_value(node, "status")
            render(node, output)
        set_params(node, objectMenu=1)
        results["project"] = [app.getProjectParam("frameRange").getValue(end) for end in (0, 1)]
        create_writer(node, "farm").setScriptName("Farm")
        app.saveProjectAs(str(ROOT / "shot.ntp"))
        app.loadProject(str(ROOT / "shot.ntp"))
        results["reloaded"] = app.VabCut_Matte1.getParam("objectMenu").get()
    """)
    assert results["upper"].startswith("Ready") and 'no object "gone"' in results["gone"]
    assert (results["project"], results["reloaded"]) == ([1001, 1008], 1)
    assert not list(tmp_path.glob("gone/*"))
    expected = compute_object_mattes(tmp_path, "sam2", "fast")
    natron.assert_alpha("all", sum(expected.values()))
    natron.assert_alpha("upper", expected["upper"])
    natron.run_command(SCRIPTS_DIRECTORY / "vabcut-natron", "uninstall")
    natron.run_command("NatronRenderer", "-w", "Farm", "1001-1008", tmp_path / "shot.ntp")
    natron.assert_alpha("farm", expected[SPECIAL_NAME])


@needs_gui
def test_the_selection_survives_paste_and_reload_in_the_gui(natron, tmp_path):
    write_plate(tmp_path / "plate", "png-pair")
    natron.run_gui(f"""
        source = create_reader()
        node = create_matte_node(source)
        app.createNode("fr.inria.built-in.Viewer").connectInput(0, node)
        set_params(node, hints={HINTS!a})
        yield from analyse_and_wait(node)
        for name, output in (("", "all"), ("gone", "gone"), ({SPECIAL_NAME!a}, "lower")):
            set_params(node, object=name)
            yield from wait_seconds(2)
            render(node, output)
        set_params(node, objectMenu="upper")
        yield from wait_seconds(2)
        names = [child.getScriptName() for child in app.getChildren()]
        app.selectNode(node, True)
        app.copySelectedNodes()
        app.clearSelection()
        app.pasteNodes()
        yield from wait_seconds(2)
        (copy,) = [child for child in app.getChildren() if child.getScriptName() not in names]
        copy.disconnectInput(0)
        copy.connectInput(0, source)
        copy.setScriptName("Copy")
        yield from wait_for_status(copy, "Ready")
        render(copy, "pasted")
        app.saveProjectAs(str(ROOT / "shot.ntp"))
    """)
    results = natron.run_gui("""
        app.loadProject(str(ROOT / "shot.ntp"))
        yield from wait_seconds(3)
        copy = app.getNode("Copy")
        yield from wait_for_status(copy, "Ready")
        results["selection"] = get_value(copy, "object"), get_value(copy, "objectMenu")
        render(copy, "reloaded")
    """)
    assert results["selection"] == ["upper", 2]
    assert not list(tmp_path.glob("gone/*"))
    expected = compute_object_mattes(tmp_path)
    natron.assert_alpha("all", sum(expected.values()))
    natron.assert_alpha("lower", expected[SPECIAL_NAME])
    for name in ("pasted", "reloaded"):
        natron.assert_alpha(name, expected["upper"])


@needs_renderer
def test_a_stored_node_saves_its_new_controls(natron, stored_project):
    path = str(stored_project.path)
    results = natron.run_headless(f"""
        app.loadProject({path!r})
        node = app.getNode({NODE_NAME!r})
        box = next(line for line in get_value(node, "hints").splitlines() if "box" in line)
        set_params(node, hints=box.replace("box ", "box left@"), object="left", hintObject="x")
        analyse(node)
        app.saveProject("")
        app.loadProject({path!r})
        node = app.getNode({NODE_NAME!r})
        results["status"] = check_status(node)
        results["values"] = [get_value(node, name) for name in ("object", "objects", "hintObject")]
    """)
    assert results == {
        "status": stored_project.ready_status,
        "values": ["left", "Found: left", "x"],
    }
