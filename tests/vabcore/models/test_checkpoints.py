"""Model directories as users have them: other precisions, other classes, and damaged files."""

import json
import re

import numpy as np
import pytest
from safetensors.numpy import load_file, save, save_file

from vabcore import VabError
from vabcore.models.architectures import DETR, SAM2
from vabcore.models.checkpoints import StoredTensor
from vabcore.models.detector import load_detector
from vabcore.models.sam2_predictor import load_predictor

IMAGE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


def read_config(directory):
    return json.loads((directory / "config.json").read_text())


def write_config(directory, config):
    (directory / "config.json").write_text(json.dumps(config))


def assert_load_fails(load, directory, cause):
    with pytest.raises(VabError, match=f"{re.escape(str(directory))}.*{cause}") as caught:
        load(str(directory))
    assert "\n" not in str(caught.value)


def load_sam2(name):
    return load_predictor(name, 256, "cpu")


def load_detr(name):
    return load_detector(name, "cpu")


def test_damaged_or_foreign_weights_are_refused(model_directory, detector_directory, tmp_path):
    write_config(tmp_path, read_config(model_directory))
    with (model_directory / "model.safetensors").open("rb") as file:
        start = file.read(1_000_000)
    for weights, cause in (
        (start, "truncated at 1000000 of"),
        (start[:100], "invalid header"),
        (b"", "invalid header"),
        (b"version https://git-lfs.github.com/spec/v1\n", "invalid header"),
        (save({"a": np.ones(1)}), "lacks"),
    ):
        (tmp_path / "model.safetensors").write_bytes(weights)
        assert_load_fails(load_sam2, tmp_path, cause)
    assert_load_fails(load_sam2, detector_directory, "its type is detr, not sam2_video")
    assert_load_fails(load_detr, model_directory, "its type is sam2_video, not detr")


def test_a_wrong_config_is_refused(detector_directory, tmp_path):
    (tmp_path / "model.safetensors").symlink_to(detector_directory / "model.safetensors")
    for text in ("", "[1]", '{"model_type": '):
        (tmp_path / "config.json").write_text(text)
        assert_load_fails(load_detr, tmp_path, "config.json is not a JSON object")
    for changes, cause in (
        ({"dilation": True}, "dilation is True, not False"),
        ({"backbone": "resnet101"}, "lacks"),
        ({"id2label": {"0": "cat"}}, r"has the shape \[92, 256\], not \[2, 256\]"),
    ):
        write_config(tmp_path, read_config(detector_directory) | changes)
        assert_load_fails(load_detr, tmp_path, cause)


def test_the_variant_is_chosen_by_the_config(model_directory):
    config = read_config(model_directory)
    assert SAM2.find_variant(config) == "tiny"
    backbone = config["vision_config"]["backbone_config"]
    backbone["blocks_per_stage"] = [1, 2, 11, 2]
    with pytest.raises(ValueError, match="none of tiny, small, base-plus, large"):
        SAM2.find_variant(config)
    backbone["global_attention_blocks"] = [7, 10, 13]
    assert SAM2.find_variant(config) == "small"
    nested = {"model_type": "detr", "backbone": None, "backbone_config": {"backbone": "resnet101"}}
    assert DETR.find_variant(nested) == "resnet-101"


def test_a_float16_detector_with_other_classes_in_any_directory(detector_directory, tmp_path):
    detector = load_detr(str(detector_directory))
    assert (detector.class_names[1], detector.class_names[10]) == ("person", "traffic light")
    expected = detector.detect_objects(IMAGE)
    assert expected.probabilities.shape == (100, 91)

    directory = tmp_path / "détecteur 検出"
    directory.mkdir()
    tensors = load_file(detector_directory / "model.safetensors")
    for name, values in tensors.items():
        if name.startswith("class_labels_classifier"):
            tensors[name] = values[[1, 17, 91]]
        elif ".fc" in name:
            tensors[name] = values.astype(np.float16)
    save_file(tensors, directory / "model.safetensors")
    labels = {"id2label": {"1": "Cat", "0": "Person"}}
    write_config(directory, read_config(detector_directory) | labels)
    detector = load_detector.__wrapped__(str(directory), "cpu")
    detections = detector.detect_objects(IMAGE)
    assert detector.class_names == ("person", "cat")
    np.testing.assert_allclose(detections.boxes, expected.boxes, atol=0.01)
    odds = (np.divide(*detections.probabilities.T), np.divide(*expected.probabilities.T[[1, 17]]))
    np.testing.assert_allclose(*odds, rtol=0.05)


def test_bfloat16_is_widened(tmp_path):
    (tmp_path / "weights").write_bytes(bytes.fromhex("ffff 803f 20c0"))
    tensor = StoredTensor(tmp_path / "weights", "BF16", [2], offset=2, length=4)
    assert tensor.read_float32().tolist() == [1, -2.5]
