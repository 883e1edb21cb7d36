"""Runs the installed `vabcut-edit`, and calls its HTTP interface as the page does."""

import json
import os
import subprocess
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np

from tests.ffmpeg_bridge.media import SCRIPTS, wait_until


class EditorClient:
    def __init__(self, start_process, *arguments, command_prefix=()):
        directories = {"XDG_DATA_HOME": str(Path("data").absolute())}
        self.process = start_process(
            *(*command_prefix, SCRIPTS / "vabcut-edit", "--no-browser", *arguments),
            stdout=subprocess.PIPE,
            env=os.environ | directories,
            text=True,
        )
        self.url = urlsplit(self.process.stdout.readline().strip())
        self.clip_path = "api/clips/0/"

    def send_request(self, path, body=None, headers=None):
        """`path` is relative to the page, unless it starts with a slash."""
        connection = HTTPConnection(self.url.netloc)
        path = path if path.startswith("/") else self.url.path + path
        data = None if body is None else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, data, headers or {})
        response = connection.getresponse()
        content = response.read()
        connection.close()
        return response, content

    def call_route(self, route, body=None, status=200):
        response, content = self.send_request(self.clip_path + route, body)
        assert response.status == status, content
        return json.loads(content)

    def get_state(self):
        return self.call_route("state")

    def apply_edit(self, action, status=200, revision=None, **values):
        revision = revision or self.get_state()["revision"]
        return self.call_route("edits", {"action": action, "revision": revision, **values}, status)

    def wait_for_state(self, condition):
        def check_state():
            state = self.get_state()
            assert state["error"] is None
            return condition(state)

        wait_until(check_state)
        return self.get_state()

    def wait_until_ready(self, frame_count):
        return self.wait_for_state(lambda state: list_kinds(state) == ["ready"] * frame_count)

    def get_matte(self, number, query=""):
        _, content = self.send_request(f"{self.clip_path}frames/{number}/matte?{query}")
        return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)

    def export_clip(self, **options):
        self.call_route("export", options)
        return self.wait_for_state(lambda state: state["export"]["status"] != "running")["export"]


def list_kinds(state):
    """Of each frame that has a matte."""
    return [kind for first, last, kind, _ in state["frames"] for _ in range(first, last + 1)]
