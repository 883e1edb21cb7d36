"""The options that both commands share, declared once."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any
lazy from importlib.metadata import version

import typer
from typer import Option
from typer.core import TyperCommand

from ffmpeg_bridge.errors import format_error
from ffmpeg_bridge.hint_files import HINT_FORMATS, parse_hint, read_hint_file
from ffmpeg_bridge.models import download_missing_models
from ffmpeg_bridge.progress import print_message
from vabcore import Device, MethodName, Preset, Settings, VabError, Variant

HINT_ORDER_KEY = "vabcut.hint_order"


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"VabCut {version('vabcut')}")
        raise typer.Exit


def _make_parameters_optional(context: typer.Context, is_requested: bool) -> bool:
    """An eager callback cannot do the download itself, as --model may not be parsed yet."""
    if is_requested:
        for parameter in context.command.params:
            parameter.required = False
    return is_requested


def _create_hint_option(kind: str, help_text: str) -> Any:
    return Option(f"--{kind}", metavar=f"[NAME@]FRAME:{HINT_FORMATS[kind]}", help=help_text)


class _HintOrderCommand(TyperCommand):
    """Records the order of the hint options, which is lost when each gets its list of values."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        ctx.meta[HINT_ORDER_KEY] = [each.name for each in parameters if each.name in HINT_FORMATS]
        return super().parse_args(ctx, args)


RepeatedOption = list[str] | None


@dataclass(frozen=True)
class SharedOptions:
    matte: Annotated[bool, Option("--matte", help="Write the matte alone, as grey.")] = False
    preset: Annotated[Preset, Option("--preset", help="Trade speed for quality.")] = Preset.BALANCED
    method: Annotated[
        MethodName | None,
        Option("--method", help=f"The segmentation method [{Settings.method}]."),
    ] = None
    subject: Annotated[
        RepeatedOption,
        Option(
            "--subject",
            metavar="auto|moving|CLASS",
            help="For sam2: what to cut out, such as person or car. May repeat [auto].",
        ),
    ] = None
    variant: Annotated[
        Variant | None,
        Option("--variant", metavar="NAME", help=f"For --method vabcut: {', '.join(Variant)}."),
    ] = None
    model: Annotated[
        str | None,
        Option("--model", metavar="NAME", help="For sam2: SAM 2's hub name or directory."),
    ] = None
    detector: Annotated[
        str | None,
        Option(
            "--detector", metavar="NAME", help="For sam2: the detector's hub name or directory."
        ),
    ] = None
    device: Annotated[Device, Option("--device", help="For sam2: where its networks run.")] = (
        Device.AUTO
    )
    download_models: Annotated[
        bool,
        Option(
            "--download-models",
            callback=_make_parameters_optional,
            is_eager=True,
            help="Download the models of sam2, and exit.",
        ),
    ] = False
    box: Annotated[
        RepeatedOption,
        _create_hint_option(
            "box",
            "The subject is in this box. Hints may repeat, and apply in order; "
            "NAME is the object that one is about.",
        ),
    ] = None
    keep: Annotated[
        RepeatedOption, _create_hint_option("keep", "Add the object at this point.")
    ] = None
    drop: Annotated[
        RepeatedOption, _create_hint_option("drop", "Remove the object at this point.")
    ] = None
    mask: Annotated[
        RepeatedOption,
        _create_hint_option("mask", "A frame's matte: a greyscale image or a cut-out."),
    ] = None
    scribble: Annotated[
        RepeatedOption, _create_hint_option("scribble", "Paint: white keeps, black drops.")
    ] = None
    hints: Annotated[
        RepeatedOption, Option("--hints", metavar="FILE", help="Hints from a JSON file.")
    ] = None
    grow: Annotated[
        float | None, Option("--grow", metavar="PIXELS", help="Grow the matte; below 0, shrink.")
    ] = None
    feather: Annotated[
        float | None, Option("--feather", metavar="PIXELS", help="Soften the edge.")
    ] = None
    harden: Annotated[
        float | None, Option("--harden", metavar="0..1", help="Harden the edge; 1 is a hard cut.")
    ] = None
    invert: Annotated[bool, Option("--invert", help="Keep the background instead.")] = False
    premultiply: Annotated[bool, Option("--premultiply", help="Multiply colour by alpha.")] = False
    clean_colour: Annotated[
        bool | None,
        Option(
            "--clean-colour/--keep-colour",
            help="Remove the background from edge colour and clear transparent pixels, or leave "
            "all colour unchanged. By default vabcut cleans and vabfilter keeps.",
        ),
    ] = None
    despill: Annotated[
        bool, Option("--despill", help="Remove a green or blue screen's cast from the subject.")
    ] = False
    blur_background: Annotated[
        float,
        Option(
            "--blur-background",
            metavar="PIXELS",
            help="Write opaque frames, blurred outside the matte. With --invert, blur the subject.",
        ),
    ] = 0
    stages: Annotated[
        bool, Option("--stages", help="Write images of the method's stages instead.")
    ] = False
    version: Annotated[
        bool,
        Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False
    context: typer.Context = field(kw_only=True)  # Typer supplies it

    @property
    def hint_order(self) -> list[str]:
        """The kind of each hint option, in the command line's order."""
        return list(self.context.meta[HINT_ORDER_KEY])

    @property
    def selects_method(self) -> bool:
        """Whether an option names the method, or belongs to `sam2` alone."""
        return any((self.method, self.subject, self.model, self.detector))

    def is_given(self, name: str) -> bool:
        """Whether the command line has the option `name`."""
        source = self.context.get_parameter_source(name)
        return source is not None and source.name == "COMMANDLINE"

    def build_settings(self, clean_by_default: bool) -> Settings:
        if self.matte and self.stages:
            raise VabError("--matte and --stages are different outputs; use one of them.")
        if self.blur_background and (self.matte or self.stages):
            raise VabError("--blur-background cannot be combined with --matte or --stages.")
        settings = Settings(
            method=self.method or Settings.method,
            preset=self.preset,
            variant=self.variant,
            model=self.model,
            subject=self.subject or Settings.subject,
            detector=self.detector,
            device=self.device,
            grow=self.grow or 0.0,
            feather=self.feather or 0.0,
            harden=self.harden or 0.0,
            invert=self.invert,
            clean_colour=clean_by_default if self.clean_colour is None else self.clean_colour,
            premultiply=self.premultiply,
            despill=self.despill,
            blur_background=self.blur_background,
        )
        # Hints come last, as their images are slow to decode.
        files = [read_hint_file(Path(name)) for name in self.hints or ()]
        hints = [hint for file in files for hint in file.hints]
        adjustments: dict[str, Any] = {
            name: value
            for file in files
            for name, value in file.adjustments.items()
            if getattr(self, name) is None
        }
        values = {kind: iter(getattr(self, kind) or ()) for kind in HINT_FORMATS}
        hints += [parse_hint(kind, next(values[kind])) for kind in self.hint_order]
        return replace(settings, hints=tuple(hints), **adjustments)


def create_command(
    function: Callable[..., None], shared_names: Collection[str] | None = None
) -> typer.Typer:
    """Wrap `function(shared, ...)` as a command with its own options and the shared ones.

    `shared_names` selects among the shared ones; the others keep their defaults.
    """
    own_parameters = list(inspect.signature(function).parameters.values())[1:]
    shared_parameters = {
        name: parameter
        for name, parameter in inspect.signature(SharedOptions).parameters.items()
        if shared_names is None or name in (*shared_names, "context")
    }

    def invoke_function(**values: Any) -> None:
        shared = SharedOptions(**{name: values.pop(name) for name in shared_parameters})
        if shared.download_models:
            download_missing_models(Settings(model=shared.model, detector=shared.detector))
            print_message("The models are ready for use offline. No frames were processed.")
            return
        try:
            function(shared, **values)
        except (EOFError, BrokenPipeError) as error:  # Typer would exit without naming the cause
            raise VabError(format_error(error)) from None

    parameters = [
        p.replace(kind=p.KEYWORD_ONLY) for p in (*own_parameters, *shared_parameters.values())
    ]
    invoke_function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke_function.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    # Importing Rich would delay --help.
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    context_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
    app.command(cls=_HintOrderCommand, help=function.__doc__, context_settings=context_settings)(
        invoke_function
    )
    return app
