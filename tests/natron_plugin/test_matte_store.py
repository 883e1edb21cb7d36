"""The location of matte directories, and their garbage collection."""

import os
import random
import time

import pytest

from tests.natron_plugin.mock_natron import check_status, get_value, set_params


def test_mattes_follow_the_project_through_save_and_save_as(host, tmp_path):
    node = host.create_matte_node()
    host.analyse(node)
    name = host.get_matte_directory(node).name
    for directory in ("a", "b"):
        (tmp_path / directory).mkdir()
        host.app.saveProjectAs(str(tmp_path / directory / "shot.ntp"))
        assert get_value(node, "mattes") == f"vabcut_mattes/{name}/matte.####.png"
        assert check_status(node).startswith("Ready")
    assert host.list_matte_directories() == [
        tmp_path / directory / "vabcut_mattes" / name for directory in "ab"
    ]


def test_save_callback_rejects_a_filename_with_interpreted_escapes(host, tmp_path):
    host.create_matte_node()
    with pytest.raises(Exception, match="use / in"):
        host.app.saveProjectAs(f"{tmp_path}/\new.ntp")


def test_only_mattes_are_left_after_an_analysis(host, tmp_path):
    node = host.create_matte_node()
    host.analyse(node)
    host.analyse(node)
    (directory,) = host.list_matte_directories()
    assert {path.name.split(".")[0] for path in directory.iterdir()} == {"matte", "record"}
    assert host.app.last_write not in host.app.getChildren()


def test_mattes_referenced_by_a_user_read_node_are_kept(host):
    node = host.create_matte_node()
    host.analyse(node)
    first = host.get_matte_directory(node)
    host.create_project().createReader(get_value(node, "mattes"))
    host.analyse(node)
    assert first in host.list_matte_directories()


def test_garbage_collection_removes_only_stale_staging_directories(host, tmp_path):
    node = host.create_matte_node()
    host.app.saveProjectAs(str(tmp_path / "shot.ntp"))
    names = ["notes", "Other-0123456789ab", "Busy-0123456789ab.part", "Dead-0123456789ab.part"]
    for name in names:
        (tmp_path / "vabcut_mattes" / name).mkdir(parents=True)
        if "Busy" not in name:
            os.utime(tmp_path / "vabcut_mattes" / name, (0, time.time() - 90 * 86400))
    host.analyse(node)
    assert {path.name for path in host.list_matte_directories()} == {
        *names[:3],
        host.get_matte_directory(node).name,
    }


@pytest.mark.parametrize("seed", range(4))
def test_only_referenced_mattes_remain_after_any_operation_sequence(host, tmp_path, seed):
    rng, nodes, saved = random.Random(seed), [host.create_matte_node()], {}

    def get_referenced():
        return {
            host.get_matte_directory(node)
            for node in nodes
            if get_value(node, "mattes") != "none.png"
        }

    def save(name):
        host.app.saveProjectAs(str(tmp_path / name))
        saved[name] = get_referenced()

    for _ in range(16):
        node, action = rng.choice(nodes), rng.choice(["analyse", "analyse", "paste", "save"])
        if action == "paste":
            nodes.append(host.app.paste_copy_of(node))
        elif action == "save":
            save(rng.choice(["v1.ntp", "v2.ntp", "v1.ntp.autosave", "v1.ntp.~1~"]))
        else:
            set_params(node, preset=rng.choice(["fast", "best"]))
            assert host.analyse(node) == ""
            assert set(host.list_matte_directories()) == get_referenced().union(*saved.values())
        assert set(host.list_matte_directories()) >= get_referenced().union(*saved.values())
