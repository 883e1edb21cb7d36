"""The node in real Natron, headless: pixels, saved projects and the log of a render."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pytest

from tests.natron_plugin.plates import (
    FRAMES,
    HEIGHT,
    SCRIPTS_DIRECTORY,
    WIDTH,
    compute_command_mattes,
    read_sequence,
    write_plate,
)
from tests.natron_plugin.real_natron import SAMPLES, needs_renderer
from tests.natron_plugin.stored_project import parse_project

pytestmark = needs_renderer


@pytest.mark.parametrize("kind", ["png8", "png16", "png-alpha", "exr16", "exr32", "exr-anamorphic"])
def test_alpha_is_the_commands_matte_and_colour_is_unpremultiplied(natron, tmp_path, kind):
    plate = write_plate(tmp_path / kind, kind)
    natron.run_headless(f"""
        source = create_reader({str(plate)!r})
        node = create_matte_node(source)
        analyse(node)
        render(node, "out")
        render(source, "source")
    """)
    assert "warning" not in natron.log
    natron.assert_alpha("out", compute_command_mattes(plate, tmp_path / "command"))
    source = natron.read_rendered("source")
    colour = source[..., :3] / source[..., 3:] if kind == "png-alpha" else source[..., :3]
    assert np.array_equal(natron.read_rendered("out")[..., :3], colour)


def test_a_new_node_uses_sam2_as_the_command_does(natron, tmp_path):
    results = natron.run_headless("""
        node = create_matte_node(create_reader(), method=None)
        set_params(node, method="ncut", preset="fast", hints="box 1003:36,10,40,40")
        node.getParam("method").restoreDefaultValue()
        analyse(node)
        app.saveProjectAs(str(ROOT / "shot.ntp"))
        app.loadProject(str(ROOT / "shot.ntp"))
        results["status"] = check_status(app.VabCut_Matte1)
        render(app.VabCut_Matte1, "out")
    """)
    assert results["status"].startswith("Ready")
    assert "Preparing the models" in natron.log
    options = ("--preset", "fast", "--box", "1003:36,10,40,40")
    plate = tmp_path / "plate/f.####.png"
    natron.assert_alpha("out", compute_command_mattes(plate, tmp_path, *options, method="sam2"))


def test_outputs_and_edge_controls_need_no_new_analysis(natron):
    results = natron.run_headless("""
        node = create_matte_node(create_reader())
        analyse(node)
        for name, value, default in [
            ("output", 0, 0), ("output", 1, 0), ("output", 2, 0), ("output", 3, 0),
            ("grow", 3, 0), ("grow", -2, 0), ("feather", 8, 0), ("invert", True, False),
        ]:
            set_params(node, **{name: value})
            render(node, f"{name}{value}", 1004, 1004)
            results[name] = check_status(node)
            set_params(node, **{name: default})
    """)
    assert all(status.startswith("Ready") for status in results.values())

    def frame(name):
        return natron.read_rendered(name, [1004])[0]

    colour, alpha = frame("output0")[..., :3], frame("output0")[..., 3]
    assert np.allclose(frame("output1"), np.dstack([colour * alpha[..., None], alpha]), atol=1e-6)
    assert np.array_equal(frame("output2"), np.dstack([alpha] * 4))
    overlay = frame("output3")[..., :3]
    assert np.allclose(overlay[alpha == 1], colour[alpha == 1], atol=1e-6)
    assert (overlay[alpha == 0][:, 1] < colour[alpha == 0][:, 1]).all()
    assert np.allclose(frame("grow3")[..., 3], cv2.dilate(alpha, np.ones((7, 7))), atol=1e-6)
    assert np.allclose(frame("grow-2")[..., 3], cv2.erode(alpha, np.ones((5, 5))), atol=1e-6)
    assert np.allclose(frame("invertTrue"), np.dstack([colour, 1 - alpha]), atol=1e-6)
    soft = frame("feather8")[..., 3]
    assert np.abs(np.diff(soft)).max() < np.abs(np.diff(alpha)).max() / 2
    assert soft.sum() == pytest.approx(alpha.sum(), rel=0.02)


def test_any_graph_can_be_the_source_and_the_node_can_be_in_a_group(natron):
    results = natron.run_headless("""
        time_offset = app.createNode("net.sf.openfx.timeOffset")
        time_offset.connectInput(0, create_reader())
        set_params(time_offset, timeOffset=100)
        group = app.createNode("fr.inria.built-in.Group")
        group.connectInput(0, time_offset)
        entry, output = sorted(group.getChildren(), key=lambda child: child.getPluginID())
        node = create_matte_node(entry, group)
        output.disconnectInput(0)
        output.connectInput(0, node)
        analyse(node)
        render(group, "out", 1101, 1108)
        results["before"] = check_status(node)
        set_params(time_offset, timeOffset=101)
        results["after"] = check_status(node)
    """)
    assert results["before"] == "Ready: frames 1101-1108."
    assert results["after"].startswith("Out of date: the source")
    natron.assert_alpha("out", natron.compute_expected_mattes(), range(1101, 1109))


def test_frames_outside_the_range_have_zero_alpha_and_log_a_warning(natron):
    results = natron.run_headless("""
        node = create_matte_node(create_reader())
        set_params(node, first=1003, last=1007)
        analyse(node)
        render(node, "out")
        results["project"] = [app.getProjectParam("frameRange").getValue(end) for end in (0, 1)]
    """)
    inside = natron.read_rendered("out")[..., 3].max(axis=(1, 2))
    assert inside.tolist() == [0, 0, 1, 1, 1, 1, 1, 0]
    assert "Frames outside 1003-1007 have no matte" in natron.log
    assert results["project"] == [1001, 1008]


def test_hints_reach_the_engine_as_on_the_command_line(natron, tmp_path):
    natron.run_headless("""
        node = create_matte_node(create_reader())
        set_params(node, hints="box 1003:100,50,40,30\\nkeep 1005:62,28", preset="fast")
        analyse(node)
        render(node, "out")
    """)
    options = ("--box", "1003:100,50,40,30", "--keep", "1005:62,28", "--preset", "fast")
    natron.assert_alpha("out", natron.compute_expected_mattes(*options))
    assert not np.array_equal(
        natron.compute_expected_mattes(*options), natron.compute_expected_mattes("--preset", "fast")
    )


@pytest.mark.parametrize("on_plate", [True, False])
def test_roto_shapes_are_exported_aligned_as_mask_and_scribble(natron, tmp_path, on_plate):
    natron.wrap_engine(f'cp *.png "{tmp_path}"')
    results = natron.run_headless(f"""
        source = create_reader()
        node = create_matte_node(source)
        app.getProjectParam("outputFormat").set("HD")
        roto = app.createNode("fr.inria.built-in.RotoPaint")
        if {on_plate}:
            roto.connectInput(0, source)
        node.connectInput(1, roto)
        for left, grey in ((40, 1), (100, 0)):
            shape = roto.getRotoContext().createRectangle(left, 77, 30, 1003)
            shape.setFeatherDistance(0, 1003)
            shape.setColor(1003, grey, grey, grey)
        set_params(node, hints="mask 1003\\nscribble 1005")
        analyse(node)
        app.saveProjectAs(str(ROOT / "shot.ntp"))
        app.loadProject(str(ROOT / "shot.ntp"))
        node = app.getNode("VabCut_Matte1")
        results["reloaded"] = check_status(node)
        shapes = app.getNode("RotoPaint1").getRotoContext()
        shapes.getItemByName("Rectangle1").movePointByIndex(0, 1003, 4, 0)
        results["edited"] = check_status(node)
    """)
    assert results["reloaded"].startswith("Ready")
    assert results["edited"].startswith("Out of date: the Hint input")
    expected = np.zeros((HEIGHT, WIDTH))
    expected[14:44, 40:70] = expected[14:44, 100:130] = 1
    mask = read_sequence(tmp_path / "mask.####.png", [1003])[0]
    paint = read_sequence(tmp_path / "scribble.####.png", [1005])[0]
    assert np.abs(mask[..., 3] - expected).mean() < 0.01
    assert (mask[mask[..., 3] > 0.5][:, :3] == 1).all()
    assert np.abs(paint[..., 3] - expected).mean() < 0.01
    assert (paint[30, 55].tolist(), paint[30, 115].tolist()) == ([1, 1, 1, 1], [0, 0, 0, 1])


def test_roto_that_would_export_an_incorrect_hint_is_rejected(natron, tmp_path):
    write_plate(tmp_path / "rgba", "png-alpha")
    results = natron.run_headless("""
        node, roto = create_matte_node(create_reader()), app.createNode("fr.inria.built-in.Roto")
        node.connectInput(1, roto)
        roto.getRotoContext().createRectangle(40, 77, 30, 1003)
        set_params(roto, lifeTime=1, lifeTimeFrame=1003)
        for hint, bg in (("mask 1004", "plate"), ("scribble 1003", "plate"), ("mask 1003", "rgba")):
            roto.disconnectInput(0)
            roto.connectInput(0, create_reader(f"{bg}/f.####.png"))
            set_params(node, hints=hint)
            press_button(node, "analyse")
            results[hint] = get_value(node, "message")
    """)
    assert "no shape or stroke on frame 1004" in results["mask 1004"]
    assert "Paint needs colour" in results["scribble 1003"]
    assert "disconnect Bg" in results["mask 1003"]


def test_cached_mattes_are_not_shared_between_nodes_or_analyses(natron, tmp_path):
    other = write_plate(tmp_path / "other", seed=1)
    for number, path in zip(FRAMES, sorted(other.parent.iterdir()), strict=True):
        cv2.imwrite(str(other.parent / f"f.{number}.png"), cv2.imread(str(path))[::-1])
    natron.run_headless("""
        sources = create_reader(), create_reader("other/f.####.png")
        one, two = map(create_matte_node, sources)
        analyse(one), analyse(two)
        render(one, "one"), render(two, "two")
        one.disconnectInput(0)
        one.connectInput(0, sources[1])
        analyse(one)
        render(one, "again")
    """)
    flipped = compute_command_mattes(other, tmp_path / "upside-down")
    natron.assert_alpha("one", natron.compute_expected_mattes())
    natron.assert_alpha("two", flipped)
    natron.assert_alpha("again", flipped)


@pytest.fixture
def render_farm_job(natron, tmp_path):
    """A project that was analysed unsaved, saved twice, and then moved with its plate."""
    (tmp_path / "first").mkdir()
    write_plate(tmp_path / "shot é #1/plate")
    natron.run_headless("""
        source = create_reader()
        node = create_matte_node(source)
        analyse(node)
        set_params(node, grow=2, invert=True)
        render(node, "before")
        create_writer(node, "farm").setScriptName("Farm")
        app.saveProjectAs(str(ROOT / "first/shot.ntp"))
        app.saveProjectAs(str(ROOT / "shot é #1/shot.ntp"))
        set_params(source, filename="[Project]/plate/f.####.png")
        app.saveProject("")
    """)
    for deleted in ("first", "plate", "home/.vabcut"):
        shutil.rmtree(tmp_path / deleted)
    shutil.copytree(tmp_path / "shot é #1", tmp_path / "moved", copy_function=shutil.copyfile)
    shutil.rmtree(tmp_path / "shot é #1")
    return lambda: natron.run_command(
        "NatronRenderer", "-w", "Farm", "1001-1008", tmp_path / "moved/shot.ntp"
    )


@pytest.mark.parametrize("with_pyplug", [True, False])
def test_a_moved_project_renders_and_a_missing_matte_fails_its_frame(
    natron, render_farm_job, tmp_path, with_pyplug
):
    if not with_pyplug:
        natron.run_command(SCRIPTS_DIRECTORY / "vabcut-natron", "uninstall")
    render_farm_job()
    assert "warning" not in natron.log
    assert np.array_equal(natron.read_rendered("farm"), natron.read_rendered("before"))

    shutil.rmtree(tmp_path / "farm")
    next(tmp_path.glob("moved/vabcut_mattes/*/matte.1004.png")).unlink()
    render_farm_job()
    assert "missing: press Analyse" in natron.log
    assert (tmp_path / "farm/f.1001.exr").exists()
    assert not (tmp_path / "farm/f.1004.exr").exists()
    if with_pyplug:
        frames = [frame for frame in FRAMES if frame != 1004]
        expected = natron.read_rendered("before", frames)
        assert np.array_equal(natron.read_rendered("farm", frames), expected)


def test_a_render_warns_when_the_plate_has_been_replaced(natron, render_farm_job, tmp_path):
    write_plate(tmp_path / "moved/plate", seed=1)
    render_farm_job()
    assert natron.log.count("warning: Out of date: the source changed") == 1


def test_complex_graph_stays_ready_after_reload_and_each_edit_is_detected(natron):
    natron.run_headless("""
        app.getProjectParam("outputFormat").set("PC_Video")
        top = create_reader()
        for plugin in ("net.sf.openfx.GradePlugin", "net.sf.openfx.TransformPlugin",
                       "net.sf.cimg.CImgBlur", "net.sf.openfx.ShufflePlugin",
                       "net.sf.openfx.MergePlugin", "fr.inria.built-in.Dot"):
            below = app.createNode(plugin)
            below.connectInput(0, top)
            top = below
        for frame, angle in ((1001, 0), (1008, 1 / 3)):
            app.Transform1.getParam("rotate").setValueAtTime(angle, frame)
        app.Grade1.getParam("gamma").setExpression("1 + frame / 9000", False, 0)
        analyse(create_matte_node(top))
        app.saveProjectAs(str(ROOT / "shot.ntp"))
    """)
    results = natron.run_headless("""
        edits = {
            "none": lambda: app.Transform1.setScriptName("Renamed"),
            "value": lambda: set_params(app.Grade1, offset=(0.1, 0, 0, 0)),
            "key": lambda: app.Transform1.getParam("rotate").setValueAtTime(9, 1005),
            "choice": lambda: set_params(app.Merge1, operation="plus"),
            "disabled": lambda: set_params(app.Transform1, disableNode=True),
            "wire": lambda: app.Merge1.connectInput(1, app.Read1),
            "colour space": lambda: set_params(app.Read1, ocioInputSpace="scene_linear"),
        }
        for name, edit in edits.items():
            app.loadProject(str(ROOT / "shot.ntp"))
            edit()
            results[name] = check_status(app.VabCut_Matte1).split(":")[0]
    """)
    assert results.pop("none") == "Ready"
    assert set(results.values()) == {"Out of date"}, results


def test_first_save_copies_the_mattes_and_runs_the_user_callback(natron, tmp_path):
    results = natron.run_headless("""
        def own(filename, app, autoSave):
            results["saved"] = filename
            return filename
        sys.modules["__main__"].own = own
        app.getProjectParam("beforeProjectSave").set("own")
        node = create_matte_node(create_reader())
        analyse(node)
        app.saveProjectAs(str(ROOT / "shot.ntp"))
        render(node, "out")
    """)
    natron.assert_alpha("out", natron.compute_expected_mattes())
    assert Path(results["saved"]) == tmp_path / "shot.ntp"
    assert len(list(tmp_path.glob("vabcut_mattes/*/matte.*.png"))) == len(FRAMES)
    assert "VabCutExport" not in (tmp_path / "shot.ntp").read_text()


def assert_cuts_out_the_sample(pattern):
    with av.open(SAMPLES / "sample-alpha.mkv") as movie:
        ground_truth = np.stack([frame.to_ndarray(format="gray") > 127 for frame in movie.decode()])
    actual = read_sequence(pattern, range(1, len(ground_truth) + 1))[..., 3] > 0.5
    assert (actual & ground_truth).sum() / (actual | ground_truth).sum() > 0.8


def test_the_sample_script(natron, tmp_path):
    natron.env |= {"PLATE": str(SAMPLES / "sample.mp4"), "OUT": str(tmp_path / "out")}
    natron.run_command("NatronRenderer", "-t", SAMPLES / "natron/cut_out.py")
    assert_cuts_out_the_sample(tmp_path / "out/cutout.####.png")
    assert len(list(tmp_path.glob("out/vabcut_mattes/*"))) == 1


def serialise_gui_state(project):
    return ElementTree.tostring(project.find("ProjectGui"))


def test_the_sample_project(natron, tmp_path):
    copy = shutil.copytree(SAMPLES, tmp_path / "samples") / "natron"
    script, project = copy / "analyse_all.py", copy / "sample.ntp"
    natron.run_command("NatronRenderer", "-l", script, "-w", "Write1", project)
    assert "warning" not in natron.log
    assert_cuts_out_the_sample(copy / "cutout/cutout.####.png")

    original, saved = (ElementTree.parse(p) for p in (SAMPLES / "natron/sample.ntp", project))
    assert serialise_gui_state(saved) == serialise_gui_state(original)
    assert parse_project(project).children.keys() >= {"Viewer1", "Write1"}
    shutil.rmtree(copy / "cutout")
    natron.run_command("NatronRenderer", "-l", script, "-w", "Write1", project)
    assert "Analysing" not in natron.log and "warning" not in natron.log
    assert_cuts_out_the_sample(copy / "cutout/cutout.####.png")
    assert len(list(copy.glob("vabcut_mattes/*"))) == len(list(copy.glob("*.ntp"))) == 1
