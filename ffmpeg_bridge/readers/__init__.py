"""Decoding movies, image sequences and stills to arrays."""

from fractions import Fraction

from ffmpeg_bridge.media.footage import Footage
from ffmpeg_bridge.readers.movie import open_movie
from ffmpeg_bridge.readers.sequence import open_images
from ffmpeg_bridge.readers.source import Source


def open_source(footage: Footage, rate: Fraction | None = None) -> Source:
    """Open `footage`. `rate` applies only to images, which store no frame rate."""
    return open_images(footage, rate) if footage.images else open_movie(footage)
