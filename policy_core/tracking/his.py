"""The Hidden Information State tracker (Young et al. 2010): a distribution over whole goals.

Goals that nothing said so far tells apart share a partition. A partition gives each slot one
value or the rest: no wish, or a value that nobody has mentioned. Each reading of a turn bears on
all of its slots together, so "cheap Thai" and "dear French" never add up to "cheap French".
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from heapq import nlargest
from operator import itemgetter

from policy_core.acts import Hypothesis
from policy_core.domain.model import Domain
from policy_core.tracking.belief import Belief
from policy_core.tracking.focus import LIKELY, NEGLIGIBLE, Evidence, FocusTracker

Partition = tuple[str | None, ...]  # By search slot. None is the rest.
Partitions = dict[Partition, float]
Claim = tuple[int, str]  # A slot's place, and a value.
Readings = dict[tuple[tuple[Claim, ...], tuple[Claim, ...]], float]


@dataclass(frozen=True)
class UserModel:
    """How likely a user is to say a value, beside one who had no wish about that slot before."""

    same: float = 3.0  # It is their wish already.
    changed: float = 0.7  # They wanted another.
    changed_after_refusal: float = 2.0  # They wanted another, and were told that there is none.
    denies_own: float = 0.3  # They deny their own wish, and so withdraw it.
    unspoken: float = 0.05  # The prior chance of a wish about a slot before any is stated.


class HisTracker:
    def __init__(
        self, domain: Domain, user: UserModel | None = None, most_partitions: int = 24
    ) -> None:
        self.domain = domain
        self.user = user or UserModel()
        self.most_partitions = most_partitions
        self._places = {slot: place for place, slot in enumerate(domain.search_slots)}
        self._focus = FocusTracker(domain)  # For all but the goal: requests, names and offers.

    def update(self, belief: Belief, hypotheses: list[Hypothesis]) -> Belief:
        after = self._focus.update(belief, hypotheses)
        slots = self.domain.search_slots
        before = Belief() if after.heard.get("restart", 0.0) > LIKELY else belief
        partitions = {tuple(map(goal.get, slots)): p for goal, p in before.partitions}
        partitions = partitions or {(None,) * len(slots): 1.0}
        mentioned = dict(before.mentioned)

        readings = self._readings(belief, hypotheses)
        for place, value in dict.fromkeys(c for said, denied in readings for c in said + denied):
            known = mentioned.get(slots[place], [])
            if value not in known:
                share = self._prior(place) / self._rest(place, len(known))
                partitions = _pruned(_split(partitions, place, value, share), self.most_partitions)
                mentioned[slots[place]] = [*known, value]

        refused = any(act.act == "canthelp" for act in belief.last_acts)
        changed = self.user.changed_after_refusal if refused else self.user.changed
        from_rest = []
        for place, slot in enumerate(slots):
            no_wish = (1.0 - self.user.unspoken) / self._rest(place, len(mentioned.get(slot, ())))
            from_rest.append(no_wish + (1.0 - no_wish) * changed)
        total: Partitions = defaultdict(float)
        for (said, denied), score in readings.items():
            for partition, p in partitions.items():
                goal, weight = list(partition), p * score
                for place, value in denied:
                    if goal[place] == value:
                        goal[place], weight = None, weight * self.user.denies_own
                for place, value in said:
                    if goal[place] is None:
                        weight *= from_rest[place]
                    else:
                        weight *= self.user.same if goal[place] == value else changed
                    goal[place] = value
                total[tuple(goal)] += weight
        return self._summarised(after, _pruned(total, self.most_partitions), mentioned)

    def _readings(self, belief: Belief, hypotheses: list[Hypothesis]) -> Readings:
        """The chance of each set of values stated and denied. What no reading covers says none."""
        readings: Readings = defaultdict(float)
        readings[(), ()] = max(0.0, 1.0 - sum(score for _, score in hypotheses))
        for acts, score in hypotheses:
            heard = self._focus.sum_up(belief.last_acts, [Hypothesis(acts, 1.0)])
            readings[self._claims(heard.informed), self._claims(heard.denied)] += score
        return {reading: score for reading, score in readings.items() if score > 1e-9}

    def _claims(self, evidence: Evidence) -> tuple[Claim, ...]:
        places = self._places
        return tuple(sorted((places[s], v) for s in evidence if s in places for v in evidence[s]))

    def _prior(self, place: int) -> float:
        """Of one value, "don't care" being one too."""
        slot = self.domain.slots[self.domain.search_slots[place]]
        return self.user.unspoken / (len(slot.values) + 1)

    def _rest(self, place: int, mentioned: int) -> float:
        # Ranges and combinations can outnumber a slot's listed values.
        return 1.0 - min(self.user.unspoken, mentioned * self._prior(place))

    def _summarised(
        self, belief: Belief, partitions: Partitions, mentioned: dict[str, list[str]]
    ) -> Belief:
        """The policy sees each slot's marginals, from which the usual features are made."""
        total, ranked = sum(partitions.values()), []
        marginals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for partition, p in sorted(partitions.items(), key=itemgetter(1), reverse=True):
            named = zip(self.domain.search_slots, partition, strict=True)
            goal = {slot: value for slot, value in named if value is not None}
            ranked.append((goal, p / total))
            for slot, value in goal.items():
                marginals[slot][value] += p / total
        goals = {
            slot: {value: min(p, 1.0) for value, p in values.items() if p >= NEGLIGIBLE}
            for slot, values in marginals.items()
        }
        return replace(belief, goals=goals, partitions=ranked, mentioned=mentioned)


def _split(partitions: Partitions, place: int, value: str, share: float) -> Partitions:
    split = dict(partitions)
    for partition, p in partitions.items():
        if partition[place] is None:
            split[partition] = p * (1.0 - share)
            split[(*partition[:place], value, *partition[place + 1 :])] = p * share
    return split


def _pruned(partitions: Partitions, most: int) -> Partitions:
    if len(partitions) <= most:
        return partitions
    return dict(nlargest(most, partitions.items(), key=itemgetter(1)))
