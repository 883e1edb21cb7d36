"""GrabCut (Rother et al., 2004) in any number of channels: VabCut's cut in RGBM (section 3.3)."""

import cv2
import numpy as np
from numpy import ndarray

from vabcore.methods.vabcut.boxes import Rect
from vabcore.methods.vabcut.graphcut import EIGHT_NEIGHBOURS, compute_edge_weights, solve_grid_cut
from vabcore.methods.vabcut.mixtures import Mixture, MixtureFitter, fit_kmeans
from vabcore.types import BinaryMask, Image

ITERATIONS = 3
SMOOTHNESS = 12.0  # gamma, for a box 100 pixels a side
MAX_SAMPLES = 1200  # pixels to which each mixture is fitted
_GHOST_COMPONENTS = 8
_MIN_SEED_LOGIT = 0.75  # below this mean logit of the seeds, colour is uninformative
_DISTANCE_COST, _MAX_DISTANCE = 10.0, 0.4  # to the nearest seed, in box sides
_HARD_CONSTRAINT = 1e4


def run_grabcut(z: Image, box: Rect, seeds: BinaryMask, fitter: MixtureFitter) -> BinaryMask:
    """The subject in `box`, as a mask of the whole H x W x C image `z` (equation 2).

    The foreground's model starts from the `seeds` in the box, and the background's from
    the ring between the box and its super box.
    """
    result, inside = np.zeros((2, *seeds.shape), bool)
    inside[box.slices] = True
    crop = box.super_box.slices
    z, inside = z[crop].astype(np.float32), inside[crop]
    foreground = seeds[crop] & inside
    background = ~foreground if inside.all() else ~inside  # a box may leave no room for a ring
    ghosts = _find_ghosts(z[..., :3], foreground, background)
    foreground, background = foreground & ~ghosts, background | ghosts

    # A boundary's cost grows with the subject's side and its gain with the area, so one gamma
    # for all would erase small subjects.
    side = np.sqrt(np.count_nonzero(inside))
    graph_region = Rect(*cv2.boundingRect(inside.view(np.uint8))).expand(1, 1).slices
    # The smoothness term V.
    edge_weights = compute_edge_weights(
        z[graph_region], SMOOTHNESS * (side / 100) ** 0.7, EIGHT_NEIGHBOURS
    )
    seed_distance = cv2.distanceTransform((~foreground).astype(np.uint8), cv2.DIST_L2, 3) / side
    prior = np.where(
        inside, -_DISTANCE_COST * np.minimum(seed_distance, _MAX_DISTANCE), -_HARD_CONSTRAINT
    )[graph_region]

    pixels, models = _flatten_channels_first(z[graph_region]), None
    for _ in range(ITERATIONS):  # minimise E = U + V (equation 4), alternately over theta and alpha
        if not foreground.any() or not background.any():
            break
        samples = [_sample_pixels(z, region) for region in (foreground, background)]
        models = list(
            map(fitter.refit, models, samples, strict=True) if models else map(fitter.fit, samples)
        )
        gain = _compute_logits(models, pixels).reshape(prior.shape) + prior  # U
        foreground[graph_region] = solve_grid_cut(gain, edge_weights)
        background = ~foreground
    result[crop] = foreground
    return result


def _find_ghosts(rgb: Image, seeds: BinaryMask, background: BinaryMask) -> BinaryMask:
    """The seeds of the background's colour, which mark where the subject is in other frames.

    A camouflaged subject has only that colour, so it keeps its seeds and relies on motion.
    """
    ghosts = np.zeros_like(seeds)
    if seeds.any() and background.any():
        models = [
            fit_kmeans(_sample_pixels(rgb, region), _GHOST_COMPONENTS)
            for region in (seeds, background)
        ]
        logits = _compute_logits(models, _flatten_channels_first(rgb[seeds]))
        ghosts[seeds] = (logits < 0) & (logits.mean() > _MIN_SEED_LOGIT)
    return ghosts


def _compute_logits(models: list[Mixture], pixels: ndarray) -> ndarray:
    foreground, background = (model.compute_posteriors(pixels)[1] for model in models)
    return foreground - background


def _sample_pixels(z: Image, region: BinaryMask) -> ndarray:
    rows, columns = np.nonzero(region)
    indices = np.linspace(0, len(rows) - 1, min(MAX_SAMPLES, len(rows))).astype(int)
    return _flatten_channels_first(z[rows[indices], columns[indices]])


def _flatten_channels_first(z: Image) -> ndarray:
    return np.ascontiguousarray(z.reshape(-1, z.shape[-1]).T)
