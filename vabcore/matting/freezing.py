"""Solves a frozen frame's alpha from neighbours that also ignore the hints after its freeze."""

from collections import deque
from collections.abc import Iterable, Iterator

from vabcore.matting.solver import attach_alpha_solvers
from vabcore.prompts import count_applicable_hints, list_hint_counts
from vabcore.propagation.segmentation import Segmentation
from vabcore.settings import Clip, Settings


def attach_solvers_by_freeze(
    shot: Iterable[Segmentation], settings: Settings, clip: Clip
) -> Iterator[Segmentation]:
    """As `attach_alpha_solvers`, which runs once for each count of hints, all in lockstep."""
    segmentations = iter(shot)
    # `itertools.tee` would hold dozens of full-size frames.
    queues = {count: deque[Segmentation]() for count in list_hint_counts(settings.hints)}

    def fill_queues() -> bool:
        if segmentation := next(segmentations, None):
            for count, queue in queues.items():
                queue.append(segmentation.alternatives.get(count, segmentation))
        return segmentation is not None

    def read_queue(queue: deque[Segmentation]) -> Iterator[Segmentation]:
        while queue or fill_queues():
            yield queue.popleft()

    streams = [attach_alpha_solvers(read_queue(each), settings, clip) for each in queues.values()]
    for results in zip(*streams, strict=True):
        hint_count = count_applicable_hints(settings.hints, results[0].number)
        yield results[list(queues).index(hint_count)]
