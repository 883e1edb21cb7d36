"""The node's logic, against the host double."""

import json
import os
import random
import re
import shutil
import threading
from types import SimpleNamespace

import pytest

from tests.natron_plugin.mock_natron import (
    FRAMES,
    check_status,
    get_value,
    press_button,
    set_params,
)
from tests.natron_plugin.plates import (
    SCRIPTS_DIRECTORY,
    compute_command_mattes,
    read_sequence,
    write_plate,
)
from vabcore.settings import MethodName, Preset, Settings

GRADE = "net.sf.openfx.GradePlugin"


def test_mattes_equal_those_of_the_command(host, tmp_path, monkeypatch):
    monkeypatch.setenv("VABCUT_ENGINE", str(SCRIPTS_DIRECTORY / "vabcut"))
    monkeypatch.setenv("PYTHONHOME", str(tmp_path))  # as Natron's installers set it
    plate = write_plate(tmp_path / "plate")
    node = host.create_matte_node(host.app.createReader(str(plate)))
    set_params(node, preset="fast", hints="box 1003:36,10,40,40")
    assert host.analyse(node) == ""
    monkeypatch.delenv("PYTHONHOME")
    expected = compute_command_mattes(
        plate, tmp_path, "--preset", "fast", "--box", "1003:36,10,40,40"
    )
    assert (read_sequence(get_value(node, "mattes")) == expected).all()


def test_panel_lists_the_engine_options_and_every_control_has_help(host):
    node = host.create_matte_node()
    assert (host.pyplug.getPluginID(), host.pyplug.getGrouping()) == ("vabcut.VabCutMatte", "Keyer")
    assert node.getParam("method")._options == list(MethodName)
    assert node.getParam("preset")._options == list(Preset)
    controls = [param for param in node.getParams() if "Help" in param.mock_flags]
    undocumented = {param.real_class for param in controls if not param.mock_flags["Help"]}
    assert len(controls) > 20 and undocumented == {"SeparatorParam"}


@pytest.mark.parametrize("method", [None, *MethodName])
def test_method_is_always_passed_and_only_sam2_downloads_models(host, tmp_path, method):
    assert host.analyse(host.create_matte_node(method=method)) == ""
    expected = method or Settings().method
    arguments = host.read_engine_call()["arguments"]
    assert arguments[4:8] == ["--method", expected, "--preset", "balanced"]
    assert (tmp_path / "download.pid").exists() == (expected == "sam2")


def test_a_model_download_is_shown_in_the_status_and_can_be_cancelled(gui, tmp_path):
    node, pid_path = gui.create_matte_node(method=None), tmp_path / "download.pid"
    (tmp_path / "download").touch()
    press_button(node, "analyse")
    gui.tick_until(lambda: pid_path.exists() and pid_path.read_text())
    assert get_value(node, "status") == "Preparing the models: the first analysis downloads them"
    press_button(node, "cancel")
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_path.read_text()), 0)
    assert gui.list_matte_directories() == []
    (tmp_path / "download").unlink()
    assert gui.analyse(node) == ""
    assert get_value(node, "status").startswith("Ready")


def test_offline_error_names_the_alternatives_before_any_export(host, tmp_path, monkeypatch):
    monkeypatch.setenv("VABCUT_ENGINE", str(SCRIPTS_DIRECTORY / "vabcut"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    node = host.create_matte_node(method=None)
    set_params(node, last=1010)  # the export would fail
    assert re.fullmatch(r"vabcut: .*--download-models.*--method temporal.*", host.analyse(node))
    assert host.list_matte_directories() == []


def test_each_end_of_the_range_follows_the_source_until_it_is_changed(host):
    source = host.create_reader()
    node = host.create_matte_node(source)

    def get_range():
        press_button(node, "check")
        return get_value(node, "first"), get_value(node, "last")

    assert get_range() == (1001, 1008)
    set_params(node, first=1003)
    source.mock_frames = range(1000, 1021)
    assert get_range() == (1003, 1020)
    press_button(node, "resetRange")
    assert get_range() == (1000, 1020)


@pytest.mark.parametrize(
    ("suffix", "header", "pattern", "depth"),
    [
        ("png", bytes(24) + b"\x08", "plate/plate.####.png", "8u"),
        ("png", bytes(24) + b"\x10", "plate/plate.####.png", "16u"),
        ("DPX", b"", "plate/plate.####.png", "16u"),
        ("exr", b"", "plate/plate.####.exr", "32f"),
    ],
)
def test_plate_is_exported_at_its_source_bit_depth(host, suffix, header, pattern, depth):
    host.analyse(host.create_matte_node(host.create_reader("plate", suffix, header)))
    bits = host.app.last_write.getParam("bitDepth")
    assert (host.read_engine_call()["arguments"][0], bits.getOption(bits.get())) == (pattern, depth)


def test_handles_become_hints_in_pixels_from_the_top_left(host):
    source = host.create_reader()
    source.mock_aspect = 2.0
    node = host.create_matte_node(source)
    node.connectInput(1, host.create_reader("drawing"))
    node.getInput(1).mock_aspect = 2.0
    set_params(node, point=(21.0, 80.5), corner1=(900, 11), corner2=(100, 61))
    for frame, buttons in ((1002, "keep keep box"), (1003, "drop mask"), (1004, "keep clearFrame")):
        host.app.current_frame = frame
        for button in buttons.split():
            press_button(node, button)
    assert host.analyse(node) == ""
    assert host.read_engine_call()["hints"] == [
        {"frame": 1002, "keep": [10, 10]},
        {"frame": 1002, "box": [50, 30, 111, 50]},
        {"frame": 1003, "drop": [10, 10]},
        {"frame": 1003, "mask": "mask.1003.png"},
    ]
    assert "mask.1003.png" in host.read_engine_call()["files"]


def test_hint_parsing_ignores_whitespace_case_and_leading_dashes(host):
    node, rng = host.create_matte_node(), random.Random(7)
    set_params(node, hints="keep 1002:4,5\nbox 1003:1,2,3,4")
    host.analyse(node)
    for _ in range(30):
        lines = ["keep ~1002~:~4~,~5", "box ~1003~:~1~,~2~,~3~,~4"]
        lines = [rng.choice(["", "--", " "]) + line for line in lines]
        text = rng.choice(["\r\n", "\n\n", " \n"]).join([*lines, ""])
        text = "".join(rng.choice(["", " ", "\t"]) if c == "~" else c for c in text)
        set_params(node, hints=rng.choice([text, text.upper()]))
        assert check_status(node).startswith("Ready"), text


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"first": 1009}, "First (1009) is after Last (1008)"),
        ({"first": -3}, "before 0"),
        ({"last": 1010}, "did not render frame 1009"),
        ({"hints": "keep 1003:4"}, '"keep 1003:4" is not'),
        ({"hints": "keep 3:4,5"}, "outside frames 1001-1008"),
        ({"hints": "mask 1003"}, "needs the Hint input"),
    ],
)
def test_invalid_settings_are_rejected_with_their_cause(host, values, expected_message):
    node = host.create_matte_node()
    set_params(node, **values)
    assert expected_message in host.analyse(node)
    assert host.list_matte_directories() == []


def test_missing_source_plate_or_engine_is_reported(host, tmp_path, monkeypatch):
    node = host.create_matte_node()
    shutil.rmtree(tmp_path / "plate")
    assert "cannot find" in host.analyse(node)
    node.disconnectInput(0)
    assert host.analyse(node) == "Connect the Source input."
    monkeypatch.setenv("VABCUT_ENGINE", str(tmp_path / "deleted"))
    assert "deleted cannot be found" in host.analyse(node)


@pytest.mark.parametrize(
    ("control", "expected_message"),
    [("fail", "vabcut: é is damaged"), ("skip", "no matte for frame 1001")],
)
def test_failure_keeps_the_previous_mattes(host, tmp_path, control, expected_message):
    node = host.create_matte_node()
    host.analyse(node)
    previous = host.get_matte_directory(node)
    (tmp_path / control).write_text(expected_message, encoding="utf-8")
    assert expected_message in host.analyse(node)
    assert host.list_matte_directories() == [previous] == [host.get_matte_directory(node)]
    assert check_status(node).startswith("Ready")


def test_engine_notes_are_shown_in_the_status(host, tmp_path):
    notes = [
        "No subject was found in frames 1001-1002, so the matte is empty there.",
        "Check frames 1004-1006: a subject is lost.",
    ]
    (tmp_path / "note").write_text("\n".join(f"vabcut: note: {note}" for note in notes))
    node = host.create_matte_node()
    host.analyse(node)
    assert check_status(node) == "\n".join(["Ready: frames 1001-1008.", *notes])


def test_library_output_stored_by_release_0_1_0_is_not_shown(host):
    node = host.create_matte_node()
    host.analyse(node)
    path = host.get_matte_directory(node) / "record.json"
    record = json.loads(path.read_text())
    assert record["notes"] == []
    note = "Nothing moves in frames 1001-1008, so the matte is empty there."
    path.write_text(
        json.dumps(record | {"notes": ["objc[123]: Class A is implemented in both", note]})
    )
    assert check_status(node) == f"Ready: frames 1001-1008.\n{note}"


@pytest.mark.parametrize(
    ("output", "expected_message"),
    [
        ("vabcut: 3/8 frames are damaged\nlibpng warning: late", "vabcut: 3/8 frames are damaged"),
        ("Traceback:\n  File x\nImportError: no av\nobjc[1]: Class", "ImportError: no av"),
        ("vabcut: note: A note.\nTraceback:\nnumba.TypingError: x", "numba.TypingError: x"),
    ],
)
def test_error_message_excludes_library_output(host, tmp_path, output, expected_message):
    (tmp_path / "fail").write_text(output)
    assert host.analyse(host.create_matte_node()) == expected_message


@pytest.mark.parametrize(
    ("control", "cause"), [("fail", "exited with status 1"), ("kill", "was killed by signal 9")]
)
def test_failure_without_a_message_names_the_exit_status_and_log(host, tmp_path, control, cause):
    (tmp_path / control).write_text("libpng warning: iCCP")
    log_path = tmp_path / "home/.vabcut/engine.log"
    message = host.analyse(host.create_matte_node())
    assert message == f"The engine {cause}. Its output is in {log_path}."
    assert "objc[123]" in log_path.read_text()


def test_real_engine_notes_and_errors_are_recognised(host, tmp_path, monkeypatch):
    monkeypatch.setenv("VABCUT_ENGINE", str(SCRIPTS_DIRECTORY / "vabcut"))
    plate = write_plate(tmp_path / "plate")
    for frame in FRAMES[1:]:
        shutil.copy(tmp_path / "plate/f.1001.png", tmp_path / f"plate/f.{frame}.png")
    node = host.create_matte_node(host.app.createReader(str(plate)))
    assert host.analyse(node) == ""
    assert " in frames 1001-1008, so the matte is empty there." in check_status(node)
    (note,) = json.loads((host.get_matte_directory(node) / "record.json").read_text())["notes"]
    assert note.startswith("vabcut: note: ")
    (tmp_path / "plate/f.1001.png").write_bytes(b"not an image")
    assert re.fullmatch(r"vabcut: .*plate\.1001\.png.*", host.analyse(node))


def test_plate_names_match_in_either_unicode_normalisation(host, tmp_path):
    source = host.create_reader()
    for frame in FRAMES:
        shutil.copy(tmp_path / f"plate/f.{frame}.png", tmp_path / f"plate/e\u0301.{frame}.png")
    node = host.create_matte_node(source)
    host.analyse(node)
    set_params(source, filename=str(tmp_path / "plate/\u00e9.####.png"))
    assert check_status(node) == "Ready: frames 1001-1008."


@pytest.mark.parametrize("interruption", ["cancel", "delete", "close", "reload"])
def test_gui_analysis_shows_progress_and_cleans_up_when_interrupted(gui, tmp_path, interruption):
    node = gui.create_matte_node()
    gui.analyse(node)
    previous = gui.get_matte_directory(node)
    (tmp_path / "hold").touch()
    press_button(node, "analyse")
    gui.tick_until(lambda: get_value(node, "status") == "Analysing: 3/8 frames")
    {
        "cancel": lambda: press_button(node, "cancel"),
        "delete": lambda: node.destroy(True),
        "close": gui.apps.clear,
        "reload": lambda: set_params(node, running=False),
    }[interruption]()
    gui.tick()
    with pytest.raises(ProcessLookupError):
        os.kill(gui.read_engine_call()["pid"], 0)
    assert gui.list_matte_directories() == [previous] == [gui.get_matte_directory(node)]


def test_analysis_continues_through_rename_and_save_and_detects_concurrent_edits(gui, tmp_path):
    node = gui.create_matte_node()
    (tmp_path / "hold").touch()
    press_button(node, "analyse")
    gui.tick_until(lambda: get_value(node, "status").startswith("Analysing"))
    node.setScriptName("Dancer")
    set_params(node, method="ncut")
    gui.app.saveProjectAs(str(tmp_path / "shot.ntp"))
    (tmp_path / "hold").unlink()
    gui.tick_until(lambda: get_value(node, "status").startswith("Out of date: the method changed"))
    assert gui.list_matte_directories() == [gui.get_matte_directory(node)]
    assert get_value(node, "mattes").startswith("vabcut_mattes/")


def test_new_mattes_wait_for_playback_to_stop(gui):
    node = gui.create_matte_node()
    press_button(node, "analyse")
    gui.tick_until(lambda: "playback" in get_value(node, "status"))
    for gui.app.current_frame in FRAMES:
        gui.tick()
    assert not get_value(node, "analysed")
    gui.tick_until(lambda: get_value(node, "analysed"))


def test_restored_auto_save_of_an_unsaved_project_is_polled(gui, tmp_path):
    gui.app.getProjectParam("projectPaths").setTable([["Project", str(tmp_path / "Autosaves")]])
    node = gui.app.createNode("vabcut.VabCutMatte")
    node.connectInput(0, gui.create_reader())
    gui.tick()
    assert get_value(node, "status").startswith("Not analysed")
    assert gui.app.getProjectParam("afterProjectLoad").get() == ""


def test_gui_hides_the_internal_parameters_that_a_load_reveals(gui):
    node = gui.create_matte_node()
    gui.tick()
    hidden = {param.getScriptName() for param in node.getParams() if not param.getIsVisible()}
    assert {"mattes", "vabcutFormat"} <= hidden and not {"hints", "object"} & hidden


def test_gui_escapes_html_in_engine_messages(gui, tmp_path):
    (tmp_path / "fail").write_text("vabcut: <b>&")
    assert gui.analyse(gui.create_matte_node()) == "vabcut: &lt;b&gt;&amp;"


CHANGES = {
    "preset": lambda host, node: set_params(node, preset="best"),
    "range": lambda host, node: set_params(node, last=1007),
    "hints": lambda host, node: set_params(node, hints="mask 1002\nkeep 1002:3,4"),
    "use of source alpha": lambda host, node: set_params(node, sourceAlpha=False),
    "source (a grade)": lambda host, node: set_params(node.getInput(0), gamma=(1, 2, 1, 1)),
    "source (a file)": lambda host, node: (host.directory / "plate/f.1005.png").write_text("new"),
    "source (a wire)": lambda host, node: node.connectInput(0, host.create_reader("other")),
    "Hint input": lambda host, node: node.connectInput(1, host.create_reader("other")),
}


@pytest.mark.parametrize("change", CHANGES)
def test_gui_status_names_the_changed_input(gui, change):
    grade = gui.app.createNode(GRADE)
    grade.connectInput(0, gui.create_reader())
    node = gui.create_matte_node(grade)
    node.connectInput(1, gui.create_reader("drawing"))
    set_params(node, hints="mask 1002")
    assert gui.analyse(node) == ""
    CHANGES[change](gui, node)
    gui.tick()
    assert get_value(node, "status").startswith(f"Out of date: the {change.split(' (')[0]} changed")
    assert get_value(node, "NatronOfxParamStringSublabelName") == "out of date"


def test_edits_that_do_not_change_the_source_image_keep_status_ready(host, tmp_path):
    source = host.create_reader()
    node = host.create_matte_node(source)
    host.analyse(node)
    shutil.copytree(tmp_path / "plate", tmp_path / "copy", copy_function=shutil.copyfile)
    set_params(source, filename=str(tmp_path / "copy/f.####.png"))
    source.setScriptName("Plate")
    dot = host.app.createNode("fr.inria.built-in.Dot")
    dot.connectInput(0, source)
    node.connectInput(0, dot)
    set_params(node, grow=4, feather=2.0, invert=True, output="Overlay", point=(3, 4))
    assert check_status(node) == "Ready: frames 1001-1008."


@pytest.mark.parametrize("record", [b"", b"[1]", json.dumps({"version": 2}).encode()])
def test_unreadable_record_gives_status_unchecked(host, record):
    node = host.create_matte_node()
    host.analyse(node)
    (host.get_matte_directory(node) / "record.json").write_bytes(record)
    assert check_status(node).startswith("Unchecked")


def evaluate_guard(host, node, frame):
    """Evaluate Guard's expression on a render thread."""
    pyplug = SimpleNamespace(
        beforeFrame=lambda app, _, frame: host.pyplug.beforeFrame(app, node, frame)
    )
    group = SimpleNamespace(**node._params)
    namespace = {"thisGroup": group, "app": host.app, "frame": frame, "VabCutMatte": pyplug}
    code = node.getNode("Guard").getParam("mix").mock_flags["Expression"]
    thread = threading.Thread(target=exec, args=(code, namespace))
    thread.start()
    thread.join()
    return namespace["ret"]


def test_guard_fails_on_a_missing_matte_and_logs_the_cause(host, tmp_path, capsys):
    node = host.create_matte_node()
    assert evaluate_guard(host, node, 1001) == 0
    host.analyse(node)
    host.app.saveProjectAs(str(tmp_path / "shot.ntp"))
    (host.get_matte_directory(node) / "matte.1002.png").unlink()
    assert [evaluate_guard(host, node, frame) for frame in (*FRAMES[:3], 2000)] == [0, 1, 0, 0]
    log = capsys.readouterr().err
    assert log.count("warning: Missing: 1 of 8 mattes, from frame 1002") == 1
    assert "warning: Frames outside 1001-1008" in log


def test_guard_evaluation_at_the_playhead_logs_no_range_warning(host, capsys):
    node = host.create_matte_node()
    host.analyse(node)
    capsys.readouterr()
    for frame in (host.app.current_frame, *FRAMES):
        evaluate_guard(host, node, frame)
    assert capsys.readouterr().err == ""
