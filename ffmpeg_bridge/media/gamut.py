"""RGB primaries, and the matrices between them. White points are adapted by Bradford's method."""

import numpy as np
from numpy import ndarray

# The CIE x and y of red, green, blue and white, in the order of OpenEXR's attribute.
type Chromaticities = tuple[float, ...]

D65 = (0.3127, 0.3290)
BT709_CHROMATICITIES = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, *D65)
ICC_WHITE = np.array([0.9642, 1.0, 0.8249])  # D50 as XYZ, the profile connection space's white
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
# Above the rounding in ICC profiles, and below the distance between any two standards.
CHROMATICITY_TOLERANCE = 0.004


def are_same_chromaticities(first: Chromaticities, second: Chromaticities) -> bool:
    return np.allclose(first, second, rtol=0, atol=CHROMATICITY_TOLERANCE)


def are_valid_chromaticities(chromaticities: Chromaticities) -> bool:
    """Whether they define an invertible matrix. Some writers fill the attribute with zeros."""
    if not np.isfinite(chromaticities).all() or chromaticities[7] <= 0:
        return False
    return bool(abs(np.linalg.det(_convert_to_xyz(chromaticities[:6]))) > 1e-3)


def build_rgb_to_xyz_matrix(chromaticities: Chromaticities) -> ndarray:
    """Map linear RGB to XYZ, with a luminance of 1 at white."""
    primaries = _convert_to_xyz(chromaticities[:6])
    return primaries * np.linalg.solve(primaries, _get_white_xyz(chromaticities[6:]))


def build_adaptation_matrix(white_point: tuple[float, ...]) -> ndarray:
    """Map XYZ under `white_point` (x and y) to XYZ under `ICC_WHITE`."""
    gains = (BRADFORD @ ICC_WHITE) / (BRADFORD @ _get_white_xyz(white_point))
    return np.linalg.solve(BRADFORD, gains[:, None] * BRADFORD)


def build_colourant_matrix(chromaticities: Chromaticities) -> ndarray:
    """Map linear RGB to XYZ under `ICC_WHITE`. The columns are an ICC profile's colourants."""
    return build_adaptation_matrix(chromaticities[6:]) @ build_rgb_to_xyz_matrix(chromaticities)


def compute_chromaticities(colourants: ndarray) -> Chromaticities:
    """Invert `build_colourant_matrix`, for a D65 white point."""
    xyz = np.linalg.solve(build_adaptation_matrix(D65), colourants)
    return (*(xyz[:2] / xyz.sum(axis=0)).T.ravel().tolist(), *D65)


def build_gamut_matrix(source: Chromaticities, target: Chromaticities) -> ndarray:
    """Map linear RGB with the primaries `source` to linear RGB with the primaries `target`."""
    return np.linalg.solve(build_colourant_matrix(target), build_colourant_matrix(source))


def _convert_to_xyz(coordinates: tuple[float, ...]) -> ndarray:
    """Return a column of x, y and z for each pair of x and y."""
    x, y = np.reshape(coordinates, (-1, 2)).T
    return np.array([x, y, 1 - x - y])


def _get_white_xyz(white_point: tuple[float, ...]) -> ndarray:
    return _convert_to_xyz(white_point)[:, 0] / white_point[1]
