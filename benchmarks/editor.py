"""How quickly `vabcut-edit` responds at 1080p, measured in headless Chromium with no GPU.

python -m benchmarks.editor FOOTAGE/people [--only opening|scrubbing|clicks|long] [--clip NAME]

The browser is running already. Times are from the input event to the image on screen.
"""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import Browser

from benchmarks.commands import FFMPEG, REPEATS, SIZES, encode_movie, print_rows, run_pipeline
from benchmarks.editor_browser import EditorRun, launch_browser
from benchmarks.footage import Footage, find_clips

RATE = 25  # of `encode_movie`
SHORT_FRAME_COUNT, LONG_FRAME_COUNT = 48, 10 * 60 * RATE
PAUSE_SECONDS, PLAYBACK_SECONDS, ANALYSIS_SECONDS = 3, 5, 120
CLICKED_FRAME_COUNT, CLICKS_PER_FRAME, JUMP_COUNT = 8, 2, 10


def create_clips(footage: Footage, directory: Path) -> tuple[Path, Path]:
    """A short clip, and a ten-minute one that plays it forwards and backwards, with no cut."""
    short, cycle, long = (directory / f"{name}.mp4" for name in ("short", "cycle", "long"))
    cycle_length = 2 * sum(1 for _ in footage.read_frames()) - 2
    encode_movie(footage.loop_frames(cycle_length), cycle, SIZES["1080p"])
    encode_movie(footage.loop_frames(SHORT_FRAME_COUNT), short, SIZES["1080p"])
    loop = ["-stream_loop", -1, "-i", cycle, "-frames:v", LONG_FRAME_COUNT]
    run_pipeline([*FFMPEG, *loop, "-c", "copy", long])
    return short, long


def summarise_seconds(label: str, samples: list[float]) -> list:
    median, worst = statistics.median(samples), max(samples)
    return [label, f"{median * 1000:,.0f} ms", f"{worst * 1000:,.0f} ms", len(samples)]


def measure_opening(browser: Browser, clip: Path) -> Iterator[list]:
    frame_seconds, matte_seconds = [], []
    for _ in range(REPEATS):
        with EditorRun(browser, clip) as run:
            frame_seconds.append(run.wait_for_draw(0) - run.start_time)
            matte_seconds.append(run.wait_for_draw(0, min_stamp=0) - run.start_time)
    yield summarise_seconds(f"Command to the first frame, {clip.stem} clip", frame_seconds)
    yield summarise_seconds(f"Command to the first matte, {clip.stem} clip", matte_seconds)


def measure_scrubbing(run: EditorRun, rng: random.Random) -> Iterator[list]:
    """Each frame is visited once, so none is in the page's cache."""
    samples = []
    run.move_pointer("#timeline", 0, 0.5)
    run.page.mouse.down()
    for frame in rng.sample(range(1, SHORT_FRAME_COUNT), SHORT_FRAME_COUNT - 1):
        run.move_pointer("#timeline", (frame + 0.5) / SHORT_FRAME_COUNT, 0.5)
        samples.append(run.wait_for_draw(frame, min_stamp=0) - run.get_input_time())
    run.page.mouse.up()
    yield summarise_seconds("Scrubbing to a ready frame", samples)


def measure_playback(run: EditorRun) -> Iterator[list]:
    run.page.keyboard.press("l")
    time.sleep(PLAYBACK_SECONDS)
    start_time = run.get_input_time()
    draws = run.page.evaluate("recorder.draws")
    run.page.keyboard.press("k")
    frames = [each["frame"] for each in draws if 0 < each["time"] - start_time <= PLAYBACK_SECONDS]
    count = sum(first != second for first, second in pairwise(frames))
    yield [f"Playback of a {RATE} fps clip", f"{count / PLAYBACK_SECONDS:.1f} fps", "", count]


def aim_pointer(run: EditorRun, rng: random.Random) -> None:
    run.move_pointer("#image", rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.8))


def measure_clicks(run: EditorRun, rng: random.Random) -> Iterator[list]:
    """Each click contradicts the matte under it. The background analysis runs meanwhile."""
    samples = []
    for frame in rng.sample(range(1, SHORT_FRAME_COUNT), CLICKED_FRAME_COUNT):
        run.page.keyboard.press("Home")
        run.page.wait_for_selector('#image[data-frame="0"]')
        run.jump_to_frame(frame)
        for _ in range(CLICKS_PER_FRAME):
            aim_pointer(run, rng)
            time.sleep(PAUSE_SECONDS)
            is_kept = float(run.page.inner_text("#readout-alpha")) > 0.5
            samples.append(run.click_pointer(frame, "right" if is_kept else "left"))
        for _ in range(CLICKS_PER_FRAME):
            run.undo_edit()
    yield summarise_seconds("Click to the new mask, after a pause", samples)


def measure_long_clip(browser: Browser, clip: Path, rng: random.Random) -> Iterator[list]:
    """The analysis first runs for `ANALYSIS_SECONDS`, which fills the server's caches."""
    jump_seconds, click_seconds = [], []
    with EditorRun(browser, clip) as run:
        run.page.wait_for_selector('#image[data-matte="ready"]')
        time.sleep(ANALYSIS_SECONDS)
        run.jump_to_frame(SHORT_FRAME_COUNT)
        run.page.wait_for_selector('#image[data-matte="ready"]')
        ready_frames = rng.sample(range(1, SHORT_FRAME_COUNT), SHORT_FRAME_COUNT // 2)
        samples = [run.jump_to_frame(frame) for frame in ready_frames]
        yield summarise_seconds("Going to a ready frame during analysis", samples)
        for frame in rng.sample(range(LONG_FRAME_COUNT), JUMP_COUNT):
            aim_pointer(run, rng)
            jump_seconds.append(run.jump_to_frame(frame))
            click_seconds.append(run.click_pointer(frame))
            time.sleep(PAUSE_SECONDS)
    yield summarise_seconds("Jump to any frame of the long clip", jump_seconds)
    yield summarise_seconds("Click to the new mask, straight after that jump", click_seconds)
    yield ["The server's peak memory on the long clip", "", f"{run.peak_gib:.2f} GiB", 1]


def generate_rows(browser: Browser, short: Path, long: Path, parts: list[str]) -> Iterator[list]:
    yield ["Measure", "Median", "Worst", "Samples"]
    if "opening" in parts:
        yield from measure_opening(browser, short)
        yield from measure_opening(browser, long)
    if "scrubbing" in parts or "clicks" in parts:
        with EditorRun(browser, short) as run:
            run.wait_until_ready()
            if "scrubbing" in parts:
                yield from measure_scrubbing(run, random.Random(0))
                yield from measure_playback(run)
            if "clicks" in parts:
                yield from measure_clicks(run, random.Random(0))
    if "long" in parts:
        yield from measure_long_clip(browser, long, random.Random(0))


def main() -> None:
    parts = ["opening", "scrubbing", "clicks", "long"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--clip", default="dancer")
    arguments = parser.parse_args()
    clips = {clip.name: clip for clip in find_clips(arguments.footage)}
    if arguments.clip not in clips:
        parser.error(f"--clip must be one of {', '.join(clips)}")
    with tempfile.TemporaryDirectory() as directory, launch_browser() as browser:
        short, long = create_clips(clips[arguments.clip], Path(directory))
        print_rows(generate_rows(browser, short, long, arguments.only or parts))


if __name__ == "__main__":
    main()
