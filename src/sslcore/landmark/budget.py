"""What each stage of a fit may take, so that none goes over a budget of bytes."""

from dataclasses import dataclass

import numpy as np

from sslcore._base import blocks

BLOCK_ROWS = 512  # whose features stay in the CPU's last cache, but are large enough for huge pages
MAX_LANDMARKS = 3000
MAX_PROJECTED = 1 << 24  # values in the sample's sketches
BYTES_A_PAIR = 28  # of landmarks: their kernel, the curvature, and a slab of features
BYTES_A_NODE, BYTES_A_CLASS = 2000, 100  # in the sample's graph, beyond a few copies of the sketch


def block_rows(values_a_row: float) -> int:
    return int(np.clip(blocks.BLOCK_VALUES / 8 / max(values_a_row, 1), 1, BLOCK_ROWS))


@dataclass(frozen=True)
class MemoryBudget:
    """The stages run one after another, so each may take most of it."""

    n_bytes: float

    @property
    def most_landmarks(self) -> int:
        return int((0.75 * self.n_bytes / BYTES_A_PAIR) ** 0.5)

    @property
    def most_axis_values(self) -> int:
        """Columns times components. Finding them takes several copies."""
        return int(self.n_bytes / 96)

    def rows_for_axes(self, values_a_row: float) -> int:
        values = min(blocks.BLOCK_VALUES, self.n_bytes / 64)
        return int(np.clip(values / max(values_a_row, 1), 64, 32_768))

    def sample_rows(self, width: int, n_classes: int) -> int:
        row_bytes = BYTES_A_NODE + 12 * width + BYTES_A_CLASS * n_classes
        return int(min(MAX_PROJECTED / max(width, 64), self.n_bytes / row_bytes))

    def for_rows(self, n_landmarks: int, sample_bytes: int) -> float:
        """What the passes leave for keeping sketches and features."""
        return 0.9 * self.n_bytes - 20.0 * n_landmarks**2 - sample_bytes
