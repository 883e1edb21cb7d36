"""The fingerprint's schema. `tests/stored` checks its hashes against those of release 0.1.0."""

from dataclasses import fields, replace

import pytest

from ffmpeg_bridge.batch.fingerprints import SETTINGS_SCHEMA, serialise_options
from ffmpeg_bridge.media.formats import Content
from ffmpeg_bridge.render import RenderOptions
from vabcore import Box, Drop, Keep, Settings


def test_every_setting_but_the_device_is_in_the_schema():
    assert set(SETTINGS_SCHEMA) ^ {field.name for field in fields(Settings)} == {"device"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "[]"),
        ({"method": "sam2", "model": "a/b"}, "[('method', 'sam2'), ('model', 'a/b')]"),
        ({"grow": -1.5, "clean_colour": True}, "[('clean_colour', 'True'), ('grow', '-1.5')]"),
        (
            {"hints": (Box(1, 2, 3, 4, 5), Keep(0, 6, 7), Drop(0, 8, 9))},
            "[('hints', ['--box 1:2,3,4,5', '--keep 0:6,7', '--drop 0:8,9'])]",
        ),
    ],
)
def test_settings_are_serialised_as_in_release_0_1_0(changes, expected):
    settings = replace(Settings(method="temporal", preset="balanced"), **changes)
    options = RenderOptions(settings, Content.MATTE)
    assert serialise_options(options) == f"({expected}, 'matte', None, [])"


def test_the_names_and_the_order_of_hints_are_serialised():
    box, drop = Box(0, 2, 3, 4, 5), Drop(0, 3, 4)
    variants = [(box, drop), (drop, box), *((replace(box, object=name), drop) for name in "ab")]
    options = [RenderOptions(Settings(hints=hints), Content.MATTE) for hints in variants]
    assert len(set(map(serialise_options, options))) == len(variants)
