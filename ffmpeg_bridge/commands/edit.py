"""`vabcut-edit`: shows a clip's matte in the browser, where clicks correct it."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ffmpeg_bridge.command_lines import MATTE_FIELDS
from ffmpeg_bridge.commands.options import SharedOptions, create_command
from ffmpeg_bridge.commands.runner import run_and_exit
from ffmpeg_bridge.media.timing import parse_rate
from ffmpeg_bridge.models import resolve_model_directories
from vabcore import VabError
lazy from ffmpeg_bridge.editor.catalogue import list_clips
lazy from ffmpeg_bridge.editor.server import serve_workspace
lazy from ffmpeg_bridge.editor.workspace import Workspace


def edit_clips(
    shared: SharedOptions,
    clip: Annotated[
        str,
        Argument(metavar="CLIP", help="A movie, a still, a sequence (f.####.png) or a directory."),
    ],
    output_directory: Annotated[
        Path | None,
        Argument(metavar="[OUTPUT_DIRECTORY]", help="Of a batch over the directory CLIP."),
    ] = None,
    hint_file: Annotated[
        Path | None,
        Option("--hints", metavar="FILE", help="Read and save hints here [beside the clip]."),
    ] = None,
    fps: Annotated[
        str | None,
        Option("--fps", metavar="RATE", help="The frame rate of an image sequence [24]."),
    ] = None,
    port: Annotated[
        int,
        Option(
            "--port",
            min=0,
            max=65535,
            metavar="N",
            help="The local port [any free one].",
            show_default=False,
        ),
    ] = 0,
    no_browser: Annotated[
        bool, Option("--no-browser", help="Only print the editor's address.")
    ] = False,
) -> None:
    """See a clip's matte in the browser, click to correct it, and export.

    \b
    vabcut-edit take1.mp4
    vabcut-edit rushes/ cutouts/

    Every edit is saved at once, in take1.hints.json beside the clip.
    """
    if not clip:
        raise VabError("The clip's path is empty; check the command's variables.")
    settings = resolve_model_directories(shared.build_settings(clean_by_default=True))
    options: dict[str, Any] = {
        name: getattr(settings, name) for name in MATTE_FIELDS if shared.is_given(name)
    }
    if fps is not None:
        options["fps"] = str(parse_rate(fps))
    entries = list_clips(Path(clip), output_directory)
    if hint_file and len(entries) > 1:
        raise VabError("--hints belongs to one clip; each clip of a directory has its own file.")
    with closing(Workspace(entries, options, hint_file)) as workspace:
        if len(entries) == 1:  # so that a file that cannot be read is reported here
            workspace.open_clip(0)
        serve_workspace(workspace, port, not no_browser)


app = create_command(edit_clips, (*MATTE_FIELDS, "download_models", "version"))


def main() -> None:
    run_and_exit(app, "vabcut-edit")
