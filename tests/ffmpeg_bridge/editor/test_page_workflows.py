"""Whole workflows in the editor's page, in real Chromium: exports, a batch and failures."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.ffmpeg_bridge.editor.page_driver import (
    LEFT_DISC,
    MARKUP,
    RIGHT_DISC,
    run_editor,
    write_clip,
)
from tests.ffmpeg_bridge.media import (
    LOSSLESS,
    VABCUT,
    decode_frames,
    encode_frames,
    generate_scene,
    list_tree,
    run_ffmpeg,
    wait_until,
)
from tests.ffmpeg_bridge.object_clips import FRAMES, MASKS
from tests.vabcore.scenes import compute_frame_ious


@pytest.fixture(scope="module")
def clip_directory(clip_directory):
    """Adds a clip whose export takes far longer than it takes to cancel."""
    short_clip = encode_frames(clip_directory / "short.mkv", LOSSLESS, generate_scene(50)[0])
    run_ffmpeg("-stream_loop 199 -i", short_clip, "-c copy", clip_directory / "long.mkv")
    return clip_directory


def test_the_default_models_from_opening_a_clip_to_its_export(open_page):
    clip_path = encode_frames("take 1.mkv", LOSSLESS, FRAMES[:4])
    with run_editor(clip_path) as (_, url):
        editor = open_page(url, clip_path)
        editor.expect_alpha(LEFT_DISC, 1)
        editor.expect_alpha(RIGHT_DISC, 1)
        editor.click_pixel(RIGHT_DISC, button="right")
        editor.expect_alpha(RIGHT_DISC, 0)
        editor.expect_text("#status", "Ready")
        editor.press_keys("e")
        editor.page.get_by_label("Format").select_option(".mkv")
        editor.get_button("Start export").click()
        editor.expect_text("#job-heading", re.compile("Exported|failed"))
        editor.get_button("Copy").click()
        command = wait_until(lambda: editor.page.evaluate("navigator.clipboard.readText()"))
        editor.expect_text("#export-command", command)
    program, *arguments = shlex.split(command)
    exported = decode_frames(Path("take 1-cutout.mkv").rename("exported.mkv"))
    assert compute_frame_ious(exported[..., 3], MASKS[0, :4] > 0).min() > 0.8
    assert program == "vabcut"
    subprocess.run([VABCUT, *arguments], check=True)
    assert np.array_equal(decode_frames("take 1-cutout.mkv"), exported)


def test_the_export_options_build_the_path_and_the_command(editor):
    page, stem = editor.page, editor.clip_path.with_suffix("")
    output = page.get_by_label("Output", exact=True)

    def expect_command(path, options):
        expect(output).to_have_value(f"{stem}-cutout{path}")
        editor.expect_text("#export-command", re.compile(f"{re.escape(path)}'? {options}--method"))

    editor.press_keys("ArrowRight i ArrowRight o")
    editor.wait_for_image(frame=2, matte="ready")
    editor.press_keys("e")
    expect_command(".mov", "--frames 1-2 --from-start ")
    page.get_by_label("Whole clip").check()
    page.get_by_label("Format").select_option(".mp4")
    expect(page.get_by_label("Cut-out")).to_be_disabled()
    expect_command(".mp4", "--background '#00b140' ")
    page.get_by_label("Blurred background").check()
    page.get_by_label("One output each").check()
    expect_command(".{object}.mp4", "--blur-background 24 ")
    page.get_by_label("Format").select_option(".exr")
    page.get_by_label("Cut-out").check()
    expect_command(".{object}.####.exr", "")
    page.get_by_label("EXR layers").check()
    page.get_by_label("Despill").check()
    expect_command(".####.exr", "--layers --despill ")
    output.fill("cutout.avi")
    editor.expect_text("#export-error", re.compile("not a format"))
    output.fill("{object}/matte_##.PNG")
    expect(page.get_by_label("Format")).to_have_value(".png")
    expect(page.get_by_label("One output each")).to_be_checked()
    page.get_by_label("Format").select_option(".tif")
    expect(output).to_have_value("{object}/matte_##.tif")


def test_an_export_asks_before_it_replaces_a_file(editor):
    page, existing_path = editor.page, Path("out/object-2.mkv").absolute()
    existing_path.parent.mkdir()
    existing_path.write_text("earlier work")
    editor.press_keys("ArrowRight ArrowRight o e")
    page.get_by_label("Matte", exact=True).check()
    page.get_by_label("Output", exact=True).fill(str(existing_path.with_stem("{object}")))
    editor.press_keys("Enter")
    editor.expect_text("#existing-paths", str(existing_path))
    editor.get_button("Back").click()
    assert existing_path.read_text() == "earlier work"

    editor.get_button("Start export").click()
    editor.get_button("Replace").click()
    editor.press_keys("Escape")
    editor.get_button("Exported").click()
    editor.expect_text("#job-heading", "Exported")
    assert list_tree("out") == ["object-1.mkv", "object-2.mkv"]
    assert compute_frame_ious(decode_frames(existing_path, "gray"), MASKS[1, :3] > 0).min() > 0.7


def test_an_export_shows_its_progress_and_can_be_cancelled(open_clip, clip_directory):
    editor, initial_paths = open_clip("long.mkv"), list_tree(clip_directory)
    editor.wait_for_image(frame=0)
    editor.press_keys("o e")  # the out point limits the background analysis
    editor.page.get_by_label("Whole clip").check()
    editor.get_button("Start export").click()
    editor.expect_text("#job-counts", re.compile(r"long.mkv: \d+ of 10000 frames"))
    editor.get_button("Cancel export").click()
    editor.expect_text("#job-heading", "The export was cancelled")
    assert list_tree(clip_directory) == initial_paths


def test_a_batch_lists_its_clips_worst_first_and_names_stay_text(vabcut, open_page):
    encode_frames("in/a good.mkv", LOSSLESS)
    write_clip(f"in/b{MARKUP}.mkv")
    vabcut("in -o out --jobs 1")
    with run_editor("in", "out") as (process, url):
        editor = open_page(url)
        editor.expect_text(".clip strong", [f"b{MARKUP}.mkv", "a good.mkv"])
        editor.expect_text(".clip .numeric", [re.compile(r"[5-9]\d% flagged"), "0% flagged"])
        editor.press_keys("Enter")
        editor.wait_for_image(frame=0, matte="ready")
        editor.expect_text("#clip-name", f"b{MARKUP}.mkv")
        editor.press_keys("e")
        expect(editor.page.locator("#export-command")).to_contain_text("<img src=x")
        expect(editor.page.locator("img[src=x]")).to_have_count(0)

        second_tab = open_page(editor.page.url)
        second_tab.wait_for_image(frame=0)
        second_tab.press_keys("PageDown")
        second_tab.expect_text("#clip-name", "a good.mkv")
        editor.get_button("Open this clip again").click()
        expect(second_tab.page.get_by_text("Another tab opened another clip")).to_be_visible()
        editor.wait_for_image(frame=0, matte="ready")

        process.kill()
        expect(editor.page.get_by_role("heading", name="does not respond")).to_be_visible()
        expect(editor.page.locator("#connection-hint-file")).to_contain_text(MARKUP)


def test_a_missing_model_and_an_unreadable_clip_are_explained(open_page, tmp_path):
    encode_frames("in/a.mkv", LOSSLESS)
    Path("in/b.mov").write_text("not a movie")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment |= {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    with run_editor("in", env=environment) as (_, url):
        editor = open_page(url)
        editor.page.get_by_role("link", name="b.mov").click()
        editor.expect_text("#splash-text", re.compile("b.mov"))
        editor.page.get_by_role("link", name="Back to the clips").click()
        editor.page.get_by_role("link", name="a.mkv").click()
        editor.expect_text("#notice-text", re.compile("--download-models"))
        expect(editor.get_button("Try again")).to_be_visible()
        editor.press_keys("End")
        editor.wait_for_image(frame=7, matte="none")
        editor.press_keys("Space")
        editor.expect_text("#viewer-message", "Waiting for frames…")
        editor.wait_for_image(frame=7)
        editor.press_keys("5")  # the source plays without mattes
        expect(editor.image).not_to_have_attribute("data-frame", "7")
