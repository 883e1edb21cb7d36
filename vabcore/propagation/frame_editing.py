"""Applies corrections on their own frame, and decides what each is about: an object, or a part."""

from collections.abc import Callable, Sequence

import numpy as np

from vabcore.imaging.masks import (
    binarize_mask,
    compute_area,
    compute_coverage,
    compute_interior_distance,
    convert_to_soft_mask,
    dilate_mask,
    find_connected_components,
    has_foreground,
    open_mask,
)
from vabcore.prompts import Box, Drop, Hint, Keep, Mask, Point, Scribble, sort_selections_first
from vabcore.propagation.effects import (
    EDGE_MARGIN,
    AddObject,
    ChangePart,
    Effect,
    RemoveObject,
    remove_region,
)
from vabcore.propagation.objects import (
    add_to_object,
    create_empty_mask,
    find_largest_overlap,
    get_binary_matte,
)
from vabcore.propagation.propagator import Propagator, TrackingFrame
from vabcore.propagation.reidentification import compute_appearance
from vabcore.propagation.segmentation import ObjectId, Objects
from vabcore.propagation.selection import CLICK_RADIUS, rasterize_disc, split_scribble
from vabcore.types import BinaryMask, SoftMask

# A `Drop` removes a whole object or component if that is this small a fraction of the matte, or
# if it is below the second fraction and the point is at this depth in it, relative to the deepest.
MAX_SMALL_FRACTION, MAX_MINOR_FRACTION, MIN_CORE_DEPTH = 0.2, 0.7, 0.35
MAX_GAP_RATIO = 0.1  # to an object's side, between components that an occluder has split
INNER_EDGE_WIDTH, OUTER_EDGE_WIDTH = 3, 8  # pixels by which matting may move an edge
MIN_PART_CONTACT = 0.08  # the fraction of the smaller one's outline on which two regions touch
MAX_DETACHED_FRACTION = 0.1  # of an object, for a region near it to be one of its parts
MIN_REMAINDER = 0.1  # of an object; less is removed with the rest
MAX_REGIONS = 8  # of one colour in one scribble that are propagated; all apply on their frame


class FrameEditor:
    def __init__(
        self,
        propagator: Propagator,
        frame: TrackingFrame,
        objects: Objects,
        choose_name: Callable[[SoftMask, Objects], ObjectId],
        is_selected: bool,
    ) -> None:
        """`is_selected` says that `objects` come from boxes and masks, and so are all tracked."""
        self._propagator, self._frame, self._choose_name = propagator, frame, choose_name
        self._is_selected = is_selected
        self.objects = self._initial_objects = objects
        self.effects: list[Effect] = []

    def apply_hints(self, hints: Sequence[Hint]) -> None:
        """They are in the coordinates of the masks."""
        points = [hint for hint in hints if isinstance(hint, Point)]
        for hint in sort_selections_first(hints):
            match hint:
                case Keep() | Drop() if self._is_edge_click(hint):
                    pass
                case Box():
                    self._replace_object(
                        hint.object, self._propagator.select_box(self._frame, hint)
                    )
                case Mask():
                    self._replace_object(hint.object, hint.pixels)
                case Keep():
                    self._keep_point(hint, points)
                case Drop():
                    self._drop_point(hint, [each for each in points if isinstance(each, Keep)])
                case Scribble():
                    self._apply_strokes(hint)

    def _is_edge_click(self, point: Point) -> bool:
        """The masks agree with it, so it is about the full-size edge, which matting corrects."""
        matte = self._get_mask(None)
        is_kept = isinstance(point, Keep)
        disc = rasterize_disc(point, INNER_EDGE_WIDTH if is_kept else OUTER_EDGE_WIDTH, matte.shape)
        is_satisfied = matte[point.y, point.x] == is_kept
        return point.object is None and is_satisfied and bool((matte[disc] != is_kept).any())

    def _replace_object(self, name: ObjectId | None, mask: SoftMask) -> None:
        assert name
        old, new = self._get_mask(name), binarize_mask(mask)
        if (old & new).any():
            changes = ((new & ~old, True), (old & ~new, False))
            for region, is_added in (each for each in changes if each[0].any()):
                self._change_part(name, region, is_added)
            self.objects = add_to_object(self.objects, name, mask) | {name: mask}
        else:
            self._remove_region(name, old)
            self._add_region(name, mask)

    def _keep_point(self, point: Keep, points: Sequence[Point]) -> None:
        name, owner = point.object, self._find_owner(point)
        fixed = [each for each in points if isinstance(each, Drop) or each.object != name]
        if owner and (name in (None, owner) or name not in self.objects):
            existing = self._get_mask(owner)
            is_shared = any(existing[each.y, each.x] for each in fixed)
            if name in (None, owner):
                # An automatic object may be missing from other frames.
                if not is_shared and not self._is_selected:
                    self._add_object(owner, self.objects[owner])
                return
            if not is_shared:
                self._add_object(name, self.objects[owner])
                self.objects.pop(owner, None)
                return
        matte = self._get_mask(name) if owner else self._get_mask(None)
        self._add_region(name, self._select_point(point, matte, fixed))

    def _drop_point(self, point: Drop, keeps: Sequence[Point]) -> None:
        owner, matte = self._find_owner(point), self._get_mask(None)
        if owner is None:  # it may be in the automatic matte on other frames
            if not self._is_selected and not self._is_removed(point):
                selected = self._propagator.select_point(self._frame, point, matte, keeps)
                self._remove_object(selected * ~matte, None)
            return
        if point.object not in (None, owner):
            return
        mask = self._get_mask(owner)
        gaps = (round(MAX_GAP_RATIO * compute_area(mask) ** 0.5), 1)
        for whole in (each for gap in gaps for each in find_connected_components(mask, gap, 1)):
            is_split = any(whole[each.y, each.x] for each in keeps)
            if whole[point.y, point.x] and not is_split and _is_meant_whole(whole, matte, point):
                self._remove_region(owner, whole)
                return
        self._remove_region(owner, binarize_mask(self._select_point(point, mask, keeps)))

    def _apply_strokes(self, scribble: Scribble) -> None:
        name, (white, black) = scribble.object, split_scribble(scribble)

        def select_region(strokes: BinaryMask, opposite_strokes: BinaryMask) -> SoftMask:
            if scribble.is_exact:
                return convert_to_soft_mask(strokes)
            return self._propagator.select_strokes(self._frame, strokes, opposite_strokes)

        if black.any():
            removed = binarize_mask(select_region(black, white))
            for index, region in enumerate(find_connected_components(removed, EDGE_MARGIN, 1)):
                owners = [key for key in self.objects if (self._get_mask(key) & region).any()]
                for owner in (each for each in owners if name in (None, each)):
                    self._remove_region(owner, region, index < MAX_REGIONS)
                if not (owners or self._is_selected or scribble.is_exact) and index < MAX_REGIONS:
                    self._remove_object(convert_to_soft_mask(region), None)
        if white.any():
            added = select_region(white, black)
            regions = find_connected_components(binarize_mask(added), EDGE_MARGIN, 1)
            if len(regions) > MAX_REGIONS:
                regions[MAX_REGIONS - 1 :] = [np.logical_or.reduce(regions[MAX_REGIONS - 1 :])]
            for region in regions:
                self._add_region(name, added * dilate_mask(region, EDGE_MARGIN))

    def _add_region(self, name: ObjectId | None, mask: SoftMask) -> None:
        region = binarize_mask(mask) & ~self._get_mask(name)
        if not region.any():
            return
        reach = dilate_mask(region, max(round(compute_area(region) ** 0.5), 4 * EDGE_MARGIN))
        owner = name or find_largest_overlap(self.objects, reach)
        if owner and _is_part(region, reach, self._get_mask(owner)):
            window = dilate_mask(region, EDGE_MARGIN) & (name is not None or ~self._get_rest(owner))
            self.objects = add_to_object(self.objects, owner, mask * window)
            self._change_part(owner, region, is_added=True)
        else:
            mask = mask if name else mask * ~self._get_mask(None)
            self._add_object(name or self._choose_name(mask, self.objects), mask)

    def _change_part(self, name: ObjectId, region: BinaryMask, is_added: bool) -> None:
        appearance = compute_appearance(self._frame.proxy, convert_to_soft_mask(region))
        self.effects.append(ChangePart(name, region, is_added, appearance))

    def _add_object(self, name: ObjectId, mask: SoftMask) -> None:
        self.objects = add_to_object(self.objects, name, mask)
        other_names = frozenset(self.objects) - {name}
        self.effects.append(
            AddObject(
                name,
                mask,
                other_names,
                self._create_track_id(),
                compute_appearance(self._frame.proxy, mask),
            )
        )

    def _remove_region(self, name: ObjectId, region: BinaryMask, propagate: bool = True) -> None:
        mask = self._get_mask(name)
        region = region & mask
        if not region.any():
            return
        is_whole = compute_coverage(mask, region) > 1 - MIN_REMAINDER
        region = mask if is_whole else _include_fragments(region, mask)
        initial = binarize_mask(self._initial_objects.get(name, self.objects[name]))
        is_part = compute_coverage(initial, region) <= 1 - MIN_REMAINDER
        self.objects = remove_region(self.objects, name, region)
        if propagate and is_part:
            self._change_part(name, region, is_added=False)
        elif propagate:
            self._remove_object(convert_to_soft_mask(region), name)

    def _remove_object(self, mask: SoftMask, owner: ObjectId | None) -> None:
        if has_foreground(mask):
            other_names = frozenset(self.objects) - {owner}
            self.effects.append(
                RemoveObject(
                    mask,
                    other_names,
                    self._create_track_id(),
                    compute_appearance(self._frame.proxy, mask),
                )
            )

    def _select_point(self, point: Point, matte: BinaryMask, fixed: Sequence[Point]) -> SoftMask:
        clicked = convert_to_soft_mask(rasterize_disc(point, CLICK_RADIUS, matte.shape))
        return self._propagator.select_point(self._frame, point, matte, fixed) | clicked

    def _create_track_id(self) -> ObjectId:
        return f"/{len(self.effects)}"  # no object's name has a slash

    def _is_removed(self, point: Point) -> bool:
        masks = (each.mask for each in self.effects if isinstance(each, RemoveObject))
        regions = (each.region for each in self.effects if isinstance(each, ChangePart))
        return any(each[point.y, point.x] for each in (*map(binarize_mask, masks), *regions))

    def _find_owner(self, point: Point) -> ObjectId | None:
        if not self._get_mask(None)[point.y, point.x]:
            return None
        return max(self.objects, key=lambda name: self.objects[name][point.y, point.x])

    def _get_mask(self, name: ObjectId | None) -> BinaryMask:
        """The whole matte if `name` is None."""
        if name is None:
            return get_binary_matte(self.objects, self._frame.size)
        return binarize_mask(self.objects.get(name, create_empty_mask(self._frame.size)))

    def _get_rest(self, name: ObjectId) -> BinaryMask:
        return self._get_mask(None) & ~self._get_mask(name)


def _include_fragments(region: BinaryMask, mask: BinaryMask) -> BinaryMask:
    """Extend `region` over the fragments and the outline that its removal would leave of `mask`."""
    rest, near = mask & ~region, dilate_mask(region, EDGE_MARGIN)
    region = region | (rest & near & ~dilate_mask(open_mask(rest, 1), 1))
    for fragment in find_connected_components(mask & ~region, 0, 1):
        if (
            compute_area(fragment) < MIN_REMAINDER * compute_area(region)
            and (fragment & near).any()
        ):
            region = region | fragment
    return region


def _is_meant_whole(mask: BinaryMask, matte: BinaryMask, point: Point) -> bool:
    fraction, depths = compute_coverage(matte, mask), compute_interior_distance(mask)
    is_in_core = depths[point.y, point.x] >= MIN_CORE_DEPTH * depths.max()
    return fraction < (MAX_MINOR_FRACTION if is_in_core else MAX_SMALL_FRACTION)


def _is_part(region: BinaryMask, reach: BinaryMask, mask: BinaryMask) -> bool:
    """Whether `region` adjoins the object in `mask`, or is a small thing with it in `reach`."""
    if compute_area(region) < MAX_DETACHED_FRACTION * compute_area(mask):
        return bool((reach & mask).any())
    smaller, larger = sorted((region, mask), key=compute_area)
    return compute_coverage(dilate_mask(smaller, EDGE_MARGIN) & ~smaller, larger) > MIN_PART_CONTACT
