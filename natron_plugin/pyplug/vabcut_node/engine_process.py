"""Locate and run `vabcut`. This module does not import Natron, so the installer also uses it."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from collections.abc import Generator, Iterable
from pathlib import Path

from . import NodeError

ENGINE_CONFIG_NAME = "engine.json"
ENGINE_CONFIG_VERSION = 1
ENGINE_VARIABLE = "VABCUT_ENGINE"
PLUGIN_DIRECTORY = Path(__file__).parent.parent
TERMINATE_TIMEOUT_SECONDS = 2
REINSTALL_ADVICE = "Run `vabcut-natron install`."
# Natron sets these for its own interpreter and colour management.
HOST_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONNOUSERSITE", "__PYVENV_LAUNCHER__", "OCIO")

# The engine shares standard error with its libraries, so only these patterns are its own output.
PROGRESS_PATTERN = re.compile(r"^plate\S*: (\d+)/\d+ frames", re.MULTILINE)
NOTE_PREFIX = "vabcut: note: "
NOTE_PREFIXES = (NOTE_PREFIX, "Nothing moves in ")  # release 0.1.0's only note had no prefix
OBJECT_LIMIT_TEXT = "the limit for {object}"
ERROR_PATTERN = re.compile(
    r"^(?:vabcut(?!: note:)|[\w.]+(?:Error|Exception)|Fatal Python error): .+", re.M
)


def find_engine(plugin_directory: Path = PLUGIN_DIRECTORY) -> str:
    """Search VABCUT_ENGINE, then engine.json, then the PATH."""
    configured = os.environ.get(ENGINE_VARIABLE)
    advice = f"Correct {ENGINE_VARIABLE}." if configured else REINSTALL_ADVICE
    config_path = plugin_directory / ENGINE_CONFIG_NAME
    if not configured and config_path.exists():
        try:
            configured = str(json.loads(config_path.read_bytes())["engine"])
        except (OSError, ValueError, KeyError, TypeError):
            raise NodeError(f"{config_path} is damaged. {REINSTALL_ADVICE}") from None
    command = configured or "vabcut"
    # Before Python 3.12, `which` does not apply PATHEXT to a path that includes a directory.
    engine = shutil.which(command) or shutil.which(f"{command}.exe")
    if engine is None:
        raise NodeError(f"The engine {command} cannot be found. {advice}")
    return str(Path(engine).absolute())


def build_engine_environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in HOST_VARIABLES}
    return {**inherited, "PYTHONIOENCODING": "utf-8"}


def run_engine(
    command: list[str], directory: Path, failure_log_path: Path
) -> Generator[int, None, list[str]]:
    """Yield the count of completed frames without blocking, and return the engine's notes.

    Closing the generator terminates the engine. If the engine fails without a recognised message,
    its output is saved to `failure_log_path`.
    """
    log_path = directory / "engine.log"
    with log_path.open("wb") as log_file:
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=build_engine_environment(),
            stdin=subprocess.DEVNULL,
            stdout=log_file,
            stderr=log_file,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    try:
        while process.poll() is None:
            yield int([0, *PROGRESS_PATTERN.findall(log_path.read_text("utf-8", "replace"))][-1])
    finally:
        _terminate_process(process)
    output = log_path.read_text("utf-8", "replace")
    if not process.returncode:
        return filter_notes(output.splitlines())
    message = find_error_message(output, process.returncode)
    if message is None:
        failure_log_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(log_path, failure_log_path)
        exit_cause = describe_exit_status(process.returncode)
        message = f"The engine {exit_cause}. Its output is in {failure_log_path}."
    raise NodeError(message)


def filter_notes(lines: Iterable[str]) -> list[str]:
    return [line for line in lines if line.startswith(NOTE_PREFIXES)]


def find_error_message(output: str, exit_status: int) -> str | None:
    """Return the last uncaught exception or engine message. Both exit with status 1."""
    messages = ERROR_PATTERN.findall(output)
    return str(messages[-1]) if messages and exit_status == 1 else None


def describe_exit_status(exit_status: int) -> str:
    if exit_status < 0:
        return f"was killed by signal {-exit_status}"
    return f"exited with status {exit_status}"


def _terminate_process(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(TERMINATE_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
