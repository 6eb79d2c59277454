"""The focus tracker of Henderson et al. 2014: new evidence displaces old, in proportion."""

from collections import defaultdict
from dataclasses import dataclass, field

from policy_core.acts import DONTCARE, NAME, THIS, Act, Acts, Hypothesis
from policy_core.domain.model import Domain
from policy_core.tracking.belief import Belief

NEGLIGIBLE = 0.005
LIKELY = 0.5
PLAIN_NO = frozenset(("negate", "thankyou", "ack"))

Evidence = defaultdict[str, dict[str, float]]


@dataclass(slots=True)
class _Heard:
    """One user turn, summed over its hypotheses."""

    informed: Evidence = field(default_factory=lambda: defaultdict(dict))
    denied: Evidence = field(default_factory=lambda: defaultdict(dict))
    requested: dict[str, float] = field(default_factory=dict)
    checked: dict[str, str] = field(default_factory=dict)
    acts: dict[str, float] = field(default_factory=dict)


class FocusTracker:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain

    def update(self, belief: Belief, hypotheses: list[Hypothesis]) -> Belief:
        heard = self.sum_up(belief.last_acts, hypotheses)
        if heard.acts.get("restart", 0.0) > LIKELY:
            belief = Belief(
                last_acts=belief.last_acts, last_action=belief.last_action, turn=belief.turn
            )
        goals = dict(belief.goals)
        excluded = dict(belief.excluded)
        new_wish = change = 0.0
        for slot in self.domain.search_slots:
            if slot not in heard.informed and slot not in heard.denied:
                continue
            informed, denied = heard.informed[slot], heard.denied[slot]
            old = goals.get(slot, {})
            goals[slot] = _focus(old, informed, denied)
            said = changed = 0.0
            for value, p in informed.items():
                said += p
                changed += p * (1.0 - old.get(value, 0.0))
            change, new_wish = max(change, changed), max(new_wish, said)
            if said > LIKELY:
                excluded.pop(slot, None)
            ruled_out = [value for value, p in denied.items() if p > LIKELY and value != DONTCARE]
            if ruled_out:
                excluded[slot] = sorted({*excluded.get(slot, ()), *ruled_out})

        asks_other = heard.acts.get("reqalts", 0.0)
        moved_on = dict.fromkeys(belief.named, max(new_wish, asks_other))
        # "How about Thai?" is a new wish, not a refusal of an offer that may meet it. "Any other
        # Thai?" changes nothing, so it is one.
        refuses = max(asks_other - change, *heard.denied[NAME].values(), 0.0)
        requested = {
            slot: _either(belief.requested.get(slot, 0.0), heard.requested.get(slot, 0.0))
            for slot in belief.requested | heard.requested
        }
        return Belief(
            goals=goals,
            excluded=excluded,
            named=_focus(belief.named, heard.informed[NAME], moved_on),
            requested=requested,
            checked=heard.checked,
            wants_other=_either(belief.wants_other, refuses) if belief.offered else 0.0,
            heard=heard.acts,
            confidence=max((score for acts, score in hypotheses if acts), default=0.0),
            offered=belief.offered,
            seen=belief.seen,
            asked=belief.asked,
            last_acts=belief.last_acts,
            last_action=belief.last_action,
            repeats=belief.repeats,
            turn=belief.turn + 1,
        )

    def sum_up(self, system_acts: Acts, hypotheses: list[Hypothesis]) -> _Heard:
        topic, proposed = _under_discussion(system_acts)
        heard = _Heard()
        for acts, score in hypotheses:
            informed: dict[str, str] = {}
            denied: set[tuple[str, str]] = set()
            requested: dict[str, None] = {}  # In order: a set's would differ between processes.
            for act, slot, value in acts:
                slot = topic if slot == THIS else slot
                if slot is None:
                    continue
                if act == "request":
                    requested[slot] = None
                elif value is None:
                    continue
                elif act == "inform":
                    informed[slot] = value
                elif act == "deny":
                    denied.add((slot, value))
                elif act == "confirm":
                    requested[slot] = None
                    heard.checked.setdefault(slot, value)
            names = {act.act for act in acts} or {"null"}
            if "affirm" in names:
                informed = proposed | informed
            elif "negate" in names:
                denied.update(item for item in proposed.items() if item not in informed.items())
            if "negate" in names and names <= PLAIN_NO and Act("reqmore") in system_acts:
                names.add("bye")  # "Anything else?" "No, thanks."
            for name in names:
                _add(heard.acts, name, score)
            for slot in requested:
                _add(heard.requested, slot, score)
            for slot, value in informed.items():
                _add(heard.informed[slot], value, score)
            for slot, value in denied:
                _add(heard.denied[slot], value, score)
        return heard


def _under_discussion(system_acts: Acts) -> tuple[str | None, dict[str, str]]:
    """The slot that "I don't mind" would mean, and the values that "yes" would accept."""
    topic = None
    proposals: defaultdict[str, list[str]] = defaultdict(list)
    for act, slot, value in system_acts:
        if act in ("request", "expl-conf", "select") and slot is not None:
            topic = slot
            if value is not None:
                proposals[slot].append(value)
    return topic, {slot: values[0] for slot, values in proposals.items() if len(values) == 1}


def _focus(
    old: dict[str, float], informed: dict[str, float], denied: dict[str, float]
) -> dict[str, float]:
    if not old and not informed:
        return {}
    kept = max(0.0, 1.0 - sum(informed.values()))
    new = {value: p * max(0.0, kept - denied.get(value, 0.0)) for value, p in old.items()}
    for value, p in informed.items():
        _add(new, value, p)
    return {value: p for value, p in new.items() if p >= NEGLIGIBLE}


def _add(totals: dict[str, float], key: str, p: float) -> None:
    totals[key] = totals.get(key, 0.0) + p


def _either(p: float, q: float) -> float:
    return p + q - p * q
