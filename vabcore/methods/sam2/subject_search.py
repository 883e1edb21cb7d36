"""Runs the detector on a few frames of a shot, and selects subjects from the latest of them."""

from collections.abc import Collection, Sequence

import numpy as np

from vabcore.imaging.dtypes import convert_to_display
from vabcore.imaging.masks import binarize_mask
from vabcore.imaging.resizing import downscale_image, get_size
from vabcore.methods.sam2.candidates import find_candidates
from vabcore.methods.sam2.detections import Detection, extend_to_motion, select_detections
from vabcore.methods.sam2.subjects import Subject, select_subjects
from vabcore.propagation.segmentation import Segmentation
lazy from vabcore.models.detector import Detector

POOLED_FRAME_COUNT = 3  # of the frames on which the detector ran
MIN_DETECTION_GAP = 10  # frames
SIDES = (32, 800)  # the smallest and the largest of the detector's image


class SubjectSearch:
    def __init__(
        self, detector: Detector, image_area: int, selectors: Collection[str], linear: bool
    ) -> None:
        self._detector, self._image_area = detector, image_area
        self._selectors, self._linear = selectors, linear
        self._window: list[Segmentation] = []  # without full-size pixels
        self._detections: dict[int, list[Detection]] = {}

    def add_frames(self, frames: Sequence[Segmentation], run_detector: bool) -> None:
        """Extend the window, and run the detector on the last of `frames`."""
        self._window += [each.replace_pixels(each.analysis.frame.proxy) for each in frames]
        frame = frames[-1].analysis.frame
        if not run_detector or any(
            frame.number - each < MIN_DETECTION_GAP for each in self._detections
        ):
            return
        size = np.array(get_size(frame.pixels))
        width, height = (
            np.rint(size * (self._image_area / size.prod()) ** 0.5)
            .clip(*SIDES)
            .astype(int)
            .tolist()
        )
        image = downscale_image(
            convert_to_display(frame.pixels[..., :3], self._linear), (width, height)
        )
        output = self._detector.detect_objects(image)
        detections = select_detections(
            frame.number, output.boxes, output.probabilities, self._detector.class_names
        )
        motion = binarize_mask(frames[-1].mask)
        self._detections[frame.number] = [extend_to_motion(each, motion) for each in detections]
        self._detections = dict(list(self._detections.items())[-POOLED_FRAME_COUNT:])
        del self._window[: min(self._detections) - self._window[0].analysis.number]

    def select_subjects(
        self, keyframe_numbers: Collection[int], is_shot_start: bool
    ) -> list[Subject]:
        numbers = [each.analysis.number for each in self._window]
        candidates = find_candidates(
            self._window, self._detections, [each for each in numbers if each in keyframe_numbers]
        )
        return select_subjects(candidates, self._selectors, is_shot_start)
