from tests.ffmpeg_bridge.fixtures import default_vabcut, use_temporary_directory, vabcut  # noqa: F401
