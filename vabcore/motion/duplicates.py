"""Frame rate conversion duplicates frames, and a duplicate would suggest that nothing moves."""

from collections.abc import Mapping

import numpy as np

from vabcore.types import FeatureMap

MIN_CHANGED_LEVELS = 20
MAX_DUPLICATE_AREA_RATIO = 0.35


def select_distinct[Key](changes: Mapping[Key, float], max_duplicate_ratio: float) -> list[Key]:
    """The keys of the frames that are not duplicates, given how much each one changes.

    A duplicate changes by at most `max_duplicate_ratio` times the largest change.
    """
    threshold = max_duplicate_ratio * max(changes.values(), default=0)
    return [key for key, change in changes.items() if change > threshold]


def select_distinct_by_area(differences: Mapping[int, FeatureMap]) -> list[int]:
    """`select_distinct` on the changed area of difference images."""
    # With the small offset, all frames are selected if none has changed.
    areas = {
        key: int(np.count_nonzero(difference > MIN_CHANGED_LEVELS)) + 0.01
        for key, difference in differences.items()
    }
    return select_distinct(areas, MAX_DUPLICATE_AREA_RATIO)
