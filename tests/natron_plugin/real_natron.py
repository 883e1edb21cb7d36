"""Run scripts in the Natron on the PATH, with the node installed by `vabcut-natron install`."""

import json
import os
import shutil
import subprocess
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

from tests.natron_plugin.plates import (
    FRAMES,
    SCRIPTS_DIRECTORY,
    compute_command_mattes,
    read_sequence,
)

SAMPLES = Path(__file__).parents[2] / "samples"
SCRIPTS = Path(__file__).parent / "scripts"
TIMEOUT_SECONDS = 300
TOLERANCE_8_BIT = 1 / 255
needs_renderer = pytest.mark.skipif(
    not shutil.which("NatronRenderer"), reason="NatronRenderer is not on the PATH"
)
needs_gui = pytest.mark.skipif(
    not (shutil.which("Natron") and shutil.which("xvfb-run")),
    reason="Natron and xvfb-run are not both on the PATH",
)


class RealNatron:
    def __init__(self, directory):
        self.directory, home = directory, directory / "home"
        home.mkdir()
        excluded = ("XDG_", "NATRON_", "VABCUT_", "OCIO")
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith(excluded)
        }
        self.env |= {
            "HOME": str(home),
            "HF_HUB_CACHE": constants.HF_HUB_CACHE,  # the models stay in the real home directory
            "USERPROFILE": str(home),
            "VABCUT_TEST_DIRECTORY": str(directory),
        }
        self.log = ""
        self.run_command(SCRIPTS_DIRECTORY / "vabcut-natron", "install")

    def run_command(self, *command, allow_traceback=False):
        process = subprocess.run(
            command,
            env=self.env,
            cwd=self.directory / "home",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
        self.log = "\n".join(line for line in process.stdout.splitlines() if "OpenFX: " not in line)
        # Natron's cache thread can abort the process during shutdown, with or without the node.
        assert process.returncode == 0 or "QThread: Destroyed while" in self.log, self.log
        assert allow_traceback or "Traceback" not in self.log, self.log

    def run_headless(self, body):
        """Run `body` with the prelude imported, and return its `results` dictionary."""
        return self._run_script(body, "NatronRenderer", "-t")

    def run_gui(self, body):
        screen = "-screen 0 1600x1000x24"
        preferences = self.directory / "home/.config/INRIA/Natron.conf"
        preferences.parent.mkdir(parents=True, exist_ok=True)
        preferences.write_text("[General]\ncheckForUpdates=false\n")  # avoids a modal dialog
        return self._run_script(
            body, "xvfb-run", "-a", "-s", screen, "timeout", "-k5", "200", "Natron"
        )

    def wrap_engine(self, prologue):
        """Run the shell commands `prologue` before each start of the real engine."""
        wrapper = self.directory / "engine"
        wrapper.write_text(f'#!/bin/sh\n{prologue}\nexec "{SCRIPTS_DIRECTORY / "vabcut"}" "$@"\n')
        wrapper.chmod(0o755)
        self.env["VABCUT_ENGINE"] = str(wrapper)

    def read_rendered(self, name, frames=FRAMES):
        return read_sequence(self.directory / name / "f.####.exr", frames)

    def compute_expected_mattes(self, *options):
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        return compute_command_mattes(self.directory / "plate/f.####.png", directory, *options)

    def assert_alpha(self, name, mattes, frames=FRAMES):
        assert np.abs(self.read_rendered(name, frames)[..., 3] - mattes).max() <= TOLERANCE_8_BIT

    def _run_script(self, body, *command):
        script, report = self.directory / "script.py", self.directory / "results.json"
        report.unlink(missing_ok=True)
        script.write_text(
            f"import sys\nsys.path.append({str(SCRIPTS)!r})\nfrom prelude import *\n"
            f"def script():\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
            "run_script(script)\n",
            encoding="utf-8",
        )
        self.run_command(*command, script)
        assert report.exists(), self.log
        results = json.loads(report.read_text())
        assert "failure" not in results, f"{results['failure']}\n{self.log}"
        return results
