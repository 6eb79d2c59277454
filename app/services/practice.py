"""Practice for a new teacher, with a simulated user. Nothing is stored, learned or spent."""

from random import Random
from typing import Any

from app.services.records import Utterance, decision_record
from app.services.refusals import Invalid
from app.services.views import View, exchange, turn_view
from policy_core.acting.policy import Policy
from policy_core.simulation.environments import environment_named
from policy_core.simulation.user import SimulatedUser
from policy_core.teaching.advice import Advice
from policy_core.tracking.moves import WELCOME
from policy_core.turn import Pipeline


def next_turn(pipeline: Pipeline, policy: Policy, seed: int, actions: list[int]) -> View:
    """Replay the seed's dialogue through the actions taken so far, and show what comes next."""
    if any(action >= len(pipeline.actions) for action in actions):
        raise Invalid("no_such_action", f"Actions run from 0 to {len(pipeline.actions) - 1}.")
    user = SimulatedUser(pipeline.domain, environment_named("typed"), Random(seed))
    dialogue = {"id": "practice", "simulated": True, "welcome": pipeline.welcome()}
    belief, heard = pipeline.opening, user.respond(WELCOME.acts)
    turns: list[dict[str, Any]] = []
    while heard is not None:
        pending = pipeline.begin(belief, heard, policy)
        decided = decision_record("practice", 0, Utterance(), pending)
        if len(turns) == len(actions):
            return {"request": turn_view(pipeline, dialogue, turns, decided)}
        outcome = pipeline.finish(pending, Advice(example=actions[len(turns)]))
        turns.append(decided | {"reply": outcome.text, "chooser": outcome.step.chooser})
        belief, heard = outcome.belief, user.respond(outcome.move.acts)
        if outcome.ending:
            break
    transcript = [exchange(pipeline.domain, turn) for turn in turns]
    return dialogue | {"request": None, "transcript": transcript, "succeeded": user.succeeded}
