"""The examples in samples/ and in the manual, run as a user would run them."""

import os
import re
import subprocess
from pathlib import Path

import av
import imageio_ffmpeg
import numpy as np
import pytest

from tests.ffmpeg_bridge.media import run_ffmpeg, write_temporal_wrappers
from tests.vabcore.scenes import compute_frame_ious
from vabcore.types import MASK_THRESHOLD

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "samples"


def decode_movie(movie, pixel_format):
    with av.open(str(movie)) as container:
        return np.array(
            [frame.to_ndarray(format=pixel_format) for frame in container.decode(video=0)]
        )


def read_examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def assert_matches_sample_alpha(movie):
    truth = decode_movie(SAMPLES / "sample-alpha.mkv", "gray") > MASK_THRESHOLD
    assert compute_frame_ious(decode_movie(movie, "rgba")[..., 3], truth).min() > 0.92


@pytest.fixture
def shell(tmp_path):
    """Runs a command line with `--method temporal`, unless it names another method."""
    (tmp_path / "ffmpeg").symlink_to(imageio_ffmpeg.get_ffmpeg_exe())
    (tmp_path / "samples").symlink_to(SAMPLES)
    write_temporal_wrappers(tmp_path)
    path = os.pathsep.join([str(tmp_path), os.environ["PATH"]])
    return lambda line: subprocess.run(
        ["bash", "-ec", line], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )


@pytest.mark.parametrize(
    "line",
    [
        "vabcut samples/sample.mp4 -o cutout.mov",
        "samples/pipe-raw.sh cutout.mov",
        "samples/pipe-nut.sh cutout.mkv",
    ],
)
def test_the_sample_is_cut_out(shell, tmp_path, line):
    shell(line)
    assert_matches_sample_alpha(tmp_path / line.split()[-1])


@pytest.mark.parametrize(
    "line",
    read_examples("steering.md", "sh") + read_examples("edges.md", "sh")[:1],
    ids=lambda line: line.split()[3],
)
def test_the_steering_examples_keep_the_creature(shell, tmp_path, line):
    shell(line)
    assert_matches_sample_alpha(tmp_path / line.split()[3])


def test_the_python_examples(monkeypatch, tmp_path):
    """The default method's example reads only the sample's first frames, as it is slower."""
    default_example, *temporal_examples = read_examples("python.md", "python")
    (tmp_path / "samples").mkdir()
    run_ffmpeg("-i", SAMPLES / "sample.mp4", "-frames:v 8 -qp 0", tmp_path / "samples/sample.mp4")
    names = {}
    monkeypatch.chdir(tmp_path)
    exec(default_example, names)
    truth = decode_movie(SAMPLES / "sample-alpha.mkv", "gray")[:8] > MASK_THRESHOLD
    assert compute_frame_ious(names["alphas"], truth).min() > 0.9
    monkeypatch.chdir(ROOT)
    for example in temporal_examples:
        exec(example, names)
    assert np.shape(names["cutouts"]) == (48, 360, 640, 4)
    last = decode_movie(SAMPLES / "sample-alpha.mkv", "gray")[-1:] > MASK_THRESHOLD
    assert compute_frame_ious([names["hero"]], last) > 0.9
    assert np.array_equal(names["alpha"], names["hero"])
