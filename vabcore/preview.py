"""Approximate results for one frame, in a time that does not depend on the rest of the clip.

An exact result needs the shot's analysis from its start, and a close crop around each click. A
preview starts from the frame's last known objects, or from those of the frame on its own, and its
clicks use crops that were encoded beforehand.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from vabcore.frame_sources import SequenceSource
from vabcore.matting.rendering import render_matte
from vabcore.pipeline import SegmentationPipeline
from vabcore.prompts import Box, Hint, Mask
from vabcore.propagation.context import PromptContext
from vabcore.propagation.engine import PromptEngine
from vabcore.propagation.frame_cache import CachePool
from vabcore.propagation.objects import create_object_name, get_binary_matte
from vabcore.propagation.propagator import Propagator, TrackingFrame
from vabcore.propagation.segmentation import ModelCrop
from vabcore.propagation.shot_cache import FrameObjects, ShotCache
from vabcore.settings import Clip, Settings
from vabcore.types import Alpha, Image, Size

MOTION_FRAME_COUNT = 3  # that a preview should be given, starting with its own
EMBEDDING_BUDGET, FRAME_BUDGET = 32 << 20, 256 << 20  # bytes


class Previewer:
    """Loads the models. It and its previews are for one thread at a time."""

    def __init__(self, settings: Settings, linear: bool) -> None:
        self._settings, self._linear = replace(settings, hints=()), linear
        self._pipeline = SegmentationPipeline(self._settings, Clip(linear=linear), is_editable=True)
        self._propagator = self._pipeline.create_propagator(EMBEDDING_BUDGET)

    def limit_threads(self) -> AbstractContextManager[None]:
        return self._pipeline.limit_threads()

    def create_preview(self, number: int, frames: Sequence[Image]) -> FramePreview:
        """`frames` start with frame `number`; the others show its motion."""
        clip = Clip(first_frame=number, linear=self._linear)
        return FramePreview(self._pipeline, self._propagator, self._settings, clip, frames)


class _SingleFrameShot(ShotCache):
    base: FrameObjects | None = None  # in place of the automatic objects
    crops: tuple[ModelCrop, ...] = ()

    def get_automatic(self, number: int) -> FrameObjects:
        return self.base or super().get_automatic(number)

    def get_frame(self, number: int, size: Size) -> TrackingFrame:
        frame = super().get_frame(number, size)
        is_usable = self.crops and self.crops[0].roi.image_size == size
        return replace(frame, crops=self.crops) if is_usable else frame


class FramePreview:
    def __init__(
        self,
        pipeline: SegmentationPipeline,
        propagator: Propagator,
        settings: Settings,
        clip: Clip,
        frames: Sequence[Image],
    ) -> None:
        self.number, self._pixels = clip.first_frame, frames[0]
        self._pipeline, self._propagator = pipeline, propagator
        self._settings, self._clip = settings, clip
        source = SequenceSource(frames, clip, FRAME_BUDGET)
        self._frame_size = source.frame_size
        source.set_image_area(pipeline.compute_image_area(propagator, (), source.frame_size))
        motion = next(next(pipeline.segment_motion(pipeline.preprocess(source, clip))))
        self._shot = _SingleFrameShot(
            iter([motion]), pipeline.find_objects, source, CachePool(FRAME_BUDGET)
        )

    def estimate_objects(self) -> FrameObjects:
        """The automatic objects, as if the frame were a shot of its own."""
        return ShotCache.get_automatic(self._shot, self.number)

    def prepare_prompts(self, base: FrameObjects) -> None:
        """Do the slow part of `apply_hints` beforehand. Only the first call does any work."""
        if not self._shot.crops:
            frame = replace(self._shot.get_frame(self.number, base.size), crops=base.crops)
            matte = get_binary_matte(base.objects, base.size)
            self._shot.crops = self._propagator.encode_crops(frame, matte)

    def apply_hints(
        self, base: FrameObjects, base_hints: Sequence[Hint], new_hints: Sequence[Hint]
    ) -> FrameObjects:
        """`base` is the result of `base_hints`. All of `new_hints` are on this frame."""
        self.prepare_prompts(base)
        is_automatic_name = self._pipeline.is_automatic_name
        is_selected = any(
            isinstance(hint, Box | Mask) and not is_automatic_name(hint.object or "")
            for hint in base_hints
        )
        if is_selected:  # a further selection then leaves the other objects, as a correction does
            name = create_object_name(None, base.objects)
            new_hints = [
                replace(hint, object=hint.object or name) if isinstance(hint, Box) else hint
                for hint in new_hints
            ]
        self._shot.base = base._replace(is_selected=is_selected)
        engine = PromptEngine(
            PromptContext(self._shot, self._propagator, self._frame_size),
            base.size,
            0,
            lambda name: is_selected or is_automatic_name(name),
        )
        engine.set_hints(new_hints)
        return engine.get_objects(self.number, len(new_hints))

    def render_matte(self, result: FrameObjects, hints: Sequence[Hint]) -> Alpha:
        motion = self._shot.get_motion(self.number)
        segmentation = self._pipeline.create_segmentation(motion, result, self._pixels)
        return render_matte(segmentation, replace(self._settings, hints=tuple(hints)), self._clip)
