import hashlib
import pickle

import pytest

from vabcore.models.downloads import DEFAULT_DETECTOR, DEFAULT_MODEL, find_model_directory
from vabcore.models.opencv_runtime import OpenCvNetwork


@pytest.fixture(scope="session")
def model_directory():
    """The real SAM 2 model, downloaded if necessary."""
    return find_model_directory(DEFAULT_MODEL)


@pytest.fixture(scope="session")
def detector_directory():
    """The real detector, downloaded if necessary."""
    return find_model_directory(DEFAULT_DETECTOR)


@pytest.fixture(scope="module")
def network_outputs():
    return {}


@pytest.fixture
def memoise_networks(network_outputs, monkeypatch):
    """Runs each real network once for each input in a module, for tests that share their frames.

    A test that compares two runs must not use it.
    """
    run_network = OpenCvNetwork.run

    def run_memoised(network, *inputs):
        key = network, hashlib.sha256(pickle.dumps(inputs)).digest()
        if key not in network_outputs:
            network_outputs[key] = run_network(network, *inputs)
        return [output.copy() for output in network_outputs[key]]

    monkeypatch.setattr(OpenCvNetwork, "run", run_memoised)
