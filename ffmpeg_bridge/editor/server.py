"""Serves a workspace on the loopback address, until a signal ends the process."""

import secrets
import socket
import threading
import webbrowser

import uvicorn

from ffmpeg_bridge.editor.guard import LOOPBACK_ADDRESS, Guard
from ffmpeg_bridge.editor.routes import create_app
from ffmpeg_bridge.editor.workspace import Workspace
from ffmpeg_bridge.progress import print_message
from vabcore import VabError

SIGNAL_INTERVAL = 0.5  # seconds; on Windows, no signal interrupts a longer wait


def serve_workspace(workspace: Workspace, port: int, opens_browser: bool) -> None:
    """A `port` of 0 selects any free one."""
    try:
        listener = socket.create_server((LOOPBACK_ADDRESS, port))
    except OSError as error:
        raise VabError(f"Port {port} cannot be used ({error.strerror}); choose another.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    config = uvicorn.Config(
        Guard(create_app(workspace, token), token, port),
        ws="none",
        lifespan="off",
        log_level="error",
        proxy_headers=False,
        timeout_keep_alive=60,
    )
    # Off the main thread, Uvicorn leaves the command's signal handlers as they are.
    thread = threading.Thread(target=uvicorn.Server(config).run, args=([listener],), daemon=True)
    thread.start()
    url = f"http://{LOOPBACK_ADDRESS}:{port}/{token}/"
    print(url, flush=True)
    print_message("Every edit is saved at once. Press Ctrl-C to stop the editor.")
    if opens_browser:  # some browsers' commands return only when they are closed
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    while thread.is_alive():
        thread.join(SIGNAL_INTERVAL)
