"""Corrections in the editor's page, in real Chromium."""

import json
import re

from playwright.sync_api import expect

from tests.ffmpeg_bridge.editor.page_driver import BACKGROUND, LEFT_DISC, RIGHT_DISC
from tests.ffmpeg_bridge.media import HEIGHT, WIDTH

OBJECT_NAMES = "#objects .row-label"


def test_clicks_change_the_matte_and_can_be_undone_and_deleted(editor):
    page = editor.page
    editor.expect_alpha(RIGHT_DISC, 1)
    page.keyboard.down("Alt")
    editor.click_pixel(RIGHT_DISC)
    page.keyboard.up("Alt")
    editor.expect_alpha(RIGHT_DISC, 0)
    editor.press_keys("Control+z")
    editor.expect_alpha(RIGHT_DISC, 1)
    editor.press_keys("Control+Shift+z")
    editor.expect_alpha(RIGHT_DISC, 0)

    editor.click_pixel((-1, 5))  # outside the frame
    editor.click_pixel(LEFT_DISC)
    drop, keep = {"frame": 0, "drop": list(RIGHT_DISC)}, {"frame": 0, "keep": list(LEFT_DISC)}
    assert editor.read_hints() == [drop, keep]
    expect(page.locator("#shapes .hint")).to_have_count(2)
    editor.press_keys("ArrowRight")
    expect(page.locator("#shapes .hint")).to_have_count(0)
    editor.press_keys("ArrowUp")
    page.locator("#shapes .drop").hover()
    editor.press_keys("Delete")
    assert editor.read_hints() == [keep]
    editor.get_button("Delete keep at 0").click()
    expect(page.locator("#hints li")).to_have_count(0)
    editor.expect_alpha(RIGHT_DISC, 1)


def test_a_box_selects_and_a_brush_paints(editor):
    editor.page.mouse.move(*editor.locate_pixel(60, 20))
    editor.page.mouse.down()
    editor.page.mouse.move(*editor.locate_pixel(90, 52))
    editor.press_keys("Escape")
    editor.page.mouse.up()
    editor.drag_pixels((31, 39), (-1, 13))
    editor.expect_alpha(RIGHT_DISC, 0)
    editor.expect_alpha(LEFT_DISC, 1)

    editor.press_keys("b ] ] ] [")
    editor.expect_text("#brush-radius-text", "4 px")
    editor.drag_pixels((28, 20), BACKGROUND)
    editor.expect_alpha(BACKGROUND, 1)
    editor.drag_pixels(LEFT_DISC, button="right")
    editor.expect_alpha(LEFT_DISC, 0)
    brush = {"size": [WIDTH, HEIGHT], "radius": 4}
    assert editor.read_hints() == [
        {"frame": 0, "box": [0, 13, 32, 27]},
        {"frame": 0, "stroke": brush | {"keep": True, "points": [[28, 20], list(BACKGROUND)]}},
        {"frame": 0, "stroke": brush | {"keep": False, "points": [list(LEFT_DISC)]}},
    ]


def test_objects_are_hidden_deleted_added_and_renamed(editor):
    page, name = editor.page, "&amp; it's 左"
    editor.expect_text(OBJECT_NAMES, ["object-1", "object-2"])
    editor.get_button("Hide object-1").click()
    editor.expect_alpha(LEFT_DISC, 0)
    editor.expect_alpha(RIGHT_DISC, 1)
    editor.press_keys("e")
    expect(page.get_by_text("Hidden objects are still exported: object-1.")).to_be_visible()
    editor.press_keys("Escape s h")
    editor.expect_alpha(LEFT_DISC, 1)

    editor.get_button("Delete object-2 from this shot").click()
    editor.expect_alpha(RIGHT_DISC, 0)
    editor.press_keys("n")
    page.keyboard.type("ball 1\n")  # these keys are shortcuts elsewhere
    editor.expect_text("#viewer-message", re.compile("ball 1. is not on this frame"))
    editor.drag_pixels((63, 25), (89, 51))
    editor.expect_alpha(RIGHT_DISC, 1)
    editor.expect_alpha(LEFT_DISC, 1)

    editor.press_keys("F2")
    page.keyboard.type("<b>\n")
    editor.expect_text("#toast", re.compile("<b>"))
    editor.get_button("ball 1").dblclick()
    page.keyboard.type(f"{name}\n")
    editor.expect_text("#shapes text", name)
    expect(editor.get_button(name)).to_have_attribute("aria-pressed", "true")
    editor.press_keys("Escape")
    editor.click_pixel(LEFT_DISC)
    *_, box, rename, keep = editor.read_hints()
    assert (box["object"], rename["rename"]) == (rename["object"], name)
    assert keep == {"frame": 0, "keep": list(LEFT_DISC)}


def test_a_frozen_range_refuses_hints_until_it_is_unfrozen(editor):
    editor.press_keys("ArrowRight ArrowRight o Home Shift+F")
    editor.wait_for_image(frame=0)
    editor.expect_text("#badges", "Frozen")
    editor.click_pixel(RIGHT_DISC, button="right")
    editor.expect_text("#toast", re.compile("frozen"))
    assert editor.read_hints() == [{"frame": 0, "freeze": 2}]
    expect(editor.page.locator("#shapes .hint")).to_have_count(0)
    editor.get_button("Unfreeze").click()
    editor.click_pixel(RIGHT_DISC, button="right")
    assert editor.read_hints() == [{"frame": 0, "drop": list(RIGHT_DISC)}]


def test_the_matte_follows_a_slider_and_its_release_saves(editor):
    page, outside_pixel = editor.page, (LEFT_DISC[0] + 18, LEFT_DISC[1])
    editor.expect_alpha(outside_pixel, 0)
    box = page.get_by_role("slider", name="Grow").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 10)
    page.mouse.down()
    with page.expect_response("**/matte?grow=20&*"):
        page.mouse.move(box["x"] + box["width"], box["y"] + 10)
    assert not editor.clip_path.with_suffix(".hints.json").exists()
    page.mouse.up()
    editor.expect_alpha(outside_pixel, 1)
    assert editor.read_hint_file()["adjustments"]["grow"] == 20
    editor.press_keys("ArrowRight")  # the slider has not kept the focus
    editor.wait_for_image(frame=1)
    editor.press_keys("Home Control+z")
    editor.expect_alpha(outside_pixel, 0)
    expect(page.get_by_label("Grow value")).to_have_value("0")
    page.get_by_label("Harden value").fill("7")
    editor.press_keys("Enter")
    assert editor.read_hint_file()["adjustments"] == {"grow": 0, "feather": 0, "harden": 1}


def test_changes_from_a_second_tab_or_another_program_are_shown_not_overwritten(editor, open_clip):
    second_tab = open_clip(editor.clip_path.name)
    second_tab.wait_for_image(frame=0)
    second_tab.click_pixel(RIGHT_DISC, button="right")
    editor.expect_alpha(RIGHT_DISC, 0)

    held_routes = []
    editor.page.route("**/edits", lambda route: held_routes.append(route))
    editor.click_pixel(LEFT_DISC)
    editor.click_pixel(BACKGROUND)
    second_tab.click_pixel(LEFT_DISC, button="right")
    expected_hints = [{"frame": 0, "drop": list(pixel)} for pixel in (RIGHT_DISC, LEFT_DISC)]
    assert second_tab.read_hints() == expected_hints
    [route] = held_routes
    route.continue_()
    editor.expect_text("#toast", re.compile("another tab"))
    assert editor.read_hints() == expected_hints

    document = {"version": 2, "hints": [{"frame": 3, "keep": [30, 26]}]}
    editor.clip_path.with_suffix(".hints.json").write_text(json.dumps(document))
    editor.expect_text("#notice-text", re.compile("another program"))
    editor.expect_text("#hints li", ["Keep3"])
