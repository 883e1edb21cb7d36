"""Runs `vabcut-edit` in headless Chromium, and records when each image reaches the screen."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.commands import COMMANDS

VIEWPORT = {"width": 1600, "height": 1000}
TIMEOUT_MS = 900_000
WINDOW_STARTUP_SECONDS = 2  # a new window is still busy when its page is ready
# An image counts as on screen at the start of the animation frame after the one that drew it.
RECORDER = """
const toSeconds = time => (performance.timeOrigin + time) / 1000;
const draws = [], listeners = new Set();
let inputTime = 0;
for (const type of ["keydown", "pointerdown", "pointermove"]) {
    addEventListener(type, event => (inputTime = toSeconds(event.timeStamp)), true);
}
new MutationObserver(([{target}]) => {
    if (target.id !== "image") return;
    const {frame, stamp, matte} = target.dataset;
    requestAnimationFrame(() => {
        const time = toSeconds(performance.now());
        draws.push({frame: Number(frame), stamp: matte === "none" ? -1 : Number(stamp), time});
        listeners.forEach(listener => listener());
    });
}).observe(document, {subtree: true, attributeFilter: ["data-stamp"]});
window.recorder = {
    draws,
    getInputTime: () => inputTime,
    waitForDraw: (frame, minStamp) => new Promise(resolve => {
        function findDraw() {
            const draw = draws.find(
                each => each.time > inputTime && each.frame === frame && each.stamp >= minStamp);
            if (!draw) return;
            listeners.delete(findDraw);
            resolve(draw.time);
        }
        listeners.add(findDraw);
        findDraw();
    }),
};
"""


@contextmanager
def launch_browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        sys.exit("This needs Chromium on the PATH.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as browser,
    ):
        yield browser


class EditorRun:
    """One run of the command, with its page. Times are seconds since the epoch."""

    def __init__(self, browser: Browser, clip: Path, viewport: dict = VIEWPORT) -> None:
        clip.with_suffix(".hints.json").unlink(missing_ok=True)
        self.page = browser.new_page(viewport=viewport)
        self.page.set_default_timeout(TIMEOUT_MS)
        self.page.add_init_script(RECORDER)
        self.peak_gib = 0.0  # of the server, once it has exited
        time.sleep(WINDOW_STARTUP_SECONDS)
        self.start_time = time.time()
        self._process = subprocess.Popen(
            [COMMANDS / "vabcut-edit", clip, "--no-browser"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def __enter__(self) -> EditorRun:
        self.page.goto(self._process.stdout.readline().strip(), wait_until="commit")
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self.peak_gib = os.wait4(self._process.pid, 0)[2].ru_maxrss / 2**20
        self.page.close()

    def get_input_time(self) -> float:
        return self.page.evaluate("recorder.getInputTime()")

    def wait_for_draw(self, frame: int, min_stamp: int = -1) -> float:
        """When `frame` was first on screen since the last input. A matte's stamp is 0 or more."""
        return self.page.evaluate(f"recorder.waitForDraw({frame}, {min_stamp})")

    def wait_until_ready(self) -> None:
        self.page.wait_for_selector('#image[data-matte="ready"]')
        self.page.wait_for_selector('#status[data-status="idle"]')

    def jump_to_frame(self, frame: int) -> float:
        """Type its number, and return the seconds until it is on screen."""
        self.page.keyboard.type(f"g{frame}\n")
        return self.wait_for_draw(frame) - self.get_input_time()

    def move_pointer(self, selector: str, x: float, y: float) -> None:
        """`x` and `y` are fractions of the element's size."""
        box = self.page.locator(selector).bounding_box()
        self.page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])

    def click_pointer(self, frame: int, button: str = "left") -> float:
        """Click on `frame`, and return the seconds until the resulting matte is on screen."""
        with self.page.expect_response("**/edits") as response:
            self.page.mouse.down(button=button)
            self.page.mouse.up(button=button)
        runs = response.value.json()["frames"]
        [(kind, stamp)] = (run[2:] for run in runs if run[0] <= frame <= run[1])
        if kind == "stale":
            sys.exit(f"The click on frame {frame} gave no new matte.")
        return self.wait_for_draw(frame, stamp) - self.get_input_time()

    def undo_edit(self) -> None:
        with self.page.expect_response("**/edits"):
            self.page.keyboard.press("Control+z")
