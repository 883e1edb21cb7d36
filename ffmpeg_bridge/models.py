"""Prepares the models of `sam2`, so that a run that lacks them fails before it writes anything."""

import os
from dataclasses import replace
from pathlib import Path

import vabcore
from ffmpeg_bridge.progress import configure_progress_bars
from vabcore import MethodName, Settings


def needs_models(settings: Settings) -> bool:
    return settings.method is MethodName.SAM2


def download_missing_models(settings: Settings) -> None:
    """Call this before starting a progress bar, since a download shows its own."""
    if needs_models(settings):
        configure_progress_bars()
        vabcore.download_models(settings)


def load_models(settings: Settings) -> None:
    """Download and load the models in this process, which validates `subject` and `device`."""
    download_missing_models(settings)
    vabcore.mattes([], settings)


def resolve_model_directories(settings: Settings) -> Settings:
    """Make local models' paths absolute, for workers with another working or home directory."""
    return replace(
        settings, model=_resolve_name(settings.model), detector=_resolve_name(settings.detector)
    )


def _resolve_name(name: str | None) -> str | None:
    # Unlike `Path.expanduser`, this does not raise for an unknown user name.
    path = Path(os.path.expanduser(name or ""))  # noqa: PTH111
    return str(path.absolute()) if name and path.is_dir() else name
