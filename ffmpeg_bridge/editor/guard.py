"""Admits only requests from the editor's own page, and forbids that page any other source."""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_ADDRESS = "127.0.0.1"
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with none at all, a browser may send `Origin: null`
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # so that no footage stays in the browser's cache on disk
}


class Guard:
    """The token is the first part of every path. A cookie would also go to other local ports."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._prefix = app, f"/{token}/".encode()
        self._hosts = {f"{name}:{port}" for name in (LOOPBACK_ADDRESS, "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        refusal = PlainTextResponse("Open the address that vabcut-edit has printed.", 403)
        await (self._app if self._is_allowed(scope) else refusal)(scope, receive, send_with_headers)

    def _is_allowed(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        host = headers.get("host")
        return (
            host in self._hosts
            and headers.get("origin") in (None, f"http://{host}")
            and compare_digest(scope["raw_path"][: len(self._prefix)], self._prefix)
        )
