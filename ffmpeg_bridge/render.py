"""Runs a source through the engine and into files, for a single clip and for a batch alike."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

import vabcore
from ffmpeg_bridge.background import Background, composite_over, generate_backgrounds
from ffmpeg_bridge.media.colour import SRGB, ColourSpace
from ffmpeg_bridge.media.conversion import convert_pixels, select_output_colour
from ffmpeg_bridge.media.footage import Footage
from ffmpeg_bridge.media.formats import Content, Target
from ffmpeg_bridge.media.pixel_formats import get_channel_count
from ffmpeg_bridge.pipeline import Pipeline
from ffmpeg_bridge.readers.source import Source
from ffmpeg_bridge.writers.images import write_images
from ffmpeg_bridge.writers.movie import write_movie
from vabcore import Clip, QualityFlag, Settings, VabError
from vabcore.imaging.compositing import premultiply_alpha
from vabcore.prompts import ImageHint, check_hints_fit, check_hints_in_clip, select_mask_hints
from vabcore.types import Image

NUMBERED_NAME = re.compile(r".+-\d+")


@dataclass(frozen=True)
class RenderOptions:
    """Everything besides the footage and the output format that determines the output."""

    settings: Settings
    content: Content
    background: Background | None = None
    rate: Fraction | None = None  # of image sequences
    has_layers: bool = False  # an EXR layer for each object's matte
    is_from_start: bool = False  # a range is analysed from the clip's first frame

    @property
    def files(self) -> list[Path]:
        """The hint images and background files that are read."""
        files = [Path(hint.name) for hint in self.settings.hints if isinstance(hint, ImageHint)]
        return files + (self.background.files if isinstance(self.background, Footage) else [])


def check_job(
    source: Source,
    output_range: range,
    options: RenderOptions,
    target: Target,
    notify: Callable[[str], None],
) -> None:
    """Raise `VabError` before any work for a job that could only fail later."""
    check_hints_in_clip(options.settings.hints, source.frame_range[0], source.frame_range[-1])
    check_hints_fit(options.settings.hints, source.width, source.height)
    if not target.format.is_movie and target.pattern is None and len(output_range) > 1:
        raise VabError(
            f"{target} would hold one image, but there are {len(output_range)} frames; write "
            f"{target.path.stem}.####{target.path.suffix}, or select one with --frames."
        )
    if target.format.is_movie and not all(track.codec for track in source.audio_tracks):
        notify("An audio track in a format that FFmpeg does not know is left out.")


@contextmanager
def render_frames(
    source: Source,
    output_range: range,
    options: RenderOptions,
    target: Target,
    directory: Path,
    notify: Callable[[str], None],
    on_cutout: Callable[[Image], None] | None = None,
    flag_frame: Callable[[int, QualityFlag], None] = Clip.flag_frame,
) -> Iterator[Iterator[Image]]:
    """Yield `output_range` as `target` stores it. `on_cutout` first gets each as a cut-out."""
    content, settings = options.content, select_engine_settings(options)
    generate = vabcore.mattes if content is Content.MATTE and not on_cutout else vabcore.cutouts
    generate = vabcore.stages if content is Content.STAGES else generate
    read_range = select_read_range(source, output_range, options)
    clip = replace(describe_clip(source, options, target), notify=notify, flag_frame=flag_frame)

    def postprocess_frames(results: Iterator[Image]) -> Iterator[Image]:
        for pixels in results:
            if on_cutout:
                on_cutout(pixels)
                pixels = pixels[..., 3].copy() if content is Content.MATTE else pixels
            yield postprocess(pixels)

    with Pipeline() as pipeline:
        # The background is opened before the engine, which may load a model.
        postprocess = create_postprocessor(source, output_range, options, target, pipeline)
        with run_engine(
            generate, source, read_range, output_range, settings, clip, directory
        ) as results:
            yield postprocess_frames(results)


def select_engine_settings(options: RenderOptions) -> Settings:
    settings = replace(options.settings, premultiply=False)  # applied after colour conversion
    return replace(settings, clean_colour=False) if options.content is Content.MATTE else settings


def select_read_range(source: Source, output_range: range, options: RenderOptions) -> range:
    """Objects are numbered in their order of appearance since the start of the shot.

    So a hint for an automatic name, such as `person-2`, needs the frames from the clip's start.
    """
    if output_range == source.frame_range:
        return output_range
    settings = options.settings
    read_range = vabcore.frames_to_read(settings, output_range)
    object_ids = (hint.object or "" for hint in select_mask_hints(settings.hints))
    if options.is_from_start or any(map(NUMBERED_NAME.fullmatch, object_ids)):
        read_range = range(source.frame_range.start, read_range.stop)
    return source.clamp_read_range(read_range, output_range)


def describe_clip(source: Source, options: RenderOptions, target: Target) -> Clip:
    """Return the properties that cut-outs for `target` are rendered with."""
    is_straight_cutout = options.content is Content.CUTOUT and not target.format.is_linear
    return Clip(
        linear=source.colour.linear, clear_transparent=is_straight_cutout, keep_matte_channel=True
    )


@contextmanager
def run_engine[Result](
    generate: Callable[[Iterator[Image], Settings, Clip], Iterator[Result]],
    source: Source,
    read_range: range,
    output_range: range,
    settings: Settings,
    clip: Clip,
    directory: Path,
) -> Iterator[Iterator[Result]]:
    """Yield the results of `generate`, a streaming function of `vabcore`, for `output_range`."""
    # The scratch file is beside the output, because /tmp is often held in memory.
    with tempfile.TemporaryFile(dir=directory) as scratch, Pipeline() as pipeline:

        def read_frames() -> Iterator[Image]:
            yield from pipeline.prefetch(source.read_frames(read_range))

        clip = replace(
            clip,
            first_frame=read_range.start,
            wanted=None if output_range == source.frame_range else output_range,
            linear=source.colour.linear,
            replay=read_frames,
            scratch=scratch,
            copy_frames=False,
        )
        results = pipeline.prefetch(generate(read_frames(), settings, clip))
        if output_range.stop != read_range.stop:  # so that a damaged later frame is not an error
            results = islice(results, len(output_range))
        yield results


def create_postprocessor(
    source: Source, output_range: range, options: RenderOptions, target: Target, pipeline: Pipeline
) -> Callable[[Image], Image]:
    """Return a function to call on each result in order, which gives it as `target` stores it."""
    backgrounds = None
    if options.background is not None:
        backgrounds = pipeline.prefetch(
            generate_backgrounds(options.background, source, output_range)
        )

    def postprocess_frame(pixels: Image) -> Image:
        if backgrounds:
            pixels = composite_over(pixels, next(backgrounds))
        return convert_for_target(pixels, source, options, target)

    return postprocess_frame


def write_frames(
    frames: Iterator[Image],
    frame_range: range,
    source: Source,
    options: RenderOptions,
    target: Target,
    directory: Path,
    chunk_name: str | None = None,
) -> list[Path]:
    """Write `frames` into `directory` under `target`'s names, or as the movie `chunk_name`."""
    _, colour = select_colour_spaces(source, options.content, target)
    if not target.format.is_movie:
        write_images(frames, frame_range, source, colour, target, directory)
        return [directory / target.get_file_name(number) for number in frame_range]
    path = directory / (chunk_name or target.path.name)
    write_movie(frames, frame_range, source, colour, target, path, chunk_name is not None)
    return [path]


def convert_for_target(
    pixels: Image, source: Source, options: RenderOptions, target: Target
) -> Image:
    """Convert an engine result to the bit depth, colour space and alpha that `target` stores."""
    if options.settings.blur_background:  # its fourth channel has served the review
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    is_linear = target.format.is_linear
    is_8_bit = pixels.dtype == np.uint8 or target.format.max_bit_depth == 8
    dtype = np.dtype(np.float32 if is_linear else np.uint8 if is_8_bit else np.uint16)
    pixels = convert_pixels(pixels, dtype, *select_colour_spaces(source, options.content, target))
    if (is_linear or options.settings.premultiply) and get_channel_count(pixels) == 4:
        return premultiply_alpha(pixels)
    return pixels


def select_colour_spaces(
    source: Source, content: Content, target: Target
) -> tuple[ColourSpace, ColourSpace]:
    """Return the colour spaces of the engine's results and of the output."""
    if content is Content.MATTE:  # data, which a viewer must not colour-manage
        return ColourSpace(), ColourSpace()
    colour, is_float = source.colour, source.bit_depth == 32
    if content is Content.STAGES and is_float:  # drawn on 8-bit, display-referred proxies
        colour, is_float = replace(colour, transfer=SRGB) if colour.linear else colour, False
    if target.format.is_linear and is_float and source.footage.images:
        return colour, colour  # an EXR is written back unchanged, even if it is not linear
    return colour, select_output_colour(colour, is_float, target.format)
