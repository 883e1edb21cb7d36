"""Array aliases, which name what an array holds. Shapes are H x W unless stated.

The aliases are evaluated lazily, so importing this module does not load NumPy.
"""

from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

# H x W x 3 RGB, or x 4 RGBA, in uint8, uint16 or float32; a single-channel image is H x W.
type Image = NDArray[Any]
# Opacity from 0 to the dtype's white level.
type Alpha = NDArray[Any]
# Log odds of the foreground: positive is foreground, negative is background.
type Logits = NDArray[np.float32]
# Foreground probability from 0 to 1.
type Probability = NDArray[np.float32]
# Foreground probability from 0 to 255, in uint8.
type SoftMask = NDArray[np.uint8]
type BinaryMask = NDArray[np.bool_]
# H x W x 2: the x and y displacement from each pixel to its match in the other frame.
type Flow = NDArray[np.float32]
# Any other per-pixel quantity, such as a feature or a distance.
type FeatureMap = NDArray[Any]
# The index of each pixel's component, region or histogram bin.
type Labels = NDArray[np.integer]

type Size = tuple[int, int]  # width and height

MASK_THRESHOLD = 127  # a `SoftMask` is foreground where it exceeds this value
