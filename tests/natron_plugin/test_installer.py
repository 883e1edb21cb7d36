import json
import os
import subprocess

import pytest

from tests.natron_plugin.plates import SCRIPTS_DIRECTORY


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "Zoë's home"
    (home / ".Natron/Mine").mkdir(parents=True)
    for name in ("init.py", "Mine/Glow.py"):
        (home / ".Natron" / name).write_text("# the user's own")
    return home


def run(home, *arguments, **variables):
    env = {"HOME": str(home), "USERPROFILE": str(home), "PATH": os.defpath, **variables}
    command = [SCRIPTS_DIRECTORY / "vabcut-natron", *arguments]
    return subprocess.run(command, env=env, capture_output=True, encoding="utf-8")


def take_snapshot(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def test_install_check_and_uninstall_modify_no_other_files(home):
    before, node_directory = take_snapshot(home), home / ".Natron/VabCut"
    assert "not installed" in run(home, "check").stderr
    assert run(home, "install").returncode == 0
    (node_directory / "vabcut_node/from_an_older_release.py").touch()
    assert run(home, "install").returncode == 0
    assert not (node_directory / "vabcut_node/from_an_older_release.py").exists()
    added = take_snapshot(home).items() - before.items()
    assert added and all(path.is_relative_to(node_directory) for path, _ in added)
    assert json.loads((node_directory / "engine.json").read_text())["engine"] == str(
        SCRIPTS_DIRECTORY / "vabcut"
    )
    assert run(home, "check").returncode == 0
    assert run(home, "uninstall").returncode == 0
    assert take_snapshot(home) == before


def test_user_files_in_the_node_directory_are_preserved(home):
    notes = home / ".Natron/VabCut/notes.txt"
    notes.parent.mkdir()
    notes.touch()
    assert "holds something else" in run(home, "install").stderr
    notes.rename(home / "notes.txt")
    run(home, "install")
    (home / "notes.txt").rename(notes)
    assert run(home, "install").returncode == run(home, "uninstall").returncode == 0
    assert list(notes.parent.iterdir()) == [notes]


def test_file_manager_metadata_does_not_block_installation(home):
    (home / ".Natron/VabCut").mkdir()
    (home / ".Natron/VabCut/.DS_Store").touch()
    assert run(home, "install").returncode == run(home, "check").returncode == 0


def test_check_reports_each_installation_error(home, tmp_path):
    studio = ("--folder", str(tmp_path / "studio"))
    node_directory, broken = tmp_path / "studio/VabCut", tmp_path / "broken"
    broken.write_text(
        "#!/bin/sh\necho 'ImportError: No module named numpy\nobjc[1]: x' >&2; exit 1"
    )
    broken.chmod(0o755)
    run(home, "install", *studio)
    for name, content, expected_message in [
        (
            "engine.json",
            json.dumps({"engine": str(tmp_path / "deleted")}),
            "deleted cannot be found",
        ),
        ("engine.json", json.dumps({"engine": str(broken)}), "No module named numpy"),
        ("engine.json", "{", "is damaged"),
        ("vabcut_node/node_graph.py", "", "node_graph.py is missing, or is from another release"),
    ]:
        (node_directory / name).write_text(content)
        result = run(home, "check", *studio)
        assert result.returncode == 1
        assert expected_message in result.stderr and len(result.stderr.splitlines()) == 1
