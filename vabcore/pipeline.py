"""Chains the stages from the caller's arrays to one `Segmentation` for each frame."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import count, takewhile

from vabcore.concurrency import MAX_NETWORK_THREADS, limit_library_threads
from vabcore.frame_sources import PipeSource, ReplaySource, StreamSource
from vabcore.imaging.resizing import fit_size_to_area, get_size
from vabcore.matting.config import get_window_radius
from vabcore.methods import create_method
from vabcore.motion.analysis import FLOW_DELAY, FlowConfig, analyse_shot
from vabcore.motion.dissolves import DISSOLVE_DELAY, DISSOLVE_HISTORY
from vabcore.motion.preprocessing import Frame, FrameReader, create_proxy, preprocess_frames
from vabcore.motion.shots import SHOT_DELAY, split_shots
from vabcore.prompts import Hint, count_applicable_hints
from vabcore.propagation.context import PromptContext, compute_detail_area
from vabcore.propagation.engine import PromptEngine
from vabcore.propagation.flow_propagator import FlowPropagator
from vabcore.propagation.frame_cache import CachePool
from vabcore.propagation.labelling import label_objects
from vabcore.propagation.objects import UNCLASSIFIED, has_automatic_form
from vabcore.propagation.propagator import Propagator
from vabcore.propagation.segmentation import Segmentation
from vabcore.propagation.shot_cache import FrameObjects, FrameSource, ShotCache
from vabcore.settings import Clip, Settings
from vabcore.types import Image, Size

STREAM_LOOKBACK = 24  # frames that a hint propagates backwards if the clip cannot be replayed
STREAM_BUDGET, STREAM_MODEL_BUDGET = 160 << 20, 24 << 20  # bytes, for frames and for embeddings
# For tracking over a method that computes no flow of its own.
TRACKING_FLOW = FlowConfig(214 * 120, 5, bidirectional=True)


class SegmentationPipeline:
    """Constructing one loads no model.

    The automatic stages never see a hint. The prompt engine edits their results, a shot at a time.
    """

    def __init__(
        self, settings: Settings, clip: Clip, has_objects: bool = False, is_editable: bool = False
    ) -> None:
        """With `has_objects`, a method that has no model labels its objects too.

        `is_editable` prepares for hints even if `settings` has none.
        """
        self._hints, self._clip = settings.hints, clip
        self._window_radius = get_window_radius(settings)
        is_hinted = is_editable or bool(settings.hints)
        # A hint in a range's handles needs the exact result there.
        method = create_method(settings, replace(clip, wanted=None) if is_hinted else clip)
        self._segmenter, self._refiner = segmenter, refiner = method.segmenter, method.refiner
        self._is_tracked = is_hinted or has_objects
        self._has_dissolves = is_hinted or refiner is not None
        self._flow_config = segmenter.flow_config or (TRACKING_FLOW if self._is_tracked else None)
        self.history = max(segmenter.history, refiner.history if refiner else 0)
        self.delay = SHOT_DELAY + segmenter.delay + (refiner.delay if refiner else 0)
        if self._has_dissolves:
            self.history = max(self.history, DISSOLVE_HISTORY)
            self.delay += DISSOLVE_DELAY
        self.delay += FLOW_DELAY if self._flow_config else 0
        self.delay += STREAM_LOOKBACK if is_hinted else 0

    def load_models(self) -> None:
        if self._refiner:
            self._refiner.load_models()

    def limit_threads(self) -> AbstractContextManager[None]:
        return limit_library_threads(MAX_NETWORK_THREADS if self._refiner else 1)

    def segment_shots(self, reader: FrameReader) -> Iterator[Iterator[Segmentation]]:
        """Yield each shot's results. A failure to read is left in `reader.error`."""
        if not self._hints:
            yield from map(self.find_objects, self.segment_motion(self.preprocess(reader)))
            return
        clip, propagator = self._clip, self.create_propagator(STREAM_MODEL_BUDGET)
        pool = CachePool(STREAM_BUDGET, clip.scratch)
        get_area = partial(self.compute_image_area, propagator, self._hints)
        is_distant = max(hint.frame for hint in self._hints) > clip.first_frame + STREAM_LOOKBACK
        source: StreamSource = PipeSource(reader, clip, get_area)
        if clip.replay and is_distant:
            source = ReplaySource(reader, self._hints, clip, get_area, pool)
        for motion in self.segment_motion(source.tap_frames(self.preprocess(source.arrays))):
            shot = self.create_shot(motion, source, pool)
            lookback = math.inf if clip.replay else STREAM_LOOKBACK
            engine = self.create_engine(shot, propagator, self._hints, source.frame_size, lookback)
            yield self._generate_results(engine, source)
            if source.has_failed:
                return
        source.finish()

    def preprocess(self, arrays: Iterable[Image], clip: Clip | None = None) -> Iterator[Frame]:
        return preprocess_frames(arrays, clip or self._clip, self._segmenter.proxy_area)

    def segment_motion(self, frames: Iterable[Frame]) -> Iterator[Iterator[Segmentation]]:
        for shot in split_shots(frames, extended=self._has_dissolves):
            yield self._segmenter.segment_shot(analyse_shot(shot, self._flow_config))

    def create_propagator(self, memory_budget: int) -> Propagator:
        return self._refiner.create_propagator(memory_budget) if self._refiner else FlowPropagator()

    def create_shot(
        self,
        motion: Iterator[Segmentation],
        source: FrameSource,
        pool: CachePool,
        check_cancelled: Callable[[], None] = lambda: None,
    ) -> ShotCache:
        return ShotCache(motion, self.find_objects, source, pool, check_cancelled)

    def create_engine(
        self,
        shot: ShotCache,
        propagator: Propagator,
        hints: Sequence[Hint],
        frame_size: Size,
        lookback: float = math.inf,
    ) -> PromptEngine:
        area = max(propagator.mask_area, compute_detail_area(hints, frame_size))
        engine = PromptEngine(
            PromptContext(shot, propagator, frame_size),
            fit_size_to_area(frame_size, area),
            lookback,
            self.is_automatic_name,
        )
        engine.set_hints(hints)
        return engine

    def is_automatic_name(self, name: str) -> bool:
        class_names = self._refiner.get_class_names() if self._refiner else ()
        return has_automatic_form(name, [UNCLASSIFIED, *class_names])

    def compute_image_area(
        self, propagator: Propagator, hints: Sequence[Hint], frame_size: Size
    ) -> int:
        """Of a `TrackingFrame.image`, which is at least as large as any mask."""
        areas = propagator.image_area, propagator.mask_area, self._segmenter.proxy_area
        return max(*areas, compute_detail_area(hints, frame_size))

    def segment_frame(self, engine: PromptEngine, number: int, pixels: Image) -> Segmentation:
        """The frame's result, and the alternatives that the matting of nearby frames needs."""
        window = range(number - self._window_radius, number + self._window_radius + 1)
        motion = engine.shot.get_motion(number)
        results = {
            count: self.create_segmentation(motion, engine.get_objects(number, count), pixels)
            for count in sorted({count_applicable_hints(engine.hints, each) for each in window})
        }
        result = results.pop(count_applicable_hints(engine.hints, number))
        return replace(result, alternatives=results)

    def create_segmentation(
        self, motion: Segmentation, result: FrameObjects, pixels: Image
    ) -> Segmentation:
        proxy = motion.analysis.frame.proxy
        if get_size(proxy) != result.size:
            proxy = create_proxy(pixels, result.size, self._clip.linear)
        analysis = replace(motion.analysis, frame=Frame(motion.number, pixels, proxy))
        segmentation = Segmentation(
            analysis,
            result.objects,
            flags=result.flags,
            is_corrected=result.is_corrected or result.is_selected,
        )
        return replace(segmentation, draw_stages=partial(_draw_stages, motion, segmentation))

    def find_objects(self, motion: Iterator[Segmentation]) -> Iterator[Segmentation]:
        if self._refiner:
            return self._refiner.refine_shot(motion)
        return label_objects(motion) if self._is_tracked else motion

    def _generate_results(
        self, engine: PromptEngine, source: StreamSource
    ) -> Iterator[Segmentation]:
        shot = engine.shot
        for number in takewhile(shot.has_frame, count(shot.start)):
            pixels = source.read_output_pixels(number)
            if pixels is None:
                return
            engine.advance_chains(number, self._window_radius)
            yield self.segment_frame(engine, number, pixels)
            # A tracker's next step starts from frame `number`.
            engine.release_frame(number - 1)
            source.release_frame(number - 1)
        engine.release_frame(shot.stop - 1)


def _draw_stages(motion: Segmentation, result: Segmentation) -> dict[str, Image]:
    return {"source": result.analysis.frame.proxy, "motion": motion.mask, "hinted": result.mask}
