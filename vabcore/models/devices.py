"""Resolves `--device` to a device that works."""

import ctypes
import logging
import os
import platform
import sys
import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import Path

lazy import torch

from vabcore.errors import VabError
from vabcore.models.downloads import summarise_error
from vabcore.settings import Device

GPU_PACKAGES = ("torch", "transformers", "timm")


@cache
def select_device(requested: Device) -> Device:
    """`AUTO` falls back to the CPU, with a warning if there is a GPU that PyTorch cannot use."""
    if requested == Device.CPU:
        return Device.CPU
    has_packages = all(map(find_spec, GPU_PACKAGES))
    if requested == Device.AUTO:
        gpu = _detect_gpu_driver() if has_packages else None
        if not gpu:
            return Device.CPU
        if problem := _diagnose_gpu(gpu):
            logging.getLogger("vabcore").warning(f"The models run on the CPU, since {problem}.")
        return Device.CPU if problem else gpu
    if not has_packages:
        raise VabError(
            f"--device {requested} needs PyTorch, Transformers and timm. "
            'In a clone of VabCut, install them with: pip install ".[gpu]"'
        )
    if problem := _diagnose_gpu(requested):
        raise VabError(f"Cannot use --device {requested}, since {problem}. Use --device cpu.")
    return requested


def _detect_gpu_driver() -> Device | None:
    """A necessary condition for a GPU that saves the seconds that importing PyTorch takes."""
    if sys.platform == "darwin":
        return Device.MPS if platform.machine() == "arm64" else None
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    if Path("/dev/kfd").exists():  # ROCm, which PyTorch presents as CUDA
        return Device.CUDA
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    return Device.CUDA


def _diagnose_gpu(device: Device) -> str | None:
    """Why PyTorch cannot run a kernel on `device`, or None if it can."""
    with warnings.catch_warnings(action="ignore"):  # several lines about the same problem
        try:
            if not torch.get_device_module(device.value).is_available():
                return f"PyTorch {torch.__version__} finds no {device.name} device"
            (torch.ones(2, dtype=torch.float16, device=device.value) * 2).cpu()
        except (RuntimeError, ImportError, OSError) as error:
            return f"PyTorch cannot run on the {device.name} device ({summarise_error(error)})"
    return None
