import subprocess
import sys

import pytest

from vabcore import Device, VabError
from vabcore.models import devices

select_device = devices.select_device.__wrapped__  # without the cache


@pytest.fixture
def torch_without_gpu():
    torch = pytest.importorskip("torch")
    if torch.accelerator.is_available():
        pytest.skip("this machine has a GPU")
    return torch


@pytest.mark.parametrize("device", [Device.CUDA, Device.MPS])
def test_without_the_extra_a_gpu_gets_the_install_command(monkeypatch, device):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(VabError, match=rf'--device {device} needs.*pip install "\.\[gpu\]"'):
        select_device(device)
    assert select_device(Device.AUTO) == Device.CPU


@pytest.mark.parametrize("device", [Device.CUDA, Device.MPS])
def test_an_absent_gpu_is_named(torch_without_gpu, device):
    with pytest.raises(VabError, match=f"finds no {device.name} device. Use --device cpu"):
        select_device(device)


def test_a_gpu_that_runs_no_kernel_is_one_line(torch_without_gpu, monkeypatch, caplog):
    monkeypatch.setattr(torch_without_gpu.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "_detect_gpu_driver", lambda: Device.CUDA)
    with pytest.raises(VabError, match=r"^Cannot use --device cuda, .*cannot run on.* cpu\.$"):
        select_device(Device.CUDA)
    assert select_device(Device.AUTO) == Device.CPU
    (line,) = caplog.text.splitlines()
    assert "The models run on the CPU, since PyTorch cannot run on the CUDA device" in line


@pytest.mark.skipif(sys.platform == "darwin", reason="MPS cannot be hidden")
def test_without_a_gpu_no_heavy_library_is_imported(model_directory, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code = f"""
import sys, numpy
from vabcore.models.sam2_predictor import load_predictor
predictor = load_predictor({str(model_directory)!r}, 64, "auto")
predictor.encode_images([numpy.zeros((64, 64, 3), "uint8")])
print(sys.modules.keys() & {{"torch", "transformers", "onnx"}})
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
