"""`vabcut`: writes cut-outs of a movie, a sequence, a still or a directory of them."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ffmpeg_bridge.commands.options import SharedOptions, create_command
from ffmpeg_bridge.commands.runner import run_and_exit
from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.media.formats import Content, parse_target
from ffmpeg_bridge.media.object_targets import check_frame_number_separated, parse_template
from ffmpeg_bridge.media.patterns import parse_range
from ffmpeg_bridge.media.timing import parse_rate
from ffmpeg_bridge.progress import print_message
from vabcore import VabError
lazy from ffmpeg_bridge.background import parse_background
lazy from ffmpeg_bridge.batch.plan import Batch
lazy from ffmpeg_bridge.batch.run import run_batch
lazy from ffmpeg_bridge.render import RenderOptions
lazy from ffmpeg_bridge.render_objects import check_layers_format
lazy from ffmpeg_bridge.single import check_output, render_clip


@create_command
def app(
    shared: SharedOptions,
    inputs: Annotated[
        list[str],
        Argument(metavar="INPUT...", help="Movies, stills, sequences (f.####.png) or directories."),
    ],
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A .mov, .webm, .mkv or .mp4; a .png, .tif, .exr or .jpg, with #### for a "
            "sequence; or a directory, for a batch. With {object}, each object gets an output.",
        ),
    ],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace existing output.")] = False,
    frames: Annotated[
        str | None, Option("--frames", metavar="FIRST-LAST", help="Write only these frames.")
    ] = None,
    from_start: Annotated[
        bool,
        Option("--from-start", help="With --frames: analyse all earlier frames too."),
    ] = False,
    background: Annotated[
        str | None,
        Option(
            "--background",
            metavar="COLOUR|FILE",
            help="Put the subject over a colour, an image or a movie.",
        ),
    ] = None,
    layers: Annotated[
        bool, Option("--layers", help="EXR: add a named layer for each object's matte.")
    ] = False,
    # For the Natron node: with {object}, a further output that has all objects.
    combined: Annotated[Path | None, Option("--combined", hidden=True)] = None,
    fps: Annotated[
        str | None,
        Option("--fps", metavar="RATE", help="The frame rate of an image sequence [24]."),
    ] = None,
    batch_format: Annotated[
        str | None, Option("--format", metavar="EXTENSION", help="Batch: the output format [mov].")
    ] = None,
    jobs: Annotated[
        int | None,
        Option(
            "--jobs",
            min=1,
            max=256,
            metavar="N",
            help="Batch: concurrent clips [by cores and memory].",
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option("--scheduler", metavar="ADDRESS", help="Batch: run on this Dask cluster."),
    ] = None,
    chunk_length: Annotated[
        int | None,
        Option(
            "--piece-frames",
            min=1,
            metavar="N",
            help="Batch: save a long clip in chunks of this length [500].",
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Batch: only print the plan.")] = False,
) -> None:
    """Cut the subject out of ordinary video or a photograph.

    \b
    vabcut take1.mp4 -o take1.mov
    vabcut plate.####.exr -o mattes/matte.####.png --matte
    vabcut street.mp4 -o 'mattes/{object}.mov' --matte
    vabcut rushes/ -o cutouts/

    The default method, sam2, downloads its models on the first run. --method temporal needs none.
    """
    content = _select_content(shared, background)
    requested_range = parse_range(frames) if frames is not None else None
    rate = parse_rate(fps) if fps is not None else None
    if not output or not all(inputs):
        raise VabError("An input or output path is empty; check the command's variables.")
    output_path = Path(output)
    template = parse_template(output_path)
    if template and layers:
        raise VabError("--layers puts all objects in one output; remove it, or {object} from -o.")
    if shared.stages and (template or layers):
        raise VabError("--stages shows all objects together; leave out {object} and --layers.")
    is_batch = output.endswith(("/", os.sep)) or output_path.is_dir() or not output_path.suffix
    if is_batch and requested_range is not None:
        raise VabError("--frames is for one clip; set -o to a file or sequence, not a directory.")
    if combined and (is_batch or not template):
        raise VabError("--combined requires one clip, and {object} in -o.")
    combined_target = parse_target(combined, content) if combined else None
    if not is_batch:
        target = parse_target(output_path, content)
        check_frame_number_separated(target)
        if layers:
            check_layers_format(target.format, output)
        batch_options = {
            "More than one input": len(inputs) > 1,
            "--format": batch_format,
            "--scheduler": scheduler,
            "--dry-run": dry_run,
            "--piece-frames": chunk_length,
        }
        for option in filter(batch_options.get, batch_options):
            raise VabError(f"{option} requires a batch; set -o to a directory, not {output}.")
        footage = find_footage(Path(inputs[0]))
        if rate and not footage.images:
            raise VabError(f"--fps is for image sequences; {footage} has its own frame rate.")
        if not template:  # before hints are decoded
            check_output(target, footage.files, requested_range, overwrite)

    parsed_background = parse_background(background) if background is not None else None
    options = RenderOptions(
        shared.build_settings(clean_by_default=True),
        content,
        parsed_background,
        rate,
        layers,
        from_start,
    )
    if is_batch:
        batch = Batch(
            directory=template.root if template else output_path,
            options=options,
            format=batch_format,
            overwrite=overwrite,
            chunk_length=chunk_length,
            is_method_explicit=shared.selects_method,
            template=template,
            hint_option_count=len(shared.hint_order),
        )
        raise typer.Exit(run_batch(batch, list(map(Path, inputs)), jobs, scheduler, dry_run))

    if not shared.hints and os.access(footage.hint_file, os.R_OK):
        print_message(f"{footage.hint_file} is not used; add --hints to use it.")
    with redirect_stdout(sys.stderr):  # where OpenEXR prints its warnings
        render_clip(footage, target, template, options, requested_range, overwrite, combined_target)


def _select_content(shared: SharedOptions, background: str | None) -> Content:
    if background is not None and (shared.matte or shared.stages):
        raise VabError("--background cannot be combined with --matte or --stages.")
    if background is not None and shared.blur_background:
        raise VabError("--background and --blur-background are different outputs; use one of them.")
    if background is not None or shared.blur_background:
        return Content.COMPOSITE
    return Content.STAGES if shared.stages else Content.MATTE if shared.matte else Content.CUTOUT


def main() -> None:
    run_and_exit(app, "vabcut")


if __name__ == "__main__":  # as the editor runs it
    main()
