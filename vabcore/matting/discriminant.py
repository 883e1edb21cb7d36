"""Fisher's discriminant between the local colours of foreground and background.

A pixel's position between the two means along it estimates alpha, and ignores the directions in
which either side is merely textured.
"""

from numpy import ndarray

from vabcore.kernels import kernel

CENTRE_LEVEL = 128  # subtracted from every colour in the moments, to keep float32's precision


@kernel(inline="always")
def compute_discriminant(
    m: ndarray, n: ndarray, noise_variance: float, chroma_variance: float
) -> tuple[tuple[float, float, float], float, float, float]:
    """`m` and `n` are each side's weight and its sums of r, g, b, rr, gg, bb, rg, rb and gb.

    Returns an axis, the background's mean along it, the foreground's distance from there, and a
    determinant. Alpha's variance within one side is half of that over the distance.
    `chroma_variance` is added across hues, since video subsamples chroma.
    """
    f, k = 1.0 / m[0], 1.0 / n[0]
    fr, fg, fb, br, bg, bb = m[1] * f, m[2] * f, m[3] * f, n[1] * k, n[2] * k, n[3] * k
    # The sum of the two covariances, then its inverse by cofactors.
    rr = m[4] * f - fr * fr + n[4] * k - br * br + noise_variance + 2 * chroma_variance
    gg = m[5] * f - fg * fg + n[5] * k - bg * bg + noise_variance + 2 * chroma_variance
    uu = m[6] * f - fb * fb + n[6] * k - bb * bb + noise_variance + 2 * chroma_variance
    rg = m[7] * f - fr * fg + n[7] * k - br * bg - chroma_variance
    ru = m[8] * f - fr * fb + n[8] * k - br * bb - chroma_variance
    gu = m[9] * f - fg * fb + n[9] * k - bg * bb - chroma_variance
    c0, c1, c2 = gg * uu - gu * gu, ru * gu - rg * uu, rg * gu - ru * gg
    dr, dg, db = fr - br, fg - bg, fb - bb
    ar = c0 * dr + c1 * dg + c2 * db
    ag = c1 * dr + (rr * uu - ru * ru) * dg + (rg * ru - rr * gu) * db
    ab = c2 * dr + (rg * ru - rr * gu) * dg + (rr * gg - rg * rg) * db
    origin = ar * br + ag * bg + ab * bb + CENTRE_LEVEL * (ar + ag + ab)
    return (ar, ag, ab), origin, ar * dr + ag * dg + ab * db, rr * c0 + rg * c1 + ru * c2
