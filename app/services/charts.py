"""Thinning a long curve for a chart."""

import numpy as np
from numpy.typing import NDArray

MOST_POINTS = 400


def points_to_draw(length: int) -> NDArray[np.int_]:
    """Evenly spread positions, among them the first and the last."""
    return np.linspace(0, length - 1, min(length, MOST_POINTS)).astype(int)
