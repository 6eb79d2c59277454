"""The two losses, as slopes with respect to a batch of Q-values (state, head, action).

Autograd takes these on through the network. Working out this last step in NumPy saves a dozen
tiny tensor operations, which would cost more than the network does.
"""

import numpy as np

from policy_core.acting.network import SUCCESS, TURN, Actions, Matrix
from policy_core.episode import Mask

MARGIN_SCALE = 10.0  # Brings the margin's slope to the size of a typical error in value.


def best_among(values: Matrix, allowed: Mask | bool) -> Actions:
    """For each state, the allowed action whose two heads sum highest."""
    best: Actions = np.where(allowed, values[:, TURN] + values[:, SUCCESS], -np.inf).argmax(axis=1)
    return best


def squared_error_slope(
    values: Matrix, actions: Actions, targets: Matrix, weights: Matrix | float
) -> Matrix:
    """Of half the mean squared error of both heads, for the actions taken: equation 3."""
    slope = np.zeros_like(values)
    rows = np.arange(len(actions))
    slope[rows, :, actions] = (values[rows, :, actions] - targets) * weights / max(1, len(rows))
    return slope


def margin_slope(values: Matrix, better: Mask, worse: Mask, margin: float) -> Matrix:
    """Of the mean shortfall from the margin, as in DQfD (Hester et al. 2018).

    Only the turn head gives way, so that the success head stays a forecast.
    """
    totals = values[:, TURN] + values[:, SUCCESS]
    good, bad = np.where(better, totals, -np.inf), np.where(worse, totals, -np.inf)
    rows, leader, rival = np.arange(len(values)), good.argmax(axis=1), bad.argmax(axis=1)
    push = (bad[rows, rival] + margin > good[rows, leader]) * (MARGIN_SCALE / len(rows))
    slope = np.zeros_like(values)
    slope[rows, TURN, rival] = push
    slope[rows, TURN, leader] = -push
    return slope
