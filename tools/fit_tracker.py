"""Fit the coefficients of the flow tracker's pixel classifier. It needs PyTorch.

python -m tools.fit_tracker FOOTAGE/davis-train [--rounds N]

A tracker's inputs depend on its own earlier results. So each round tracks the clips with the
current coefficients, and fits new ones to the samples of all rounds (DAgger; Ross et al., 2011).
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray
from numpy.random import Generator

from benchmarks.footage import find_clips, select_held_out
from tools.tracking_scenes import (
    LabelledClip,
    add_crossing_object,
    animate_still,
    render_shapes,
)
from vabcore.imaging.dtypes import convert_to_float
from vabcore.imaging.logits import apply_sigmoid
from vabcore.imaging.masks import binarize_mask, compute_area, convert_to_soft_mask
from vabcore.imaging.resizing import downscale_image, downscale_to_area, get_size
from vabcore.methods.temporal.segmenter import CONFIGS, TemporalSegmenter
from vabcore.motion.analysis import analyse_shot
from vabcore.motion.preprocessing import preprocess_frames
from vabcore.propagation.flow_propagator import FlowPropagator
from vabcore.propagation.joint_tracker import JointTracker
from vabcore.propagation.pixel_classifier import COEFFICIENTS_PATH, Coefficients, PixelClassifier
from vabcore.propagation.propagator import TrackingFrame
from vabcore.propagation.tracking_features import CropImage, Features
from vabcore.settings import Clip, Preset
from vabcore.types import Logits, SoftMask

MAX_LENGTH, MIN_AREA = 45, 12  # frames; pixels of the object on the anchor
SAMPLES_PER_FRAME, BATCH_SIZE, STEP_COUNT = 220, 2048, 6000
HIDDEN_COUNTS = (12, 16)
FIRST_CONTEXT_FEATURE = "estimate"  # it and those after it are the second stage's alone


class Samples(NamedTuple):
    features: ndarray  # structured, with a field for each feature
    labels: ndarray
    weights: ndarray


def read_clips(directory: Path) -> list[LabelledClip]:
    clips, area = find_clips(directory), FlowPropagator.image_area
    return [
        (
            [downscale_to_area(frame, area) for frame in clip.read_frames()],
            [
                downscale_to_area(convert_to_soft_mask(each), area)
                for each in clip.read_true_masks().values()
            ],
        )
        for clip in clips
        if clip not in select_held_out(clips)
    ]


def generate_clips(
    rng: Generator, clips: list[LabelledClip]
) -> Iterator[tuple[LabelledClip, float]]:
    """One round's clips, each with the weight of its frames."""
    for clip in clips:
        frames, masks = clip
        start = int(rng.integers(max(len(frames) - MAX_LENGTH, 0) + 1))
        yield (frames[start:][:MAX_LENGTH], masks[start:][:MAX_LENGTH]), 1.0
        other = clip if rng.random() < 0.4 else clips[rng.integers(len(clips))]
        subject = animate_still(rng, frames[start], masks[start]) if rng.random() < 0.4 else clip
        yield add_crossing_object(rng, subject, other), 0.5
        yield from ((render_shapes(rng, frames[start]), 0.35) for _ in range(2))


def prepare_frames(rng: Generator, clip: LabelledClip) -> list[tuple[TrackingFrame, SoftMask]]:
    """In a random direction; some are at the size of corrections, and some have no motion mask."""
    segmenter = TemporalSegmenter(CONFIGS[Preset.BALANCED])
    frames = preprocess_frames(clip[0], Clip(), segmenter.proxy_area)
    motion = [
        each.compact()
        for each in segmenter.segment_shot(analyse_shot(frames, segmenter.flow_config))
    ]
    size = motion[0].analysis.proxy_size if rng.random() < 0.15 else get_size(clip[0][0])
    if rng.random() < 0.12:
        motion = [replace(each, objects={}) for each in motion]
    return [
        (TrackingFrame(each, image, size), downscale_image(mask, size))
        for each, image, mask in zip(motion, *clip, strict=True)
    ][:: rng.choice([-1, 1])]


def sample_track(
    rng: Generator, clip: LabelledClip, weight: float, classifier: PixelClassifier
) -> Iterator[Samples]:
    """Misclassified pixels are sampled more often. The weights sum to about 1 over an object."""
    frames, calls = prepare_frames(rng, clip), []

    def classify(image: CropImage, features: Features) -> Logits:
        calls.append((image.crop, features, classifier(image, features)))
        return calls[-1][2]

    areas = [compute_area(binarize_mask(truth)) for _, truth in frames]
    if areas[0] < MIN_AREA:
        return
    tracker = JointTracker(frames[0][0], {"object": frames[0][1]}, classify)
    for (previous, _), (frame, truth) in pairwise(frames):
        mask = tracker.advance([previous, frame])[0]["object"].mask
        crop, features, logits = calls.pop()
        labels = convert_to_float(crop.resample(truth)).ravel()
        density = 0.03 + np.sqrt(abs(apply_sigmoid(logits).ravel() - labels), dtype=float)
        density /= density.sum()
        indices = rng.choice(labels.size, SAMPLES_PER_FRAME, p=density)
        columns = [np.broadcast_to(each, logits.shape).flat[indices] for each in features.values()]
        union = max(
            compute_area(binarize_mask(np.maximum(mask, truth))), sum(areas) / len(areas) / 2
        )
        weights = weight * crop.pixel_size.prod() / union / SAMPLES_PER_FRAME / density[indices]
        yield Samples(np.rec.fromarrays(columns, names=list(features)), labels[indices], weights)


def fit_perceptron(samples: Samples, names: list[str], hidden_count: int) -> Coefficients:
    values = np.column_stack([samples.features[name] for name in names])
    mean, deviation = values.mean(axis=0), values.std(axis=0) + 1e-3
    inputs, labels, weights = (
        torch.tensor(each, dtype=torch.float32)
        for each in (
            (values - mean) / deviation,
            samples.labels,
            samples.weights / samples.weights.mean(),
        )
    )
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Linear(len(names), hidden_count),
        torch.nn.ReLU(),
        torch.nn.Linear(hidden_count, 1, bias=False),
    )
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=STEP_COUNT)
    compute_loss = torch.nn.functional.binary_cross_entropy_with_logits
    for batch in torch.randint(len(inputs), (STEP_COUNT, BATCH_SIZE)):
        optimizer.zero_grad()
        compute_loss(network(inputs[batch])[:, 0], labels[batch], weights[batch]).backward()
        optimizer.step()
        schedule.step()
    hidden, bias, output = (each.detach().double().numpy() for each in network.parameters())
    hidden = hidden / deviation
    rows = dict(zip(names, hidden.T, strict=True)) | {
        "bias": bias - hidden @ mean,
        "output": output[0],
    }
    return {name: row.round(3).tolist() for name, row in rows.items()}


def write_coefficients(stages: list[Coefficients], path: Path) -> None:
    """One line for each feature."""
    path.write_text(json.dumps(stages).replace("], ", "],\n").replace("}, ", "},\n") + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a set of clips with a true mask on every frame")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--output", type=Path, default=COEFFICIENTS_PATH)
    options = parser.parse_args()
    rng, clips = np.random.default_rng(0), read_clips(options.footage)
    stages, batches = json.loads(COEFFICIENTS_PATH.read_text()), list[Samples]()
    for _ in range(options.rounds):
        for clip, weight in generate_clips(rng, clips):
            batches += sample_track(rng, clip, weight, PixelClassifier(stages))
        samples = Samples(*map(np.concatenate, zip(*batches, strict=True)))
        names = list(samples.features.dtype.names or ())
        inputs = names[: names.index(FIRST_CONTEXT_FEATURE)], names
        stages = [
            fit_perceptron(samples, *each) for each in zip(inputs, HIDDEN_COUNTS, strict=True)
        ]
        write_coefficients(stages, options.output)


if __name__ == "__main__":
    main()
