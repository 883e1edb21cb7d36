"""Seeded property tests of the parsers of option values and hint files."""

import json
from contextlib import suppress
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ffmpeg_bridge.commands.vabfilter import parse_size
from ffmpeg_bridge.hint_files import HINT_FORMATS, parse_hint, read_hint_file
from ffmpeg_bridge.media.patterns import parse_range
from ffmpeg_bridge.media.timing import parse_rate
from tests.ffmpeg_bridge.strategies import naturals, seeded
from vabcore import Box, Drop, Keep, VabError

sides = st.integers(1, 9000)
geometric_hints = st.builds(Box, naturals, naturals, naturals, sides, sides) | st.one_of(
    [st.builds(kind, naturals, naturals, naturals) for kind in (Keep, Drop)]
)
option_texts = st.text("0123456789:,.-+/x e#%d\n²٣") | st.text(
    st.characters(exclude_characters="\0")
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=5),
    max_leaves=6,
)


@seeded
@given(geometric_hints)
def test_a_formatted_hint_parses_to_the_same_hint(hint):
    option, text = str(hint).split()
    assert parse_hint(option[2:], text) == hint
    assert parse_hint(option[2:], text.replace(",", ", ")) == hint


@seeded
@given(st.sampled_from(list(HINT_FORMATS)), st.sampled_from(["", "3:", "3:~"]), option_texts)
def test_any_text_parses_or_raises_vab_error(kind, start, text):
    for parse in (parse_range, parse_rate, parse_size, lambda rest: parse_hint(kind, start + rest)):
        with suppress(VabError):
            assert parse(text)


@seeded
@given(naturals | json_values, st.sampled_from(list(HINT_FORMATS)), json_values)
def test_any_stored_hint_parses_or_raises_with_its_entry_number(frame, kind, value):
    Path("h.json").write_text(json.dumps({"version": 1, "hints": [{"frame": frame, kind: value}]}))
    try:
        (hint,) = read_hint_file(Path("h.json")).hints
    except VabError as error:
        assert str(error).startswith("h.json, hint 1: ")
    else:
        assert (hint.frame, type(hint).__name__.lower()) == (frame, kind)
