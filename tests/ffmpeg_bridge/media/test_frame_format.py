"""A stream whose frame format changes gives the right frames, or an error that names the frame."""

from pathlib import Path

import numpy as np
import pytest

from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.readers import open_source
from tests.ffmpeg_bridge.media import H264, encode_frames, generate_scene, run_ffmpeg
from vabcore import VabError

FRAMES = generate_scene(6)[0]
TEN_BIT = "-pix_fmt yuv420p10le"
ROTATE = "-bsf:v h264_metadata=display_orientation=insert:rotate=90"


def concatenate_h264(*segment_options):
    segments = (
        encode_frames("segment.ts", f"{H264} {options}", FRAMES).read_bytes()
        for options in segment_options
    )
    Path("in.ts").write_bytes(b"".join(segments))
    return "in.ts"


def concatenate_pngs(*images):
    for index, image in enumerate(images):
        encode_frames(f"{index}.png", "-update 1", image[None])
    run_ffmpeg("-i %d.png -c copy in.mov")
    return "in.mov"


def read_movie(name):
    source = open_source(find_footage(Path(name)))
    return np.stack([*source.read_frames(source.frame_range)])


def add_alpha(image, value):
    return np.dstack([image, np.full(image.shape[:2], value, np.uint8)])


@pytest.mark.parametrize(
    ("first_options", "second_options"),
    [("", "-s 192x128"), ("", "-vf scale=48:64,setsar=2"), ("", "-pix_fmt yuv444p"), (TEN_BIT, "")],
)
def test_a_change_that_keeps_the_shape_and_depth_is_conformed(first_options, second_options):
    frames = read_movie(concatenate_h264(first_options, second_options))
    frames = frames * (255 / np.iinfo(frames.dtype).max)
    assert abs(frames - np.concatenate([FRAMES, FRAMES])).mean(axis=(1, 2, 3)).max() < 4


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ("-vf scale=64:64,setsar=1", "shape from 96x64 to 64x64"),
        ("-vf setsar=4/3", "shape from 96x64 to 96x64 (pixel aspect 4:3)"),
        (ROTATE, "shape from 96x64 to 64x96"),
        (TEN_BIT, "bit depth from uint8 to uint16 samples"),
        ("-vf setparams=color_trc=smpte2084", "transfer function from SDR to PQ"),
    ],
)
def test_any_other_change_names_its_cause_and_frame(options, change):
    with pytest.raises(VabError) as error:
        read_movie(concatenate_h264("", options))
    assert f"in.ts changes {change} at frame 6;" in str(error.value)


def test_the_frames_before_a_change_can_be_rendered(vabcut):
    concatenate_h264("", "-vf setsar=2")
    assert "--frames 0-5" in vabcut.expect_error("in.ts -o out.mkv")
    vabcut("in.ts -o out.mkv --frames 0-5")
    assert len(read_movie("out.mkv")) == 6


def test_an_alpha_channel_may_appear_or_disappear_unless_transparency_is_lost():
    image, opaque, translucent = FRAMES[0], add_alpha(FRAMES[0], 255), add_alpha(FRAMES[0], 128)
    assert np.array_equal(read_movie(concatenate_pngs(translucent, image)), [translucent, opaque])
    assert np.array_equal(read_movie(concatenate_pngs(image, opaque)), [image, image])
    with pytest.raises(VabError, match="from opaque to transparent pixels at frame 1"):
        read_movie(concatenate_pngs(image, translucent))
