"""The newest episodes, laid out as arrays from which batches are quick to draw."""

from collections import Counter

import numpy as np

from policy_core.acting.network import SUCCESS, TURN, Actions, Matrix
from policy_core.episode import MAX_TURNS, SUCCESS_REWARD, Ending, Episode, Vector

RELIABLE_PRIOR = 10  # Honest ratings of successes, and of failures, assumed before any is checked.
LEAST_RELIABILITY = 0.2

_TURNS = np.arange(MAX_TURNS)


def trusted_outcome(episode: Episode) -> bool | None:
    """Whether the dialogue succeeded, if anyone has said so in a way that can be believed."""
    if episode.ending is Ending.OUR_FAULT:
        return None
    if episode.verdict is not None:
        return episode.verdict
    if episode.task_check is not None and episode.task_check != episode.rating:
        return None
    return episode.rating


class RaterRecord:
    """How ratings compare with task checks, and so how far an unchecked rating can be believed.

    Verdicts alone don't count: teachers tend to rule on just the ratings that look wrong.
    """

    def __init__(self) -> None:
        self._checked: dict[str, tuple[bool, bool]] = {}  # The truth, and the rating.
        self._tally: Counter[tuple[bool, bool]] = Counter()

    def put(self, episode: Episode) -> None:
        self.remove(episode.id)
        if episode.task_check is not None and episode.rating is not None:
            truth = episode.task_check if episode.verdict is None else episode.verdict
            self._checked[episode.id] = (truth, episode.rating)
            self._tally[truth, episode.rating] += 1

    def remove(self, episode_id: str) -> None:
        if episode_id in self._checked:
            self._tally[self._checked.pop(episode_id)] -= 1

    @property
    def false_yes(self) -> float:
        return self._wrong_share(truth=False)

    @property
    def reliability(self) -> float:
        """p(yes | success) less p(yes | failure)."""
        return max(1.0 - self._wrong_share(truth=True) - self.false_yes, LEAST_RELIABILITY)

    def _wrong_share(self, truth: bool) -> float:
        wrong = self._tally[truth, not truth]
        return wrong / (wrong + self._tally[truth, truth] + RELIABLE_PRIOR)


class Replay:
    """Each episode has a place of `MAX_TURNS` rows, so that it can be replaced or removed."""

    def __init__(self, feature_count: int, action_count: int, capacity: int, steps: int) -> None:
        rows = capacity * MAX_TURNS
        self.steps = steps
        self.features = np.zeros((rows, feature_count), np.float32)
        self.masks = np.zeros((rows, action_count), np.bool_)
        self.actions = np.zeros(rows, np.int64)
        # A row's target, by head, is its rewards plus the value of a later row, if there is one.
        self.rewards = np.zeros((rows, 2), np.float32)
        self.later = np.zeros(rows, np.int64)
        self.goes_on = np.zeros((rows, 1), np.float32)
        self.known = np.zeros((rows, 2), np.float32)  # 0 for a head that has no target.
        self._usable = np.zeros(rows, np.bool_)
        self._rated = np.zeros(capacity, np.bool_)
        self._unchecked = np.zeros(capacity, np.bool_)  # The outcome is the user's word alone.
        self.raters = RaterRecord()
        self._places: dict[str, int] = {}  # Oldest first.
        self._free = list(reversed(range(capacity)))

    def __len__(self) -> int:
        return len(self._places)

    @property
    def trusted_share(self) -> float:
        """The share of episodes with an outcome, counting each as far as it can be believed."""
        doubt = int(np.count_nonzero(self._unchecked)) * (1.0 - self.raters.reliability**2)
        return (int(np.count_nonzero(self._rated)) - doubt) / max(1, len(self))

    def rewards_and_weights(self, rows: Actions) -> tuple[Matrix, Matrix]:
        """By row and head. Unchecked ratings are corrected for the raters' measured bias."""
        rewards, weights = self.rewards[rows], self.known[rows]
        if (reliability := self.raters.reliability) < 1.0:
            unchecked = self._unchecked[rows // MAX_TURNS]
            ends = unchecked & (self.goes_on[rows, 0] == 0)
            flattery = SUCCESS_REWARD * self.raters.false_yes
            rewards[ends, SUCCESS] = (rewards[ends, SUCCESS] - flattery) / reliability
            weights[unchecked, SUCCESS] *= reliability**2  # As the correction adds variance.
        return rewards, weights

    def put(self, episode: Episode, turn_rewards: Vector, outcome: bool | None) -> None:
        steps = episode.steps[-MAX_TURNS:]
        if not steps:
            self.remove(episode.id)
            return
        if episode.id not in self._places:
            if not self._free:
                self.remove(next(iter(self._places)))
            self._places[episode.id] = self._free.pop()
        place, count = self._places[episode.id], len(steps)
        start = place * MAX_TURNS
        rows = slice(start, start + count)
        self.features[rows] = [step.features for step in steps]
        self.masks[rows] = [step.mask for step in steps]
        self.actions[rows] = [step.action for step in steps]

        # A dialogue that was cut off did not end: its last state has a value, not a reward.
        cut_off = outcome is None and episode.ending in (Ending.ABANDONED, Ending.OUR_FAULT)
        horizon = count - cut_off
        reach = np.minimum(_TURNS[:count] + self.steps, horizon)
        goes_on = reach < count
        earned = np.concatenate(([0.0], turn_rewards[-count:].cumsum()))
        self.rewards[rows, TURN] = earned[reach] - earned[:count]
        self.rewards[rows, SUCCESS] = ~goes_on * (SUCCESS_REWARD if outcome else 0.0)
        self.later[rows] = start + np.minimum(reach, count - 1)
        self.goes_on[rows, 0] = goes_on
        # Using only the middle of unrated dialogues would make endings look rarer than they are.
        self.known[rows] = (1.0, outcome is not None)
        self._usable[start : start + MAX_TURNS] = horizon > _TURNS
        self._rated[place] = outcome is not None
        unchecked = episode.verdict is None and episode.task_check is None
        self._unchecked[place] = unchecked and outcome is not None
        if episode.ending is not Ending.OUR_FAULT:
            self.raters.put(episode)

    def remove(self, episode_id: str) -> None:
        place = self._places.pop(episode_id, None)
        if place is not None:
            self._usable[place * MAX_TURNS : (place + 1) * MAX_TURNS] = False
            self._rated[place] = self._unchecked[place] = False
            self.raters.remove(episode_id)
            self._free.append(place)

    def usable_rows(self) -> Actions:
        return self._usable.nonzero()[0]
