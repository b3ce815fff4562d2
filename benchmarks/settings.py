"""What the command line asks of every section."""

from dataclasses import dataclass
from pathlib import Path

import jaxmi


@dataclass(frozen=True)
class Settings:
    out: Path
    data: Path | None = None
    quick: bool = False
    accelerator: bool = False

    def size[T](self, full: T, quick: T) -> T:
        return quick if self.quick else full

    @property
    def default_features(self) -> "jaxmi.Learned | None":
        """None is jaxmi's own default."""
        return jaxmi.Learned((16,), steps=40) if self.quick else None

    @property
    def autoencoder_steps(self) -> int:
        return self.size(4000, 40)
