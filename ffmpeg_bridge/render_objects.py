"""Renders outputs that depend on the objects' names: one for each object, or EXR layers.

An object may first appear on the last frame, so there are two passes. The first runs the engine
and spools the mattes. The second decodes the source again for each output, and encodes it.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

import vabcore
from ffmpeg_bridge import matte_spool
from ffmpeg_bridge.media.formats import Codec, Content, OutputFormat, Target
from ffmpeg_bridge.pipeline import Pipeline
from ffmpeg_bridge.readers.source import Source
from ffmpeg_bridge.render import (
    RenderOptions,
    create_postprocessor,
    describe_clip,
    run_engine,
    select_colour_spaces,
    select_engine_settings,
    select_read_range,
    write_frames,
)
from vabcore import Clip, QualityFlag, VabError
from vabcore.concurrency import limit_library_threads, map_in_order
from vabcore.matting.objects import finish_object_matte, render_object_cutout
from vabcore.prompts import list_object_names
from vabcore.types import Alpha, Image
lazy from ffmpeg_bridge.writers.exr import write_exr

MAX_OBJECT_COUNT = 64
# Natron or Nuke would merge a layer with one of these names into the image's own channels.
RESERVED_LAYER_NAMES = frozenset({"alpha", "color", "rgb", "rgba"})

type Mattes = dict[str, Alpha]


def check_layers_format(output_format: OutputFormat, label: str) -> None:
    if output_format.codec is not Codec.EXR:
        raise VabError(
            f"{label} cannot hold --layers; use .exr, or put {{object}} in -o for one output "
            "for each object."
        )


def check_object_names(names: Collection[str], options: RenderOptions) -> None:
    if len(names) > MAX_OBJECT_COUNT:
        raise VabError(
            f"The clip has more than {MAX_OBJECT_COUNT} objects, the limit for {{object}} and "
            "--layers; select fewer with --subject or --box."
        )
    for name in names if options.has_layers else ():
        if name.casefold() in RESERVED_LAYER_NAMES:
            raise VabError(
                f"Compositors reserve the layer name {name}; rename the object for --layers."
            )


def select_naming_range(source: Source, output_range: range, options: RenderOptions) -> range:
    """The frames to read so that objects get the names that they have in the whole clip."""
    return select_read_range(source, output_range, replace(options, is_from_start=True))


def spool_mattes(
    spool: IO[bytes],
    source: Source,
    output_range: range,
    options: RenderOptions,
    directory: Path,
    notify: Callable[[str], None],
    on_frame: Callable[[Mattes], None],
    flag_frame: Callable[[int, QualityFlag], None] = Clip.flag_frame,
) -> list[str]:
    """Run the first pass, and return the objects' names. The mattes are not inverted."""
    settings = replace(options.settings, invert=False)
    names = list_object_names(settings.hints)
    check_object_names(names, options)
    read_range = select_naming_range(source, output_range, options)
    clip = Clip(notify=notify, flag_frame=flag_frame)
    generate_mattes = vabcore.generate_object_mattes
    with run_engine(
        generate_mattes, source, read_range, output_range, settings, clip, directory
    ) as frames:
        for mattes in frames:
            names = list(mattes)
            check_object_names(names, options)
            on_frame(mattes)
            matte_spool.append_frame(spool, mattes)
    return names


def check_objects_found(names: Collection[str], source: Source) -> None:
    if not names:
        raise VabError(
            f"No object was found in {source.footage}, so there is no output for {{object}}; "
            "select one with --box, --keep or --mask."
        )


def sum_mattes(mattes: Mattes, pixels: Image) -> Alpha:
    return sum(mattes.values(), np.zeros(pixels.shape[:2], pixels.dtype))


@dataclass(frozen=True)
class SpoolRenderer:
    """The second pass."""

    spool: IO[bytes]
    source: Source
    output_range: range
    options: RenderOptions

    def write_output(
        self, names: list[str], target: Target, directory: Path, on_frame: Callable[[], None]
    ) -> list[Path]:
        """Write the objects `names` together into `directory`, and return the files."""
        source, options, output_range = self.source, self.options, self.output_range
        _, colour = select_colour_spaces(source, options.content, target)

        def write_layers(item: tuple[tuple[Image, Mattes], int]) -> Path:
            (pixels, layers), number = item
            path = directory / target.get_file_name(number)
            write_exr(path, pixels, colour, source, number, layers)
            return path

        with self._render_frames(names, target, on_frame) as results:
            if options.has_layers:
                return list(map_in_order(write_layers, zip(results, output_range, strict=True)))
            frames = (pixels for pixels, _ in results)
            return write_frames(frames, output_range, source, options, target, directory)

    @contextmanager
    def _render_frames(
        self, names: list[str], target: Target, on_frame: Callable[[], None]
    ) -> Iterator[Iterator[tuple[Image, Mattes]]]:
        """Yield each frame as `target` stores it, and its layers."""
        source, options = self.source, self.options
        settings, clip = select_engine_settings(options), describe_clip(source, options, target)

        def render_frame(item: tuple[Image, Mattes]) -> tuple[Image, Mattes]:
            pixels, mattes = item
            layers = {
                name: finish_object_matte(mattes.get(name), pixels, settings)
                for name in (names if options.has_layers else ())
            }
            matte = sum_mattes(mattes, pixels)
            if options.content is Content.MATTE:
                return finish_object_matte(matte, pixels, settings), layers
            return render_object_cutout(matte, pixels, settings, clip), layers

        def postprocess_frames(
            results: Iterator[tuple[Image, Mattes]],
        ) -> Iterator[tuple[Image, Mattes]]:
            for pixels, layers in results:
                on_frame()
                yield postprocess(pixels), layers

        with limit_library_threads(), Pipeline() as pipeline:
            postprocess = create_postprocessor(source, self.output_range, options, target, pipeline)
            frames = pipeline.prefetch(source.read_frames(self.output_range))
            mattes = matte_spool.read_frames(self.spool, names, (source.width, source.height))
            yield postprocess_frames(map_in_order(render_frame, zip(frames, mattes, strict=True)))
