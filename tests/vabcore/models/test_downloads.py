"""Downloads, from a hub on the loopback interface."""

import hashlib
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import vabcore
from vabcore import VabError
from vabcore.models.downloads import (
    DEFAULT_DETECTOR,
    DEFAULT_MODEL,
    MODEL_FILES,
    PINNED_REVISIONS,
    find_model_directory,
)

CONTENTS = {"config.json": b"{}", "model.safetensors": bytes(range(256)) * 400}
MAIN_REVISION = "a" * 40
SCRIPT = """
import sys, vabcore
try:
    vabcore.download_models(vabcore.Settings("sam2", model=sys.argv[1] or None))
except vabcore.VabError as error:
    sys.exit(str(error))
print("httpx2" in sys.modules)
"""


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path, self.headers["User-Agent"]))
        *_, revision, self.file_name = self.path.split("/")
        self.send_response(200)
        self.send_header("X-Repo-Commit", MAIN_REVISION if revision == "main" else revision)
        self.send_header("ETag", hashlib.sha256(CONTENTS[self.file_name]).hexdigest())
        self.send_header("Content-Length", str(len(CONTENTS[self.file_name])))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        content = CONTENTS[self.file_name]
        self.wfile.write(content[:1000])
        if self.server.stall_requested.is_set() and content[1000:]:
            self.server.stall_requested.clear()
            self.server.stalled.set()
            self.rfile.read()  # until the client disconnects
        else:
            self.wfile.write(content[1000:])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.requests = []
        server.stall_requested, server.stalled = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start_download(hub, tmp_path):
    def start_download(model="", port=hub.server_port, home=tmp_path, stderr=subprocess.PIPE):
        inherited = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith("HF_") and "proxy" not in key.lower()
        }
        environment = inherited | {"HF_HOME": str(home), "HF_ENDPOINT": f"http://127.0.0.1:{port}"}
        command = [sys.executable, "-c", SCRIPT, model]
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True
        )

    return start_download


def finish_process(process, status=0):
    output, errors = process.communicate(timeout=120)
    assert process.returncode == status, errors
    return output, errors


def get_snapshot(home, name):
    repository = home / "hub" / f"models--{name.replace('/', '--')}"
    return repository / "snapshots" / PINNED_REVISIONS.get(name, MAIN_REVISION)


def assert_cached(home, *names):
    for name in names:
        snapshot = get_snapshot(home, name)
        assert {path.name: path.read_bytes() for path in snapshot.iterdir()} == CONTENTS


def test_concurrent_processes_fetch_each_pinned_file_once(hub, start_download, tmp_path):
    for process in [start_download() for _ in range(3)]:
        finish_process(process)
    assert_cached(tmp_path, DEFAULT_MODEL, DEFAULT_DETECTOR)
    expected = [
        f"/{name}/resolve/{PINNED_REVISIONS[name]}/{file_name}"
        for name in (DEFAULT_DETECTOR, DEFAULT_MODEL)
        for file_name in MODEL_FILES
    ]
    assert sorted(path for method, path, _ in hub.requests if method == "GET") == expected
    # With telemetry, the client has other requests, and names the installed libraries.
    assert {path for _, path, _ in hub.requests} == set(expected)
    assert not any("torch" in user_agent for *_, user_agent in hub.requests)


def test_cached_models_need_neither_a_request_nor_the_http_client(hub, start_download, tmp_path):
    assert finish_process(start_download("some/model"))[0] == "True\n"
    assert_cached(tmp_path, "some/model", DEFAULT_DETECTOR)
    hub.requests.clear()
    assert finish_process(start_download("some/model")) == ("False\n", "")
    assert hub.requests == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudoterminal")
def test_a_terminal_shows_a_progress_bar(start_download):
    import termios

    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24, 100))
    finish_process(start_download(stderr=writer))
    os.write(writer, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(reader, 4096)
    os.close(reader)
    os.close(writer)
    assert b"model.safetensors" in shown
    assert b"100%" in shown


def test_a_killed_download_is_repeated(hub, start_download, tmp_path):
    hub.stall_requested.set()
    process = start_download()
    assert hub.stalled.wait(timeout=120)
    process.kill()
    process.communicate()
    assert not (get_snapshot(tmp_path, DEFAULT_MODEL) / "model.safetensors").exists()
    finish_process(start_download())
    assert_cached(tmp_path, DEFAULT_MODEL, DEFAULT_DETECTOR)


def test_an_unreachable_hub_is_one_line_with_both_remedies(start_download):
    with socket.socket() as refusing:  # bound, and not listening
        refusing.bind(("127.0.0.1", 0))
        _, errors = finish_process(start_download(port=refusing.getsockname()[1]), status=1)
    (line,) = errors.splitlines()
    assert all(text in line for text in (DEFAULT_MODEL, "--download-models", "--method temporal"))


def test_an_unwritable_cache_is_one_line(start_download, tmp_path):
    (tmp_path / "file").touch()
    _, errors = finish_process(start_download(home=tmp_path / "file"), status=1)
    (line,) = errors.splitlines()
    assert str(tmp_path / "file") in line
    assert "HF_HOME" in line


@pytest.mark.parametrize("name", ["/no/such/directory", "~no-such-user/model", "a\0b"])
def test_a_name_that_is_neither_a_directory_nor_valid_is_reported(name):
    with pytest.raises(VabError, match="is not a directory"):
        find_model_directory(name)


def test_pickled_weights_are_never_read(model_directory, tmp_path):
    (tmp_path / "config.json").touch()
    (tmp_path / "pytorch_model.bin").touch()
    settings = vabcore.Settings("sam2", model=str(model_directory), detector=str(tmp_path))
    with pytest.raises(VabError, match=r"has no model\.safetensors"):
        vabcore.download_models(settings)
