"""Pre-training in the simulator: imitate the rules, then improve on them where reward is clear."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from policy_core.acting.policy import Decision, Observation, Policy
from policy_core.acting.rules import RulePolicy
from policy_core.acts import Hypothesis
from policy_core.episode import Chooser, Episode, Step
from policy_core.learning.learner import Learner
from policy_core.simulation.dialogue import converse
from policy_core.simulation.environments import TYPED, Environment
from policy_core.simulation.teacher import Erring
from policy_core.simulation.user import SimulatedUser
from policy_core.turn import Pipeline

ROUNDS = 30
DIALOGUES_PER_ROUND = 150
RAMBLES_PER_ROUND = 50
UPDATES_PER_ROUND = 400
PUBLISH_EVERY = 10
LEAST_IMITATION = 0.3
DETOUR = 0.1  # The chance of a random action, which shows what else could have been done.


class Progress(NamedTuple):
    done: int
    total: int
    publish: bool  # This is a good moment to offer a version.


def pretrain(
    learner: Learner, pipeline: Pipeline, seed: int, environment: Environment = TYPED
) -> Iterator[Progress]:
    """Pre-trains in short rounds, from wherever the learner has got to."""
    pipeline = Pipeline(pipeline.domain, tracker=pipeline.tracker)  # Acts, not words.
    rules = RulePolicy(pipeline.actions)
    while (done := learner.practised) < ROUNDS:
        random = Random(f"pretrain/{seed}/{done}")
        policy = learner.policy(random, greedy=True) if done else rules
        pupil = _Pupil(Erring(policy, DETOUR, random), rules)
        episodes = []
        for number in range(DIALOGUES_PER_ROUND):
            user = SimulatedUser(pipeline.domain, environment, random)
            steps, ending, success = converse(pipeline, user, pupil)
            episodes.append(Episode(f"{done}/{number}", steps, ending, rating=success))
        for _ in range(RAMBLES_PER_ROUND):
            _ramble(pipeline, SimulatedUser(pipeline.domain, environment, random), pupil)
        imitation = max(LEAST_IMITATION, 3.0 * 0.8**done)
        learner.practise(episodes, pupil.examples, imitation, UPDATES_PER_ROUND)
        if done + 1 == ROUNDS:
            learner.end_practice()
        yield Progress(done + 1, ROUNDS, publish=done == 0 or (done + 1) % PUBLISH_EVERY == 0)


class _Pupil:
    """Acts by one policy, and notes what the rules would do in each state that this leads to."""

    def __init__(self, policy: Policy, rules: Policy) -> None:
        self.policy = policy
        self.rules = rules
        self.examples: list[Step] = []

    def decide(self, observation: Observation) -> Decision:
        ruled = self.rules.decide(observation).action
        mask = observation.mask
        self.examples.append(Step(observation.features, mask, ruled, Chooser.RULES, example=ruled))
        return self.policy.decide(observation)


def _ramble(pipeline: Pipeline, user: SimulatedUser, pupil: _Pupil) -> None:
    """A dialogue in which half the turns are anything at all, as real people's can be."""
    belief, random = pipeline.opening, user.random
    for _ in range(random.randint(3, 15)):
        hypotheses = user.respond(belief.last_acts)
        if hypotheses is None or random.random() < 0.5:
            acts = tuple(user.errors.any_act() for _ in range(random.choice((1, 1, 1, 2, 3))))
            hypotheses = [Hypothesis(acts, min(1.0, random.uniform(0.3, 2.0)))]
        outcome = pipeline.finish(pipeline.begin(belief, hypotheses, pupil))
        if outcome.ending is not None:
            return
        belief = outcome.belief
