"""Muon (Jordan et al., 2024) for the hidden layers, and Adam for the output layers and biases.

`torch.optim.Muon` takes no convolution kernels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

OUTPUT_LAYERS = ("classify_4", "output_2")
MOMENTUM, WEIGHT_DECAY = 0.92, 0.03
ADAM_RATE_RATIO = 0.2
NEWTON_SCHULZ_COEFFICIENTS, NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5


class MuonOptimiser:
    def __init__(self, network: nn.Module) -> None:
        self._kernels: list[Tensor] = []
        others: list[Tensor] = []
        for name, parameter in network.named_parameters():
            is_hidden = parameter.ndim == 4 and not name.startswith(OUTPUT_LAYERS)
            (self._kernels if is_hidden else others).append(parameter)
        self._adam = torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)
        # All kernels are orthogonalised as one batch, padded with zeros.
        rows = max(len(kernel) for kernel in self._kernels)
        columns = max(kernel[0].numel() for kernel in self._kernels)
        self._gradients = torch.zeros(len(self._kernels), rows, columns)
        self._momentum = torch.zeros_like(self._gradients)

    @torch.no_grad()
    def apply_gradients(self, learning_rate: float) -> None:
        self._adam.param_groups[0]["lr"] = learning_rate * ADAM_RATE_RATIO
        self._adam.step()
        for kernel, gradient in zip(self._kernels, self._gradients, strict=True):
            _view_as_kernel(gradient, kernel).copy_(kernel.grad)
        self._momentum.lerp_(self._gradients, 1 - MOMENTUM)
        updates = _orthogonalise(self._gradients.lerp(self._momentum, MOMENTUM))
        updates *= learning_rate
        decay = 1 - WEIGHT_DECAY * learning_rate
        for kernel, update in zip(self._kernels, updates, strict=True):
            kernel.mul_(decay).sub_(_view_as_kernel(update, kernel))


def _view_as_kernel(matrix: Tensor, kernel: Tensor) -> Tensor:
    return matrix[: len(kernel), : kernel[0].numel()].view(kernel.shape)


def _orthogonalise(matrices: Tensor) -> Tensor:
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    matrices = functional.normalize(matrices, dim=(1, 2))
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        matrices = a * matrices + (b * gram + c * gram @ gram) @ matrices
    return matrices
