"""The prompt engine: the rules by which hints change a shot's objects, over any `Propagator`.

Boxes and masks select objects, in place of the automatic ones. Then each correction, in the order
given, edits the result of those before it. So one more hint means what it did on the matte that
the user saw, and leaves all earlier work valid. A frozen frame has the result of the hints before
its freeze.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from vabcore.prompts import Freeze, Hint, list_hint_counts
from vabcore.propagation.context import HintGroup, PromptContext, group_hints
from vabcore.propagation.corrections import Correction, select_correction_type
from vabcore.propagation.selected_objects import SelectedObjects
from vabcore.propagation.shot_cache import FrameObjects
from vabcore.types import Size


@dataclass(frozen=True)
class _Chain:
    """The steps for one list of hints. Chains share the steps that they start with."""

    context: PromptContext
    selected: SelectedObjects
    corrections: tuple[Correction, ...] = ()

    def get_objects(self, number: int) -> FrameObjects:
        result = self.selected.get_objects(number) or self.context.shot.get_automatic(number)
        for correction in self.corrections:
            result = correction.correct_frame(number, result)
        return result

    def keep_common_steps(self, groups: Sequence[HintGroup]) -> _Chain:
        count = HintGroup.count_common([each.group for each in self.corrections], groups)
        return replace(self, corrections=self.corrections[:count])

    def append_correction(self, group: HintGroup) -> _Chain:
        earlier_groups = (*self.selected.groups, *(each.group for each in self.corrections))
        correction = select_correction_type(group)(
            self.context,
            group,
            [hint for each in earlier_groups for hint in each.hints],
            self.get_objects,
            replace(self, corrections=()).get_objects,
        )
        return replace(self, corrections=(*self.corrections, correction))


class PromptEngine:
    """Computes results on demand. They do not depend on the order in which they are asked for."""

    def __init__(
        self,
        context: PromptContext,
        mask_size: Size,
        lookback: float,
        is_automatic_name: Callable[[str], bool],
    ) -> None:
        self.shot, self._context, self._mask_size = context.shot, context, mask_size
        self._lookback, self._is_automatic_name = lookback, is_automatic_name
        self.hints: Sequence[Hint] = ()
        self._chains: dict[int, _Chain] = {}  # by the count of their hints

    def set_hints(self, hints: Sequence[Hint]) -> None:
        """`hints` are the whole clip's. The work before the first difference is kept."""
        known, self.hints, self._chains = list(self._chains.values()), hints, {}
        for count in list_hint_counts(hints):
            self._chains[count] = self._create_chain(hints[:count], known)
            known.append(self._chains[count])

    def get_objects(self, number: int, hint_count: int) -> FrameObjects:
        """The result of the first `hint_count` hints, which is one of `list_hint_counts`."""
        return self._chains[hint_count].get_objects(number)

    def advance_chains(self, number: int, margin: int) -> None:
        """For a stream, on each frame in order, since no chain can read a released frame later.

        A freeze's chain is needed up to `margin` frames after its range.
        """
        for count, chain in self._chains.items():
            freeze = self.hints[count] if count < len(self.hints) else None
            if not isinstance(freeze, Freeze) or number <= freeze.last_frame + margin:
                chain.get_objects(number)

    def release_frame(self, number: int) -> None:
        """For a stream, which asks for frames in order."""
        self.shot.release_frame(number)
        for chain in self._chains.values():
            chain.selected.release_frame(number)
            for correction in chain.corrections:
                correction.release_frame(number)

    def _create_chain(self, hints: Sequence[Hint], known: Sequence[_Chain]) -> _Chain:
        selections, groups = map(
            self._select_groups_in_shot,
            group_hints(hints, self.shot.start, self._lookback, self._is_automatic_name),
        )
        candidates = [
            each.keep_common_steps(groups)
            for each in known
            if self._select_groups_in_shot(each.selected.groups) == selections
        ]
        if candidates:
            chain = max(candidates, key=lambda each: len(each.corrections))
        else:
            previous = known[-1].selected if known else None
            selected = SelectedObjects(self._context, self._mask_size, selections, previous)
            chain = _Chain(self._context, selected)
        for group in groups[len(chain.corrections) :]:
            chain = chain.append_correction(group)
        return chain

    def _select_groups_in_shot(self, groups: Sequence[HintGroup]) -> list[HintGroup]:
        return [each for each in groups if not self.shot.is_complete or each.frame < self.shot.stop]
