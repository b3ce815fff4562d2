"""A PyTorch encoder and decoder, trained end to end through the noise to classify, on the device that JAX uses."""

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from benchmarks.peers.attention import DEVICE

_WIDTH = 256
_BATCH = 256


def perceptron(*widths: int) -> nn.Module:
    layers = [part for i in range(len(widths) - 1) for part in (nn.Linear(widths[i], widths[i + 1]), nn.GELU())]
    return nn.Sequential(*layers[:-1])


class Autoencoder:
    """Two hidden layers on each side, AdamW and a one-cycle schedule. It is trained on construction."""

    def __init__(self, x: np.ndarray, labels: np.ndarray, m: int, snr_db: float, steps: int):
        torch.manual_seed(0)
        self.noise_cov, self._snr, self._scaler = np.eye(m), 10 ** (snr_db / 10), StandardScaler().fit(x)
        self._classes, codes = np.unique(labels, return_inverse=True)
        self._encoder = perceptron(x.shape[1], _WIDTH, _WIDTH, m).to(DEVICE)
        self._decoder = perceptron(m, _WIDTH, _WIDTH, len(self._classes)).to(DEVICE)
        inputs, answers = self._inputs(x), torch.as_tensor(codes, device=DEVICE)
        optimizer = torch.optim.AdamW(nn.ModuleList([self._encoder, self._decoder]).parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=steps)
        for batch in torch.randint(len(x), (steps, _BATCH), device=DEVICE):
            code = self._encoder(inputs[batch])
            self._calibrate(code)
            y = self._send(code) + torch.randn_like(code)
            nn.functional.cross_entropy(self._logits(y), answers[batch]).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        with torch.no_grad():
            self._calibrate(self._encoder(inputs))

    def _inputs(self, x: np.ndarray) -> Tensor:
        return torch.as_tensor(self._scaler.transform(x), dtype=torch.float32, device=DEVICE)

    def _calibrate(self, code: Tensor) -> None:
        """Make these rows spend exactly the allowed energy."""
        self._centre = code.mean(0)
        self._gain = (self._snr / (code - self._centre).square().mean()).sqrt()

    def _send(self, code: Tensor) -> Tensor:
        return self._gain * (code - self._centre)

    def _logits(self, y: Tensor) -> Tensor:
        return self._decoder(y * (1 + self._snr) ** -0.5)

    @torch.no_grad()
    def encode(self, x: np.ndarray) -> np.ndarray:
        return self._send(self._encoder(self._inputs(x))).cpu().numpy()

    @torch.no_grad()
    def predict(self, y: np.ndarray) -> np.ndarray:
        logits = self._logits(torch.as_tensor(y, dtype=torch.float32, device=DEVICE))
        return self._classes[logits.argmax(1).cpu().numpy()]
