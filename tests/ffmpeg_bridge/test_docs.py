"""The documented commands run, with `--method temporal`, and the reference names every option."""

import os
import re
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import typer

from ffmpeg_bridge.commands import edit, vabcut, vabfilter
from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.readers import open_source
from tests.ffmpeg_bridge.media import (
    CLICK,
    FFMPEG,
    H264,
    VABFILTER,
    VARIABLE_RATE,
    assert_frame_times,
    decode_audio,
    encode_frames,
    generate_scene,
    list_tree,
    read_frame_times,
    write_temporal_wrappers,
)

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
RECIPES = re.findall(r"```sh\n(.*?)```", (DOCS / "recipes.md").read_text(), re.DOTALL)
FFMPEG_BUILDS = {"bundled": FFMPEG, "system": shutil.which("ffmpeg")}
# Each pipe runs on both builds of ffmpeg; a recipe without a pipe uses neither.
RECIPE_CASES = [
    pytest.param(recipe, build, id=f"{index}-{build}")
    for index, recipe in enumerate(RECIPES)
    for build in (FFMPEG_BUILDS if "vabfilter" in recipe else ["bundled"])
]
GREEN = (32, 192, 64)
UNTAGGED = "setparams=colorspace=unknown:range=unknown"


@pytest.fixture
def run_shell(tmp_path_factory):
    def run_shell(script, build):
        if FFMPEG_BUILDS[build] is None:
            pytest.skip("there is no ffmpeg on the PATH")
        bin_directory = tmp_path_factory.mktemp("bin")
        (bin_directory / "ffmpeg").symlink_to(FFMPEG_BUILDS[build])
        write_temporal_wrappers(bin_directory)
        path = os.pathsep.join([str(bin_directory), os.environ["PATH"]])
        command = ["bash", "-eo", "pipefail", "-c", script]
        subprocess.run(command, env={**os.environ, "PATH": path}, check=True)

    return run_shell


def extract_pipe(text):
    """Extract the first pipe that writes a .mov, as one line from in.mp4 to out.mov."""
    pipe = re.search(r"ffmpeg -i \w+\.mp4 .*?\w+\.mov", text, re.DOTALL)[0]
    pipe = re.sub(r"\w+\.mov", "out.mov", re.sub(r"\w+\.mp4", "in.mp4", pipe))
    return re.sub(r"\s+", " ", re.sub(r"(\\|(?<=\|))\n", "", pipe).replace("\n", ";"))


def assert_all_frames_green(name):
    source = open_source(find_footage(Path(name)))
    for frame in source.read_frames(source.frame_range):
        colour = frame[8, 8, :3] * (255 / np.iinfo(frame.dtype).max)
        assert colour == pytest.approx(GREEN, abs=2)


@pytest.mark.parametrize(("recipe", "build"), RECIPE_CASES)
def test_recipe(run_shell, recipe, build):
    encode_frames("take1.mp4", inputs="-f lavfi -i sine=d=0.32")
    encode_frames("beach.jpg", "-update 1", generate_scene(1, seed=3)[0])
    initial_entries = list_tree(".")
    run_shell(recipe, build)
    created = [entry for entry in Path().iterdir() if entry.name not in initial_entries]
    assert len(created) == len(re.findall(r"\bvab(cut|filter)\b", recipe))
    expected_count = 5 if "--frames" in recipe else 1 if "vabcut beach.jpg" in recipe else 8
    for entry in created:
        assert len(open_source(find_footage(entry)).frame_range) == expected_count


def test_the_help_and_the_recipes_show_the_readme_pipe():
    help_text = subprocess.check_output([VABFILTER, "--help"], text=True)
    expected = extract_pipe((ROOT / "README.md").read_text())
    assert extract_pipe(help_text) == extract_pipe((DOCS / "recipes.md").read_text()) == expected


@pytest.mark.parametrize("build", FFMPEG_BUILDS)
@pytest.mark.parametrize(
    ("width", "filters", "is_variable_rate"),
    [
        (1280, f"scale=out_color_matrix=bt709,format=yuv420p,{UNTAGGED}", False),
        (1280, "scale=out_color_matrix=bt601:out_range=pc", True),
        (96, f"scale=out_color_matrix=bt601,format=yuv420p,{UNTAGGED}", True),
        (96, "scale=out_color_matrix=bt709", False),
    ],
    ids=["hd-untagged", "hd-bt601-full-range", "sd-untagged", "sd-bt709"],
)
def test_the_readme_pipe_keeps_colour_timestamps_and_audio(
    run_shell, build, width, filters, is_variable_rate
):
    timing = VARIABLE_RATE.replace("-vf ", f"-vf {filters},")
    options = f"{timing if is_variable_rate else f'-vf {filters}'} {H264} -bf 0"
    frames = np.full((8, 32, width, 3), GREEN, np.uint8)
    encode_frames("in.mp4", options, frames, "24000/1001", CLICK.format(0.1, 0.3))
    assert_all_frames_green("in.mp4")
    run_shell(extract_pipe((ROOT / "README.md").read_text()), build)
    assert_all_frames_green("out.mov")
    assert_frame_times("out.mov", read_frame_times("in.mp4"))
    assert np.allclose(decode_audio("out.mov")[:14000], decode_audio("in.mp4")[:14000], atol=1e-4)
    if not is_variable_rate:
        with av.open("out.mov") as movie:
            assert float(movie.streams.video[0].average_rate) == 24000 / 1001


@pytest.mark.parametrize("build", FFMPEG_BUILDS)
@pytest.mark.parametrize(
    ("script", "name"), [("pipe-nut.sh", "out.mkv"), ("pipe-raw.sh", "out.mov")]
)
def test_sample_pipes_keep_colour_and_timestamps(run_shell, build, script, name):
    """The script runs beside a short clip with the size, rate and tags of the real sample."""
    shutil.copy(ROOT / "samples" / script, script)
    frames = np.full((3, 360, 640, 3), GREEN, np.uint8)
    encode_frames("sample.mp4", f"-vf scale=out_color_matrix=bt709 {H264}", frames, "24")
    run_shell(f"./{script} {name}", build)
    assert_all_frames_green(name)
    assert_frame_times(name, [Fraction(index, 24) for index in range(3)])


@pytest.mark.parametrize(
    ("module", "page"), [(vabcut, "commands.md"), (vabfilter, "commands.md"), (edit, "editor.md")]
)
def test_the_reference_names_every_option(module, page):
    options = {
        name for parameter in typer.main.get_command(module.app).params for name in parameter.opts
    }
    documented = re.findall(r"`(--?[a-z-]+)", (DOCS / page).read_text())
    assert options - set(documented) <= {"inputs", "clip", "output_directory"}
