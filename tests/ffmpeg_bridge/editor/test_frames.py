from pathlib import Path

import numpy as np
import pytest

from ffmpeg_bridge.editor.frames import RandomAccessReader
from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.readers import open_source
from tests.ffmpeg_bridge.media import H264, HEIGHT, WIDTH, encode_frames


@pytest.mark.parametrize("options", ["-bf 3", "-x264-params open-gop=1:b-adapt=0:bframes=7"])
def test_any_order_of_reads_gives_the_frames_of_a_sequential_read(options):
    rng = np.random.default_rng(0)
    texture = rng.integers(256, size=(HEIGHT // 4, 70, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
    frames = np.array([texture[:, index : index + WIDTH] for index in range(150)])
    encode_frames("in.mp4", f"{H264} -preset fast -g 64 {options}", frames)
    source = open_source(find_footage(Path("in.mp4")))
    expected = list(source.read_frames(source.frame_range))
    reader = RandomAccessReader(source, decoder_count=2, budget=6 * expected[0].nbytes)
    steps = rng.choice([1, 1, -1, -1, -1, 5, 47, -61], 150)
    for number in [149, 0, *(steps.cumsum() % 150).tolist()]:
        assert np.array_equal(reader.read_frame(number), expected[number])
    reader.close()
