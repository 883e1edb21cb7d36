import pytest

from tests.natron_plugin.mock_natron import MockNatron
from tests.natron_plugin.plates import write_plate
from tests.natron_plugin.real_natron import RealNatron
from tests.natron_plugin.stored_project import StoredProject


@pytest.fixture
def natron(tmp_path):
    """Real Natron, with the node installed in an empty home directory, and a plate in plate/."""
    write_plate(tmp_path / "plate")
    return RealNatron(tmp_path)


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A mock of NatronRenderer."""
    return MockNatron(tmp_path, monkeypatch, headless=True)


@pytest.fixture
def gui(tmp_path, monkeypatch):
    """A mock of Natron's GUI. The test fires its timer with `tick`."""
    return MockNatron(tmp_path, monkeypatch, headless=False)


@pytest.fixture
def stored_project(tmp_path):
    """A copy of a project that release 0.1.0 saved."""
    return StoredProject(tmp_path / "stored")
