"""Runs the installed `vabcut-edit`, and drives its page as a user does."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.ffmpeg_bridge.browser import launch_chromium
from tests.ffmpeg_bridge.media import HEIGHT, LOSSLESS, SCRIPTS, TEMPORAL, WIDTH, encode_frames
from tests.ffmpeg_bridge.object_clips import FRAMES
from tests.vabcore.scenes import render_scene

TIMEOUT_MS = 120_000
VIEWPORT = {"width": 1024, "height": 700}
FIT_MARGIN = 12
MARKUP = "<img src=x onerror=alert(1)>'\"&amp;"
# Pixels of the clip's frame 0.
LEFT_DISC, RIGHT_DISC, BACKGROUND = (18, 26), (76, 38), (48, 8)
CUT_FRAME, LAST_FRAME = 8, 15

expect.set_options(timeout=TIMEOUT_MS)


def write_clip(path):
    """Two moving discs and then, from `CUT_FRAME`, a shot in which nothing moves."""
    empty = render_scene([], 8, (WIDTH, HEIGHT), seed=1, background_colour=(190, 170, 220))[0]
    return encode_frames(path, LOSSLESS, np.concatenate([FRAMES, empty]))


@contextmanager
def run_editor(*arguments, **popen_options):
    """Yield the process and its page's URL."""
    command = [SCRIPTS / "vabcut-edit", *arguments, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen_options) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


class EditorPage:
    """`clip_path` locates the hint file."""

    def __init__(self, page, clip_path=None):
        self.page, self.clip_path = page, clip_path
        self.image = page.locator("#image")

    def press_keys(self, keys):
        for key in keys.split():
            self.page.keyboard.press(key)

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def wait_for_image(self, **attributes):
        """Wait until the viewer shows this `frame`, kind of `matte` or `view`."""
        selector = "".join(f'[data-{name}="{value}"]' for name, value in attributes.items())
        expect(self.page.locator(f"#image{selector}")).to_be_visible()

    def expect_text(self, selector, text):
        expect(self.page.locator(selector)).to_have_text(text)

    def locate_pixel(self, x, y):
        """The page coordinates of a pixel's centre, for a fitted frame of the tests' size."""
        box = self.image.bounding_box()
        zoom = min(
            (box["width"] - 2 * FIT_MARGIN) / WIDTH, (box["height"] - 2 * FIT_MARGIN) / HEIGHT
        )
        return (
            box["x"] + box["width"] / 2 + (x + 0.5 - WIDTH / 2) * zoom,
            box["y"] + box["height"] / 2 + (y + 0.5 - HEIGHT / 2) * zoom,
        )

    def click_pixel(self, pixel, **options):
        self.page.mouse.click(*self.locate_pixel(*pixel), **options)

    def drag_pointer(self, start, *positions, **options):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down(**options)
        for position in positions:
            mouse.move(*position)
        mouse.up(**options)

    def drag_pixels(self, *pixels, **options):
        self.drag_pointer(*(self.locate_pixel(*pixel) for pixel in pixels), **options)

    def expect_alpha(self, pixel, alpha):
        self.page.mouse.move(*self.locate_pixel(*pixel))
        self.expect_text("#readout-position", "{}, {}".format(*pixel))
        self.expect_text("#readout-alpha", f"{alpha:.3f}")

    def capture_screen(self):
        png = np.frombuffer(self.page.screenshot(), np.uint8)
        return cv2.imdecode(png, cv2.IMREAD_COLOR_RGB)

    def read_hint_file(self):
        """Once the page has no edit left to send."""
        self.expect_text("#save-status", "Saved")
        stem = self.clip_path.name.split(".")[0]
        return json.loads(self.clip_path.with_name(f"{stem}.hints.json").read_text())

    def read_hints(self):
        return self.read_hint_file()["hints"]


# Module scope, since two Playwright instances cannot run at once and other modules start their own.
@pytest.fixture(scope="module")
def browser_context():
    """Shared by the tests, since a new window costs as much as a test."""
    with launch_chromium() as browser:
        permissions = ["clipboard-read", "clipboard-write"]
        context = browser.new_context(viewport=VIEWPORT, permissions=permissions)
        context.new_page()  # keeps the window open
        yield context


@pytest.fixture
def open_page(browser_context):
    """Open tabs. A script error, a dialog or a request to another origin fails the test."""
    pages, faults = [], []

    def open_page(url, clip_path=None, device_scale=1):
        if device_scale == 1:
            page = browser_context.new_page()
        else:
            page = browser_context.browser.new_page(
                viewport=VIEWPORT, device_scale_factor=device_scale
            )
        page.set_default_timeout(TIMEOUT_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.type), dialog.accept()))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        base_url = url.split("?")[0]
        page.on("request", lambda each: each.url.startswith(base_url) or faults.append(each.url))
        pages.append(page)
        page.goto(url)
        return EditorPage(page, clip_path)

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(scope="module")
def clip_directory(request, tmp_path_factory):
    """A copy of the clip for each test of the module, so that one server can serve them all."""
    directory = tmp_path_factory.mktemp("clips")
    first, *others = (f"{name}.mkv" for name in vars(request.module) if name.startswith("test_"))
    write_clip(directory / first)
    for name in others:
        shutil.copy(directory / first, directory / name)
    return directory


@pytest.fixture(scope="module")
def server_url(clip_directory):
    with run_editor(clip_directory, *TEMPORAL) as (_, url):
        yield url


@pytest.fixture
def open_clip(browser_context, open_page, server_url, clip_directory):
    def open_clip(name, device_scale=1):
        clips = browser_context.request.get(f"{server_url}api/clips").json()["clips"]
        [index] = (clip["index"] for clip in clips if clip["name"] == name)
        return open_page(f"{server_url}?clip={index}", clip_directory / name, device_scale)

    return open_clip


@pytest.fixture
def editor(request, open_clip):
    """The test's own clip, with every frame ready."""
    editor = open_clip(f"{request.node.originalname}.mkv")
    editor.wait_for_image(frame=0, matte="ready")
    editor.expect_text("#status", "Ready")
    return editor
