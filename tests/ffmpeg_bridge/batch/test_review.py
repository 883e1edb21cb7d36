"""The flags, and the review page in a real browser."""

import json
import os
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

from ffmpeg_bridge.batch.review import choose_previews, find_stationary_frames, measure_mattes
from tests.ffmpeg_bridge.batch.helpers import start_cluster
from tests.ffmpeg_bridge.browser import launch_chromium
from tests.ffmpeg_bridge.media import LOSSLESS, encode_frames, generate_scene
from tests.ffmpeg_bridge.object_clips import write_two_object_clip

MARKUP = "<img src=x onerror=alert(1)>'\"&amp; {{data}} #?%41"
ENGINE_FLAGS = {
    "low_confidence": [0, 9, 10, 11, 29],
    "lost_subject": [10],
    "partial_person": [20, 21],
}
# A `sitecustomize` module, so that it applies to worker processes.
ENGINE_WRAPPER = f"""
import os
import vabcore

def generate_flagged_cutouts(frames, settings, clip):
    from vabcore.stream import cutouts

    first_frame = clip.wanted.start if clip.wanted else clip.first_frame
    for number, cutout in enumerate(cutouts(frames, settings, clip), first_frame):
        if number == int(os.environ.get("FAILING_FRAME", -1)):
            raise vabcore.VabError("The engine failed.")
        for kind, numbers in {ENGINE_FLAGS}.items():
            if number in numbers and cutout.shape[1] == 96:
                clip.flag_frame(number, vabcore.QualityFlag[kind.upper()])
        yield cutout

vabcore.cutouts = generate_flagged_cutouts
"""


def generate_mattes(count=30):
    return generate_scene(count)[1].astype(np.uint8) * 255


def test_steady_motion_is_not_flagged():
    areas, flags = measure_mattes(generate_mattes())
    assert areas == pytest.approx([24 * 24 / 96 / 64] * 30)
    assert flags == {"empty": [], "jump": [], "flicker": []}


def test_empty_jumping_and_flickering_frames_are_flagged():
    mattes = generate_mattes()
    mattes[5, 45:] = 255
    mattes[12:] = mattes[12:, ::-1, ::-1]
    mattes[20:, :3] = 255
    mattes[27:] = 0
    assert measure_mattes(mattes)[1] == {
        "empty": [27, 28, 29],
        "jump": [12, 20, 27],
        "flicker": [5],
    }


def test_a_matte_is_stationary_after_one_second_in_one_position():
    mattes = generate_mattes(80)
    mattes[10:35], mattes[45:69] = mattes[10], mattes[45]
    mattes[[9, 35, 44, 69]] = 0
    assert find_stationary_frames(mattes, 25) == list(range(10, 35))
    assert find_stationary_frames(np.zeros_like(mattes), 25) == []


@pytest.mark.parametrize("options", ["", "--invert"])
def test_a_subject_that_moves_only_within_its_outline_is_flagged(vabcut, options):
    frames, masks = generate_scene(1)
    frames = frames.repeat(16, axis=0)
    for number, frame in enumerate(frames):
        region = frame[masks[0]].reshape(24, 24, 3)
        frame[masks[0]] = np.roll(region, number, axis=1).reshape(-1, 3)
    encode_frames("in/speaker.mkv", LOSSLESS, frames, rate="12")
    encode_frames("in/walker.mkv", LOSSLESS, generate_scene(16)[0], rate="12")
    assert "speaker.mov: The subject stays" in vabcut(f"in -o out --jobs 1 {options}")
    speaker, walker = json.loads(Path("out/review.json").read_text())["clips"]
    assert speaker["flags"]["stationary"] == list(range(16))
    assert walker["flagged_share"] == 0


def test_a_long_clips_previews_span_it_and_show_its_flagged_frames():
    chosen = choose_previews(range(5000), [17, 4001], 50)
    assert len(chosen) <= 50
    assert {0, 17, 4001, 4999} <= set(chosen)


@pytest.fixture
def page():
    with launch_chromium() as browser:
        yield browser.new_page(viewport={"width": 1100, "height": 900})


def test_the_page_opens_from_disk_and_names_stay_text(vabcut, page):
    encode_frames("in/a good.mkv", LOSSLESS, generate_scene(20)[0])
    encode_frames("in/<!--<script></script>/x.mkv", LOSSLESS)
    encode_frames(f"in/{MARKUP}.mkv", LOSSLESS, generate_scene(1)[0].repeat(6, axis=0))
    Path("in/<b>bad.mov").write_text("junk")
    Path("in/<b>poster.png").write_text("junk")
    vabcut("in -o out --jobs 1", status=1)
    review = json.loads(Path("out/review.json").read_text())
    assert review["clips"][0]["output"] == f"{MARKUP}.mov"
    assert review["clips"][0]["flags"]["empty"] == list(range(6))

    page_events, requests = [], []
    for event in ("dialog", "pageerror", "console"):
        page.on(event, lambda payload: page_events.append(payload))
    page.on("request", lambda request: requests.append(request.url))
    address = Path("out/review.html").absolute().as_uri()
    page.goto(address)
    outputs = [clip["output"] for clip in review["clips"]]
    assert page.locator(".clip h2").all_text_contents() == outputs
    assert "<!--<script></script>/x.mov" in outputs
    assert "<b>bad.mov" in page.locator(".failure h2").inner_text()
    assert page.locator(".skipped li").inner_text().startswith("<b>poster.png (")
    assert (page.locator("img").count(), page.locator("b").count()) == (3, 0)
    for link in page.locator(".clip a").all():
        assert Path(unquote(link.evaluate("a => a.pathname"))).is_file()

    good = page.locator(".clip", has_text="a good.mov")
    good.locator("input").fill("3")
    preview = good.locator("img").get_attribute("src")
    assert good.locator("output").inner_text().startswith("Frame 3, area ")
    plot = good.locator("svg")
    plot.hover(position={"x": plot.bounding_box()["width"] * 17.5 / 20, "y": 20})
    assert good.locator("output").inner_text().startswith("Frame 17, area ")
    assert good.locator("img").get_attribute("src") != preview
    assert good.locator("img").evaluate("i => i.decode().then(() => i.naturalWidth)") == 320
    assert good.locator(".area").bounding_box()["height"] > 50

    worst = page.locator(".clip").first
    worst.get_by_role("button", name="empty: 6").click()
    assert worst.locator("output").inner_text() == "Frame 1, area 0.0%, empty"
    page.get_by_label("Show only").check()
    flagged = sum(clip["flagged_share"] > 0 for clip in review["clips"])
    assert page.locator(".clip:visible").count() == flagged
    assert (page_events, requests) == ([], [address])


def test_the_page_links_to_each_objects_output(vabcut, page):
    names = ["&amp; {{data}} #%41", "it's 左"]
    write_two_object_clip("in/a.mkv", names)
    vabcut("in -o out/{object}/ --format png")
    page.goto(Path("out/review.html").absolute().as_uri())
    links = page.locator(".objects a")
    assert links.all_text_contents() == names
    for name, link in zip(names, links.all(), strict=True):
        assert Path(unquote(link.evaluate("a => a.pathname"))).samefile(f"out/{name}/a/a.0000.png")


@pytest.fixture
def flagging_engine(monkeypatch):
    """New processes raise `ENGINE_FLAGS` on clips that are 96 pixels wide."""
    Path("hooks").mkdir()
    Path("hooks/sitecustomize.py").write_text(ENGINE_WRAPPER)
    monkeypatch.setenv("PYTHONPATH", str(Path("hooks").absolute()), prepend=os.pathsep)
    encode_frames("in/doubtful.mkv", LOSSLESS, generate_scene(30)[0])


def read_worst_clip():
    return json.loads(Path("out/review.json").read_text())["clips"][0]


def test_engine_flags_survive_a_resumed_run_and_reach_the_page(
    vabcut, page, flagging_engine, monkeypatch
):
    encode_frames("in/clean.mkv", LOSSLESS, generate_scene(12, width=100)[0])
    command_line = "in -o out --jobs 1 --piece-frames 10"
    monkeypatch.setenv("FAILING_FRAME", "21")
    vabcut(command_line, status=1)
    monkeypatch.delenv("FAILING_FRAME")
    messages = vabcut(command_line)
    assert "All clips: 10/10 frames" in messages
    assert "1 clip flagged" in messages
    clip = read_worst_clip()
    assert clip["flags"] == {"empty": [], "jump": [], "flicker": [], **ENGINE_FLAGS}
    assert clip["flagged_share"] == round(7 / 30, 5)

    page.goto(Path("out/review.html").absolute().as_uri())
    assert page.locator(".clip h2").all_text_contents() == ["doubtful.mov", "clean.mov"]
    page.get_by_label("Show only").check()
    card = page.locator(".clip:visible")
    assert card.locator("h2").all_text_contents() == ["doubtful.mov"]
    assert card.locator(".ranges").all_text_contents() == [
        "frames 0, 9-11, 29",
        "frame 10",
        "frames 20-21",
    ]
    card.get_by_role("button", name="lost subject: 1").click()
    assert card.locator("output").inner_text().endswith("low confidence, lost subject")
    plot, lane = card.locator("svg").bounding_box(), card.locator(".lane").last.bounding_box()
    assert (lane["x"] - plot["x"]) / plot["width"] == pytest.approx(20 / 30, abs=0.01)
    assert lane["y"] + lane["height"] <= plot["y"] + plot["height"] + 1


def test_engine_flags_are_collected_from_a_clusters_chunks(vabcut, start_process, flagging_engine):
    with start_cluster(start_process, [["--no-nanny"]]) as (address, _):
        vabcut("in -o out --piece-frames 10 --scheduler", address)
    assert read_worst_clip()["flags"] == {"empty": [], "jump": [], "flicker": [], **ENGINE_FLAGS}
