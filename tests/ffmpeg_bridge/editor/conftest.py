from tests.ffmpeg_bridge.editor.page_driver import (  # noqa: F401
    browser_context,
    clip_directory,
    editor,
    open_clip,
    open_page,
    server_url,
)
