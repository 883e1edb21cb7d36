"""The default method through the installed commands, with its real models and without them."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vabcore
from ffmpeg_bridge.batch import workers
from tests.ffmpeg_bridge.batch.helpers import get_output_mtimes, start_cluster
from tests.ffmpeg_bridge.media import (
    LOSSLESS,
    VABCUT,
    VABFILTER,
    decode_frames,
    encode_frames,
    generate_scene,
    list_tree,
)
from tests.vabcore.scenes import compute_frame_ious
from vabcore.models.downloads import DEFAULT_DETECTOR, DEFAULT_MODEL, find_model_directory

FRAMES, MASKS = generate_scene(5)


def run_installed(command, options, status=0, input_data=b"", **popen_options):
    """Return stdout and the lines of stderr."""
    result = subprocess.run(
        [command, *options.split()], input=input_data, capture_output=True, **popen_options
    )
    assert result.returncode == status, result.stderr.decode()
    return result.stdout, result.stderr.decode().splitlines()


@pytest.fixture
def offline_environment(tmp_path_factory):
    """No network, and an empty cache."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    return environment | {"HF_HOME": str(tmp_path_factory.mktemp("hub")), "HF_HUB_OFFLINE": "1"}


@pytest.fixture
def local_models():
    Path("sam").symlink_to(find_model_directory(DEFAULT_MODEL))
    Path("detr").symlink_to(find_model_directory(DEFAULT_DETECTOR))


def test_every_interface_gives_the_same_default_matte(offline_environment):
    expected = np.stack([*vabcore.mattes(FRAMES)])
    assert compute_frame_ious(expected, MASKS).min() > 0.8
    output, _ = run_installed(VABFILTER, "--size 96x64 --matte", input_data=FRAMES.tobytes())
    assert output == expected.tobytes()
    encode_frames("in/a.mkv", LOSSLESS, FRAMES)
    command_line = "in -o out --format mkv --matte"
    run_installed(VABCUT, command_line)
    assert np.array_equal(decode_frames("out/a.mkv", "gray"), expected)
    # A batch with nothing pending needs no model.
    _, lines = run_installed(VABCUT, command_line, env=offline_environment)
    assert lines[0].startswith("0 clips made, 1 done before")


def test_a_still_photograph_is_cut_out():
    Image.fromarray(FRAMES[0]).save("photo.jpg", quality=95)
    _, lines = run_installed(VABCUT, "photo.jpg -o cutout.png --box 0:2,14,28,28")
    assert compute_frame_ious(decode_frames("cutout.png")[..., 3], MASKS[:1]).min() > 0.8
    assert not any("Nothing" in line for line in lines)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        (VABCUT, "in/a.mp4 -o new/a.mov"),
        (VABCUT, "in/a.mp4 -o old.mov --overwrite"),
        (VABCUT, "in -o new --jobs 2"),
        (VABCUT, "--download-models"),
        (VABFILTER, "--size 96x64"),
        (VABFILTER, ""),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_missing_model_is_one_line_before_any_input_or_output(
    start_process, offline_environment, command, options
):
    encode_frames("in/a.mp4")
    encode_frames("in/b.mp4")
    Path("old.mov").write_text("old")
    before = list_tree(".")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = start_process(command, *options.split(), env=offline_environment, **pipes)
    assert process.wait(timeout=120) == 1  # while its input is still open
    (line,) = process.stderr.read().decode().splitlines()
    assert "--download-models" in line
    assert "--method temporal" in line
    assert (process.stdout.read(), list_tree(".")) == (b"", before)
    assert Path("old.mov").read_text() == "old"


@pytest.mark.parametrize("command", [VABCUT, VABFILTER], ids=lambda path: path.name)
def test_download_models_needs_no_input_and_honours_both_names(
    offline_environment, local_models, command
):
    environment = {"env": offline_environment}
    output, _ = run_installed(
        command, "--model sam --download-models --detector detr", **environment
    )
    assert output == b""
    for option, missing in (("--model sam", DEFAULT_DETECTOR), ("--detector detr", DEFAULT_MODEL)):
        _, (line,) = run_installed(command, f"--download-models {option}", 1, **environment)
        assert missing in line


@pytest.mark.parametrize("command_line", ["in.mp4", "-o out.mov"])
def test_input_and_output_are_otherwise_required(default_vabcut, command_line):
    assert "Missing" in default_vabcut(command_line, status=2)


@pytest.mark.parametrize("option", ["--subject person", "--detector detr"])
def test_an_option_of_sam2_is_rejected_with_another_method(vabcut, option):
    assert "--method sam2" in vabcut.expect_error(f"{encode_frames('in.mp4')} -o out.mov {option}")


def test_a_model_that_does_not_load_fails_a_batch_once(default_vabcut, local_models):
    encode_frames("in/a.mp4")
    encode_frames("in/b.mp4")
    Path("broken").mkdir()
    for name in ("config.json", "model.safetensors"):
        Path("broken", name).write_text("{}")
    (line,) = default_vabcut("in -o out --jobs 2 --model broken", status=1).splitlines()
    assert "broken" in line
    assert get_output_mtimes() == {}


def test_cluster_workers_load_their_own_models(
    default_vabcut, start_process, offline_environment, local_models, monkeypatch
):
    encode_frames("in/a.mkv", LOSSLESS, FRAMES)
    Path("elsewhere").mkdir()
    worker_options = {"env": offline_environment, "cwd": "elsewhere"}
    with start_cluster(start_process, [["--no-nanny"]], **worker_options) as (address, _):
        command_line = f"in -o out --format mkv --matte --scheduler {address}"
        (line,) = default_vabcut(command_line, status=1).splitlines()
        assert "The worker tcp://127.0.0.1" in line
        assert "--download-models" in line
        monkeypatch.setenv("HOME", str(Path.cwd()))
        default_vabcut(command_line, "--model", "sam", "--detector", "~/detr")
    assert compute_frame_ious(decode_frames("out/a.mkv", "gray"), MASKS).min() > 0.8
    assert str(Path.cwd()) not in Path("out/review.json").read_text()


def test_a_batch_made_with_temporal_is_pending_under_the_default(vabcut, default_vabcut):
    encode_frames("in/a.mp4")
    vabcut("in -o out")
    assert default_vabcut("in -o out --dry-run").startswith("make  ")


@pytest.mark.parametrize(
    ("method", "cpu_count", "memory_gib", "height", "expected"),
    [
        ("temporal", 4, 16, 1080, 3),
        ("sam2", 4, 16, 1080, 1),
        ("sam2", 32, 128, 1080, 5),
        ("sam2", 32, 8, 2160, 1),
    ],
)
def test_the_worker_count_depends_on_the_method(
    monkeypatch, method, cpu_count, memory_gib, height, expected
):
    monkeypatch.setattr(workers, "get_cpu_count", lambda: cpu_count)
    monkeypatch.setattr(workers, "get_memory_limit", lambda: memory_gib << 30)
    assert workers.choose_worker_count(height**2 * 16 // 9, vabcore.Settings(method)) == expected
