"""Train the matting network on a CPU, and write its weights. docs/edges.md has the recipe.

python -m tools.matting.train PHOTOGRAPHS OUTPUT_DIRECTORY [--steps N] [--resume CHECKPOINT]
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tools.matting.losses import compute_loss
from tools.matting.network import MattingNetwork
from tools.matting.optimiser import MuonOptimiser
from tools.matting.randomness import SIZE
from tools.matting.samples import generate_sample
from vabcore.matting.cells import CELL_SIZE
from vabcore.matting.estimation import MAX_DOUBTFUL_LEVEL
from vabcore.matting.features import FEATURE_COUNT
from vabcore.types import MASK_THRESHOLD

WIDTHS, BLOCK_COUNT = (16, 32, 48, 64), 1
BATCH_SIZE, CROP_SIZE = 24, 64
WARM_UP_STEPS, REPORT_STEPS = 30, 200
# Rendering a sample costs more than training on it, so each is cropped many times.
INITIAL_SAMPLES, MAX_SAMPLES = 768, 5_000
PHOTOGRAPH_SIDE = 900  # the shorter one


def load_photograph(path: Path) -> np.ndarray:
    image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    scale = PHOTOGRAPH_SIDE / min(image.shape[:2])
    return cv2.resize(image, None, None, scale, scale, cv2.INTER_AREA)


def sample_crop(rng: np.random.Generator, samples: list[np.ndarray]) -> np.ndarray:
    """A randomly oriented crop that has a part of its mask's boundary."""
    while True:
        top, left = rng.integers(0, (SIZE - CROP_SIZE) // CELL_SIZE + 1, 2) * CELL_SIZE
        sample = samples[int(rng.integers(len(samples)))]
        crop = sample[top : top + CROP_SIZE, left : left + CROP_SIZE]
        if 25 < crop[::CELL_SIZE, ::CELL_SIZE, 0].mean() < 230:
            return np.rot90(crop[:: rng.choice([1, -1])], int(rng.integers(4)))


def find_band(mask: Tensor, radius: int) -> Tensor:
    """1 on the cells of stride 16 that have foreground and doubt within `radius` cells of 8."""
    has_foreground, has_doubt = (
        functional.max_pool2d(functional.max_pool2d(side.float(), 8), 2 + 2 * radius, 2, radius)
        for side in (mask > MASK_THRESHOLD, mask <= MAX_DOUBTFUL_LEVEL)
    )
    return has_foreground * has_doubt


def compute_batch_loss(network: MattingNetwork, batch: Tensor) -> Tensor:
    levels, alpha = batch.permute(0, 3, 1, 2).split([FEATURE_COUNT, 1], 1)
    # The band's radius and the confidence vary, so that a preset can choose them.
    parts = enumerate(levels[:, :1].chunk(2), 1)
    band = torch.cat([find_band(masks, radius) for radius, masks in parts])
    min_confidence = 0.75 + 0.23 * torch.rand(len(batch), 1, 1, 1)
    return compute_loss(network(levels / 64 - 2, band, min_confidence), alpha / 255, band)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", type=Path, help="a directory of JPEG files")
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--steps", type=int, default=16_000)
    parser.add_argument("--learning-rate", type=float, default=0.01)
    parser.add_argument("--resume", type=Path, help="the checkpoint.pt of an earlier run")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    photographs = list(map(load_photograph, sorted(options.photographs.glob("*.jpg"))))
    if not photographs:
        parser.error(f"{options.photographs} has no .jpg file")
    options.output_directory.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)

    network = MattingNetwork(WIDTHS, BLOCK_COUNT).to(memory_format=torch.channels_last)
    if options.resume:
        network.load_state_dict(torch.load(options.resume))
    optimiser, rng, losses = MuonOptimiser(network), np.random.default_rng(options.seed), []
    samples = [
        generate_sample(rng, photographs) for _ in range(min(INITIAL_SAMPLES, options.steps))
    ]
    for step in range(1, options.steps + 1):
        samples = [*samples[1 - MAX_SAMPLES :], generate_sample(rng, photographs)]
        batch = np.stack([sample_crop(rng, samples) for _ in range(BATCH_SIZE)])
        loss = compute_batch_loss(network, torch.from_numpy(np.ascontiguousarray(batch)))
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.2)
        schedule = min(step / WARM_UP_STEPS, 1, 1.1 * (1 - step / options.steps))
        optimiser.apply_gradients(options.learning_rate * schedule)
        losses.append(loss.item())
        if step % REPORT_STEPS == 0:
            print(f"step {step}: loss {np.mean(losses[-REPORT_STEPS:]):.4f}", flush=True)
    np.savez_compressed(options.output_directory / "weights.npz", **network.export_weights())
    torch.save(network.state_dict(), options.output_directory / "checkpoint.pt")


if __name__ == "__main__":
    main()
