"""`vabfilter`: frames in on a pipe, cut-outs out on a pipe."""

import os
import re
import sys
from collections import deque
from functools import partial
from io import FileIO
from typing import Annotated

import typer
from typer import Option

import vabcore
from ffmpeg_bridge.commands.options import SharedOptions, create_command
from ffmpeg_bridge.commands.runner import run_and_exit
from ffmpeg_bridge.models import download_missing_models
from ffmpeg_bridge.pipeline import Pipeline
from ffmpeg_bridge.progress import print_message
from vabcore import Clip, VabError
from vabcore.prompts import check_hints_fit
from vabcore.settings import check_size
lazy from ffmpeg_bridge.media.nut import NutRelay
lazy from ffmpeg_bridge.media.raw import create_raw_format, read_raw_frames, write_raw_frames
lazy from ffmpeg_bridge.pipes import enlarge_pipe_buffer

BROKEN_PIPE_STATUS = 141  # the exit status that a shell reports for SIGPIPE


def parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX\N{MULTIPLICATION SIGN}]\s*(\d{1,9})\s*", text)
    if match is None:
        raise VabError(f"--size {text} is not WIDTHxHEIGHT, such as 1920x1080.")
    check_size(int(match[1]), int(match[2]))
    return int(match[1]), int(match[2])


@create_command
def app(
    shared: SharedOptions,
    size: Annotated[
        str | None,
        Option("--size", "-s", metavar="WxH", help="Read and write raw frames of this size."),
    ] = None,
    pix_fmt: Annotated[
        str | None,
        Option(metavar="NAME", help="The raw input's pixel format, by ffmpeg's name [rgb24]."),
    ] = None,
    linear: Annotated[
        bool, Option("--linear", help="Float input is scene-linear, as from EXR.")
    ] = False,
    # Options of `vabcut`, declared to explain why a pipe has none.
    output: Annotated[str | None, Option("--output", "-o", hidden=True)] = None,
    layers: Annotated[bool, Option("--layers", hidden=True)] = False,
) -> None:
    """Cut the subject out of the frames on standard input, and write RGBA.

    Without --size, input and output are NUT, which carries size, timestamps and audio. It has no
    colour tags, so this example sends lossless H.264, whose bitstream has them.

    \b
    ffmpeg -i in.mp4 -fps_mode passthrough -enc_time_base:v 1/120000 \\
        -c:v libx264 -qp 0 -preset ultrafast -c:a pcm_s24le -f nut - |
      vabfilter |
      ffmpeg -i - -fps_mode passthrough -enc_time_base:v 1/120000 \\
        -vf scale=out_color_matrix=bt709,setparams=colorspace=bt709 \\
        -c:v prores_ks -profile:v 4444 -qscale:v 2 -c:a copy out.mov

    The default method, sam2, downloads its models on the first run, and delays the output by
    several seconds of video. For a live pipe, use --method temporal.
    """
    if output is not None or layers:
        raise VabError(
            "A pipe carries one matte on standard output; for -o, {object} or --layers, use vabcut."
        )
    settings = shared.build_settings(clean_by_default=False)
    dimensions = parse_size(size) if size is not None else None
    if dimensions:
        check_hints_fit(settings.hints, *dimensions)
    elif pix_fmt:
        raise VabError("--pix-fmt describes raw input; add --size, or leave both out for NUT.")
    if sys.stdin.isatty() or sys.stdout.isatty():
        raise VabError(
            "Standard input or output is a terminal; pipe frames, or use vabcut on files."
        )

    # Frames use a private descriptor, so that a library's prints cannot corrupt the stream.
    # FileIO also puts a descriptor in binary mode on Windows.
    input_stream = FileIO(sys.stdin.fileno(), closefd=False)
    output_stream = FileIO(os.dup(sys.stdout.fileno()), "w", closefd=False)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    download_missing_models(settings)
    enlarge_pipe_buffer(input_stream.fileno())
    enlarge_pipe_buffer(output_stream.fileno())
    pipeline = Pipeline()  # its threads are never joined: the process exits
    if dimensions:
        frames = read_raw_frames(input_stream, create_raw_format(*dimensions, pix_fmt or "rgb24"))
        write_frames = partial(write_raw_frames, output_stream)
    else:
        relay = next(pipeline.prefetch(map(NutRelay, [input_stream])))  # on a worker thread
        frames, write_frames = relay.read_frames(), partial(relay.write_frames, output_stream)

    frames = pipeline.prefetch(frames)  # reading starts while the engine loads
    generate_results = (
        vabcore.stages if shared.stages else vabcore.mattes if shared.matte else vabcore.cutouts
    )
    clip = Clip(
        linear=linear,
        notify=lambda message: print_message(f"vabfilter: {message}"),
        copy_frames=False,
    )
    try:
        deque(
            pipeline.prefetch(
                write_frames(pipeline.prefetch(generate_results(frames, settings, clip)))
            ),
            maxlen=0,
        )
    except BrokenPipeError:
        raise typer.Exit(BROKEN_PIPE_STATUS) from None


def main() -> None:
    run_and_exit(app, "vabfilter")
