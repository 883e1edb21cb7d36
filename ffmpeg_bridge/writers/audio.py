"""The source's audio tracks as output streams: copied where possible, otherwise transcoded."""

lazy import ffmpeg
lazy from ffmpeg.nodes import FilterableStream

from ffmpeg_bridge.media.formats import Container
from ffmpeg_bridge.media.timing import convert_to_microseconds
from ffmpeg_bridge.readers.source import AudioTrack, Source
from ffmpeg_bridge.writers.codecs import Options
from ffmpeg_bridge.writers.process import format_file_url

# The layouts that an encoder stores as they are. It would downmix or reject the others.
COMMON_LAYOUTS = {"mono", "stereo", "3.0", "5.0", "5.1", "7.1"}
NATIVE_LAYOUTS = {"aac": COMMON_LAYOUTS | {"4.0"}, "libopus": COMMON_LAYOUTS | {"quad"}}
# By channel count, a layout for relabelling any other. None has an LFE channel, which encoders
# low-pass filter.
FULL_BAND_LAYOUTS = {
    "aac": {
        1: "mono",
        2: "stereo",
        3: "3.0",
        4: "4.0",
        5: "5.0",
        6: "hexagonal",
        7: "7.0",
        8: "octagonal",
    },
    "libopus": {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0"},
}
OPUS_DISCRETE_MAPPING = 255  # the mapping family for independent channels with no positions


def plan_audio_encoding(
    source: Source, frame_range: range, container: Container
) -> tuple[list[FilterableStream], Options]:
    """Select the audio of `frame_range` from the source file, and its output options."""
    is_whole_clip = frame_range == source.frame_range
    start_time = 0 if is_whole_clip else source.get_start_time(frame_range.start)
    duration = convert_to_microseconds(source.get_start_time(frame_range.stop) - start_time)
    offset = convert_to_microseconds(source.time_origin + start_time)
    source_file = ffmpeg.input(
        format_file_url(source.footage.path), itsoffset=f"{-offset}us", guess_layout_max=2
    )
    # A stream copy can be cut only between packets; `atrim` is sample-accurate.
    trim_filter = "atrim=start=0" + ("" if is_whole_clip else f":end={duration}us")
    tracks = [track for track in source.audio_tracks if track.codec]
    options: Options = {}
    for index, track in enumerate(tracks):
        if is_whole_clip and _can_copy(track, container):
            track_options: Options = {"c": "copy"}
        else:
            track_options = _plan_transcoding(track, container.audio_encoder, trim_filter)
        options |= {f"{name}:a:{index}": value for name, value in track_options.items()}
    return [source_file[str(track.index)] for track in tracks], options


def _can_copy(track: AudioTrack, container: Container) -> bool:
    if track.codec == "mp3" and track.sample_rate < container.min_mp3_sample_rate:
        return False
    return track.codec in container.copied_audio_codecs


def _plan_transcoding(track: AudioTrack, encoder: str, trim_filter: str) -> Options:
    """Choose options that keep every channel of `track`, in order and at full bandwidth."""
    if encoder not in NATIVE_LAYOUTS:  # PCM stores any layout
        return {"c": encoder, "filter": trim_filter}
    layout: str | None = track.layout.removesuffix("(side)")
    if layout not in NATIVE_LAYOUTS[encoder]:
        layout = FULL_BAND_LAYOUTS[encoder].get(track.channel_count)
    if layout is None:
        return {"c": "libopus", "mapping_family": OPUS_DISCRETE_MAPPING, "filter": trim_filter}
    identity_map = "|".join(map(str, range(track.channel_count)))
    return {"c": encoder, "filter": f"{trim_filter},channelmap={identity_map}:{layout}"}
