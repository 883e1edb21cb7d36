"""The `sam2` method: motion and a detector choose the subjects, and SAM 2 segments them.

1. Segment every frame by its motion, with `temporal`.
2. Run DETR (Carion et al., 2020) every 24 frames. Pool its boxes along tracks, and choose the
   subjects among them by prominence and motion.
3. Prompt SAM 2 (Ravi et al., 2024) with the subjects' boxes, and propagate each object through
   regular keyframes with the model's memory.
4. Bisect each interval with more keyframes, until the flow can bridge it.
5. Interpolate the masks between keyframes, along the flow from both sides.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from vabcore.concurrency import map_in_order, run_in_background
from vabcore.errors import VabError
from vabcore.methods import Method
from vabcore.methods.sam2.bisection import insert_keyframes
from vabcore.methods.sam2.composition import compose_objects, interpolate_objects
from vabcore.methods.sam2.config import CONFIGS
from vabcore.methods.sam2.naming import ObjectNamer
from vabcore.methods.sam2.quality_flags import collect_flags
from vabcore.methods.sam2.subject_search import SubjectSearch
from vabcore.methods.sam2.track_manager import TRACKING_DELAY, TrackManager
from vabcore.methods.temporal.segmenter import CONFIGS as TEMPORAL_CONFIGS
from vabcore.methods.temporal.segmenter import TemporalSegmenter
from vabcore.models.downloads import DEFAULT_DETECTOR, DEFAULT_MODEL
from vabcore.motion.preprocessing import Frame, create_frame
from vabcore.propagation.keyframes import Keyframe
from vabcore.propagation.segmentation import ModelCrop, Objects, Segmentation
from vabcore.settings import AUTO_SUBJECT, MOVING_SUBJECT, Clip, Preset, QualityFlag, Settings
from vabcore.types import Image
lazy from vabcore.methods.sam2.embedding_cache import CachingPredictor
lazy from vabcore.methods.sam2.propagator import MemoryPropagator
lazy from vabcore.models.detector import Detector, load_detector
lazy from vabcore.models.sam2_predictor import Sam2Predictor, load_predictor


class Sam2Refiner:
    delay = TRACKING_DELAY
    history = 192  # an object that stopped before a range's handle is not known to be a subject

    def __init__(self, settings: Settings, clip: Clip) -> None:
        self._settings, self._config, self._clip = settings, CONFIGS[settings.preset], clip
        self._shared_predictor: Sam2Predictor | None = None  # with the propagator, if there is one

    def load_models(self) -> tuple[Sam2Predictor, Detector]:
        settings = self._settings
        detector = load_detector(settings.detector or DEFAULT_DETECTOR, settings.device)
        class_names = sorted(set(detector.class_names) - {"n/a"})
        for name in set(settings.subject) - {AUTO_SUBJECT, MOVING_SUBJECT, *class_names}:
            raise VabError(
                f"There is no --subject {name!r}; choose from {AUTO_SUBJECT}, {MOVING_SUBJECT}, "
                f"{', '.join(class_names)}."
            )
        model_name = settings.model or DEFAULT_MODEL
        return load_predictor(model_name, self._config.image_size, settings.device), detector

    def get_class_names(self) -> Sequence[str]:
        return self.load_models()[1].class_names

    def create_propagator(self, memory_budget: int) -> MemoryPropagator:
        self._shared_predictor = CachingPredictor(self.load_models()[0], memory_budget)
        return MemoryPropagator(self._shared_predictor, self._config)

    def refine_shot(self, segmentations: Iterator[Segmentation]) -> Iterator[Segmentation]:
        config, (predictor, detector) = self._config, self.load_models()
        run_in_background(partial(_warm_up_networks, predictor, detector))

        def create_keyframe(interval: list[Segmentation]) -> Keyframe:
            return Keyframe(
                self._shared_predictor or predictor, self._create_frame, interval, self._clip.linear
            )

        search = SubjectSearch(
            detector, config.detector_area, self._settings.subject, self._clip.linear
        )
        manager, namer = (
            TrackManager(create_keyframe, search, config.keyframe_stride),
            ObjectNamer(),
        )
        regular = manager.track_objects(map(Segmentation.compact, segmentations))
        previous: Keyframe | None = None
        for keyframe in insert_keyframes(regular, self._get_max_error):
            namer.name_objects(keyframe)
            yield from self._complete_interval(previous or keyframe, keyframe)
            keyframe.interval = keyframe.interval[-1:]  # frees the other frames' pixels
            previous = keyframe

    def _get_max_error(self, keyframe: Keyframe) -> float:
        return self._config.max_interpolation_error if self._is_output(keyframe) else math.inf

    def _is_output(self, keyframe: Keyframe) -> bool:
        """False if the keyframe's interval lies in a range's handles, which only set up tracks."""
        output_range = self._clip.wanted
        return output_range is None or any(
            each.analysis.number in output_range for each in keyframe.interval
        )

    def _complete_interval(self, previous: Keyframe, keyframe: Keyframe) -> Iterator[Segmentation]:
        """The results after `previous`, up to and including `keyframe`."""
        motion, flags = keyframe.interval, collect_flags(previous, keyframe)
        ends = compose_objects(previous), compose_objects(keyframe)
        if not self._is_output(keyframe):
            yield from motion[1:-1]
        elif frames := list(map_in_order(self._create_frame, motion[1:-1])):
            images = [frame.proxy for frame in (previous.frame, *frames, keyframe.frame)]
            objects = interpolate_objects(images, motion, ends, self._config.interpolation)
            yield from map(
                partial(_create_result, flags), motion[1:-1], frames, objects, strict=True
            )
        yield _create_result(flags, motion[-1], keyframe.frame, ends[1], tuple(keyframe.crops))

    def _create_frame(self, motion: Segmentation) -> Frame:
        pixels = motion.analysis.frame.pixels
        return create_frame(motion.number, pixels, self._clip.linear, self._config.proxy_area)


@cache
def _warm_up_networks(predictor: Sam2Predictor, detector: Detector) -> None:
    """A network's first run is slow and serial, so it overlaps the first frames' motion."""
    image = np.zeros((32, 32, 3), np.uint8)
    detector.detect_objects(image)
    predictor.encode_images([image])


def _create_result(
    flags: frozenset[QualityFlag],
    motion: Segmentation,
    frame: Frame,
    objects: Objects,
    crops: tuple[ModelCrop, ...] = (),
) -> Segmentation:
    result = Segmentation(replace(motion.analysis, frame=frame), objects, flags=flags, crops=crops)
    return replace(result, draw_stages=partial(_draw_stages, motion, result))


def _draw_stages(motion: Segmentation, result: Segmentation) -> dict[str, Image]:
    return {"source": result.analysis.frame.proxy, "motion": motion.mask, "subjects": result.mask}


def create_method(settings: Settings, clip: Clip) -> Method:
    return Method(TemporalSegmenter(TEMPORAL_CONFIGS[Preset.BALANCED]), Sam2Refiner(settings, clip))
