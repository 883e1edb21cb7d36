"""Tracks all of a shot's objects through its regular keyframes, a segment at a time."""

from collections.abc import Callable, Iterable, Iterator

from vabcore.methods.sam2.quality_flags import flag_partial_people
from vabcore.methods.sam2.segments import DETECTION_STRIDE, is_still, split_segments
from vabcore.methods.sam2.subject_prompts import prompt_subjects
from vabcore.methods.sam2.subject_search import SubjectSearch
from vabcore.propagation.keyframes import Keyframe
from vabcore.propagation.object_tracks import ObjectTrack, propagate_tracks, revise_crossings
from vabcore.propagation.segmentation import Segmentation

LOOKBACK = DETECTION_STRIDE  # the fewest frames through which a new subject is propagated backwards
TRACKING_DELAY = 2 * DETECTION_STRIDE  # also the stride of keyframes on a still subject
STILL_DETECTION_STRIDE = 4 * DETECTION_STRIDE


class TrackManager:
    def __init__(
        self,
        create_keyframe: Callable[[list[Segmentation]], Keyframe],
        search: SubjectSearch,
        stride: int,
    ) -> None:
        self._create_keyframe, self._search = create_keyframe, search
        self._stride = stride
        self._tracks: list[ObjectTrack] = []
        self._pending: list[Keyframe] = []  # not yet yielded
        self._last: Keyframe | None = None
        self._frames: list[Segmentation] = []  # from the last keyframe, if any
        self._is_still = False  # since the last keyframe

    def track_objects(self, frames: Iterable[Segmentation]) -> Iterator[Keyframe]:
        """Yield each keyframe once later frames can no longer change it."""
        for segment in split_segments(frames):
            number = segment[-1].analysis.number
            is_unchanged = bool(self._last and is_still([self._frames[-1], *segment], self._last))
            self._is_still &= is_unchanged
            self._frames += segment
            self._search.add_frames(
                segment, not is_unchanged or number % STILL_DETECTION_STRIDE == 0
            )
            has_two_segments = len(self._frames) > DETECTION_STRIDE + 1
            if not self._last and not has_two_segments:
                continue  # the first selection needs detections to pool
            # Still frames wait for a distant keyframe, and so leave no delay for a lookback.
            lookback = 0 if self._is_still and has_two_segments else LOOKBACK
            if not self._is_still or number % TRACKING_DELAY == 0:
                self._process_frames()
            while self._pending and self._pending[0].number <= number - lookback:
                yield self._pending.pop(0)
        if len(self._frames) > bool(self._last):
            self._process_frames()
        yield from self._pending

    def _process_frames(self) -> None:
        keyframes = self._create_keyframes()
        subjects = self._search.select_subjects(
            {each.number for each in self._pending + keyframes}, not self._last
        )
        for keyframe in keyframes:
            if self._last:
                propagate_tracks(self._tracks, self._last, keyframe)
            self._pending.append(keyframe)
            self._last = keyframe
        prompt_subjects(subjects, self._pending, self._tracks, keyframes[0].number)
        revise_crossings(self._pending[-len(keyframes) - 1 :])
        flag_partial_people(subjects, self._pending)
        self._remove_lost_tracks()
        self._frames, self._is_still = self._frames[-1:], True

    def _create_keyframes(self) -> list[Keyframe]:
        """On the shot's first frame, multiples of the stride, and the last frame."""
        frames, keyframes, start = self._frames, [], 0
        for index in range(bool(self._last), len(frames)):
            frame = frames[index].analysis.frame
            is_regular = not self._is_still and frame.number % self._stride == 0
            if is_regular or index in (0, len(frames) - 1):
                keyframes.append(self._create_keyframe(frames[start : index + 1]))
                start = index
        return keyframes

    def _remove_lost_tracks(self) -> None:
        """The detector finds an automatic object again if it returns."""
        recent = [
            each for each in self._pending if each.number > self._pending[-1].number - LOOKBACK
        ]
        self._tracks[:] = [
            track
            for track in self._tracks
            if any(track in each.masks and each.masks[track].any() for each in recent)
        ]
