"""The graphs and the PyTorch modules, against the results of Transformers' own models."""

import cv2
import numpy as np
import pytest

from tests.vabcore.scenes import create_moving_disc, render_scene
from vabcore.models.architectures import DETR, SAM2
from vabcore.models.checkpoints import open_checkpoint
from vabcore.models.detector import Detector
from vabcore.models.networks import load_networks, normalise_images
from vabcore.models.point_prompts import PointPrompt
from vabcore.models.sam2_predictor import IMAGE_SIZES, Sam2Predictor
lazy from vabcore.models.torch_runtime import load_torch_networks

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

IMAGE_SIZE = 256  # its attention windows need padding
FEATURE_SIZES = [[IMAGE_SIZE // stride] * 2 for stride in (4, 8, 16)]
TOLERANCE = 2e-3  # on logits of up to about 20


def load_both_runtimes(directory, family):
    checkpoint = open_checkpoint(str(directory), family)
    return load_networks(checkpoint, "cpu"), load_torch_networks(checkpoint, "cpu")


def load_reference_sam2(model_class, directory):
    config = model_class.config_class.from_pretrained(directory)
    config.image_size = config.prompt_encoder_config.image_size = IMAGE_SIZE
    config.vision_config.backbone_feature_sizes = FEATURE_SIZES
    config.memory_attention_rope_feat_sizes = FEATURE_SIZES[-1]
    return model_class.from_pretrained(directory, config=config).requires_grad_(False)


@pytest.fixture(scope="module")
def scene():
    disc = create_moving_disc(70, 100, 12, radius=40)
    return render_scene([disc], length=5, size=(IMAGE_SIZE, IMAGE_SIZE))


@pytest.fixture(scope="module")
def encoded_scene(model_directory, scene):
    """For each runtime, its predictor and the frames' embeddings."""
    runtimes = load_both_runtimes(model_directory, SAM2)
    predictors = [Sam2Predictor(networks, IMAGE_SIZE) for networks in runtimes]
    return [(predictor, predictor.encode_images(list(scene[0]))) for predictor in predictors]


def test_point_and_box_prompts(model_directory, scene, encoded_scene):
    model = load_reference_sam2(transformers.Sam2Model, model_directory)
    features = model.get_image_embeddings(torch.from_numpy(normalise_images(scene[0][:1])))
    uses_fallback = set()
    for prompt in (
        PointPrompt([(70, 100)], [1]),
        PointPrompt([(10, 130)], [1]),  # its single mask is unstable
        PointPrompt([(30, 60), (110, 140), (70, 100), (200, 200)], [2, 3, 1, 0]),
    ):
        references = [
            model(
                image_embeddings=features,
                input_points=torch.tensor(prompt.coordinates, dtype=torch.float32)[None, None],
                input_labels=torch.tensor(prompt.labels)[None, None],
                multimask_output=multimask,
            )
            for multimask in (False, True)
        ]
        logits = np.concatenate([each.pred_masks[0, 0] for each in references])
        predicted_ious = np.concatenate([each.iou_scores[0, 0] for each in references])
        uses_fallback.add(predicted_ious[0] in predicted_ious[1:])
        for predictor, embeddings in encoded_scene:
            outputs = predictor.predict_masks(embeddings[0], prompt)
            np.testing.assert_allclose([each.logits for each in outputs], logits, atol=TOLERANCE)
            assert [each.predicted_iou for each in outputs] == pytest.approx(
                predicted_ious, abs=1e-4
            )
            assert outputs[0].object_score == pytest.approx(
                references[0].object_score_logits.item(), abs=TOLERANCE
            )
    assert uses_fallback == {False, True}


def test_propagation_with_zero_to_three_recent_memories(model_directory, scene, encoded_scene):
    frames, truth = scene
    model = load_reference_sam2(transformers.Sam2VideoModel, model_directory)
    session = transformers.Sam2VideoInferenceSession(dtype=torch.float32)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, torch.tensor(truth[:1, None]).float())
    session.obj_with_new_inputs = [1]
    expected = [
        model(inference_session=session, frame=pixels).pred_masks[0, 0].numpy()
        for pixels in torch.from_numpy(normalise_images(frames))
    ]
    assert 0.05 < np.mean(expected[-1] > 0) < 0.15
    for predictor, embeddings in encoded_scene:
        anchor, recent = predictor.encode_memory(embeddings[0], truth[0]), []
        for embedding, expected_logits in zip(embeddings[1:], expected[1:], strict=True):
            outputs = predictor.predict_from_memory(embedding, anchor, recent)
            best = max(outputs, key=lambda output: output.predicted_iou)
            # The session rounds its memories to bfloat16.
            np.testing.assert_allclose(best.logits, expected_logits, atol=0.1)
            probability = 1 / (1 + np.exp(-cv2.resize(best.logits, (IMAGE_SIZE, IMAGE_SIZE))))
            recent.insert(0, predictor.encode_memory(embedding, probability, best.token))


@pytest.mark.parametrize("image_size", sorted(set(IMAGE_SIZES) - {IMAGE_SIZE}))
def test_the_encoder_graph_equals_its_module_at_other_sizes(scene, encoded_scene, image_size):
    image = cv2.resize(scene[0][0], (image_size, image_size))
    graph, module = (predictor.encode_images([image])[0] for predictor, _ in encoded_scene)
    for features, expected in zip(graph, module, strict=True):
        np.testing.assert_allclose(features, expected, atol=1e-4)


def test_detections_at_two_sizes(detector_directory, scene):
    model = transformers.DetrForObjectDetection.from_pretrained(detector_directory)
    detectors = [Detector(each, []) for each in load_both_runtimes(detector_directory, DETR)]
    for image in (scene[0][0][:135, :240], scene[0][0][:200, :127]):
        expected = model.requires_grad_(False)(torch.from_numpy(normalise_images([image])))
        corners = transformers.image_transforms.center_to_corners_format(expected.pred_boxes[0])
        probabilities = expected.logits[0].softmax(-1)[:, :-1]
        for detector in detectors:
            detections = detector.detect_objects(image)
            np.testing.assert_allclose(detections.boxes, corners.clip(0, 1), atol=2e-4)
            np.testing.assert_allclose(detections.probabilities, probabilities, atol=2e-4)
