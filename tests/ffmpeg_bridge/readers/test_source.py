"""An input that changes during a run is an error, never a mix of two versions."""

import os
import shutil
from pathlib import Path

import pytest

from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.media.formats import Target
from ffmpeg_bridge.readers import open_source
from ffmpeg_bridge.writers.movie import concatenate_chunks, write_movie
from tests.ffmpeg_bridge.media import encode_frames, generate_scene
from vabcore import VabError

OTHER_FRAMES = generate_scene(seed=1)[0]


def overwrite_in_place(path, other):
    path.write_bytes(other.read_bytes())


def replace_keeping_size_and_mtime(path, other):
    assert path.stat().st_size == other.stat().st_size
    shutil.copystat(path, other)
    other.replace(path)


def remove_file(path, other):
    path.unlink()


@pytest.mark.parametrize(
    "change_file", [overwrite_in_place, replace_keeping_size_and_mtime, remove_file]
)
@pytest.mark.parametrize(
    ("name", "changed_name", "options"),
    [("in.y4m", "in.y4m", "-pix_fmt yuv444p"), ("f.%04d.bmp", "f.0008.bmp", "")],
)
def test_a_change_after_the_first_frame_is_an_error(change_file, name, changed_name, options):
    source = open_source(find_footage(encode_frames(name, options)))
    encode_frames(f"other/{name}", options, OTHER_FRAMES)
    frames = source.read_frames(source.frame_range)
    next(frames)
    change_file(Path(changed_name), Path("other", changed_name))
    with pytest.raises(VabError, match=f"{changed_name} was changed or removed during the run"):
        list(frames)


def test_a_change_between_locating_and_opening_is_an_error():
    footage = find_footage(encode_frames("in.mp4"))
    encode_frames("in.mp4", frames=OTHER_FRAMES)
    with pytest.raises(VabError, match="changed or removed"):
        next(open_source(footage).read_frames(range(1)))


def test_new_permissions_or_links_are_not_a_change():
    source = open_source(find_footage(encode_frames("in.mp4")))
    Path("in.mp4").chmod(0o400)
    os.link("in.mp4", "link.mp4")
    assert len(list(source.read_frames(source.frame_range))) == 8


def test_audio_is_never_taken_from_a_replacement():
    source = open_source(find_footage(encode_frames("in.mp4", inputs="-f lavfi -i sine=d=0.3")))
    frame_range, target, chunk = source.frame_range, Target(Path("out.mkv")), Path("0.mkv")
    frames = list(source.read_frames(frame_range))
    write_movie(iter(frames), frame_range, source, source.colour, target, chunk, is_chunk=True)
    encode_frames("new.mp4", inputs="-f lavfi -i anullsrc=d=0.3").replace("in.mp4")
    with pytest.raises(VabError, match="changed or removed"):
        write_movie(iter(frames), frame_range, source, source.colour, target, target.path)
    with pytest.raises(VabError, match="changed or removed"):
        concatenate_chunks([(chunk, frame_range)], source, target, target.path)
