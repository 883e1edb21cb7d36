"""Edge colour in real Natron: a Write with default settings stores the source's own colour."""

import numpy as np
import pytest

from tests.natron_plugin.plates import read_sequence, write_plate
from tests.natron_plugin.real_natron import TOLERANCE_8_BIT, needs_gui, needs_renderer
from tests.natron_plugin.stored_project import NODE_NAME, parse_project

pytestmark = needs_renderer


def decode_srgb(colour):
    return np.where(colour <= 0.04045, colour / 12.92, ((colour + 0.055) / 1.055) ** 2.4)


def assert_edge_colour(plate, output):
    """A PNG holds unpremultiplied sRGB, and an EXR premultiplied linear colour."""
    frames = sorted(int(path.suffixes[0][1:]) for path in plate.parent.iterdir())
    colour, rendered = read_sequence(plate, frames)[..., :3], read_sequence(output, frames)
    alpha = rendered[..., 3]
    assert ((alpha > 0.1) & (alpha < 0.9)).sum() > 100
    if output.suffix == ".png":
        assert np.abs(rendered[..., :3] - colour)[alpha > 0].max() <= 1.01 * TOLERANCE_8_BIT
    else:
        assert np.abs(rendered[..., :3] - decode_srgb(colour) * alpha[..., None]).max() < 0.002


@pytest.mark.parametrize("kind", ["png8", "png-alpha"])
def test_edge_colour_is_correct_whenever_the_write_was_connected(natron, tmp_path, kind):
    plate = write_plate(tmp_path / kind, kind)
    natron.run_headless(f"""
        node = create_matte_node(create_reader({str(plate)!r}))
        dot = app.createNode("fr.inria.built-in.Dot")
        dot.connectInput(0, node)
        writes = [create_default_writer(dot, f"before/f.####.{{s}}") for s in ("png", "exr")]
        analyse(node)
        writes += [create_default_writer(node, f"after/f.####.{{s}}") for s in ("png", "exr")]
        for output in ("RGBA", "Premultiplied", "RGBA"):
            set_params(node, output=output)
            for write in writes:
                app.render(write, 1001, 1008)
            for name in ("before", "after"):
                (ROOT / name).rename(ROOT / f"out-{{len(list(ROOT.glob('out-*')))}}")
    """)
    directories = list(tmp_path.glob("out-*"))
    assert len(directories) == 6
    for directory in directories:
        assert_edge_colour(plate, directory / "f.####.png")
        assert_edge_colour(plate, directory / "f.####.exr")


@pytest.mark.parametrize("kind", ["png8", "png-alpha"])
def test_unanalysed_node_is_written_exactly_like_its_source(natron, tmp_path, kind):
    plate = write_plate(tmp_path / kind, kind)
    natron.run_headless(f"""
        for state in ("premult", "unpremult") if {kind == "png-alpha"} else ("opaque",):
            source = create_reader({str(plate)!r})
            set_params(source, outputPremult=state)
            for name, node in (("source", source), ("node", create_matte_node(source))):
                for suffix in ("png", "exr"):
                    write = create_default_writer(node, f"{{name}}/{{state}}.####.{{suffix}}")
                    app.render(write, 1001, 1001)
    """)
    paths = list(tmp_path.glob("source/*"))
    assert len(paths) >= 2
    for path in paths:
        actual = read_sequence(tmp_path / "node" / path.name, [1001])
        assert np.allclose(actual, read_sequence(path, [1001]), atol=1e-3), path.name


def test_writes_that_do_not_copy_the_nodes_metadata_are_left_unchanged(natron):
    results = natron.run_headless("""
        source = create_reader()
        node = create_matte_node(source)
        set_params(node, output="Premultiplied")
        analyse(node)
        merge = app.createNode("net.sf.openfx.MergePlugin")
        merge.connectInput(0, node), merge.connectInput(1, source)
        premult = app.createNode("net.sf.openfx.Premult")
        premult.connectInput(0, node)
        writes = [create_default_writer(n, "f.####.exr") for n in (node, node, merge, premult)]
        set_params(writes[1], inputPremult="opaque")
        set_params(node, output="RGBA")
        params = [write.getParam("inputPremult") for write in writes]
        results["states"] = [param.getOption(param.get()) for param in params]
    """)
    assert results["states"] == ["unpremult", "opaque", "premult", "premult"]


def test_project_of_release_0_1_0_renders_correct_edges(natron, stored_project):
    project = stored_project
    nodes = parse_project(project.path).children
    for name in sorted(nodes.keys() & {"Write1", "Write2"}):
        frame_range = f"{project.first}-{project.last}"
        natron.run_command("NatronRenderer", "-w", name, frame_range, project.path)
        assert "warning" not in natron.log
        output = nodes[name].params["filename"].values[0].removeprefix("[Project]/")
        assert_edge_colour(project.directory / "plate/f.####.png", project.directory / output)


def test_migration_runs_once_so_a_later_input_premult_is_kept(natron, stored_project):
    results = natron.run_headless(f"""
        for name in ("migrated", "edited"):
            app.loadProject({str(stored_project.path)!r})
            param = app.getNode("Write1").getParam("inputPremult")
            inner_nodes = app.getNode({NODE_NAME!r}).getChildren()
            results[name] = param.getOption(param.get()), len(inner_nodes)
            param.set("premult")
            app.saveProject("")
    """)
    node_count = len(stored_project.node.children) + 2
    assert results == {"migrated": ["unpremult", node_count], "edited": ["premult", node_count]}


@needs_gui
def test_edge_colour_is_correct_in_the_gui(natron, stored_project, tmp_path):
    project, plate = stored_project, write_plate(tmp_path / "rgba", "png-alpha")
    natron.run_gui(f"""
        app.loadProject({str(project.path)!r})
        app.renderBlocking(app.getNode("Write1"), {project.first}, {project.last})
        node = create_matte_node(create_reader({str(plate)!r}))
        write = create_default_writer(node, "out/f.####.png")
        yield from wait_until(lambda: get_value(node, "last") == 1008)
        yield from analyse_and_wait(node)
        app.renderBlocking(write, 1001, 1008)
    """)
    assert_edge_colour(
        project.directory / "plate/f.####.png", project.directory / "out/cut.####.png"
    )
    assert_edge_colour(plate, tmp_path / "out/f.####.png")


@needs_gui
def test_writes_are_updated_while_a_viewer_renders(natron, tmp_path):
    results = natron.run_gui("""
        node = create_matte_node(create_reader())
        app.createNode("fr.inria.built-in.Viewer").connectInput(0, node)
        write = create_default_writer(node, "out/f.####.png")
        yield from analyse_and_wait(node)
        results["states"] = []
        for step in range(1, 9):
            app.getViewer("Viewer1").seek(1000 + step)
            set_params(node, output=step % 2)
            yield
            results["states"].append(get_value(write, "inputPremult"))
        yield from wait_seconds(2)
        app.renderBlocking(write, 1001, 1008)
    """)
    assert results["states"] == [1, 2] * 4
    assert_edge_colour(tmp_path / "plate/f.####.png", tmp_path / "out/f.####.png")
