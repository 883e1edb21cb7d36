"""Helpers for test scripts inside Natron. `run_script` runs one and saves its `results`."""

import json
import os
import re
import sys
import time
import traceback
from pathlib import Path

ROOT = Path(os.environ["VABCUT_TEST_DIRECTORY"])
app = sys.modules["__main__"].app1
results = {}


def create_matte_node(source, group=None, method="temporal"):
    """A `method` of None keeps the default."""
    node = app.createNode("vabcut.VabCutMatte", 1, group or app)
    node.connectInput(0, source)
    if method:
        set_params(node, method=method)
    return node


def create_reader(pattern="plate/f.####.png"):
    return app.createReader(str(ROOT / pattern))


def set_params(node, **values):
    for name, value in values.items():
        node.getParam(name).set(*value if isinstance(value, tuple) else [value])


def press_button(node, button):
    node.getParam(button).trigger()


def check_status(node):
    press_button(node, "check")
    return node.getParam("status").get()


def analyse(node):
    press_button(node, "analyse")
    assert not node.getParam("message").get(), node.getParam("message").get()


def create_default_writer(node, pattern):
    write = app.createWriter(str(ROOT / pattern))
    write.connectInput(0, node)
    set_params(write, formatType="input", outputComponents="RGBA")
    return write


def create_writer(node, name):
    """Create a Write that stores the node's pixel values without conversion."""
    write = create_default_writer(node, f"{name}/f.####.exr")
    set_params(write, bitDepth="32f", inputPremult="premult")
    return write


def render(node, name, first=1001, last=1008):
    getattr(app, "renderBlocking", app.render)(create_writer(node, name), first, last)


def wait_until(condition, timeout=60):
    """A GUI script is a generator: each `yield` returns control to Natron's event loop."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"timed out after {timeout} s"
        yield


def wait_seconds(seconds):
    end = time.monotonic() + seconds
    yield from wait_until(lambda: time.monotonic() > end)


def get_value(node, name):
    return node.getParam(name).get()


def wait_for_status(node, prefix):
    yield from wait_until(lambda: get_value(node, "status").startswith(prefix))


def wait_for_progress(node, stage):
    """Wait until `stage` has completed at least one frame."""
    yield from wait_until(lambda: re.match(f"{stage}: [1-9]", get_value(node, "status")))


def analyse_and_wait(node):
    before = node.getParam("mattes").get()
    press_button(node, "analyse")
    yield from wait_until(
        lambda: node.getParam("mattes").get() != before or get_value(node, "message")
    )
    assert get_value(node, "status").startswith("Ready"), (
        get_value(node, "status"),
        get_value(node, "message"),
    )


def save_screenshot(name):
    from qtpy.QtWidgets import QApplication

    QApplication.primaryScreen().grabWindow(0).save(str(ROOT / name))


def trigger_menu_item(menu_item):
    """Trigger from Qt's event loop: Natron can deadlock if Python closes a rendering project."""
    from qtpy.QtCore import QMetaObject, Qt
    from qtpy.QtWidgets import QAction, QApplication

    windows = QApplication.topLevelWidgets()
    actions = (action for window in windows for action in window.findChildren(QAction))
    action = next(action for action in actions if action.text().replace("&", "") == menu_item)
    QMetaObject.invokeMethod(action, "trigger", Qt.QueuedConnection)


def _write_results():
    if sys.exc_info()[0] not in (None, StopIteration):
        results["failure"] = traceback.format_exc()
    (ROOT / "results.json").write_text(json.dumps(results))


def run_script(script):
    try:
        steps = script()
    except Exception:
        steps = None
        _write_results()
    else:
        if steps is None:
            _write_results()
    if steps is None:
        sys.exit(0)

    from qtpy.QtCore import QTimer

    def step():
        try:
            next(steps)
        except Exception:
            _write_results()
            os._exit(0)
        QTimer.singleShot(20, step)

    QTimer.singleShot(500, step)
