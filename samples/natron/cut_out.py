"""Cut the subject out of a clip in Natron, headless. Run `vabcut-natron install` first.

    PLATE=samples/sample.mp4 OUT=cutout NatronRenderer -t samples/natron/cut_out.py

Writes OUT/cutout.####.png, and a project that holds the graph and its mattes. The method is
temporal, which needs no download; set METHOD=sam2 for the default of a new node. SUBJECT and
OBJECT set those controls, for example to person and person-2.
"""

import os
import sys
from pathlib import Path


def render_cutout(app, plate: Path, directory: Path, method: str) -> str:
    """Return an error message, or "" on success."""
    directory.mkdir(parents=True, exist_ok=True)
    project = directory / "cutout.ntp"
    if project.exists():
        return f"{project} exists; choose another OUT."
    node = app.createNode("vabcut.VabCutMatte")
    if node is None:
        return "The node is not installed; run `vabcut-natron install`."
    node.getParam("method").set(method)
    if node.getParam("method").getOption(node.getParam("method").get()) != method:
        return f"There is no method {method!r}."  # Natron ignores an unknown option
    node.getParam("subject").set(os.environ.get("SUBJECT", "auto"))
    node.getParam("object").set(os.environ.get("OBJECT", ""))
    node.connectInput(0, app.createReader(plate.as_posix()))
    node.getParam("analyse").trigger()  # returns when the analysis has ended
    if node.getParam("message").get():
        return node.getParam("message").get()
    if not node.getParam("status").get().startswith("Ready"):
        return node.getParam("status").get()

    write = app.createWriter((directory / "cutout.####.png").as_posix())
    write.connectInput(0, node)
    write.getParam("formatType").set("input")
    write.getParam("outputComponents").set("RGBA")
    app.saveProjectAs(project.as_posix())
    frames = range(node.getParam("first").get(), node.getParam("last").get() + 1)
    app.render(write, frames[0], frames[-1])
    missing = [frame for frame in frames if not (directory / f"cutout.{frame:04d}.png").exists()]
    return f"Frame {missing[0]} was not rendered." if missing else ""


plate, directory = (Path(os.environ[name]).absolute() for name in ("PLATE", "OUT"))
method = os.environ.get("METHOD") or "temporal"
error = render_cutout(sys.modules["__main__"].app, plate, directory, method)
print(error or f"The cut-out is in {directory}.")
sys.exit(1 if error else 0)  # Natron itself exits with 0 after a failed render
