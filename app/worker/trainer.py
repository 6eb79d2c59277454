"""Learning for one line of policy versions."""

import logging
from functools import lru_cache

from app.db.store import Store
from app.services.domains import load_stored_domain
from app.services.lines import Line
from app.worker import ledger
from policy_core.errors import InputError
from policy_core.experiments.gate import Gate, Score, clearly_worse
from policy_core.experiments.pretraining import pretrain
from policy_core.learning.learner import create_learner
from policy_core.teaching.schemes import scheme_named
from policy_core.turn import Pipeline

log = logging.getLogger(__name__)


class Trainer:
    """All that it holds comes from the store, so after any failure a new one can take its place."""

    def __init__(self, store: Store, line: Line, environment: str) -> None:
        self.line = line
        self._store = store
        self._latest = line.latest_version
        with store.read() as connection:
            pipeline = Pipeline(load_stored_domain(connection, line.domain_id))
            self._learner = create_learner(
                pipeline.feature_count,
                len(pipeline.actions),
                scheme_named(line.scheme),
                seed=line.id,
                checkpoint=ledger.load_checkpoint(connection, line.id),
            )
            most = self._learner.replay_episodes
            for episode in ledger.learned_episodes(connection, line.id, most):
                if episode.steps:
                    self._learner.observe(episode)
        self._score = lru_cache(maxsize=8)(Gate(pipeline, environment).score)
        self._pretraining = (
            None if line.from_scratch else pretrain(self._learner, pipeline, line.id)
        )

    @property
    def is_pretraining(self) -> bool:
        return self._pretraining is not None

    def step(self, serving_version: int) -> bool:
        """Do a little pre-training and all waiting homework. True if a version was published."""
        worth_publishing = False
        if self._pretraining is not None:
            progress = next(self._pretraining, None)
            if progress is None:
                self._pretraining = None
            else:
                worth_publishing = progress.publish
        with self._store.read() as connection:
            homework = ledger.next_homework(connection, self.line.id)
        if not homework.queue_ids and not worth_publishing:
            return False
        with_turns = [episode for episode in homework.episodes if episode.steps]
        for episode in with_turns:
            self._learner.observe(episode)  # One that is back with a rating replaces itself.
        self._learner.learn(len(with_turns))
        self._publish(homework, serving_version)
        return True

    def _publish(self, homework: ledger.Homework, serving_version: int) -> None:
        with self._store.read() as connection:
            rivals = ledger.benchmarks(connection, self.line.id, serving_version)
        weights = self._learner.weights()
        score = self._score(weights)
        served = not any(self._falls_short(score, rival) for rival in rivals)
        release = ledger.Release(
            self._latest + 1,
            weights,
            self._learner.checkpoint(),
            served,
            score.success,
            score.reward,
        )
        with self._store.write() as connection:
            ledger.publish(connection, self.line.id, release, homework)
        self._latest = release.number
        log.info(
            "Version %d %s: %.0f%% success with simulated users.",
            release.number,
            "is in service" if served else "is held back",
            100 * score.success,
        )

    def _falls_short(self, score: Score, rival: bytes) -> bool:
        try:
            return clearly_worse(score, self._score(rival))
        except InputError:
            return False  # The rival is damaged, so anything sound is better.
