"""Fixtures shared by the command and batch tests."""

import re
import subprocess
from contextlib import suppress

import psutil
import pytest

from ffmpeg_bridge.commands.runner import run_command
from ffmpeg_bridge.commands.vabcut import app
from tests.ffmpeg_bridge.media import TEMPORAL


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class CommandRunner:
    """Runs `vabcut` in this process. `command_line` is a list, or a string to split at spaces."""

    def __init__(self, capfd, method_options):
        self._capfd, self._method_options = capfd, method_options

    def __call__(self, command_line, *extra_arguments, status=0):
        """Assert the exit status `status` and an empty stdout, and return stderr."""
        arguments = command_line.split() if isinstance(command_line, str) else command_line
        arguments = [*self._method_options, *arguments, *extra_arguments]
        actual_status = run_command(app, "vabcut", list(map(str, arguments)))
        stdout, stderr = self._capfd.readouterr()
        assert (actual_status, stdout) == (status, ""), stderr
        return stderr

    def expect_error(self, command_line, *extra_arguments):
        """Assert exit status 1 with a single error line at the end of stderr, and return it."""
        lines = self(command_line, *extra_arguments, status=1).splitlines()
        errors = [line for line in lines if re.match("vabcut: (?!note: )", line)]
        assert errors == lines[-1:], lines
        return errors[0]


@pytest.fixture
def vabcut(capfd):
    """`vabcut --method temporal`, unless the command line names another method."""
    return CommandRunner(capfd, TEMPORAL)


@pytest.fixture
def default_vabcut(capfd):
    """`vabcut` with its default method."""
    return CommandRunner(capfd, ())


@pytest.fixture
def start_process():
    """Start processes that are killed, with their descendants, when the test ends."""
    processes = []

    def start_process(*command, **options):
        processes.append(subprocess.Popen(list(map(str, command)), **options))
        return processes[-1]

    yield start_process
    for process in processes:
        if process.poll() is None:
            for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        with suppress(BrokenPipeError), process:
            pass
