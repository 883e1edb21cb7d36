"""Sets up a private environment in .venv, then cuts out the sample or runs the tests.

python3 tasks.py sample
python3 tasks.py test [PYTEST OPTIONS]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
COMMANDS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def run(command: str, *arguments: str) -> None:
    path = os.pathsep.join([str(COMMANDS), os.environ.get("PATH", "")])
    line = [str(COMMANDS / command), *arguments]
    if status := subprocess.run(line, cwd=ROOT, env=os.environ | {"PATH": path}).returncode:
        sys.exit(status)


def install(requirement: str) -> None:
    if not COMMANDS.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    print("Installing into .venv; the first time takes a minute or two.", file=sys.stderr)
    run("python", "-m", "pip", "install", "--quiet", "--editable", requirement)


def main() -> None:
    if sys.version_info < (3, 15):  # noqa: UP036 - or .venv would be made with the wrong Python
        sys.exit(f"VabCut needs Python 3.15 or later, and this is {sys.version.split()[0]}.")
    task, *options = sys.argv[1:] or [""]
    if task == "sample":
        install(".")
        (ROOT / "out").mkdir(exist_ok=True)
        # The default method would download its models.
        options = ["-o", "out/sample.mov", "--method", "temporal", "--overwrite"]
        run("vabcut", "samples/sample.mp4", *options)
    elif task == "test":
        install(".[test]")
        run("python", "-m", "pytest", "--numprocesses=2", "--dist=worksteal", *options)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
