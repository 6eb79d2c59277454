"""What must hold of tracker, moves, rules and replies, whatever users and policies do."""

import json
from functools import cache
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from policy_core.acting.rules import RulePolicy
from policy_core.acts import DONTCARE, NAME, THIS, USER_ACTS, Act, Hypothesis
from policy_core.domain.folder import BUNDLED_DOMAIN, load_domain
from policy_core.language.loading import load_speaker
from policy_core.teaching.advice import Advice
from policy_core.tracking.belief import Belief
from policy_core.turn import Pipeline

FOLDERS = [BUNDLED_DOMAIN, Path(__file__).parents[2] / "examples" / "cottages"]


@cache
def pipeline_for(folder):
    domain = load_domain(folder)
    return Pipeline(domain, speaker=load_speaker(domain))


@cache
def user_turns(domain):
    pairs = [(NAME, name) for name in list(domain.names)[:3]] + [(THIS, DONTCARE)]
    for slot in domain.search_slots:
        pairs += [(slot, value) for value in (*domain.slots[slot].values[:6], DONTCARE)]
    valued = st.tuples(
        st.sampled_from(["inform"] * 4 + ["deny", "confirm"]), st.sampled_from(pairs)
    )
    act = st.one_of(
        valued.map(lambda drawn: Act(drawn[0], *drawn[1])),
        st.sampled_from([Act("request", slot) for slot in (NAME, *domain.slots)]),
        st.sampled_from([Act(name) for name in USER_ACTS]),
    )
    entries = st.tuples(st.lists(act, max_size=4).map(tuple), st.sampled_from([0.1, 0.4, 1.0, 1.0]))

    def scored(entries):
        total = max(1.0, sum(score for _, score in entries))
        return [Hypothesis(acts, score / total) for acts, score in entries]

    return st.lists(entries, min_size=1, max_size=3).map(scored)


@st.composite
def turns(draw):
    """Each turn of a dialogue in which the rules and a wayward teacher take turns to choose."""
    pipeline = pipeline_for(draw(st.sampled_from(FOLDERS)))
    belief, played = pipeline.opening, []
    for hypotheses in draw(st.lists(user_turns(pipeline.domain), min_size=4, max_size=10)):
        before = json.dumps(belief.to_dict())
        pending = pipeline.begin(belief, hypotheses, RulePolicy(pipeline.actions))
        example = draw(st.none() | st.integers(0, len(pipeline.actions) - 1))
        outcome = pipeline.finish(pending, Advice(example=example))
        played.append((pipeline, pending, outcome, before == json.dumps(belief.to_dict())))
        belief = outcome.belief
    return played


@given(turns())
def test_beliefs_are_probabilities_that_survive_storage_and_are_never_changed(played):
    for _, _, outcome, unchanged in played:
        belief = outcome.belief
        assert unchanged
        for chances in (*belief.goals.values(), belief.named):
            assert all(p > 0 for p in chances.values())
            assert sum(chances.values()) <= 1 + 1e-9
        assert all(0 <= p <= 1 + 1e-9 for p in (*belief.requested.values(), belief.wants_other))
        assert Belief.from_dict(json.loads(json.dumps(belief.to_dict()))) == belief


@given(turns())
def test_every_action_is_worded_and_states_only_what_the_table_holds(played):
    for pipeline, pending, _, _ in played:
        domain, situation = pipeline.domain, pending.observation.situation
        for action in range(len(pipeline.actions)):
            move, text = pipeline.preview(situation, action)
            assert text[0].isupper() and text.rstrip('"')[-1] in ".?!"
            assert not any(slip in text for slip in ("{", "None", DONTCARE, "  ", " ,", " ."))
            for act, slot, value in move.acts:
                if act in ("offer", "inform"):
                    assert domain.rows[move.row].get(slot) == value
            named = {name for name in domain.names if name in text}
            known = {domain.rows[r][NAME] for r in (move.row, situation.offered) if r is not None}
            assert all(any(name in other for other in known) for name in named)


@given(turns())
def test_a_new_offer_fits_and_no_match_is_claimed_only_when_there_is_none(played):
    for pipeline, pending, outcome, _ in played:
        situation, move = pending.observation.situation, outcome.move
        kind = pipeline.actions[outcome.step.action].kind
        if kind in ("offer", "alternative") and move.row is not None:
            assert situation.matches >> move.row & 1
            if situation.name is None:
                wishes = situation.understood.items()
                assert all(pipeline.domain.fits(move.row, *wish) for wish in wishes)
        elif kind == "offer":
            assert move.acts[0].act == "canthelp" and not situation.matches


@given(turns())
def test_the_rules_say_goodbye_only_to_a_goodbye(played):
    for pipeline, pending, _, _ in played:
        if pipeline.actions[pending.decision.action].kind == "bye":
            assert pending.observation.situation.belief.heard["bye"] > 0.5
