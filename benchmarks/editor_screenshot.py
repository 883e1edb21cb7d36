"""Takes the manual's screenshot of the editor, on the sample.

python -m benchmarks.editor_screenshot   writes docs/images/editor.jpg
"""

import shutil
import tempfile
from pathlib import Path

from benchmarks.editor_browser import EditorRun, launch_browser
from benchmarks.pictures import ROOT, SHOWN_FRAME

VIEWPORT = {"width": 1280, "height": 820}


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, launch_browser() as browser:
        clip = Path(shutil.copy(ROOT / "samples/sample.mp4", directory))
        with EditorRun(browser, clip, VIEWPORT) as run:
            run.wait_until_ready()
            with run.page.expect_response("**/edits"):
                run.jump_to_frame(8)
                for key in ("o", "Shift+F", "x"):
                    run.page.keyboard.press(key)
            run.jump_to_frame(SHOWN_FRAME)
            run.move_pointer("#image", 0.5, 0.62)
            run.click_pointer(SHOWN_FRAME)
            with run.page.expect_response("**/edits"):
                run.page.keyboard.press("s")
                run.page.keyboard.press("F2")
                run.page.keyboard.type("Creature\n")
            run.move_pointer("#image", 0.55, 0.55)
            run.wait_until_ready()
            run.page.screenshot(path=ROOT / "docs/images/editor.jpg", quality=88)


if __name__ == "__main__":
    main()
