"""`vabcut-natron`: copy the node to Natron's plug-in directory, with the path of its engine."""

import json
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from natron_plugin.pyplug.vabcut_node import NodeError
from natron_plugin.pyplug.vabcut_node.engine_process import (
    ENGINE_CONFIG_NAME,
    ENGINE_CONFIG_VERSION,
    REINSTALL_ADVICE,
    build_engine_environment,
    describe_exit_status,
    find_engine,
    find_error_message,
)

PYPLUG_DIRECTORY = Path(__file__).parent / "pyplug"
ENTRY_MODULE, PACKAGE, DIRECTORY_NAME = "VabCutMatte.py", "vabcut_node", "VabCut"
STAGING_NAME = ".staging"
# File managers create these, and an interrupted installation can leave STAGING_NAME.
IGNORED_NAMES = {".DS_Store", "desktop.ini", "Thumbs.db", STAGING_NAME}
ENGINE_TIMEOUT_SECONDS = 60

app = typer.Typer(
    help="Install the VabCut Matte node into Natron.", add_completion=False, no_args_is_help=True
)
PluginDirectory = Annotated[
    Path | None,
    typer.Option(
        "--folder",
        help="A directory that Natron searches for PyPlugs.",
        show_default=".Natron in your home directory",
    ),
]


@app.command()
def install(plugin_directory: PluginDirectory = None) -> None:
    """Install or upgrade the node."""
    target, engine = _get_target(plugin_directory), _find_sibling_engine()
    if not _is_installed(target) and {path.name for path in target.glob("*")} - IGNORED_NAMES:
        raise NodeError(f"{target} holds something else; move it away first.")
    # Staging keeps the previous node intact if the disk is full. On Windows, files moved out of a
    # `tempfile` directory would keep its owner-only permissions, and break a shared installation.
    staging = target / STAGING_NAME
    shutil.rmtree(staging, ignore_errors=True)
    try:
        config = json.dumps({"version": ENGINE_CONFIG_VERSION, "engine": engine}).encode()
        for name, content in {**_read_pyplug_files(), Path(ENGINE_CONFIG_NAME): config}.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_bytes(content)
        _remove_node(target)
        for path in list(staging.iterdir()):
            path.rename(target / path.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    print(f"Installed in {target}. Restart Natron, and find VabCut Matte in the Keyer menu.")


@app.command()
def uninstall(plugin_directory: PluginDirectory = None) -> None:
    """Remove the node. Projects and their mattes are kept."""
    target = _get_target(plugin_directory)
    if not _is_installed(target):
        print(f"The node is not installed in {target}.")
        return
    _remove_node(target)
    with suppress(OSError):  # the directory contains the user's files
        target.rmdir()
    print(f"Removed the node from {target}.")


@app.command()
def check(plugin_directory: PluginDirectory = None) -> None:
    """Verify the installed files, and that the node can run its engine."""
    target = _get_target(plugin_directory)
    if not _is_installed(target):
        raise NodeError(f"The node is not installed in {target}. {REINSTALL_ADVICE}")
    for name, content in _read_pyplug_files().items():
        if not (target / name).is_file() or (target / name).read_bytes() != content:
            raise NodeError(
                f"{target / name} is missing, or is from another release. {REINSTALL_ADVICE}"
            )
    if not (target / ENGINE_CONFIG_NAME).exists():
        raise NodeError(f"{target / ENGINE_CONFIG_NAME} is missing. {REINSTALL_ADVICE}")
    engine = find_engine(target)
    _check_engine(engine)
    print(f"The node is in {target}, and its engine, {engine}, runs.")


def _get_target(plugin_directory: Path | None) -> Path:
    """Natron's per-user directory has the same name on Linux, macOS and Windows."""
    return (plugin_directory or Path.home() / ".Natron").expanduser().absolute() / DIRECTORY_NAME


def _is_installed(target: Path) -> bool:
    return (target / ENTRY_MODULE).exists() or (target / PACKAGE).exists()


def _read_pyplug_files() -> dict[Path, bytes]:
    return {
        path.relative_to(PYPLUG_DIRECTORY): path.read_bytes()
        for path in PYPLUG_DIRECTORY.rglob("*.py")
    }


def _find_sibling_engine() -> str:
    """Return the `vabcut` installed with this command, ignoring the PATH."""
    for directory in (Path(sys.argv[0]).resolve().parent, sysconfig.get_path("scripts")):
        if engine := shutil.which("vabcut", path=directory):
            return str(Path(engine).absolute())
    raise NodeError("There is no vabcut command beside this one; install the package again.")


def _remove_node(target: Path) -> None:
    bytecode_directory = target / "__pycache__"
    for path in (
        target / ENTRY_MODULE,
        target / ENGINE_CONFIG_NAME,
        *bytecode_directory.glob("VabCutMatte.*"),
    ):
        path.unlink(missing_ok=True)
    if (target / PACKAGE).exists():
        shutil.rmtree(target / PACKAGE)
    with suppress(OSError):
        bytecode_directory.rmdir()


def _check_engine(engine: str) -> None:
    try:
        result = subprocess.run(
            [engine, "--help"],
            env=build_engine_environment(),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=ENGINE_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NodeError(
            f"The engine {engine} does not start: {error}. {REINSTALL_ADVICE}"
        ) from None
    if result.returncode:
        message = find_error_message(result.stderr, result.returncode)
        cause = f"fails: {message}" if message else describe_exit_status(result.returncode)
        raise NodeError(f"The engine {engine} {cause}. {REINSTALL_ADVICE}")


def main() -> None:
    try:
        app(prog_name="vabcut-natron")
    except (NodeError, OSError) as error:
        sys.exit(f"vabcut-natron: {error}")
