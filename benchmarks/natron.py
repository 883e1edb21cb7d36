"""Time the node's Analyse against Natron's export and `vabcut` run separately, at 1080p.

python -m benchmarks.natron [CLIP]   needs NatronRenderer on the PATH
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import imageio_ffmpeg

ROOT = Path(__file__).parent.parent
VABCUT = Path(sysconfig.get_path("scripts")) / "vabcut"
# Each stage runs in its own Natron process, so that none reads the plate from the cache.
SCRIPT = """
import json, os, subprocess, sys, time
from vabcut_node.engine_process import build_engine_environment
from vabcut_node.plate_export import PNG_SETTINGS

directory, stage, frame_count = {directory!r}, {stage!r}, {frame_count}
read = app.createReader(directory + "/plate/f.####.png")
node = app.createNode("vabcut.VabCutMatte")
node.connectInput(0, read)
node.getParam("method").set("temporal")
app.saveProjectAs(directory + "/shot.ntp")
read_clocks = lambda: (time.monotonic(), sum(os.times()[:4]))
if stage == "repeat":
    node.getParam("analyse").trigger()
start = read_clocks()
if stage == "export":
    write = app.createWriter(directory + "/export/f.####.png")
    write.connectInput(0, read)
    for name, value in dict(PNG_SETTINGS, formatType="input", outputComponents="RGB").items():
        write.getParam(name).set(value)
    app.render(write, 1, frame_count)
elif stage == "vabcut":
    command = [os.environ["VABCUT_ENGINE"], "export/f.####.png", "-o", "out/m.####.png", "--matte"]
    command += ["--method", "temporal"]
    subprocess.run(command, cwd=directory, env=build_engine_environment(), check=True)
else:
    node.getParam("analyse").trigger()
    assert node.getParam("status").get() == "Ready: frames 1-%d." % frame_count
elapsed = [end - begin for end, begin in zip(read_clocks(), start)]
with open(directory + "/" + stage + ".json", "w") as report:
    json.dump(elapsed, report)
sys.exit(0)
"""


def make_plate(clip: Path, directory: Path, frame_count: int) -> None:
    """Write the clip at 1080p, looped forwards and backwards so that it has no shot change."""
    directory.mkdir()
    graph = "split[a][b];[b]reverse[r];[a][r]concat,loop=-1:999,setpts=N/FR/TB,scale=1920:1080"
    options = ["-filter_complex", graph, "-frames:v", str(frame_count), "-compression_level", "1"]
    ffmpeg = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-t", "5", "-i", str(clip)]
    subprocess.run([*ffmpeg, *options, "-pix_fmt", "rgb24", directory / "f.%04d.png"], check=True)


def measure_stage(stage: str, directory: Path, frame_count: int) -> list[float]:
    """Return wall-clock and CPU seconds, excluding Natron's start-up."""
    script, report = directory / "script.py", directory / f"{stage}.json"
    script.write_text(
        SCRIPT.format(directory=directory.as_posix(), stage=stage, frame_count=frame_count)
    )
    variables = {
        "HOME": str(directory),
        "NATRON_PLUGIN_PATH": str(ROOT / "natron_plugin/pyplug"),
        "VABCUT_ENGINE": str(VABCUT),
    }
    process = subprocess.run(
        ["NatronRenderer", "-t", script],
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if not report.exists():
        sys.exit(f"The {stage} run failed:\n{process.stderr[-2000:]}")
    return list(json.loads(report.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", nargs="?", type=Path, default=ROOT / "samples/sample.mp4")
    parser.add_argument("--frames", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        make_plate(arguments.clip, Path(name) / "plate", arguments.frames)
        stages = ("export", "vabcut", "node", "repeat")
        export, vabcut, node, repeat = (
            measure_stage(stage, Path(name), arguments.frames) for stage in stages
        )
    rows = {
        "Natron's export alone, s": export,
        "`vabcut` alone, s": vabcut,
        "Analyse, s": node,
        "A second Analyse, s": repeat,
        "Second / first": [second / first for first, second in zip(node, repeat, strict=True)],
        "Analyse / their sum": [n / (e + v) for e, v, n in zip(export, vabcut, node, strict=True)],
        "Analyse / the slower": [
            n / max(e, v) for e, v, n in zip(export, vabcut, node, strict=True)
        ],
    }
    print(f"| {arguments.frames} frames of 1080p | Wall clock | CPU |\n|---|--:|--:|")
    for label, (wall, cpu) in rows.items():
        print(f"| {label} | {wall:.2f} | {cpu:.2f} |")


if __name__ == "__main__":
    main()
