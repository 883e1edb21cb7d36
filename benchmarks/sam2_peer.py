"""SAM 2.1 tiny as published: every frame at 1024 pixels, in Transformers' own video session."""

import os
import time
from collections.abc import Iterator

import cv2
import numpy as np
import torch
from transformers import Sam2VideoInferenceSession, Sam2VideoModel

from benchmarks.footage import Footage

MODEL = "facebook/sam2.1-hiera-tiny"
SIZE = (1024, 1024)
IMAGENET_MEAN, IMAGENET_DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def time_peer_frames(clip: Footage, dtype_name: str) -> Iterator[float]:
    """Track the first frame's true mask, and yield each frame's seconds once memory is full."""
    torch.set_num_threads(os.process_cpu_count())
    dtype = getattr(torch, dtype_name)
    model = Sam2VideoModel.from_pretrained(MODEL, dtype=dtype).requires_grad_(False)
    session = Sam2VideoInferenceSession(dtype=dtype)
    truth = torch.from_numpy(cv2.resize(clip.read_truths()[0], SIZE) > 0)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, truth[None, None].to(dtype))
    session.obj_with_new_inputs = [1]
    for number, frame in enumerate(clip.loop_frames(10**6)):
        start = time.perf_counter()
        pixels = (cv2.resize(frame, SIZE) / np.float32(255) - IMAGENET_MEAN) / IMAGENET_DEVIATION
        model(inference_session=session, frame=torch.from_numpy(pixels).permute(2, 0, 1).to(dtype))
        if number >= model.num_maskmem:
            yield time.perf_counter() - start
