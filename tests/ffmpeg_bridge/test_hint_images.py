"""Masks and scribbles as paint programs and labelling tools save them."""

import cv2
import numpy as np
import pytest
from PIL import Image

from ffmpeg_bridge.hint_files import parse_hint
from tests.ffmpeg_bridge.media import generate_scene
from vabcore import VabError

PHOTO = generate_scene()[0][0]
MASK = cv2.circle(np.zeros((64, 96), np.uint8), (30, 30), 17, 1, -1)
OTHER_MASK = cv2.circle(np.zeros((64, 96), np.uint8), (75, 30), 11, 1, -1)
WHITE = MASK * np.uint8(255)
ANTI_ALIASED = cv2.circle(np.zeros((64, 96), np.uint8), (30, 30), 17, 255, -1, cv2.LINE_AA)
FEATHERED = cv2.GaussianBlur(WHITE, (0, 0), 4)


def create_palette_image(colours, **info):
    image = Image.fromarray(MASK, "P")
    image.putpalette(colours)
    image.info.update(info)
    return image


def paint(coverage, colour):
    """Paint `colour` on black; `coverage` is from 0 to 255."""
    return np.rint(coverage[..., None] / 255 * colour).astype(np.uint8)


def add_alpha(pixels, alpha=255, region=None, region_alpha=0):
    alpha = np.broadcast_to(np.uint8(alpha), MASK.shape).copy()
    if region:
        alpha[region] = region_alpha
    return np.dstack([pixels, alpha])


def read_hint(image, kind="mask", name="m: 1.png", **options):
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(name, **options)
    pixels = parse_hint(kind, f"4:{name}").pixels
    return pixels / np.iinfo(pixels.dtype).max


HARD_MASKS = {
    "1-bit": MASK > 0,
    "16-bit": MASK * np.uint16(65535),
    "8-bit values in 16 bits": MASK * np.uint16(255),
    "0 and 1": MASK,
    "0 and 1 in 16 bits": MASK.astype(np.uint16),
    "0 and 1 in RGB": np.dstack([MASK] * 3),
    "grey label": MASK * np.uint8(128),
    "limited range": MASK * np.uint8(219) + np.uint8(16),
    "rgb": paint(WHITE, (255, 255, 255)),
    "opaque": add_alpha(paint(WHITE, (255, 255, 255))),
    "one alpha of 254": add_alpha(WHITE, 255, np.s_[0, 0], 254),
    "one alpha of 0": add_alpha(WHITE, 255, np.s_[0, 0]),
    "translucent layer": add_alpha(WHITE, 100),
    "translucent half": add_alpha(WHITE, 255, np.s_[:32], 200),
    "transparent margin": add_alpha(WHITE, 255, np.s_[:3]),
    "label with a transparent margin": add_alpha(paint(WHITE, (128, 0, 0)), 255, np.s_[:3]),
    "cut-out": add_alpha(PHOTO, WHITE),
    "black paint": add_alpha(MASK * 0, WHITE),
    "overlay": add_alpha(paint(WHITE, (255, 0, 0)), MASK * 100),
    "palette": create_palette_image([0, 0, 0, 128, 0, 0]),
    "transparent palette": create_palette_image([255, 255, 255, 0, 0, 0], transparency=0),
}


@pytest.mark.parametrize("name", HARD_MASKS)
def test_a_hard_mask_is_read_exactly(name):
    assert np.array_equal(read_hint(HARD_MASKS[name]), MASK)


@pytest.mark.parametrize("alpha", [ANTI_ALIASED, FEATHERED, 255 - FEATHERED, WHITE * 0])
def test_a_soft_mask_keeps_its_levels(alpha):
    images = [alpha, add_alpha(alpha, 255, np.s_[0, 0], 254), add_alpha(PHOTO, alpha)]
    images += [add_alpha(np.full_like(alpha, grey), alpha) for grey in (0, 255)]
    for image in images:
        assert np.array_equal(read_hint(image), alpha / 255)


def test_roto_shapes_are_read_from_alpha_whatever_their_colour():
    alpha = (MASK | OTHER_MASK) * 255
    assert np.array_equal(read_hint(add_alpha(WHITE, alpha)), alpha / 255)
    inverted = add_alpha(MASK * 0, 255, np.s_[10:16, 10:16])
    assert np.array_equal(read_hint(inverted), inverted[..., 1] / 255)


@pytest.mark.parametrize("colour", [(128, 0, 0), (0, 0, 64), (100, 100, 100), (255, 255, 0)])
def test_an_anti_aliased_label_is_opaque_inside(colour):
    mask = read_hint(paint(ANTI_ALIASED, colour))
    assert mask[ANTI_ALIASED == 255].min() == 1
    assert abs(mask - ANTI_ALIASED / 255).max() < 0.01


def test_every_label_is_subject():
    assert np.array_equal(read_hint(MASK + 2 * OTHER_MASK), MASK | OTHER_MASK)
    mask = read_hint(paint(ANTI_ALIASED, (128, 0, 0)) + paint(OTHER_MASK * 255, (0, 255, 255)))
    assert abs(mask - ANTI_ALIASED / 255 - OTHER_MASK).max() < 0.01


@pytest.mark.parametrize("quality", [75, 95])
def test_jpeg_noise_is_removed(quality):
    assert np.array_equal(read_hint(WHITE, name="m.jpg", quality=quality), MASK)
    soft_mask = read_hint(FEATHERED, name="m.jpg", quality=quality)
    assert abs(soft_mask - FEATHERED / 255).max() < 0.08
    anti_aliased = read_hint(ANTI_ALIASED, name="m.jpg", quality=quality)
    assert abs(anti_aliased - ANTI_ALIASED / 255).max() < 0.15
    label = read_hint(paint(WHITE, (128, 0, 0)), name="m.jpg", quality=quality)
    kernel = np.ones((5, 5), np.uint8)
    assert label[cv2.erode(MASK, kernel) == 1].min() == 1
    assert label[cv2.dilate(MASK, kernel) == 0].max() == 0


def test_a_translucent_scribble_layer_is_fully_painted():
    scribble = read_hint(add_alpha(WHITE, (MASK | OTHER_MASK) * 100), "scribble")
    assert np.array_equal(scribble, np.dstack([MASK, MASK | OTHER_MASK]))


@pytest.mark.parametrize(
    ("kind", "image", "expected"),
    [
        ("mask", PHOTO, "no black or transparent background"),
        ("mask", 255 - paint(WHITE, (0, 255, 255)), "no black or transparent background"),
        ("mask", PHOTO * (MASK | OTHER_MASK)[..., None], "colour image without transparency"),
        ("mask", add_alpha(WHITE, 255, np.s_[:, 70:]), "white, black and transparent"),
        ("mask", add_alpha(WHITE, 0), "fully transparent"),
        ("mask", add_alpha(WHITE, MASK * 100), "nowhere more than half opaque"),
        ("mask", MASK + OTHER_MASK * 255, "both class indices and white"),
        ("mask", MASK + 1, "nowhere brighter than mid grey"),
        ("mask", FEATHERED // 3, "nowhere brighter than mid grey"),
        ("scribble", add_alpha(WHITE, 255, np.s_[0, 0], 254), "no transparent pixels"),
        ("scribble", add_alpha(paint(WHITE, (255, 0, 0)), WHITE), "neither white paint"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_image_is_an_error_that_names_the_cause(kind, image, expected):
    with pytest.raises(VabError, match=f"^--{kind} 4:m: 1.png .*{expected}"):
        read_hint(image, kind)
