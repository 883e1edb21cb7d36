"""Finds clips and their truth in a footage directory; docs/figures.md describes the layouts."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
from numpy import ndarray

from vabcore.types import MASK_THRESHOLD


@dataclass(frozen=True)
class Footage:
    name: str
    source: Path  # a movie, or a directory of numbered images
    truth_directory: Path

    def read_frames(self) -> Iterator[ndarray]:
        if self.source.is_dir():
            for path in sorted(self.source.iterdir()):
                yield cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
            return
        with av.open(str(self.source)) as movie:
            for frame in movie.decode(video=0):
                yield frame.to_ndarray(format="rgb24")

    def read_truths_by_number(self) -> dict[int, ndarray]:
        """A file's name is its frame's number, and not every frame need have one."""
        paths = sorted(self.truth_directory.glob("*.png"))
        return {int(path.stem): cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths}

    def read_truths(self) -> list[ndarray]:
        return list(self.read_truths_by_number().values())

    def read_true_masks(self) -> dict[int, ndarray]:
        """The truth of `composites` is alpha. Any other set's foreground is non-zero."""
        is_alpha = self.truth_directory.absolute().parents[1].name == "composites"
        threshold = MASK_THRESHOLD if is_alpha else 0
        return {n: truth > threshold for n, truth in self.read_truths_by_number().items()}

    def loop_frames(self, length: int) -> Iterator[ndarray]:
        """Play the clip forwards and backwards in turn, so that the loop adds no cut."""
        frames = list(self.read_frames())
        return islice(cycle(frames + frames[-2:0:-1]), length)


def find_clips(directory: Path) -> list[Footage]:
    """The clips of one set: a directory for each clip, or DAVIS as it is distributed."""
    if (directory / "JPEGImages").is_dir():
        return [
            Footage(clip.name, clip, directory / "Annotations" / "480p" / clip.name)
            for clip in sorted((directory / "JPEGImages" / "480p").iterdir())
        ]
    clips = []
    for truth in sorted(directory.glob("*/truth")):
        movie = truth.with_name("clip.mp4")
        source = movie if movie.exists() else truth.with_name("frames")
        clips.append(Footage(truth.parent.name, source, truth))
    return clips


def select_held_out(clips: list[Footage]) -> list[Footage]:
    """Every third clip, by name, is kept out of the fitting of weights."""
    return clips[2::3]


def read_published_j(directory: Path) -> dict[str, dict[str, float]]:
    """J by method and clip, if the set comes with a `published.tsv`."""
    scores: dict[str, dict[str, float]] = {}
    for table in directory.glob("published.tsv"):
        for row in csv.DictReader(table.read_text().splitlines(), delimiter="\t"):
            scores.setdefault(row["method"], {})[row["clip"]] = float(row["J"])
    return scores
