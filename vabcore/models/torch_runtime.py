"""Runs the PyTorch modules on a GPU, in half precision."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from transformers.utils import logging

from vabcore.models.checkpoints import Checkpoint, report_load_errors
from vabcore.models.modules import MODULE_CLASSES


class TorchNetwork:
    max_batch_size = 8  # bounds the GPU memory

    def __init__(self, module: torch.nn.Module, device: str) -> None:
        self._module, self._device = module, device
        self._lock = threading.Lock()

    @torch.inference_mode()
    def run(self, *inputs: NDArray[Any]) -> Sequence[NDArray[np.float32]]:
        # Autocast keeps position encodings, normalisations and softmax in float32.
        with self._lock, torch.autocast(self._device, torch.float16, self._device != "cpu"):
            outputs = self._module(*(torch.tensor(each, device=self._device) for each in inputs))
            return [each.float().cpu().numpy() for each in outputs]


def load_torch_networks(checkpoint: Checkpoint, device: str) -> dict[str, TorchNetwork]:
    """The device `cpu` runs in float32, as a reference for the graphs."""
    with report_load_errors(checkpoint.family, checkpoint.directory), _suppress_logging():
        model = getattr(transformers, checkpoint.family.model_class).from_pretrained(
            checkpoint.directory, dtype=torch.float32, use_safetensors=True, local_files_only=True
        )
        model.requires_grad_(False).to(device)
    return {name: TorchNetwork(MODULE_CLASSES[name](model), device) for name in checkpoint.graphs}


@contextmanager
def _suppress_logging() -> Iterator[None]:
    """Hide the progress bar of a short load, and warnings about the config's version."""
    verbosity, had_progress_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()
