import json
from random import Random

import numpy as np
import pytest
import safetensors.numpy

from policy_core.acting.rules import RulePolicy
from policy_core.acting.weights import load_policy, starting_weights
from policy_core.episode import Chooser
from policy_core.errors import InputError
from policy_core.experiments.gate import Gate, clearly_worse
from policy_core.teaching.schemes import DEFAULT


def fresh(pipeline, from_scratch, features=None):
    count = features or pipeline.feature_count
    return starting_weights(count, len(pipeline.actions), DEFAULT, from_scratch, 0)


def test_the_first_policy_acts_by_the_rules_and_still_forecasts(pipeline):
    seen = pipeline.observe(pipeline.opening)
    decision = load_policy(fresh(pipeline, False), pipeline.actions, Random(0)).decide(seen)
    assert decision.action == RulePolicy(pipeline.actions).decide(seen).action
    assert decision.chooser is Chooser.RULES
    assert decision.q_turn.shape == decision.q_success.shape == (len(pipeline.actions),)


def tampered(weights, name, change):
    tensors = safetensors.numpy.load(weights)
    return safetensors.numpy.save(tensors | {name: change(tensors[name])})


def later_format(facts):
    return np.frombuffer(json.dumps(json.loads(bytes(facts)) | {"format": 99}).encode(), np.uint8)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda weights: b"", "damaged"),
        (lambda weights: weights[:-100], "damaged"),
        (lambda weights: tampered(weights, "heads.weight", lambda w: w[:5]), "damaged"),
        (lambda weights: tampered(weights, "heads.bias", lambda b: b * np.nan), "not finite"),
        (lambda weights: tampered(weights, "facts", later_format), "later release"),
    ],
)
def test_spoiled_weights_are_refused(pipeline, spoil, message):
    with pytest.raises(InputError, match=message):
        load_policy(spoil(fresh(pipeline, True)), pipeline.actions, Random(0))


def test_weights_for_another_domain_are_refused(pipeline):
    other = fresh(pipeline, True, pipeline.feature_count + 10)
    with pytest.raises(InputError, match="other search slots"):
        load_policy(other, pipeline.actions, Random(0))


def test_the_gate_repeats_itself_and_stops_an_untrained_policy(pipeline):
    gate = Gate(pipeline)
    rules, untrained = gate.score(fresh(pipeline, False)), gate.score(fresh(pipeline, True))
    assert gate.score(fresh(pipeline, False)) == rules
    assert clearly_worse(untrained, rules)
    assert not clearly_worse(rules, untrained)
