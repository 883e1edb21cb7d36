from dataclasses import replace

import numpy as np
import pytest

from vabcore.models import graph_files
from vabcore.models.architectures import SAM2
from vabcore.models.checkpoints import open_checkpoint
from vabcore.models.downloads import DEFAULT_MODEL
from vabcore.models.networks import load_networks

onnx = pytest.importorskip("onnx")
export_graphs = pytest.importorskip("tools.export_graphs")


def test_the_package_has_every_graph_without_weights_or_paths():
    names = export_graphs.get_graph_sources()
    assert sorted(path.stem for path in graph_files.GRAPH_DIRECTORY.iterdir()) == sorted(names)
    for name in names:
        graph = graph_files.read_graph(name)
        assert not onnx.load_model_from_string(graph.model).graph.initializer
        assert b".py" not in graph.model
        assert b"vabcore" not in graph.model


def test_a_new_export_equals_the_committed_graph(tmp_path, monkeypatch):
    committed = open_checkpoint(DEFAULT_MODEL, SAM2)
    name = SAM2.get_graph_names("tiny")["memory_encoder"]
    model = export_graphs.create_model(SAM2, "tiny")
    export_graphs.export_graph(model, "memory_encoder", tmp_path / f"{name}.zip")
    monkeypatch.setattr(graph_files, "GRAPH_DIRECTORY", tmp_path)
    exported = replace(committed, graphs={"memory_encoder": graph_files.read_graph(name)})
    generator = np.random.default_rng(0)
    shapes = [(1, 256, 4, 4), (1, 1, 64, 64), (1, 256), (1,)]
    inputs = [generator.random(shape, np.float32) for shape in shapes]
    expected, results = (
        load_networks(each, "cpu")["memory_encoder"].run(*inputs) for each in (committed, exported)
    )
    for result, expected_values in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, expected_values, atol=1e-5)
