import json
from collections import Counter
from dataclasses import replace
from itertools import product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policy_core.acts import DONTCARE, THIS, Act, Hypothesis
from policy_core.domain.folder import load_domain
from policy_core.domain.model import Domain, Slot
from policy_core.simulation.environments import PAPER
from policy_core.simulation.noise import ErrorModel
from policy_core.tracking.belief import Belief
from policy_core.tracking.his import HisTracker, UserModel

VALUES = {"area": ("north", "south"), "food": ("thai", "french", "greek"), "price": ("low", "high")}
SMALL = Domain(
    "Places", "place", "places", [Slot(s, s, v) for s, v in VALUES.items()], [], [{"name": "a"}]
)
USER = UserModel(same=3.0, changed=0.4, changed_after_refusal=1.5, denies_own=0.2, unspoken=0.3)


def prior(slot):
    values = (*VALUES[slot], DONTCARE)
    return {None: 1 - USER.unspoken} | dict.fromkeys(values, USER.unspoken / len(values))


def enumerate_goals(turns):
    """The same user model on every whole goal, one by one, with no partitions."""
    goals, mentioned = Counter(), {slot: set() for slot in VALUES}
    for (area, a), (food, f), (price, p) in product(*(prior(slot).items() for slot in VALUES)):
        goals[area, food, price] = a * f * p
    for refused, hypotheses in turns:
        for acts, _ in hypotheses:
            for _, slot, value in acts:
                mentioned[slot].add(value)
        after = Counter()
        for acts, score in [*hypotheses, ((), 1 - sum(score for _, score in hypotheses))]:
            reading = Counter({goal: p * score for goal, p in goals.items()})
            for act in acts:
                reading = after_act(reading, act, refused, mentioned)
            after.update(reading)
        goals = after
    lumped = Counter()
    for goal, p in goals.items():
        said = tuple((s, v) for s, v in zip(VALUES, goal, strict=True) if v in mentioned[s])
        lumped[said] += p / goals.total()
    return lumped


def after_act(goals, act, refused, mentioned):
    (name, slot, value), after = act, Counter()
    place, change = (
        list(VALUES).index(slot),
        USER.changed_after_refusal if refused else USER.changed,
    )
    rest = {v: p for v, p in prior(slot).items() if v not in mentioned[slot]}
    for goal, p in goals.items():
        if name == "inform":
            moves = {value: {None: 1.0, value: USER.same}.get(goal[place], change)}
        elif goal[place] == value:
            moves = {v: USER.denies_own * q / sum(rest.values()) for v, q in rest.items()}
        else:
            moves = {goal[place]: 1.0}
        for new, weight in moves.items():
            after[(*goal[:place], new, *goal[place + 1 :])] += p * weight
    return after


ACTS = st.sampled_from(
    [Act(a, s, v) for a in ("inform", "deny") for s in VALUES for v in (*VALUES[s], DONTCARE)]
)
READINGS = st.builds(
    Hypothesis,
    st.lists(ACTS, min_size=1, max_size=3, unique_by=lambda act: act.slot).map(tuple),
    st.floats(0.01, 0.33),
)
TURNS = st.lists(st.tuples(st.booleans(), st.lists(READINGS, max_size=3)), min_size=1, max_size=5)


@given(TURNS)
def test_it_matches_exact_enumeration(turns):
    tracker, belief = HisTracker(SMALL, USER, most_partitions=1000), Belief()
    for refused, hypotheses in turns:
        belief = replace(belief, last_acts=(Act("canthelp" if refused else "reqmore"),))
        stored = Belief.from_dict(json.loads(json.dumps(belief.to_dict())))
        belief = tracker.update(stored, hypotheses)
    tracked = Counter({tuple(goal.items()): p for goal, p in belief.partitions})
    exact = enumerate_goals(turns)
    for goal in {*tracked, *exact}:
        assert tracked[goal] == pytest.approx(exact[goal], abs=1e-9)


def informs(score, **goal):
    return Hypothesis(tuple(Act("inform", *wish) for wish in goal.items()), score)


def test_evidence_about_one_slot_settles_another_that_was_heard_with_it():
    tracker = HisTracker(SMALL)
    rivals = [informs(0.45, food="thai", price="low"), informs(0.55, food="french", price="high")]
    belief = tracker.update(Belief(), rivals)
    assert belief.understood() == {"food": "french", "price": "high"}
    belief = tracker.update(belief, [informs(1.0, food="thai")])
    assert belief.understood() == {"food": "thai", "price": "low"}


def test_answers_are_read_in_context_and_a_restart_clears_all():
    tracker = HisTracker(SMALL)

    def answer(belief, asked, *acts):
        return tracker.update(replace(belief, last_acts=(asked,)), [Hypothesis(acts, 1.0)])

    belief = answer(Belief(), Act("expl-conf", "food", "thai"), Act("affirm"))
    belief = answer(belief, Act("request", "area"), Act("inform", THIS, DONTCARE))
    assert belief.understood() == {"food": "thai", "area": DONTCARE}
    belief = answer(belief, Act("expl-conf", "food", "thai"), Act("negate"))
    assert belief.understood() == {"area": DONTCARE}
    assert answer(belief, Act("reqmore"), Act("restart")).partitions == [({}, 1.0)]


@given(st.integers(0, 10_000))
def test_pruning_keeps_a_bounded_distribution(seed):
    domain = load_domain()
    tracker, errors = (
        HisTracker(domain, most_partitions=5),
        ErrorModel(domain, PAPER.noise, Random(seed)),
    )
    belief = Belief()
    for _ in range(12):
        belief = tracker.update(belief, errors.hear((errors.any_act(), errors.any_act())))
        chances = [p for _, p in belief.partitions]
        assert len(chances) <= 5
        assert sum(chances) == pytest.approx(1.0)
        assert chances == sorted(chances, reverse=True)
