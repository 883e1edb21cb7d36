"""The editor's server, without its page."""

import json
import os
import re
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from ffmpeg_bridge.commands.edit import app
from ffmpeg_bridge.commands.runner import run_command
from ffmpeg_bridge.editor.analysis_worker import MAX_LAG
from tests.ffmpeg_bridge.editor.api_client import EditorClient
from tests.ffmpeg_bridge.media import (
    HEIGHT,
    LOSSLESS,
    TEMPORAL,
    WIDTH,
    decode_frames,
    encode_frames,
    list_tree,
)
from tests.vabcore.scenes import BLUE, YELLOW, create_moving_disc, render_scene

STILL_POINT = [80, 14]
DISCS = [
    create_moving_disc(16, 16, 3, radius=11),
    create_moving_disc(76, 48, -3, radius=8, colour=YELLOW),
    create_moving_disc(*STILL_POINT, 0, radius=9, colour=BLUE),
]
SHOTS = [
    render_scene(DISCS, 10, (WIDTH, HEIGHT))[0],
    render_scene(DISCS[:1], 6, (WIDTH, HEIGHT), seed=5, background_colour=(190, 170, 220))[0],
]
FRAMES = np.concatenate(SHOTS)


@pytest.fixture
def start_editor(start_process):
    return partial(EditorClient, start_process)


@pytest.fixture
def client(start_editor):
    encode_frames("in.mkv", LOSSLESS, FRAMES)
    return start_editor("in.mkv", *TEMPORAL)


def read_entries(path="in.hints.json"):
    return json.loads(Path(path).read_text())["hints"]


def test_the_page_the_export_the_shown_command_and_a_batch_have_the_same_mattes(client, vabcut):
    assert client.wait_until_ready(16)["cuts"] == [10]
    state = client.apply_edit("keep", frame=4, point=STILL_POINT)
    assert client.get_matte(4)[14, 80] == 255
    assert state["frames"][-1][:3] == [10, 15, "ready"]
    client.apply_edit("freeze", frame=0, last=2)
    assert "frozen" in client.apply_edit("drop", 400, frame=1, point=[1, 1])["error"]
    assert "unfreeze" in client.apply_edit("delete_hint", 400, index=0)["error"]
    client.apply_edit("delete_object", frame=5, object="object-1")
    client.apply_edit("stroke", frame=12, points=[[-9, 55], [20, 55]], radius=3, is_kept=True)
    client.apply_edit("adjust", grow=2, feather=0, harden=0)
    client.wait_until_ready(16)
    shown = np.array([client.get_matte(number, "grow=2") for number in range(16)])
    assert [shown[number, 16, 16 + 3 * number] for number in (2, 3)] == [255, 0]
    assert shown[12, 55, 10] == 255

    export = client.export_clip(output="it's out.mkv", content="matte")
    assert (export["status"], export["completed"], export["is_outdated"]) == ("done", 16, False)
    exported = decode_frames("it's out.mkv", "gray")
    # The page adjusts a finished matte, and the solver's region depends on the adjustments.
    assert np.abs(exported.squeeze().astype(int) - shown).max() <= 3
    vabcut("in.mkv -o plain.mkv --matte --hints in.hints.json --grow 0")
    plain = decode_frames("plain.mkv", "gray").squeeze()
    assert np.array_equal(plain, list(map(client.get_matte, range(16))))
    assert client.export_clip(output="it's out.mkv")["messages"][-1].endswith("add --overwrite.")
    vabcut(shlex.split(export["command"])[1:], "--overwrite")
    vabcut("in.mkv -o batch/ --format mkv --matte --grow 5")
    for path in ("it's out.mkv", "batch/in.mkv"):
        assert np.array_equal(decode_frames(path, "gray"), exported)


def test_a_range_is_exported_as_the_viewer_shows_it(start_editor, vabcut):
    """A disc that stopped before the range's handles is known only from the earlier frames."""
    discs = [
        create_moving_disc(16, 16, 3, until=12, radius=11),
        create_moving_disc(0, 48, 0.6, radius=8, colour=YELLOW),
    ]
    frames = render_scene(discs, 150, (WIDTH, HEIGHT))[0]
    client = start_editor(encode_frames("in.mkv", LOSSLESS, np.array(frames)), *TEMPORAL)
    client.wait_until_ready(150)
    assert client.export_clip(output="range.mkv", content="matte", range=[140, 141])["completed"]
    exported = decode_frames("range.mkv", "gray").squeeze()
    assert np.array_equal(exported, [client.get_matte(140), client.get_matte(141)])
    assert exported[0, 16, 52] == 255
    hints = [{"frame": 140, "object": "object-2", "remove": True}]
    Path("h.json").write_text(json.dumps({"version": 3, "hints": hints}))
    vabcut("in.mkv -o removed.mkv --matte --frames 140-140 --hints h.json")
    removed = decode_frames("removed.mkv", "gray").squeeze()
    assert (removed[16, 52], removed[48, 84]) == (255, 0)


def test_objects_are_added_renamed_hidden_and_exported_by_name(client):
    client.wait_until_ready(16)
    added = client.apply_edit("add_object", name="$HOME")["objects"][-1]
    client.apply_edit("box", frame=3, box=[69, 3, 22, 22], object=added["id"])
    client.apply_edit("rename_object", object="object-1", name="Zoë & co")
    for name, message in (("zoë & CO", "Another object"), ("../x", "file name")):
        refusal = client.apply_edit("rename_object", 400, object="object-2", name=name)
        assert message in refusal["error"]
    names = [each["name"] for each in client.wait_until_ready(16)["objects"]]
    assert sorted(names) == ["$HOME", "Zoë & co", "object-2"]
    matte = client.get_matte(3, f"hide={added['id']}")
    assert (matte[14, 80], matte[16, 25]) == (0, 255)
    assert client.export_clip(output="out/{object}.mkv", content="matte")["status"] == "done"
    assert sorted(path.stem for path in Path("out").iterdir()) == sorted(names)
    assert client.call_route("export/command", {"output": "out/{object}.mkv"})["existing"]
    client.apply_edit("delete_object", frame=3, object=added["id"])
    assert read_entries() == [{"frame": 0, "object": "object-1", "rename": "Zoë & co"}]


def test_no_edit_is_lost_to_a_kill_and_no_outside_change_is_overwritten(client, start_editor):
    first_revision = client.get_state()["revision"]
    client.apply_edit("keep", frame=4, point=STILL_POINT)
    client.apply_edit("drop", frame=5, point=[1, 1])
    client.apply_edit("undo")
    assert len(read_entries()) == 1
    client.apply_edit("redo")
    client.apply_edit("drop", 409, first_revision, frame=6, point=[1, 1])  # as a second tab would
    client.process.kill()

    client = start_editor("in.mkv", *TEMPORAL)
    state = client.get_state()
    assert [hint["kind"] for hint in state["hints"]] == ["keep", "drop"]
    outside = {"version": 1, "note": "mine", "hints": [{"frame": 1, "keep": [2, 3]}]}
    Path("in.hints.json").write_text(json.dumps(outside))
    client.apply_edit("drop", 409, state["revision"], frame=6, point=[1, 1])
    state = client.get_state()
    assert "another program" in state["notice"] and state["hints"][0]["value"] == [2, 3]
    client.apply_edit("drop", frame=6, point=[1, 1])
    document = json.loads(Path("in.hints.json").read_text())
    assert (document["note"], len(document["hints"])) == ("mine", 2)

    Path("in.hints.json").write_text('{"version": 1, "hints": [')
    assert "not valid JSON" in client.apply_edit("drop", 409, frame=7, point=[1, 1])["error"]
    assert "not valid JSON" in client.call_route("export", {"output": "out.mov"}, 400)["error"]
    assert Path("in.hints.json").read_text().endswith("[")


def test_a_read_only_directory_gets_another_location(start_editor):
    Path("rushes").mkdir()
    encode_frames("rushes/in.mkv", LOSSLESS, FRAMES)
    encode_frames("rushes/mask.png", "-update 1", np.full((1, HEIGHT, WIDTH, 3), 255, np.uint8))
    hints = {"version": 1, "hints": [{"frame": 12, "mask": "mask.png"}]}
    Path("rushes/in.hints.json").write_text(json.dumps(hints))
    Path("rushes").chmod(0o555)
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    for hint_count in (2, 3):  # the second time, the directory is writable again
        client = start_editor("rushes/in.mkv", *TEMPORAL, command_prefix=prefix)
        state = client.apply_edit("keep", frame=hint_count, point=STILL_POINT)
        assert "read-only" in state["notice"] and state["hint_file"] in state["notice"]
        assert len(read_entries(state["hint_file"])) == hint_count
        Path("rushes").chmod(0o755)
    assert client.export_clip(output=str(Path("out.mov").absolute()))["status"] == "done"
    assert read_entries("rushes/in.hints.json") == hints["hints"]


def test_only_its_own_page_is_served_and_bad_requests_are_explained(client):
    port = client.url.port
    listeners = psutil.Process(client.process.pid).net_connections()
    assert [each.laddr for each in listeners if each.status == "LISTEN"] == [("127.0.0.1", port)]
    response, _ = client.send_request("api/clips", headers={"Host": f"localhost:{port}"})
    assert response.status == 200
    assert response.headers["Content-Security-Policy"].startswith("default-src 'self';")
    for path, headers in (
        ("/", {}),
        ("/api/clips", {}),
        (f"{client.url.path[:-2]}/api/clips", {}),
        ("api/clips", {"Host": f"editor.example:{port}"}),
        ("api/clips", {"Origin": f"http://127.0.0.1:{port + 1}"}),
        ("api/clips", {"Origin": "null"}),
    ):
        assert client.send_request(path, headers=headers)[0].status == 403
    assert client.send_request("static/../routes.py")[0].status == 404
    edit = {"revision": client.get_state()["revision"], "action": "keep", "frame": 0}
    for route, body, message in (
        ("frames/16/source", None, "outside the clip"),
        ("frames/0/matte?grow=x", None, "grow"),
        ("edits", edit, "point"),
        ("edits", edit | {"point": [WIDTH, 0]}, "does not lie inside"),
        ("edits", edit | {"action": "adjust", "grow": 999, "feather": 0, "harden": 0}, "-200"),
        ("export", {"output": "out.mp4"}, "cannot hold transparency"),
        ("export", {"output": "out/"}, "not a file's name"),
        (
            "export",
            {"output": "a.mov", "content": "background", "background": "b.png"},
            "background",
        ),
    ):
        assert message in client.call_route(route, body, 400)["error"]
    assert list_tree(".") == ["in.mkv"]


def test_a_far_frame_gets_previews_first_and_a_cancelled_export_leaves_nothing(start_editor):
    frame_count = MAX_LAG + 100
    indices = np.abs(np.arange(frame_count) % 18 - 9)  # back and forth through one shot
    encode_frames("in.mkv", LOSSLESS, FRAMES[indices])
    client, last = start_editor("in.mkv", *TEMPORAL), frame_count - 1
    client.call_route("cursor", {"frame": last, "range": [last - 5, last]})
    client.apply_edit("keep", frame=last, point=STILL_POINT)

    def has_previews(state):
        runs = (range(run[0], run[1] + 1) for run in state["frames"] if run[2] == "preview")
        return any(last - 3 in run for run in runs)

    client.wait_for_state(has_previews)
    assert client.get_matte(last - 3)[14, 80] == 255
    client.call_route("export", {"output": "out.mov"})
    client.wait_for_state(lambda _: list(Path().glob(".vabcut-*/files")))
    assert client.call_route("export/cancel", {})["export"]["status"] == "cancelled"
    assert list_tree(".") == ["in.hints.json", "in.mkv"]


def test_a_batch_is_listed_worst_first_and_opens_with_its_options(start_editor, vabcut):
    Path("rushes/day 1").mkdir(parents=True)
    encode_frames("rushes/a.mkv", LOSSLESS, np.array(SHOTS[0]))
    encode_frames("rushes/day 1/it's empty.mkv", LOSSLESS, FRAMES[[0] * 4])
    vabcut("rushes -o out/ --preset fast --feather 2 --jobs 1")
    encode_frames("rushes/0 new.mkv", LOSSLESS, FRAMES[:2])
    command = json.loads(
        re.search(r'"edit_command": (".*?"), "', Path("out/review.html").read_text())[1]
    )
    options = "--method temporal --preset fast --feather 2.0"
    assert shlex.split(command) == ["vabcut-edit", "./day 1/it's empty.mkv", *options.split()]

    client = start_editor("rushes", "out")
    clips = json.loads(client.send_request("api/clips")[1])["clips"]
    assert [each["name"] for each in clips] == ["day 1/it's empty.mkv", "a.mkv", "0 new.mkv"]
    client.call_route("open", {})
    state = client.wait_until_ready(4)
    assert state["adjustments"]["feather"] == 2 and [0, 3, "the matte is empty"] in state["flags"]
    assert client.call_route("export/command", {"output": "o.mov"})["command"].endswith(options)
    client.send_request("api/clips/1/open", {})
    client.call_route("state", status=409)


def test_a_clip_whose_name_is_not_plain_text_exports_under_the_suggested_name(start_editor):
    path = Path(encode_frames("in.mkv", LOSSLESS, FRAMES[:2])).rename("caf\udce9 {object}#.mkv")
    client = start_editor(path, *TEMPORAL)
    output = client.call_route("open", {})["output_stem"] + ".#.png"
    assert client.export_clip(output=output)["status"] == "done"
    assert list_tree(".")[:2] == [f"caf_ _object__-cutout.{index}.png" for index in (0, 1)]


def test_a_missing_model_is_an_error_state_in_which_frames_still_show(start_editor):
    encode_frames("in.mkv", LOSSLESS, FRAMES)
    Path("model").mkdir()
    client = start_editor("in.mkv", "--model", "model")
    state = client.get_state()
    while state["status"] != "error":
        state = client.call_route(f"state?after={state['version']}")
    assert "has no config.json" in state["error"]
    assert client.send_request("api/clips/0/frames/3/source")[1].startswith(b"\xff\xd8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.mp4", "does not exist"),
        ("empty.mp4", "cannot be read"),
        ("rushes", "no movies or image sequences"),
        ("rushes rushes", "not the output directory of a batch"),
        ("empty.mp4 rushes", "is not a directory"),
        ("empty.mp4 --method temporal --subject person", "belongs to --method sam2"),
    ],
)
def test_bad_arguments_get_one_line(capfd, arguments, message):
    Path("rushes").mkdir()
    Path("empty.mp4").touch()
    assert run_command(app, "vabcut-edit", [*arguments.split(), "--no-browser"]) == 1
    stdout, stderr = capfd.readouterr()
    assert not stdout and message in stderr and len(stderr.splitlines()) == 1
