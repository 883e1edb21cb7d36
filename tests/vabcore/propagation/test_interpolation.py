"""Masks between two keyframes, where the background changes too."""

import numpy as np

from tests.vabcore.scenes import RED, generate_texture
from vabcore.imaging.masks import binarize_mask, compute_iou, convert_to_soft_mask, dilate_mask
from vabcore.motion.analysis import FlowConfig, analyse_shot
from vabcore.motion.preprocessing import Frame
from vabcore.propagation.interpolation import InterpolationConfig, interpolate_mask
from vabcore.propagation.segmentation import MOTION_OBJECT, Segmentation

SIZE = (160, 120)


def interpolate_between(images, subject):
    """Both keyframes have the mask `subject`."""
    frames = (Frame(number, image, image) for number, image in enumerate(images))
    motion = [
        Segmentation(analysis, {MOTION_OBJECT: np.zeros(SIZE[::-1], np.uint8)})
        for analysis in analyse_shot(frames, FlowConfig(80 * 60, 0))
    ]
    ends = (convert_to_soft_mask(subject),) * 2
    return interpolate_mask(images, motion, ends, InterpolationConfig(288**2, 128**2))


def test_a_changing_background_does_not_cling_to_a_still_subject():
    rng, subject = np.random.default_rng(0), np.hypot(*(np.indices(SIZE[::-1]) - 60)) < 35
    texture = generate_texture(rng, SIZE, RED, 12)
    backgrounds = (generate_texture(rng, SIZE, (60, 30 * step, 200), 12) for step in range(7))
    images = [np.uint8(np.where(subject[..., None], texture, b).clip(0, 255)) for b in backgrounds]
    for mask in interpolate_between(images, subject):
        assert compute_iou(binarize_mask(mask), subject) > 0.95
        assert not mask[~dilate_mask(subject, 5)].any()


def test_a_limb_that_returns_between_two_keyframes_is_followed():
    rng, (rows, columns) = np.random.default_rng(0), np.indices(SIZE[::-1])
    texture, background = (generate_texture(rng, SIZE, c, 12) for c in (RED, (60, 120, 200)))
    body, arm = columns < 70, (columns < 130) & (abs(rows - 50) < 8)
    shifts = [0, 3, 6, 9, 6, 3, 0]
    arms, images = [np.roll(arm, shift, 0) & ~body for shift in shifts], []
    for shift, moved in zip(shifts, arms, strict=True):
        image = np.where(moved[..., None], np.roll(texture, shift, 0), background)
        images.append(np.uint8(np.where(body[..., None], texture, image).clip(0, 255)))
    for mask, expected in zip(interpolate_between(images, body | arm), arms[1:-1], strict=True):
        assert compute_iou(binarize_mask(mask) & ~body, expected) > 0.8
