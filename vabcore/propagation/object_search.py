"""Predicts where an object is on the next frame, and finds it again after it was hidden."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from vabcore.imaging.masks import has_foreground
from vabcore.imaging.resizing import get_size
from vabcore.propagation.propagator import TrackingFrame
from vabcore.propagation.template_matching import DISTANCE_PENALTY, Match, Template
from vabcore.types import Image, SoftMask

AREA_DECAY = 0.97  # of the expected area, on each frame on which the object is smaller
OCCLUDED_FRACTION, LOST_FRACTION = 0.7, 0.2  # of the expected area
SEARCH_RATIO = 0.06  # of the frame's longer side: the largest unexpected displacement
VELOCITY_WEIGHT = 0.25  # of each frame's displacement
MIN_TEMPLATE_SCORE = 0.6  # on the visible area; below it the template is replaced
MIN_MATCH_SCORE = 0.15  # of a lost object; below it the object keeps its velocity
REDETECTION_MARGIN = 0.08  # in score, over every alternative


class Prediction(NamedTuple):
    displacement: ndarray  # from the previous frame
    template_match: Match


class ObjectSearch:
    """On each frame call `predict`, and then `update` with the object's mask."""

    def __init__(self, anchor: Template) -> None:
        self.template = anchor  # the whole object, on the earliest frame that still matches
        self.previous: Template | None = anchor  # what is visible on the previous frame
        self.expected_area = float(anchor.area)
        self._template_offset, self._velocity = np.zeros(2), np.zeros(2)
        self._measurement_count = 0

    @property
    def visible_fraction(self) -> float:
        return min(self.previous.area / self.expected_area, 1) if self.previous else 0.0

    @property
    def is_lost(self) -> bool:
        return self.visible_fraction < LOST_FRACTION

    def predict(self, previous: TrackingFrame, frame: TrackingFrame) -> Prediction:
        displacement = self._estimate_displacement(previous, frame)
        return Prediction(displacement, self._match_template(frame, displacement))

    def update(self, image: Image, mask: SoftMask, match: Match) -> None:
        self.previous = Template(image, mask) if has_foreground(mask) else None
        self._template_offset = match.offset
        if self.previous is None or self.is_lost:
            return
        area = self.previous.area
        is_occluded = self.visible_fraction < OCCLUDED_FRACTION
        if not is_occluded and match.score < MIN_TEMPLATE_SCORE * area / self.template.area:
            self.template, self._template_offset = self.previous, np.zeros(2)
        self.expected_area = max(area, self.expected_area * AREA_DECAY)

    def _estimate_displacement(self, previous: TrackingFrame, frame: TrackingFrame) -> ndarray:
        """Search around both the velocity and the coarse flow, which misses a small object."""
        if self.previous is None or self.is_lost:
            return self._velocity
        flow = previous.motion.analysis.get_flow(frame.number - previous.number)
        scale = np.divide(frame.size, get_size(flow))
        columns, rows = (self.previous.points / scale).astype(int).T
        by_velocity, by_flow = (
            self.previous.search(frame.proxy, expected, SEARCH_RATIO * max(frame.size))
            for expected in (self._velocity, np.median(flow[rows, columns], axis=0) * scale)
        )
        displacement = (by_flow if by_flow.score > by_velocity.score + 0.02 else by_velocity).offset
        if self.visible_fraction > OCCLUDED_FRACTION:
            self._measurement_count += 1
            weight = max(VELOCITY_WEIGHT, 1 / self._measurement_count)
            self._velocity = self._velocity + (displacement - self._velocity) * weight
        return displacement

    def _match_template(self, frame: TrackingFrame, displacement: ndarray) -> Match:
        template, expected = self.template, self._template_offset + displacement
        radius = max(template.diameter / 2, 4)
        match = template.search(frame.proxy, expected, radius, DISTANCE_PENALTY / 2)
        if not self.is_lost:
            return match
        centre = template.corners.mean(axis=0)
        nearest = np.clip(centre + expected, 0, frame.size) - centre
        distant = template.search(frame.proxy, nearest, max(frame.size), DISTANCE_PENALTY / 3)
        if distant.score > max(template.distractor_score, match.score) + REDETECTION_MARGIN:
            return distant
        return match if match.score > MIN_MATCH_SCORE else Match(expected, match.score)
