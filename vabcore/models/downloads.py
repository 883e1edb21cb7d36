"""Finds a model's files: in a directory, in the hub's cache, or on the Hugging Face hub."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

from vabcore.errors import VabError
from vabcore.settings import Settings

DEFAULT_MODEL = "facebook/sam2.1-hiera-tiny"
DEFAULT_DETECTOR = "facebook/detr-resnet-50"
PINNED_REVISIONS = {
    DEFAULT_MODEL: "de431c4043854a71d8101e17995dfe596bf101a5",
    "facebook/sam2.1-hiera-small": "ee5bba1d82bb8749febdf90f45e84b687142ba03",
    DEFAULT_DETECTOR: "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
}
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
MODEL_FILES = (CONFIG_FILE, WEIGHTS_FILE)  # nothing else is fetched or read
HUB_TIMEOUT = 10  # seconds, for the first response


def download_models(settings: Settings | None = None) -> None:
    """Put the models that `sam2` needs for `settings` in the cache, without loading them."""
    for name in _list_model_names(settings or Settings()):
        find_model_directory(name)


def needs_download(settings: Settings) -> bool:
    return not all(
        _expand_user(name).is_dir() or _find_cached_snapshot(name)
        for name in _list_model_names(settings)
    )


def _list_model_names(settings: Settings) -> list[str]:
    return [settings.model or DEFAULT_MODEL, settings.detector or DEFAULT_DETECTOR]


def _expand_user(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 - Path's raises for an unknown user


def find_model_directory(name: str) -> Path:
    """`name` is a directory, or a name on the hub, which is downloaded unless it is cached."""
    directory = _expand_user(name)
    try:
        if not directory.is_dir():
            return _find_cached_snapshot(name) or _download_snapshot(name)
    except OSError as error:
        raise VabError(
            f"Cannot store the model {name} in {constants.HF_HUB_CACHE} "
            f"({error.strerror or summarise_error(error)}). Set HF_HOME to a writable directory."
        ) from error
    for file_name in MODEL_FILES:
        if not (directory / file_name).is_file():
            raise VabError(f"The model directory {directory} has no {file_name}.")
    return directory


def summarise_error(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _find_cached_snapshot(name: str) -> Path | None:
    """Reads the cache's documented layout, since the hub client takes 0.3 s to import."""
    repository = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    reference = repository / "refs" / "main"
    revision = PINNED_REVISIONS.get(name) or (reference.is_file() and reference.read_text())
    if not revision:
        return None
    snapshot = repository / "snapshots" / revision
    return snapshot if all((snapshot / each).is_file() for each in MODEL_FILES) else None


def _download_snapshot(name: str) -> Path:
    """The hub client locks each file against other processes, and renames it when complete."""
    constants.HF_HUB_DISABLE_TELEMETRY = True  # the client and its Xet transport send it by default
    revision = PINNED_REVISIONS.get(name)
    try:
        with _suppress_hub_warnings():
            # Unlike a download, this request is not retried, so it fails at once with no network.
            url = hf_hub_url(name, WEIGHTS_FILE, revision=revision)
            get_hf_file_metadata(url, timeout=HUB_TIMEOUT)
            paths = [hf_hub_download(name, each, revision=revision) for each in MODEL_FILES]
    except Exception as error:  # the client and its transports each raise their own types
        if isinstance(error, OSError) and error.errno:  # from the file system
            raise
        raise VabError(
            f"The model {name} is not a directory, is not cached, and could not be downloaded "
            f"({summarise_error(error)}). Check the name and run vabcut --download-models with a "
            "network connection, or use --method temporal, which needs no model."
        ) from error
    return Path(paths[0]).parent


@contextmanager
def _suppress_hub_warnings() -> Iterator[None]:
    """The client logs each retry, and advice about access tokens."""
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
