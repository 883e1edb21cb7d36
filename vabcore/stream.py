"""The public streaming functions: frames in, and one result out for each, in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vabcore.concurrency import MAP_DELAY, map_in_order
from vabcore.matting.config import get_window_radius
from vabcore.matting.freezing import attach_solvers_by_freeze
from vabcore.matting.mosaic import render_mosaic
from vabcore.matting.objects import finish_object_matte, render_object_mattes
from vabcore.matting.rendering import render_cutout, render_matte
from vabcore.matting.shot_notes import EmptyShotDetector, FlagSummary
from vabcore.motion.preprocessing import FrameReader
from vabcore.pipeline import SegmentationPipeline
from vabcore.prompts import select_mask_hints
from vabcore.propagation.segmentation import Segmentation
from vabcore.settings import Clip, Settings
from vabcore.types import Alpha, Image

type Frames = Iterable[Image]


def mattes(
    frames: Frames, settings: Settings | None = None, clip: Clip | None = None, **overrides: Any
) -> Iterator[Alpha]:
    """Yield one H x W alpha for each frame, in order, in the frames' dtype.

    `frames` are H x W x 3 RGB arrays of uint8, uint16 or float32; a fourth channel is straight
    alpha, and multiplies the matte. They are never modified. Keywords override fields of
    `settings`. If reading the frames fails, every frame before the failure gets its matte first.
    """
    return _start_stream(render_matte, frames, settings, clip, overrides)


def cutouts(
    frames: Frames, settings: Settings | None = None, clip: Clip | None = None, **overrides: Any
) -> Iterator[Image]:
    """As `mattes`, but yields H x W x 4 RGBA."""
    return _start_stream(render_cutout, frames, settings, clip, overrides)


def generate_object_mattes(
    frames: Frames, settings: Settings | None = None, clip: Clip | None = None, **overrides: Any
) -> Iterator[dict[str, Alpha]]:
    """As `mattes`, but yields each object's alpha by name. They sum to the whole matte exactly.

    Every name that a hint gives, and every object of an earlier frame, is present even if its alpha
    is zero. With `invert`, each object's own matte is inverted.
    """
    settings = replace(settings or Settings(), **overrides)

    def render_frame(
        segmentation: Segmentation, settings: Settings, clip: Clip
    ) -> tuple[dict[str, Alpha], Image]:
        pixels = segmentation.analysis.frame.pixels
        return render_object_mattes(segmentation, settings, clip), pixels

    def add_absent_objects(
        results: Iterator[tuple[dict[str, Alpha], Image]],
    ) -> Iterator[dict[str, Alpha]]:
        names: dict[str, None] = {}
        for visible, pixels in results:
            names |= dict.fromkeys(visible)
            yield {
                name: visible[name]
                if name in visible
                else finish_object_matte(None, pixels, settings)
                for name in names
            }

    return add_absent_objects(
        _start_stream(render_frame, frames, settings, clip, {}, has_objects=True)
    )


def stages(
    frames: Frames, settings: Settings | None = None, clip: Clip | None = None, **overrides: Any
) -> Iterator[Image]:
    """As `mattes`, but yields H x W x 3 uint8 mosaics of the method's stages and its result."""
    return _start_stream(render_mosaic, frames, settings, clip, overrides)


def delay_of(settings: Settings) -> int:
    """The most frames that are read beyond the one whose result is next. It loads no model."""
    return SegmentationPipeline(settings, Clip()).delay + get_window_radius(settings) + MAP_DELAY


def frames_to_read(settings: Settings, wanted: range) -> range:
    """The frames that make `wanted` come out as in the whole clip. Clamp it to the clip."""
    hints = select_mask_hints(settings.hints)
    ends = [wanted.start, wanted.stop - 1, *(hint.frame for hint in hints)]
    history = SegmentationPipeline(settings, Clip()).history + get_window_radius(settings)
    return range(min(ends) - history, max(ends) + 1 + delay_of(settings))


def _start_stream[Result](
    render: Callable[[Segmentation, Settings, Clip], Result],
    frames: Frames,
    settings: Settings | None,
    clip: Clip | None,
    overrides: dict[str, Any],
    has_objects: bool = False,
) -> Iterator[Result]:
    """Not a generator, so that invalid settings are rejected before any frame is read."""
    settings, clip = replace(settings or Settings(), **overrides), clip or Clip()
    if clip.replay is None and isinstance(frames, Sequence | np.ndarray):
        clip = replace(clip, replay=lambda: frames)
    # Matting reads the segmentations on both sides of an output frame.
    radius, output_range = get_window_radius(settings), clip.wanted
    segmented = output_range and range(output_range.start - radius, output_range.stop + radius)
    pipeline = SegmentationPipeline(settings, replace(clip, wanted=segmented), has_objects)
    pipeline.load_models()

    def generate_results() -> Iterator[Result]:
        source = FrameReader(frames, settings.hints, clip)
        segmentations = (
            segmentation
            for shot in pipeline.segment_shots(source)
            for segmentation in _select_output_frames(
                attach_solvers_by_freeze(shot, settings, clip), settings, clip
            )
        )
        with pipeline.limit_threads():
            yield from map_in_order(lambda each: render(each, settings, clip), segmentations)
        if source.error:
            raise source.error

    return generate_results()


def _select_output_frames(
    shot: Iterator[Segmentation], settings: Settings, clip: Clip
) -> Iterator[Segmentation]:
    """Skip the handles, and report an empty or doubtful result in the rest of the shot."""
    detector, summary = EmptyShotDetector(settings), FlagSummary()
    for segmentation in shot:
        if clip.wanted is None or segmentation.analysis.number in clip.wanted:
            detector.update(segmentation)
            summary.update(segmentation)
            for flag in sorted(segmentation.flags):
                clip.flag_frame(segmentation.analysis.number, flag)
            yield segmentation
    cause = detector.describe_cause()
    for note in [cause] if cause else summary.describe_flags():
        clip.notify(note)
