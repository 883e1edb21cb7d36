"""An unusable kernel cache never stops a run."""

import importlib.util
import sys

import numba
import pytest

SOURCE = """
from vabcore.kernels import kernel

@kernel
def double(value):
    return 2 * value
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Each call imports the module again, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "example.py").write_text(SOURCE)

    def load_kernel():
        spec = importlib.util.spec_from_file_location("example", tmp_path / "example.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "example", module)
        spec.loader.exec_module(module)
        return module.double

    return load_kernel


def count_cache_hits(double):
    assert double(21) == 42
    return sum(double.stats.cache_hits.values())


CORRUPTIONS = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "zeroed block": lambda data: data[:100] + bytes(len(data) // 2) + data[100 + len(data) // 2 :],
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_corrupt_cache_is_rebuilt(load_kernel, tmp_path, suffix, corruption):
    assert count_cache_hits(load_kernel()) == 0
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(CORRUPTIONS[corruption](path.read_bytes()))
    assert [count_cache_hits(load_kernel()) for _ in range(2)] == [0, 1]


def test_an_entry_for_another_signature_is_not_used(load_kernel, tmp_path):
    double = load_kernel()
    double(21), double(0.25)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert load_kernel()(0.25) == 0.5


def test_a_kernel_runs_with_no_writable_cache_directory(load_kernel, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file, because permissions do not bind root
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    assert [count_cache_hits(load_kernel()) for _ in range(2)] == [0, 0]


def test_a_kernel_runs_if_saving_fails(load_kernel, tmp_path):
    double = load_kernel()
    (tmp_path / "__pycache__").rmdir()
    (tmp_path / "__pycache__").touch()
    assert count_cache_hits(double) == 0
