"""One frame's quick approximation, and strokes, with the real models."""

import cv2
import numpy as np
import pytest

import vabcore
from tests.vabcore.scenes import BLUE, compute_frame_ious, create_moving_disc, render_scene
from vabcore import Box, Drop, Keep, Scribble, Settings
from vabcore.models.sam2_predictor import Sam2Predictor
from vabcore.preview import Previewer

pytestmark = pytest.mark.usefixtures("model_directory", "detector_directory")


def test_a_prepared_frame_answers_prompts_without_the_image_encoder(monkeypatch):
    discs = [create_moving_disc(70, 60, 5), create_moving_disc(250, 120, 0, colour=BLUE)]
    frames, red, blue = render_scene(discs, 3)
    preview = Previewer(Settings(preset="fast"), linear=False).create_preview(100, frames)
    automatic = preview.estimate_objects()
    preview.prepare_prompts(automatic)
    encoded_images, encode_images = [], Sam2Predictor.encode_images

    def record_images(predictor, images):
        encoded_images.extend(images)
        return encode_images(predictor, images)

    monkeypatch.setattr(Sam2Predictor, "encode_images", record_images)
    keep, box = Keep(100, 250, 120), Box(100, 222, 92, 56, 56)
    for hints, truth in (
        ([keep], red | blue),
        ([keep, Drop(100, 70, 60)], blue),
        ([box], blue),
    ):
        matte = preview.render_matte(preview.apply_hints(automatic, (), hints), hints)
        assert compute_frame_ious([matte], truth[:1]) > 0.85
    assert not encoded_images


@pytest.mark.parametrize("is_exact", [False, True])
def test_a_short_stroke_adds_all_of_a_large_object_or_if_exact_only_itself(is_exact):
    frames, disc = render_scene([create_moving_disc(320, 180, 0, radius=130)], 1, (640, 360))
    pixels = cv2.line(np.zeros((360, 640, 2), np.uint8), (310, 180), (330, 180), (255, 255), 12)
    hints = [Scribble(0, pixels, is_exact=is_exact)]
    mattes = list(vabcore.mattes(frames, preset="fast", subject="moving", hints=hints))
    expected = pixels[None, ..., 1] > 0 if is_exact else disc
    assert compute_frame_ious(mattes, expected) > 0.85
