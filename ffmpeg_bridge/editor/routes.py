"""The HTTP interface between the page and a `Workspace`."""

import asyncio
import json
import mimetypes
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ffmpeg_bridge.editor.document import ConflictError
from ffmpeg_bridge.editor.edits import EDIT_ADAPTER
from ffmpeg_bridge.editor.export import ExportOptions
from ffmpeg_bridge.editor.open_clip import OpenClip
from ffmpeg_bridge.editor.workspace import Workspace
from ffmpeg_bridge.errors import format_error
from vabcore import VabError

STATIC_DIRECTORY = Path(__file__).with_name("static")
POLL_TIMEOUT, POLL_INTERVAL, RELOAD_INTERVAL = 20, 0.1, 1  # seconds

type Handler = Callable[[OpenClip, Request, bytes], Response | dict[str, Any]]


class Cursor(BaseModel):
    frame: int
    is_paused: bool = True
    range: tuple[int, int] | None = None


class Adjustments(BaseModel):
    grow: float = 0
    feather: float = 0
    harden: float = 0


def create_app(workspace: Workspace, token: str) -> Starlette:
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say otherwise

    def create_endpoint(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
        async def handle_request(request: Request) -> Response:
            clip = workspace.get_clip(request.path_params["index"])
            result = await run_in_threadpool(handler, clip, request, await request.body())
            return result if isinstance(result, Response) else _create_json_response(result)

        return handle_request

    def open_clip(request: Request) -> Response:
        clip = workspace.open_clip(request.path_params["index"])
        return _create_json_response(clip.describe_clip())

    async def poll_state(request: Request) -> Response:
        clip = workspace.get_clip(request.path_params["index"])
        await _wait_for_change(clip, request.query_params.get("after"))
        clip = workspace.get_clip(request.path_params["index"])
        return _create_json_response(await run_in_threadpool(clip.describe_state))

    clip_routes = [
        Route("/open", open_clip, methods=["POST"]),
        Route("/state", poll_state),
        Route("/frames/{number:int}/source", create_endpoint(_get_frame)),
        Route("/frames/{number:int}/matte", create_endpoint(_get_matte)),
        Route("/cursor", create_endpoint(_set_cursor), methods=["POST"]),
        Route("/edits", create_endpoint(_apply_edit), methods=["POST"]),
        Route("/export", create_endpoint(_start_export), methods=["POST"]),
        Route("/export/command", create_endpoint(_describe_export), methods=["POST"]),
        Route("/export/cancel", create_endpoint(_cancel_export), methods=["POST"]),
    ]
    routes = [
        Route("/", lambda _: FileResponse(STATIC_DIRECTORY / "index.html")),
        Mount("/static", StaticFiles(directory=STATIC_DIRECTORY, check_dir=False)),
        Route("/api/clips", lambda _: _create_json_response(workspace.describe_clips())),
        Mount("/api/clips/{index:int}", routes=clip_routes),
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        exception_handlers=dict.fromkeys((VabError, ValidationError, OSError), _describe_error),
    )


async def _wait_for_change(clip: OpenClip, version: str | None) -> None:
    """The first interval always passes, which limits the rate of answers."""
    deadline, reload_time = time.monotonic() + POLL_TIMEOUT, 0.0
    while True:
        if time.monotonic() > reload_time:
            await run_in_threadpool(clip.reload_hints)
            reload_time = time.monotonic() + RELOAD_INTERVAL
        if version is None:
            return
        await asyncio.sleep(POLL_INTERVAL)
        if str(clip.coordinator.version) != version or time.monotonic() > deadline:
            return


def _get_frame(clip: OpenClip, request: Request, body: bytes) -> Response:
    return Response(clip.get_frame(request.path_params["number"]), media_type="image/jpeg")


def _get_matte(clip: OpenClip, request: Request, body: bytes) -> Response:
    query = request.query_params
    adjustments = Adjustments.model_validate({key: query[key] for key in query if query[key]})
    matte = clip.get_matte(
        request.path_params["number"], adjustments.model_dump(), query.getlist("hide")
    )
    if matte is None:
        return Response(status_code=204)
    return Response(matte[0], media_type="image/png", headers={"X-Objects": json.dumps(matte[1])})


def _set_cursor(clip: OpenClip, request: Request, body: bytes) -> dict[str, Any]:
    cursor = Cursor.model_validate_json(body)
    clip.set_cursor(cursor.frame, cursor.is_paused, cursor.range)
    return {}


def _apply_edit(clip: OpenClip, request: Request, body: bytes) -> dict[str, Any]:
    clip.apply_edit(EDIT_ADAPTER.validate_json(body))
    return clip.describe_state()


def _describe_export(clip: OpenClip, request: Request, body: bytes) -> dict[str, Any]:
    return clip.describe_export(ExportOptions.model_validate_json(body))


def _start_export(clip: OpenClip, request: Request, body: bytes) -> dict[str, Any]:
    clip.start_export(ExportOptions.model_validate_json(body))
    return clip.describe_state()


def _cancel_export(clip: OpenClip, request: Request, body: bytes) -> dict[str, Any]:
    clip.exporter.cancel_export()
    return clip.describe_state()


def _describe_error(request: Request, error: Exception) -> Response:
    message = format_error(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        message = f"{'.'.join(map(str, first['loc'])) or 'The request'}: {first['msg']}."
    return _create_json_response(
        {"error": message}, 409 if isinstance(error, ConflictError) else 400
    )


def _create_json_response(content: object, status_code: int = 200) -> Response:
    """In ASCII, since a file name may hold bytes that UTF-8 cannot encode."""
    return Response(json.dumps(content), status_code, media_type="application/json")
