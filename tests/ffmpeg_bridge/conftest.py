from tests.ffmpeg_bridge.fixtures import (  # noqa: F401
    default_vabcut,
    start_process,
    use_temporary_directory,
    vabcut,
)
