"""VabCut's Table 1 on SegTrack, beside the paper's, with each variant's CPU time per frame.

python -m benchmarks.papers_vabcut FOOTAGE [--rules]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import vabcore
from benchmarks.footage import find_clips
from benchmarks.scores import count_wrong_pixels
from vabcore import Variant
from vabcore.methods.vabcut.mixtures import (
    MixtureFitter,
    compute_em_uncertainty,
    compute_kmeans_entropy,
)
from vabcore.methods.vabcut.segmenter import VARIANTS
from vabcore.types import MASK_THRESHOLD

CLIPS = ("parachute", "girl", "monkeydog", "cheetah", "birdfall2")
TABLE_1 = {
    Variant.EM_5F: (156, 577, 748, 861, 215),
    Variant.KM_5F: (141, 683, 897, 870, 210),
    Variant.KM_3F: (155, 884, 908, 1019, 202),
    Variant.KM_FLOW: (281, 1291, 1195, 1047, 402),
    Variant.GRABCUT_3F: (152, 1273, 764, 917, 214),
}
RULES_FOR_K = {
    "K-means, equations 5 to 7": MixtureFitter(False, score=compute_kmeans_entropy),
    "EM, equations 8 to 10": MixtureFitter(True, score=compute_em_uncertainty),
    "K-means, K = 5": MixtureFitter(False, component_counts=[5]),
}


def measure_variant(
    clips: list[tuple[list, list]], variant: Variant
) -> tuple[list[float], float, float]:
    """Each clip's error, the total over frames that have all their neighbours, and the time."""
    errors, start = [], time.process_time()
    for frames, truths in clips:
        mattes = vabcore.mattes(frames, method="vabcut", variant=variant)
        errors.append(
            [
                count_wrong_pixels(m > MASK_THRESHOLD, t > 0)
                for m, t in zip(mattes, truths, strict=True)
            ]
        )
    seconds = (time.process_time() - start) / sum(map(len, errors))
    return [np.mean(each) for each in errors], sum(np.mean(each[2:-3]) for each in errors), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="the directory that holds segtrack")
    parser.add_argument("--rules", action="store_true", help="compare the rules for K instead")
    options = parser.parse_args()
    by_name = {clip.name: clip for clip in find_clips(options.footage / "segtrack")}
    clips = [(list(by_name[name].read_frames()), by_name[name].read_truths()) for name in CLIPS]
    list(vabcore.mattes(clips[0][0][:5], method="vabcut"))  # loads the compiled kernels

    print(f"| Ours (the paper's) | {' | '.join(CLIPS)} | Total | Inner frames | CPU s per frame |")
    print("|---" * (len(CLIPS) + 4) + "|")
    for name in RULES_FOR_K if options.rules else TABLE_1:
        variant = Variant.EM_5F if options.rules else Variant(name)
        config = replace(VARIANTS[variant], fitter=RULES_FOR_K.get(name, VARIANTS[variant].fitter))
        with patch.dict(VARIANTS, {variant: config}):
            errors, inner, seconds = measure_variant(clips, variant)
        cells = [f"{error:,.0f}" for error in (*errors, sum(errors))]
        if paper := TABLE_1.get(name):
            cells = [f"{a} ({b:,})" for a, b in zip(cells, (*paper, sum(paper)), strict=True)]
        print(f"| {name} | {' | '.join(cells)} | {inner:,.0f} | {seconds:.3f} |", flush=True)


if __name__ == "__main__":
    main()
