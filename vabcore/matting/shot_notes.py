"""Tells the user why a shot's matte is empty, and which of its frames are doubtful."""

import cv2
import numpy as np

from vabcore.imaging.masks import binarize_mask
from vabcore.imaging.resizing import get_size
from vabcore.propagation.segmentation import Segmentation
from vabcore.settings import MethodName, QualityFlag, Settings

MAX_LISTED_RANGES = 5


class EmptyShotDetector:
    """Call `update` on each output frame of a shot, then `describe_cause`."""

    def __init__(self, settings: Settings) -> None:
        self._invert = settings.invert
        self._cause = (
            "No subject was found" if settings.method == MethodName.SAM2 else "Nothing moves"
        )
        self._numbers = range(0)
        self._has_subject = False
        # Whether the input's own alpha is above 0 anywhere, and anywhere in the matte.
        self._is_source_visible = self._is_matte_visible = False

    def update(self, segmentation: Segmentation) -> None:
        frame = segmentation.analysis.frame
        start = self._numbers.start if self._numbers else frame.number
        self._numbers = range(start, frame.number + 1)
        if self._has_subject and self._is_matte_visible:
            return
        subject = binarize_mask(segmentation.mask)
        self._has_subject |= bool(subject.any())
        visible = np.ones_like(subject)
        if frame.pixels.shape[2] == 4:
            is_visible = (frame.pixels[..., 3] > 0).astype(np.float32)
            visible = cv2.resize(is_visible, get_size(subject), interpolation=cv2.INTER_AREA) > 0
        self._is_source_visible |= bool(visible.any())
        self._is_matte_visible |= bool((visible & (subject != self._invert)).any())

    def describe_cause(self) -> str | None:
        """None if the shot has a visible subject, or no frames."""
        numbers = self._numbers
        if not numbers or (self._has_subject and self._is_matte_visible):
            return None
        label = _describe_ranges([numbers])
        if self._is_source_visible and not self._has_subject:
            return (
                f"{self._cause} in {label}, so the matte is empty there. "
                "Pick a subject with --box, --keep or --mask."
            )
        if self._is_source_visible and self._invert:
            return None  # the subject fills all that is visible
        return (
            f"The input's own alpha is 0 over the subject in {label}, so the matte is empty "
            "there. If that channel is not meant as transparency, save the input without it."
        )


class FlagSummary:
    """Call `update` on each output frame of a shot, then `describe_flags`."""

    def __init__(self) -> None:
        self._ranges: dict[QualityFlag, list[range]] = {}

    def update(self, segmentation: Segmentation) -> None:
        number = segmentation.analysis.number
        for flag in sorted(segmentation.flags):
            ranges = self._ranges.setdefault(flag, [])
            # The last range that is listed extends over all later ones.
            is_extended = len(ranges) == MAX_LISTED_RANGES or (ranges and ranges[-1].stop == number)
            ranges.append(range(ranges.pop().start if is_extended else number, number + 1))

    def describe_flags(self) -> list[str]:
        return [
            f"Check {_describe_ranges(ranges)}: {flag}." for flag, ranges in self._ranges.items()
        ]


def _describe_ranges(ranges: list[range]) -> str:
    labels = (f"{each[0]}-{each[-1]}" if len(each) > 1 else str(each[0]) for each in ranges)
    return f"{'frames' if sum(map(len, ranges)) > 1 else 'frame'} {', '.join(labels)}"
