"""An object's name is valid as a file name on every platform."""

import pytest

from vabcore import Box, Keep, Settings, VabError
from vabcore.prompts import get_output_name


@pytest.mark.parametrize(
    "name",
    [
        *("left", "Dr. Zoë Ng", "左の人", "می\u200cشود", "a\u3000b", "🎬", "x" * 120),
        *("-y", "%04d", "####", "{object}", "me@home", "12", "console", "it's $HOME"),
    ],
)
def test_an_ordinary_name_is_kept(name):
    assert Keep(0, 1, 2, object=name).object == name


@pytest.mark.parametrize(
    "name",
    [
        *("", " ", ".", "..", ".hidden", "end.", "../up", "a/b", "a\\b", "C:x", "a|b", "a*", "<b>"),
        *("a\nb", "a\0b", "\x1b[0m", "a\u202egnp", "a\udce9", "CON", "nul.left", "com¹", "lpt1"),
        *("x" * 121, "人" * 41, 7),
    ],
    ids=ascii,
)
def test_a_name_that_is_no_portable_file_name_is_rejected(name):
    with pytest.raises(VabError, match="name"):
        Box(0, 1, 2, 3, 4, object=name)


def test_spellings_of_one_name_are_normalised():
    assert Keep(0, 1, 2, object=" Zoe\u0308 ") == Keep(0, 1, 2, object="Zo\u00eb")


def test_names_that_differ_only_in_case_are_rejected():
    with pytest.raises(VabError, match="'Left' and 'left' differ only in case"):
        Settings(hints=(Keep(0, 1, 2, object="Left"), Keep(3, 1, 2, object="left")))


@pytest.mark.parametrize(
    ("object_id", "expected"),
    [("person-2", "person-2"), ("person-1", "person-1-automatic")],
)
def test_an_automatic_name_differs_from_a_hinted_one_by_more_than_case(object_id, expected):
    assert get_output_name(object_id, [Keep(0, 1, 1, object="Person-1")]) == expected
