"""The PyPlug, freshly imported against the host double, with a fake engine."""

import importlib
import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from tests.natron_plugin.gui_double import GuiApp
from tests.natron_plugin.host_double import App, create_engine_module

PYPLUG = Path(__file__).parents[2] / "natron_plugin/pyplug"
FRAMES = range(1001, 1009)
# Copies the plates as mattes.
# The control files hold, kill, fail, skip, note, objects and download alter it.
# Like the real engine's libraries, it also prints lines that the node must ignore.
ENGINE = """\
import json, os, pathlib, shutil, sys, time
control, work = pathlib.Path(sys.argv[0]).parent, pathlib.Path()
if sys.argv[1:] == ["--download-models"]:
    (control / "download.pid").write_text(str(os.getpid()))
    print("model.safetensors:  12%|#2   | 19M/156M", end="\\r", file=sys.stderr, flush=True)
    while (control / "download").exists():
        time.sleep(0.01)
    sys.exit()
call = {"arguments": sys.argv[1:], "environment": dict(os.environ), "pid": os.getpid()}
call["plate"] = [path.read_bytes().decode("latin-1") for path in sorted(work.glob("plate/*"))]
call |= {"files": [path.name for path in work.iterdir()], **json.load(open("hints.json"))}
(control / "call.json").write_text(json.dumps(call))
print("objc[123]: Class AVFFrameReceiver is implemented in both a and b.", file=sys.stderr)
print("plate: 3/8 frames, 9.0 fps", file=sys.stderr, flush=True)
print("[png @ 0x1] decoded 7/8 frames", file=sys.stderr, flush=True)
while (control / "hold").exists():
    time.sleep(0.01)
if (control / "kill").exists():
    os.kill(os.getpid(), 9)
if (control / "fail").exists():
    sys.exit((control / "fail").read_text(encoding="utf-8"))
os.mkdir("mattes")
for plate in sorted(work.glob("plate/*"))[(control / "skip").exists() :]:
    shutil.copy(plate, f"mattes/matte{plate.suffixes[0]}.png")
names = [n for path in control.glob("objects") for n in path.read_text("utf-8").splitlines()]
for name in names if "--combined" in sys.argv else []:
    os.makedirs(f"objects/{name}")
    for matte in work.glob("mattes/*"):
        (work / "objects" / name / matte.name).write_text(name, "utf-8")
if (control / "note").exists():
    print((control / "note").read_text(), file=sys.stderr)
"""


class MockNatron:
    def __init__(self, directory, monkeypatch, headless):
        self.directory, self.apps, self._slots = directory, [], []
        engine = directory / "engine"
        engine.write_text(f"#!{sys.executable} -S\n{ENGINE}")
        engine.chmod(0o755)
        monkeypatch.setenv("VABCUT_ENGINE", str(engine))
        monkeypatch.setenv("HOME", str(directory / "home"))

        timer = SimpleNamespace(timeout=SimpleNamespace(connect=self._slots.append), start=int)
        monkeypatch.setitem(sys.modules, "NatronEngine", create_engine_module(self.apps, headless))
        monkeypatch.setitem(sys.modules, "qtpy.QtCore", SimpleNamespace(QTimer=lambda: timer))
        monkeypatch.setitem(sys.modules, "qtpy.QtWidgets", SimpleNamespace(QAction=object))
        monkeypatch.syspath_prepend(PYPLUG)
        for name in [name for name in sys.modules if name.startswith(("VabCutM", "vabcut_node"))]:
            del sys.modules[name]
        self.pyplug = importlib.import_module("VabCutMatte")
        sys.modules["vabcut_node.check_throttle"].IDLE_TO_BUSY_RATIO = 0
        self.pyplug.node_events._status_throttle = self.pyplug.node_events.Throttle(0)
        monkeypatch.setattr(sys.modules["__main__"], "VabCutMatte", self.pyplug, raising=False)
        self.gui_app, self._monkeypatch = GuiApp(), monkeypatch
        self.app = self.create_project()

    def create_project(self):
        variable = f"app{len(self.apps) + 1}"
        self._monkeypatch.setattr(sys.modules["__main__"], variable, self.gui_app, raising=False)
        self.apps.append(App(len(self.apps), self.pyplug))
        return self.apps[-1]

    def load_project(self, path):
        self.app = self.create_project()
        self.app.loadProject(str(path))
        return self.app

    def create_reader(self, name="plate", suffix="png", header=b""):
        (self.directory / name).mkdir(exist_ok=True)
        for frame in FRAMES:
            content = header + f"{name} {frame}".encode()
            (self.directory / name / f"f.{frame}.{suffix}").write_bytes(content)
        return self.app.createReader(str(self.directory / name / f"f.####.{suffix}"))

    def create_matte_node(self, source=None, method="temporal"):
        """A `method` of None keeps the default."""
        node = self.app.createNode("vabcut.VabCutMatte")
        node.connectInput(0, source or self.create_reader())
        if method:
            set_params(node, method=method)
        press_button(node, "check")
        return node

    def tick(self):
        for slot in self._slots:
            slot()

    def tick_until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            self.tick()
            time.sleep(0.005)

    def analyse(self, node):
        """Return the node's message, which is empty on success."""
        press_button(node, "analyse")
        self.tick_until(lambda: not self.pyplug.node_events.jobs)
        return get_value(node, "message")

    def read_engine_call(self):
        return json.loads((self.directory / "call.json").read_text())

    def list_matte_directories(self):
        """Return the matte directories of every store."""
        return sorted({*self.directory.glob("**/vabcut_mattes/*")} - {*self.list_cached_plates()})

    def list_cached_plates(self):
        return sorted(self.directory.glob("**/vabcut_mattes/*.plate"))

    def get_matte_directory(self, node):
        project = self.app.getProjectParam("projectPath").get()
        return (Path(project) / get_value(node, "mattes")).parent


def press_button(node, button):
    node.getParam(button).trigger()


def get_value(node, name):
    return node.getParam(name).get()


def set_params(node, **values):
    for name, new in values.items():
        node.getParam(name).set(*new if isinstance(new, tuple) else [new])


def check_status(node):
    press_button(node, "check")
    return get_value(node, "status")
