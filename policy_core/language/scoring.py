"""Scores the parser and the tracker, as the service runs them, on labelled dialogues."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from policy_core.acts import NAME, THIS, Act, Acts, Hypothesis
from policy_core.language.corpora import Dialogue
from policy_core.language.examples import Example
from policy_core.language.parser import LinearParser
from policy_core.tracking.belief import Belief, Tracker

BINS = 5


@dataclass
class Scores:
    turns: int = 0
    right_goals: int = 0
    right_searches: int = 0
    right_requests: int = 0
    acts_found: int = 0
    acts_labelled: int = 0
    acts_right: int = 0
    # For each band of scores: hypotheses, the sum of their scores, and how many were right.
    bands: list[list[float]] = field(default_factory=lambda: [[0, 0, 0] for _ in range(BINS)])
    predictions: list[dict[str, Any]] = field(default_factory=list)

    def add_acts(self, turn: Example, hypotheses: list[Hypothesis]) -> None:
        labelled = _comparable(turn.acts, turn)
        readings: defaultdict[frozenset[Act], float] = defaultdict(float)
        claims: defaultdict[frozenset[Act], float] = defaultdict(float)
        for acts, p in hypotheses:
            reading = _comparable(acts, turn)
            readings[reading] += p
            # With `null`, a hypothesis admits that it is not the whole meaning.
            if Act("null") not in acts:
                claims[reading] += p
        best = max(readings, key=readings.__getitem__)
        self.acts_found += len(best)
        self.acts_labelled += len(labelled)
        self.acts_right += len(best & labelled)
        for reading, p in claims.items():
            band = self.bands[min(int(p * BINS), BINS - 1)]
            band[:] = band[0] + 1, band[1] + p, band[2] + (reading == labelled)

    def summary(self) -> dict[str, Any]:
        calibration = [
            {
                "from": band / BINS,
                "to": (band + 1) / BINS,
                "hypotheses": int(count),
                "mean_score": total / count,
                "right": right / count,
            }
            for band, (count, total, right) in enumerate(self.bands)
            if count
        ]
        return {
            "turns": self.turns,
            "joint_goal_accuracy": self.right_goals / self.turns,
            "search_goal_accuracy": self.right_searches / self.turns,
            "requested_accuracy": self.right_requests / self.turns,
            "act_f1": 2 * self.acts_right / (self.acts_found + self.acts_labelled or 1),
            "calibration": calibration,
        }


def score(parser: LinearParser, tracker: Tracker, dialogues: Iterable[Dialogue]) -> Scores:
    """The parser and tracker get what the user said and the system's acts, and never a label."""
    scores = Scores()
    for dialogue in dialogues:
        belief = Belief()
        for index, turn in enumerate(dialogue.turns):
            hypotheses = parser.parse(turn.transcripts, turn.system_acts, belief.goals)
            belief = replace(belief, last_acts=turn.system_acts, requested={})
            belief = tracker.update(belief, hypotheses)
            goal = belief.understood()
            scores.predictions.append({"dialogue": dialogue.id, "turn": index, "goal": goal})
            scores.turns += 1
            scores.right_goals += goal == turn.goal
            # DSTC2 counts a venue asked for by name as part of the goal. Our goal is the search.
            scores.right_searches += goal == {
                s: v for s, v in (turn.goal or {}).items() if s != NAME
            }
            asked = {act.slot for act in turn.acts if act.act in ("request", "confirm")}
            scores.right_requests += asked == {s for s, p in belief.requested.items() if p > 0.5}
            scores.add_acts(turn, hypotheses)
    return scores


def _comparable(acts: Acts, turn: Example) -> frozenset[Act]:
    """The acts of the kinds that the corpus labels. WOZ has only requests and new wishes."""
    if turn.all_acts:
        return frozenset(act for act in acts if act.act != "null")
    return frozenset(
        Act("request", slot) if act == "confirm" else Act(act, slot, value)
        for act, slot, value in acts
        if act in ("request", "confirm")
        or (
            act == "inform"
            and slot not in (NAME, THIS)
            and turn.goal_before.get(slot or "") != value
        )
    )
