"""Seeded property tests of sequence patterns and frame ranges."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ffmpeg_bridge.media.patterns import Pattern, find_sequences, parse_pattern, parse_range
from tests.ffmpeg_bridge.strategies import naturals, seeded

stems = st.text(st.characters(exclude_characters="/\0"), max_size=8)


@seeded
@given(naturals, naturals)
def test_a_range_includes_both_ends(first, extra_count):
    assert parse_range(f"{first:04}-{first + extra_count}") == range(first, first + extra_count + 1)
    assert parse_range(str(first)) == range(first, first + 1)


@seeded
@given(stems, st.integers(1, 12), naturals, st.sampled_from([".png", "_v2.EXR", " left.tif"]))
def test_both_placeholder_syntaxes_name_the_same_files(stem, digits, number, tail):
    expected = Pattern(Path("a#"), f"{stem}_", digits, tail)
    for placeholder in ("#" * digits, f"%0{digits}d"):
        assert parse_pattern(Path(f"a#/{stem}_{placeholder}{tail}")) == expected
    name = expected.format_name(number)
    assert name == f"{stem}_{str(number).zfill(digits)}{tail}"
    assert expected.parse_frame_number(name) == number


@seeded
@given(st.text("01.f²", max_size=7), st.integers(1, 4))
def test_only_matching_names_parse_as_frames(middle, digits):
    pattern = Pattern(Path(), "f.", digits, ".png")
    number = pattern.parse_frame_number(f"f{middle}.png")
    assert number is None or pattern.format_name(number) == f"f{middle}.png"


@seeded
@given(
    st.sets(st.tuples(st.sampled_from(["", "a.", "v2_"]), st.integers(1, 4), st.integers(0, 1200)))
)
def test_grouping_loses_no_file_and_misnames_none(members):
    files = {Path(f"{head}{number:0{digits}}.png") for head, digits, number in members}
    found = find_sequences(files)
    named = [Path(pattern.format_name(n)) for pattern, images in found.items() for n in images]
    assert sorted(named) == sorted(files)


@pytest.mark.parametrize(
    ("template", "first_numbers", "second_numbers", "expected"),
    [
        ("shot_{:04}_v{}.png", range(1, 13), [2], ["shot_####_v2.png"]),
        ("f{:03}_{}p.png", range(1, 4), [1080], ["f###_1080p.png"]),
        ("f_{:04}_cam{}.png", range(1, 13), [1, 2], ["f_####_cam1.png", "f_####_cam2.png"]),
        ("s{:02}_{:04}.png", range(1, 4), [1, 2], [f"s0{n}_####.png" for n in (1, 2, 3)]),
        ("{}_{}.png", range(20270101, 20270104), [1, 2], [f"2027010{n}_#.png" for n in (1, 2, 3)]),
    ],
)
def test_the_frame_number_is_the_one_that_counts_up(
    template, first_numbers, second_numbers, expected
):
    files = [Path(template.format(a, b)) for a in first_numbers for b in second_numbers]
    assert list(map(str, find_sequences(files))) == expected
