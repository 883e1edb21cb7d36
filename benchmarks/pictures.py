"""Draws the manual's images, from the sample and from harder variations on it.

python -m benchmarks.pictures   writes result.jpg, methods.jpg and failures.jpg in docs/images
"""

from pathlib import Path

import av
import cv2
import numpy as np
from numpy import ndarray

import vabcore

ROOT = Path(__file__).parents[1]
SHOWN_FRAME = 24


def read_sample(name: str, pixel_format: str) -> list[ndarray]:
    with av.open(str(ROOT / "samples" / name)) as movie:
        return [frame.to_ndarray(format=pixel_format) for frame in movie.decode(video=0)]


def composite_over(image: ndarray, alpha: ndarray, background: ndarray | int) -> ndarray:
    weight = alpha[..., None] / 255
    return (image * weight + background * (1 - weight)).astype(np.uint8)


def render_cutout(frames: list[ndarray], method: str = "temporal") -> ndarray:
    """The shown frame's cut-out, over a checkerboard."""
    rgba = list(vabcore.cutouts(frames, method=method, clean_colour=True))[SHOWN_FRAME]
    squares = (np.indices(rgba.shape[:2]) // 20).sum(0) % 2
    return composite_over(rgba[..., :3], rgba[..., 3], 150 + 40 * squares[..., None])


def add_caption(image: ndarray, caption: str) -> ndarray:
    image = cv2.copyMakeBorder(image, 34, 2, 2, 2, cv2.BORDER_CONSTANT, value=(30, 30, 30))
    return cv2.putText(image, caption, (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255,) * 3)


def save_grid(name: str, *rows: dict[str, ndarray]) -> None:
    sheet = np.vstack([np.hstack([add_caption(p, c) for c, p in row.items()]) for row in rows])
    cv2.imwrite(str(ROOT / "docs/images" / name), sheet[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])


def create_hard_clips(frames: list[ndarray], alphas: list[ndarray]) -> dict[str, list[ndarray]]:
    def transform_image(image: ndarray, x: float, y: float = 0, scale: float = 1) -> ndarray:
        return cv2.warpAffine(image, np.array([[scale, 0, x], [0, scale, y]]), (640, 360))

    def add_shadow(frame: ndarray, alpha: ndarray) -> ndarray:
        cast = cv2.warpAffine(alpha, np.array([[1, -0.9, 280], [0, 0.45, 165]]), (640, 360))
        return composite_over(frame, alpha, composite_over(frame * 0.35, cast, frame))

    def add_static_copy(number: int, frame: ndarray) -> ndarray:
        placement = (440 - 3 * number, 130, 0.6)  # moves with the background
        return composite_over(
            transform_image(frames[0], *placement), transform_image(alphas[0], *placement), frame
        )

    return {
        "a look-alike that never moves": list(
            map(add_static_copy, range(len(frames)), frames, strict=True)
        ),
        "a hard shadow": list(map(add_shadow, frames, alphas, strict=True)),
        "no colour": [np.repeat(frame[..., 1:2], 3, 2) for frame in frames],
    }


def main() -> None:
    frames, alphas = read_sample("sample.mp4", "rgb24"), read_sample("sample-alpha.mkv", "gray")
    save_grid(
        "result.jpg",
        {"samples/sample.mp4": frames[SHOWN_FRAME], "its cut-out": render_cutout(frames, "sam2")},
    )
    results = [(str(method), render_cutout(frames, method=method)) for method in vabcore.MethodName]
    save_grid("methods.jpg", dict(results[:2]), dict(results[2:]))
    hard = create_hard_clips(frames, alphas)
    save_grid(
        "failures.jpg",
        {name: clip[SHOWN_FRAME] for name, clip in hard.items()},
        {f"{name}: result": render_cutout(clip) for name, clip in hard.items()},
    )


if __name__ == "__main__":
    main()
