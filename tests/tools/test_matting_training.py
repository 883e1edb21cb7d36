"""The training network against the sparse one that runs its weights, and the training samples."""

import numpy as np
import pytest

from tools.matting.samples import generate_sample
from vabcore.matting.cells import subdivide_cells, view_as_cells
from vabcore.matting.estimation import find_band
from vabcore.matting.network import MIXED, MattingNetwork

torch = pytest.importorskip("torch")


def generate_samples(count):
    rng = np.random.default_rng(0)
    photographs = [rng.integers(0, 256, (200, 200, 3), np.uint8)]
    return np.stack([generate_sample(rng, photographs) for _ in range(count)])


def test_a_sample_s_mask_approximates_its_alpha():
    samples = generate_samples(12)
    masks, alphas = samples[..., 0] > 127, samples[..., -1] > 127
    assert 0.8 < (masks & alphas).sum() / (masks | alphas).sum() < 1


def test_sparse_inference_equals_the_dense_training_network():
    from tools.matting import network, train

    torch.manual_seed(0)
    dense = network.MattingNetwork((8, 12, 16, 20), 2)
    for parameter in dense.parameters():
        parameter.data = (torch.randn_like(parameter) * 0.1).half().float()
    sample = generate_samples(1)[0, ..., :-1]
    features = (sample - np.float32(128)) / 64
    pixels = torch.from_numpy(features).permute(2, 0, 1)[None]
    band = find_band(sample[..., 0].copy(), 1)
    dense_band = train.find_band(pixels[:, :1] * 64 + 128, 1)
    assert np.array_equal(dense_band[0, 0], band) and 0 < band.mean() < 1
    with torch.no_grad():
        logits = dense(pixels, dense_band, 0.5).class_logits
        confidence = float(logits.softmax(1)[:, ::2].amax(1).mean())
        expected = dense(pixels, dense_band, confidence)

    cells = subdivide_cells(np.argwhere(band), 2)
    inputs = view_as_cells(features)[*cells.T].reshape(len(cells), 16, -1)
    sparse = MattingNetwork(dense.export_weights())
    actual = sparse.predict_alpha(inputs, np.argwhere(band), confidence)
    is_mixed = actual.classes == MIXED
    assert np.array_equal(is_mixed, expected.is_mixed[0, 0].numpy()[*cells.T])
    assert 0 < is_mixed.mean() < 1
    alpha = view_as_cells(expected.alpha[0, 0].clamp(0, 1).numpy())
    assert actual.alpha.std() > 0.05
    assert np.abs(actual.alpha - alpha[*cells[is_mixed].T]).max() < 1e-3
