"""Renders one clip to one output, or to one for each object."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ffmpeg_bridge.media.footage import Footage
from ffmpeg_bridge.media.formats import Target
from ffmpeg_bridge.media.object_targets import ObjectTemplate
from ffmpeg_bridge.models import download_missing_models
from ffmpeg_bridge.progress import Progress, print_message
from ffmpeg_bridge.readers import open_source
from ffmpeg_bridge.readers.source import Source
from ffmpeg_bridge.render import (
    RenderOptions,
    check_job,
    render_frames,
    select_read_range,
    write_frames,
)
from ffmpeg_bridge.render_objects import (
    Mattes,
    SpoolRenderer,
    check_objects_found,
    select_naming_range,
    spool_mattes,
)
from ffmpeg_bridge.writers.staging import (
    check_distinct_outputs,
    check_not_input,
    check_overwrite_allowed,
    check_writable,
    create_staging_directory,
    find_existing_ancestor,
    get_file_identities,
    publish_files,
    translate_write_errors,
)
from vabcore.prompts import list_object_names
from vabcore.types import Image


def check_output(
    target: Target, input_files: list[Path], requested_range: range | None, overwrite: bool
) -> None:
    """Raise unless `target` can be written. No input is opened."""
    with translate_write_errors(target):
        check_not_input(target, get_file_identities(input_files))
        check_overwrite_allowed(target.list_existing_paths(requested_range), overwrite)
        check_writable(target.path.parent, target.path.name)


def render_clip(
    footage: Footage,
    target: Target,
    template: ObjectTemplate | None,
    options: RenderOptions,
    requested_range: range | None,
    overwrite: bool,
    combined: Target | None = None,
) -> None:
    """With a `template`, `target` stands for one output for each object, and `combined` for all."""
    run = _Run(footage, options, requested_range, overwrite)
    if template:
        with translate_write_errors(target):
            check_writable(template.root, template.parts[0])
        for name in list_object_names(options.settings.hints):
            run.check_target(template.expand(target, name))
    else:
        run.check_target(target)
    check_job(run.source, run.output_range, options, target, _print_note)
    download_missing_models(options.settings)
    with translate_write_errors(target), ExitStack() as stack:
        if template or options.has_layers:
            files_by_target = _stage_from_spool(run, target, template, combined, stack)
        else:
            files_by_target = {target: _stage_directly(run, target, stack)}
        replaced = {each: each.list_existing_paths(requested_range) for each in files_by_target}
        for paths in replaced.values():
            check_overwrite_allowed(paths, overwrite)  # a file may have been created meanwhile
        for each, files in files_by_target.items():
            publish_files(files, each, replaced[each])


@dataclass
class _Run:
    footage: Footage
    options: RenderOptions
    requested_range: range | None
    overwrite: bool

    @cached_property
    def source(self) -> Source:
        return open_source(self.footage, self.options.rate)

    @cached_property
    def output_range(self) -> range:
        return self.source.resolve_output_range(self.requested_range)

    def check_target(self, target: Target) -> None:
        input_files = [*self.footage.files, *self.options.files]
        check_output(target, input_files, self.requested_range, self.overwrite)


def _stage_directly(run: _Run, target: Target, stack: ExitStack) -> list[Path]:
    source, output_range, options = run.source, run.output_range, run.options
    directory = stack.enter_context(create_staging_directory(target, run.requested_range))
    with (
        render_frames(source, output_range, options, target, directory, _print_note) as frames,
        Progress(run.footage.path.name, len(output_range)) as progress,
    ):
        frames = _report_progress(frames, progress)
        return write_frames(frames, output_range, source, options, target, directory)


def _stage_from_spool(
    run: _Run,
    target: Target,
    template: ObjectTemplate | None,
    combined: Target | None,
    stack: ExitStack,
) -> dict[Target, list[Path]]:
    """An object's output is checked and locked on its first frame, to fail as early as possible."""
    source, output_range, options = run.source, run.output_range, run.options
    directories: dict[Target, Path] = {}

    def add_target(new_target: Target) -> None:
        run.check_target(new_target)
        check_distinct_outputs([*directories, new_target])
        staging = create_staging_directory(new_target, run.requested_range)
        directories[new_target] = stack.enter_context(staging)

    def handle_frame(mattes: Mattes) -> None:
        if template:
            for name in list(mattes)[len(directories) :]:
                add_target(template.expand(target, name))
        progress.advance()

    if not template:
        add_target(target)
    first_frame = select_naming_range(source, output_range, options).start
    if first_frame < select_read_range(source, output_range, options).start:
        _print_note(f"Analysis starts at frame {first_frame}, so that objects keep their names.")
    scratch_directory = find_existing_ancestor(template.root if template else target.path.parent)
    with tempfile.TemporaryFile(dir=scratch_directory) as spool:
        with Progress(run.footage.path.name, len(output_range)) as progress:
            names = spool_mattes(
                spool, source, output_range, options, scratch_directory, _print_note, handle_frame
            )
        if combined:
            add_target(combined)
        elif template:
            check_objects_found(names, source)
        renderer, files_by_target = SpoolRenderer(spool, source, output_range, options), {}
        for index, (each, directory) in enumerate(directories.items()):
            with Progress(str(each), len(output_range)) as progress:
                files_by_target[each] = renderer.write_output(
                    [names[index]] if template and each != combined else names,
                    each,
                    directory,
                    progress.advance,
                )
    return files_by_target


def _print_note(message: str) -> None:
    """The Natron node tells notes from errors and from the output of libraries by this prefix."""
    print_message(f"vabcut: note: {message}")


def _report_progress(frames: Iterator[Image], progress: Progress) -> Iterator[Image]:
    for pixels in frames:
        progress.advance()
        yield pixels
