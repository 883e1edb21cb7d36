"""The graphs give the same bits for several thread counts, and to concurrent callers."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from vabcore.models.detector import load_detector
from vabcore.models.point_prompts import PointPrompt
from vabcore.models.sam2_predictor import load_predictor

IMAGE_SIZE = 256
IMAGES = np.random.default_rng(0).integers(0, 256, (3, IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)


@pytest.fixture
def load_models(model_directory, detector_directory):
    thread_count = cv2.getNumThreads()
    yield lambda: (
        load_predictor.__wrapped__(str(model_directory), IMAGE_SIZE, "cpu"),
        load_detector.__wrapped__(str(detector_directory), "cpu"),
    )
    cv2.setNumThreads(thread_count)


def run_every_network(predictor, detector, index):
    """Each index has its own image, point count, memory count and detector input size."""
    image = IMAGES[index]
    (embedding,) = predictor.encode_images([image])
    prompt = PointPrompt([(40, 50), (90, 20), (5, 99)][: index + 1], [1, 0, 1][: index + 1])
    outputs = predictor.predict_masks(embedding, prompt)
    memory = predictor.encode_memory(embedding, image[..., 0] / 255)
    outputs += predictor.predict_from_memory(embedding, memory, [memory] * index)
    detections = detector.detect_objects(image[: 64 + 20 * index])
    scores = [output.predicted_iou for output in outputs]
    logits = [output.logits for output in outputs]
    return [*embedding, memory.mask_features, scores, logits, *vars(detections).values()]


def test_results_depend_on_neither_thread_count_nor_other_calls(load_models):
    cv2.setNumThreads(1)
    models = load_models()
    expected = [run_every_network(*models, index) for index in range(3)]
    with ThreadPoolExecutor(3) as executor:
        results = executor.map(lambda index: run_every_network(*models, index), [2, 0, 1])
        np.testing.assert_equal(list(results), [expected[index] for index in (2, 0, 1)])
    for thread_count in (3, 14):
        cv2.setNumThreads(thread_count)
        np.testing.assert_equal(run_every_network(*load_models(), 2), expected[2])
