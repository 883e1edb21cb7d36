"""Headless renders in real Natron with missing mattes, or frames outside the analysed range."""

import pytest

from tests.natron_plugin.plates import FRAMES
from tests.natron_plugin.real_natron import needs_renderer
from tests.natron_plugin.stored_project import NODE_NAME

pytestmark = needs_renderer


def list_frames(directory):
    return sorted(int(path.suffixes[0][1:]) for path in directory.glob("*"))


def set_playhead(project_path, frame):
    head, tag, tail = project_path.read_text().partition("<Timeline_current_time>")
    project_path.write_text(f"{head}{tag}{frame}{tail[tail.index('<') :]}")


def test_playhead_outside_the_range_warns_only_if_its_frame_is_rendered(natron, tmp_path):
    natron.run_headless("""
        node = create_matte_node(create_reader())
        set_params(node, first=1002)
        analyse(node)
        create_writer(node, "out").setScriptName("Farm")
        app.saveProjectAs(str(ROOT / "shot.ntp"))
    """)
    assert "VabCutMatte.temporary" not in (tmp_path / "shot.ntp").read_text()
    for playhead, frame_range, warning_count in [
        (1, "1002-1008", 0),
        (1001, "1002-1008", 0),
        (1001, "1001-1008", 1),
    ]:
        set_playhead(tmp_path / "shot.ntp", playhead)
        natron.run_command("NatronRenderer", "-w", "Farm", frame_range, tmp_path / "shot.ntp")
        assert natron.log.count("warning: Frames outside 1002-1008") == warning_count
        assert natron.log.count("warning") == warning_count


@pytest.mark.parametrize("is_at_playhead", [False, True])
def test_missing_mattes_fail_only_their_frames_in_a_stored_project(
    natron, stored_project, is_at_playhead
):
    project, missing = stored_project, [stored_project.first, stored_project.first + 2]
    for frame in missing:
        project.matte_pattern.with_name(f"matte.{frame}.png").unlink()
    set_playhead(project.path, missing[1] if is_at_playhead else 1)
    frame_range = f"{project.first}-{project.last}"
    natron.run_command("NatronRenderer", "-w", "Write1", frame_range, project.path)
    assert list_frames(project.directory / "out") == sorted(set(project.frames) - set(missing))
    assert all(f"error: Frame {frame} of Write1 failed" in natron.log for frame in missing)
    assert natron.log.count("warning: Missing: 2 of") == 1


def test_project_saved_in_the_gui_still_fails_a_missing_frame(natron, stored_project):
    """The GUI saves `watched` and `alarmed`, which disable Guard and fail every frame."""
    project = stored_project
    project.matte_pattern.with_name(f"matte.{project.last}.png").unlink()
    text = project.path.read_text()
    for name in ("watched", "alarmed"):
        head, tag, tail = text.partition(f"<Name>{name}</Name>")
        text = head + tag + tail.replace("<Value>0</Value>", "<Value>1</Value>", 1)
    project.path.write_text(text)
    frame_range = f"{project.first}-{project.last}"
    natron.run_command("NatronRenderer", "-w", "Write1", frame_range, project.path)
    assert list_frames(project.directory / "out") == list(project.frames[:-1])


def test_missing_matte_fails_one_frame_of_a_composite_and_keeps_user_callbacks(natron, tmp_path):
    results = natron.run_headless(f"""
        def on_frame(frame, thisNode, app):
            results.setdefault("frames", []).append(frame)
        sys.modules["__main__"].on_frame = on_frame
        source = create_reader()
        node = create_matte_node(source)
        analyse(node)
        merge = app.createNode("net.sf.openfx.MergePlugin")
        merge.connectInput(0, source), merge.connectInput(1, node)
        write = create_writer(merge, "composite")
        write.setScriptName("Farm")
        set_params(write, afterFrameRender="on_frame")
        app.saveProjectAs(str(ROOT / "shot.ntp"))
        next(ROOT.glob("vabcut_mattes/*/matte.1004.png")).unlink()

        app.loadProject(str(ROOT / "shot.ntp"))
        app.render(app.getNode("Farm"), 1001, 1008)
        render(app.getNode({NODE_NAME!r}), "new_write")
        render(app.getNode("Read1"), "unrelated")
        app.saveProject("")
        results["callback"] = get_value(app.getNode("Farm"), "afterFrameRender")
    """)
    expected = [frame for frame in FRAMES if frame != 1004]
    assert list_frames(tmp_path / "composite") == list_frames(tmp_path / "new_write") == expected
    assert list_frames(tmp_path / "unrelated") == list(FRAMES)
    assert (sorted(results["frames"]), results["callback"]) == (expected, "on_frame")
    assert "VabCutMatte.temporary" not in (tmp_path / "shot.ntp").read_text()


def test_retimed_write_never_stores_a_frame_without_its_matte(natron, tmp_path):
    natron.run_headless("""
        node = create_matte_node(create_reader())
        analyse(node)
        time_offset = app.createNode("net.sf.openfx.timeOffset")
        time_offset.connectInput(0, node)
        set_params(time_offset, timeOffset=2)
        create_writer(time_offset, "out").setScriptName("Farm")
        app.saveProjectAs(str(ROOT / "shot.ntp"))
    """)
    next(tmp_path.glob("vabcut_mattes/*/matte.1004.png")).unlink()
    natron.run_command("NatronRenderer", "-w", "Farm", "1003-1010", tmp_path / "shot.ntp")
    frames = list_frames(tmp_path / "out")
    assert 1003 in frames and 1006 not in frames
    assert "missing: press Analyse" in natron.log


@pytest.mark.parametrize("has_sequence_write", [False, True])
def test_movie_ends_before_a_frame_without_its_matte(natron, tmp_path, has_sequence_write):
    natron.run_headless(f"""
        node = create_matte_node(create_reader())
        analyse(node)
        movie = app.createWriter(str(ROOT / "out.mov"))
        movie.connectInput(0, node)
        movie.setScriptName("Movie")
        set_params(movie, formatType="input")
        if {has_sequence_write}:
            create_writer(node, "out")
        app.saveProjectAs(str(ROOT / "shot.ntp"))
    """)
    next(tmp_path.glob("vabcut_mattes/*/matte.1008.png")).unlink()
    command = ("NatronRenderer", "-w", "Movie", "1001-1008", tmp_path / "shot.ntp")
    natron.run_command(*command, allow_traceback=has_sequence_write)
    assert "missing: press Analyse" in natron.log
    assert "Frame: 1001" in natron.log and "Frame: 1008" not in natron.log
