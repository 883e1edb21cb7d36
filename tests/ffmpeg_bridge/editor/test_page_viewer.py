"""The editor's viewer and timeline, in real Chromium."""

import re

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.ffmpeg_bridge.editor.page_driver import (
    BACKGROUND,
    CUT_FRAME,
    LAST_FRAME,
    LEFT_DISC,
    RIGHT_DISC,
)
from tests.ffmpeg_bridge.media import (
    H264,
    HEIGHT,
    LOSSLESS,
    VARIABLE_RATE,
    WIDTH,
    encode_frames,
    read_frame_times,
    run_ffmpeg,
)
from tests.ffmpeg_bridge.media.images import save_exr
from tests.ffmpeg_bridge.object_clips import FRAMES

MARKER_X, MARKER_Y = 71, 19
RECORD_FRAMES = """image => {
    window.shownFrames = [];
    new MutationObserver(() => {
        const frame = Number(image.dataset.frame);
        if (frame !== shownFrames.at(-1)) shownFrames.push(frame);
    }).observe(image, {attributes: true});
}"""
GET_FRAMES_AT_TIMES = """async times => {
    const {LoopClock} = await import("./static/loop-clock.js");
    const url = `api/clips/${new URLSearchParams(location.search).get("clip")}/open`;
    const clip = await (await fetch(url, {method: "POST"})).json();
    const clock = new LoopClock(clip, 0, clip.frame_count - 1);
    return times.map(time => clock.getFrame(clock.findStep(time)));
}"""


@pytest.fixture(scope="module")
def clip_directory(clip_directory):
    """Adds clips that are dark but for one white pixel."""
    frames = np.full((8, HEIGHT, WIDTH, 3), 40, np.uint8)
    frames[:, MARKER_Y, MARKER_X] = 255
    encode_frames(clip_directory / "anamorphic.mkv", f"-vf setsar=2 {LOSSLESS}", frames)
    variable_rate = clip_directory / "variable.mp4"
    encode_frames(variable_rate, f"{VARIABLE_RATE} {H264}", frames)
    run_ffmpeg("-display_rotation 90 -i", variable_rate, "-c copy", clip_directory / "rotated.mp4")
    for number in (1001, 1002):
        save_exr(clip_directory / f"plate.{number}.exr", np.float32(frames[0] / 128) ** 3)
    return clip_directory


def find_marker(editor):
    """The bright pixel's left, top, width and height on the screen, in CSS pixels."""
    editor.page.evaluate("new Promise(requestAnimationFrame)")
    screen, viewer = editor.capture_screen(), editor.image.bounding_box()
    scale = screen.shape[1] / editor.page.viewport_size["width"]
    top, bottom = round(viewer["y"] * scale), round((viewer["y"] + viewer["height"]) * scale)
    is_bright = np.uint8(screen[top:bottom, : round(viewer["width"] * scale)].min(axis=2) > 150)
    kernel = np.ones((int(2 * scale) + 1,) * 2)  # wider than the strokes of any text
    is_bright = cv2.morphologyEx(is_bright, cv2.MORPH_OPEN, kernel)
    return np.add(cv2.boundingRect(is_bright), [0, top, 0, 0]) / scale


@pytest.mark.parametrize(
    ("name", "frame", "pixel", "pixel_aspect", "device_scale"),
    [
        ("anamorphic.mkv", 0, [MARKER_X, MARKER_Y], 2, 1),
        ("rotated.mp4", 0, [MARKER_Y, WIDTH - 1 - MARKER_X], 1, 1.5),
        ("plate.####.exr", 1001, [MARKER_X, MARKER_Y], 1, 1),
    ],
)
def test_a_click_lands_on_the_pixel_under_the_pointer(
    open_clip, name, frame, pixel, pixel_aspect, device_scale
):
    editor = open_clip(name, device_scale)
    editor.wait_for_image(frame=frame, matte="ready")
    editor.press_keys("5")
    editor.wait_for_image(view="source")
    left, top, width, height = find_marker(editor)
    anchor = round(left + width / 2), round(top + height / 2)
    editor.page.mouse.move(*anchor)
    editor.expect_text("#readout-position", "{}, {}".format(*pixel))

    fit_zoom = editor.page.locator("#zoom").inner_text()
    editor.page.mouse.wheel(0, -200)
    expect(editor.page.locator("#zoom")).not_to_have_text(fit_zoom)
    editor.press_keys("+")
    editor.drag_pointer(anchor, (anchor[0] - 37, anchor[1] + 23), button="middle")
    left, top, width, height = find_marker(editor)
    assert 0 < anchor[0] - 37 - left < width
    assert 0 < anchor[1] + 23 - top < height
    zoom = int(editor.page.locator("#zoom").inner_text().removesuffix("%")) / 100 / device_scale
    assert (width, height) == pytest.approx((zoom * pixel_aspect, zoom), abs=0.01)

    for x, y in [(left + 1, top + 1), (left + width - 1, top + height - 1), (left - 1, top - 1)]:
        editor.page.mouse.click(x, y, button="right")
    expected_pixels = [pixel, pixel, [pixel[0] - 1, pixel[1] - 1]]
    assert editor.read_hints() == [{"frame": frame, "drop": each} for each in expected_pixels]


def test_each_view_composites_the_source_and_the_matte(editor):
    def capture_colours(key, view):
        editor.press_keys(key)
        editor.wait_for_image(view=view)
        screen = editor.capture_screen()
        positions = (editor.locate_pixel(*pixel) for pixel in (LEFT_DISC, BACKGROUND))
        return [screen[int(y), int(x)].astype(int) for x, y in positions]

    subject, background = capture_colours("5", "source")
    assert subject == pytest.approx(FRAMES[0][LEFT_DISC[::-1]], abs=12)
    assert background == pytest.approx(FRAMES[0][BACKGROUND[::-1]], abs=12)
    assert np.array_equal(capture_colours("2", "matte"), [[255] * 3, [0] * 3])
    kept, checker = capture_colours("3", "checkerboard")
    assert (list(kept), set(checker)) in [(list(subject), {0x8C}), (list(subject), {0x66})]
    editor.page.get_by_label("Background colour").fill("#2040ff")
    assert np.array_equal(capture_colours("4", "solid"), [subject, [0x20, 0x40, 0xFF]])
    editor.press_keys("1")
    editor.page.get_by_label("Background colour").fill("#ff0000")
    kept, tinted = capture_colours("1", "overlay")
    assert kept == pytest.approx(subject, abs=1)
    assert tinted == pytest.approx(0.4 * background + 0.6 * np.array([255, 0, 0]), abs=2)


def test_a_frame_waits_for_its_own_matte_and_a_click_goes_to_the_frame_on_screen(editor):
    held_routes = []
    editor.page.route("**/frames/7/matte*", lambda route: held_routes.append(route))
    with editor.page.expect_response("**/frames/7/source"):
        editor.press_keys("g 7 Enter")
    expect(editor.page.get_by_text("Loading frame 7…")).to_be_visible()
    editor.wait_for_image(frame=0)
    editor.click_pixel(RIGHT_DISC)
    assert editor.read_hints() == [{"frame": 0, "keep": list(RIGHT_DISC)}]
    [route] = held_routes
    with editor.page.expect_response("**/frames/7/matte*"):
        route.continue_()
    editor.expect_alpha(LEFT_DISC, 1)
    editor.wait_for_image(frame=0)


def test_keys_and_the_timeline_move_the_playhead(editor):
    page = editor.page
    for keys, expected_frame in [
        ("ArrowRight ArrowRight ArrowLeft", 1),
        ("Shift+ArrowRight", 11),
        ("ArrowUp", CUT_FRAME),
        ("End ArrowRight", LAST_FRAME),
        ("g 3 Enter i", 3),
        ("g + 2 Enter o", 5),
        ("Home Shift+O", 5),
        ("Shift+I", 3),
        ("ArrowDown", CUT_FRAME),
    ]:
        editor.press_keys(keys)
        editor.wait_for_image(frame=expected_frame)
    editor.expect_text("#marked-range", re.compile("3.5"))
    editor.expect_text("#viewer-message", re.compile("No subject"))
    editor.expect_text("#badges", re.compile("empty"))

    page.keyboard.down("k")
    editor.press_keys("j j l")
    page.keyboard.up("k")
    editor.wait_for_image(frame=CUT_FRAME - 1)

    box = page.get_by_role("slider", name="Playhead").bounding_box()
    start, end = ((box["x"] + box["width"] * share, box["y"] + 30) for share in (0.1, 0.99))
    editor.drag_pointer(start, end)
    editor.wait_for_image(frame=LAST_FRAME)
    editor.press_keys(".")  # the timeline now shows the last 8 frames, but for half of one
    page.mouse.click(*start)
    editor.wait_for_image(frame=8)

    editor.press_keys("?")
    expect(page.get_by_role("dialog", name="Shortcuts")).to_contain_text("Mark in")
    editor.press_keys("Home ? ArrowRight")  # an open dialog disables the shortcuts
    editor.wait_for_image(frame=9)


def test_playback_loops_over_the_marked_range(editor):
    editor.press_keys("g 2 Enter i g 6 Enter o")
    editor.wait_for_image(frame=6)
    editor.image.evaluate(RECORD_FRAMES)
    editor.press_keys("l")
    editor.page.wait_for_function("() => new Set(shownFrames).size >= 5 && shownFrames.length > 8")
    for key, expected_speed in [("l", "2."), ("j", ".1."), ("j", ".2."), ("k", "")]:
        editor.press_keys(key)
        editor.expect_text("#speed", re.compile(f"^{expected_speed}$"))
    assert set(editor.page.evaluate("shownFrames")) == {2, 3, 4, 5, 6}
    editor.wait_for_image(frame=editor.page.get_by_label("Frame", exact=True).input_value())


def test_playback_follows_variable_frame_times(open_clip, clip_directory):
    editor = open_clip("variable.mp4")
    editor.wait_for_image(frame=0)
    times = list(map(float, read_frame_times(clip_directory / "variable.mp4")))
    just_after = editor.page.evaluate(GET_FRAMES_AT_TIMES, [time + 0.001 for time in times])
    just_before = editor.page.evaluate(GET_FRAMES_AT_TIMES, [time - 0.001 for time in times])
    assert (just_after, just_before) == (list(range(8)), [7, *range(7)])
    editor.press_keys("g 5 Enter")
    editor.expect_text("#time", f"00:{times[5]:06.3f}")


def test_a_reload_keeps_the_frame_the_view_and_the_marks(editor):
    editor.press_keys("ArrowRight i g 4 Enter o 3 z +")
    editor.page.reload()
    editor.wait_for_image(frame=4, view="checkerboard")
    editor.expect_text("#marked-range", re.compile("1.4"))
    editor.expect_text("#zoom", "200%")
