"""Runs a command: errors are printed as one line, and signals trigger cleanup."""

import glob
import os
import sys
from contextlib import suppress
from typing import NoReturn

import typer

from ffmpeg_bridge.errors import format_error, install_signal_handlers
from ffmpeg_bridge.progress import print_message
from ffmpeg_bridge.system import tune_process
from vabcore import VabError


def run_command(app: typer.Typer, name: str, arguments: list[str]) -> int:
    """Run a command and return its exit status."""
    try:
        app(arguments, prog_name=name)
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    except (VabError, OSError, MemoryError) as error:
        print_message(f"{name}: {format_error(error)}")
        return 1
    return 0


def expand_wildcards(arguments: list[str]) -> list[str]:
    """Expand `*` and `?`, which Windows shells leave to the program and file names cannot contain.

    Typer's own expansion also rewrites valid names, such as `take[1].mp4` and `%TEMP%.mp4`.
    """
    expanded = []
    for argument in arguments:
        has_wildcard = "*" in argument or "?" in argument
        matches = glob.glob(argument.replace("[", "[[]")) if has_wildcard else []  # noqa: PTH207
        expanded += sorted(matches) or [argument]
    return expanded


def run_and_exit(app: typer.Typer, name: str) -> NoReturn:
    # A stream is None if the command was started with it closed, or with no Windows console.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: PTH123, SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115
    install_signal_handlers()
    tune_process()
    arguments = expand_wildcards(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:]
    status = run_command(app, name, arguments)
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    # Interpreter shutdown is slow, and would wait for a thread blocked on an idle pipe.
    os._exit(status)
