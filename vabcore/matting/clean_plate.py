"""The background behind an edge, as far as nearby frames reveal it once the camera is aligned."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from vabcore.concurrency import Window
from vabcore.imaging.resizing import get_size
from vabcore.kernels import kernel
from vabcore.matting.alignment import refine_shifts
from vabcore.matting.cells import CELL_SIZE, COARSE_STRIDE, Cells, subdivide_cells
from vabcore.matting.features import FRAME_COUNT, PLATE_SIZE, SQUARES
from vabcore.matting.working_frame import MAX_BACKGROUND_LEVEL, WorkingFrame
from vabcore.motion.flow import compose_flows
from vabcore.types import FeatureMap, Flow


class PlateSource(NamedTuple):
    """A nearby frame, and the camera's flow to it."""

    frame: WorkingFrame
    mesh: Flow


def select_plate_sources(window: Window[WorkingFrame], offsets: Sequence[int]) -> list[PlateSource]:
    """Where the shot ends before the last of `offsets`, its end frame is a source too."""
    sources = []
    for direction in (-1, 1):
        meshes = list(_compose_camera_meshes(window, direction))
        sources += [
            PlateSource(window.get_clamped(direction * distance), mesh)
            for distance, mesh in meshes
            if distance in offsets or distance == len(meshes)
        ]
    return sources


def compute_plate(frame: WorkingFrame, sources: Sequence[PlateSource], band: Cells) -> FeatureMap:
    """N x `PLATE_SIZE` x 4 x 4 for the N cells of `band`: sums over the frames that reveal each."""
    cells = subdivide_cells(band, 2)
    sums = np.zeros((len(cells), PLATE_SIZE, CELL_SIZE, CELL_SIZE), np.float32)
    # The camera's flow is smooth, so the 16 cells of a coarse cell share one shift.
    centres = (band[:, ::-1] + 0.5) * COARSE_STRIDE / frame.size
    shifts = np.empty((len(band), 2), np.float32)
    for other, mesh in sources:
        _sample_mesh(mesh * np.divide(frame.size, get_size(mesh)), centres, shifts)
        refine_shifts(frame, other, band, shifts)
        _add_revealed_colours(other.image, other.dilated_mask, cells, shifts, sums)
    return sums


def _compose_camera_meshes(
    window: Window[WorkingFrame], direction: int
) -> Iterator[tuple[int, Flow]]:
    """The camera's flow from the centre to each frame on one side, with that frame's distance."""
    mesh, distance = None, 0
    while window.get(direction * (distance + 1)) is not None:
        step = window.get_clamped(direction * distance).camera_meshes.get(direction)
        if step is None:
            return
        mesh = step if mesh is None else compose_flows(mesh, step)
        distance += 1
        yield distance, mesh


@kernel(fastmath=True)
def _sample_mesh(mesh: ndarray, points: ndarray, shifts: ndarray) -> None:
    """`points` are x and y as fractions of the frame."""
    height, width, _ = mesh.shape
    for index in range(len(points)):
        x = min(max(points[index, 0] * width - 0.5, 0.0), width - 1.001)
        y = min(max(points[index, 1] * height - 0.5, 0.0), height - 1.001)
        left, top = int(x), int(y)
        u, v = x - left, y - top
        for axis in range(2):
            upper = mesh[top, left, axis] * (1 - u) + mesh[top, left + 1, axis] * u
            lower = mesh[top + 1, left, axis] * (1 - u) + mesh[top + 1, left + 1, axis] * u
            shifts[index, axis] = upper + (lower - upper) * v


@kernel(fastmath=True)
def _add_revealed_colours(
    image: ndarray, mask: ndarray, cells: ndarray, shifts: ndarray, sums: ndarray
) -> None:
    height, width = mask.shape
    for index in range(len(cells)):
        x = cells[index, 1] * CELL_SIZE + shifts[index // 16, 0]
        y = cells[index, 0] * CELL_SIZE + shifts[index // 16, 1]
        if not (0 <= x < width - CELL_SIZE and 0 <= y < height - CELL_SIZE):
            continue
        left, top = int(x), int(y)
        u, v = np.float32(x - left), np.float32(y - top)
        w11 = u * v
        w01, w10, w00 = u - w11, v - w11, np.float32(1) - u - v + w11
        for j in range(CELL_SIZE):
            row, next_row = np.uint32(top + j), np.uint32(top + j + 1)
            for i in range(CELL_SIZE):
                column, next_column = np.uint32(left + i), np.uint32(left + i + 1)
                if mask[row, column] < MAX_BACKGROUND_LEVEL:
                    for channel in range(3):
                        level = (
                            w00 * image[row, column, channel]
                            + w01 * image[row, next_column, channel]
                            + w10 * image[next_row, column, channel]
                            + w11 * image[next_row, next_column, channel]
                        )
                        sums[index, channel, j, i] += level
                        sums[index, SQUARES, j, i] += level * level
                    sums[index, FRAME_COUNT, j, i] += 1
