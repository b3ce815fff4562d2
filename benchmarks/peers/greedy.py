"""A greedy policy network in PyTorch, in the manner of Covert et al. (2023).

One network scores the columns and another predicts the class, both from the readings so far. Each choice is a
Concrete sample, through which the loss after that one reading is differentiated.
"""

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.peers.autoencoder import perceptron

_WIDTH = 128
_BATCH = 128
_TEMPERATURES = 1.0, 0.1
_READ = 1e6  # Taken from the score of a column that has been read.


class GreedyNetwork:
    """The predictor first learns from random columns, and then both learn together. It is trained on construction."""

    def __init__(self, x: np.ndarray, labels: np.ndarray, m: int, noise_variance: float, steps: int):
        torch.manual_seed(0)
        self._classes, codes = np.unique(labels, return_inverse=True)
        self._centre, self._scale, d = x.mean(0), (x.var(0).mean() + noise_variance) ** 0.5, x.shape[1]
        self._policy, self._predictor = (perceptron(2 * d, _WIDTH, _WIDTH, n) for n in (d, len(self._classes)))
        rows, answers = self._standardised(x), torch.as_tensor(codes)
        optimizer = torch.optim.AdamW(nn.ModuleList([self._policy, self._predictor]).parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=2 * steps)
        temperatures = [None] * steps + np.geomspace(*_TEMPERATURES, steps).tolist()
        for batch, temperature in zip(torch.randint(len(x), (2 * steps, _BATCH)), temperatures, strict=True):
            y = rows[batch] + noise_variance**0.5 / self._scale * torch.randn(_BATCH, d)
            masks = self._greedy_masks(y, m, temperature) if temperature else self._random_masks(y, m)
            logits = self._predictor(_seen(y, masks)).flatten(0, 1)
            nn.functional.cross_entropy(logits, answers[batch].repeat(len(masks))).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()

    def _standardised(self, y: np.ndarray) -> Tensor:
        return torch.as_tensor((y - self._centre) / self._scale, dtype=torch.float32)

    def _random_masks(self, y: Tensor, m: int) -> Tensor:
        return (torch.rand(1, *y.shape) < 4 * m / y.shape[1] * torch.rand(len(y), 1)).float()

    def _greedy_masks(self, y: Tensor, m: int, temperature: float) -> Tensor:
        mask, masks = torch.zeros_like(y), []
        for _ in range(m):
            soft = nn.functional.gumbel_softmax(self._policy(_seen(y, mask)) - _READ * mask, temperature)
            masks.append(mask + soft)
            mask = mask.scatter(1, soft.argmax(1, keepdim=True), 1.0)
        return torch.stack(masks)

    @torch.no_grad()
    def step(self, y: np.ndarray, read: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The label and the next column for each row of y, of which only the cells that are `read` count."""
        mask = torch.as_tensor(read, dtype=torch.float32)
        seen = _seen(self._standardised(y), mask)
        labels = self._classes[self._predictor(seen).argmax(1).numpy()]
        return labels, (self._policy(seen) - _READ * mask).argmax(1).numpy()

    def predictions(self, y: np.ndarray, m: int) -> list[np.ndarray]:
        """After each of m readings."""
        read, found = np.zeros(y.shape, bool), []
        for _ in range(m + 1):
            labels, columns = self.step(y, read)
            read[np.arange(len(y)), columns] = True
            found.append(labels)
        return found[1:]


def _seen(y: Tensor, mask: Tensor) -> Tensor:
    return torch.cat([y * mask, mask], -1)
