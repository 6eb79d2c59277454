"""Learning for one line of policy versions."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from app.db.store import Store
from app.services.domains import build_pipeline, load_stored_domain
from app.services.lines import Line, Start
from app.services.raters import weigh_raters
from app.services.releases import Origin
from app.services.studies.checks import check_finished
from app.worker import ledger
from policy_core.episode import Episode
from policy_core.errors import InputError
from policy_core.experiments.gate import Gate, Score, clearly_worse
from policy_core.experiments.pretraining import Progress, pretrain
from policy_core.learning.learner import Learner, create_learner
from policy_core.turn import Pipeline

RELEARNED_AT_ONCE = 25

log = logging.getLogger(__name__)


def build_learner(line: Line, pipeline: Pipeline, checkpoint: bytes | None) -> Learner:
    return create_learner(
        pipeline.feature_count,
        len(pipeline.actions),
        line.teaching,
        seed=line.id,
        checkpoint=checkpoint,
        kind=line.learner,
    )


class Trainer:
    """All that it holds comes from the store, so after any failure a new one can take its place."""

    def __init__(self, store: Store, line: Line, environment: str) -> None:
        self.line = line
        self._store = store
        afresh = line.retrain_asked_at is not None
        with store.read() as connection:
            pipeline = build_pipeline(load_stored_domain(connection, line.domain_id), line.tracker)
            checkpoint = None if afresh else ledger.load_checkpoint(connection, line.id)
            try:
                self._learner = build_learner(line, pipeline, checkpoint)
            except InputError as damage:
                log.error("%s: %s Retraining from the store.", line.name, damage)
                self._learner, afresh = build_learner(line, pipeline, None), True
            most = self._learner.replay_episodes
            past = [e for e in ledger.learned_episodes(connection, line.id, most) if e.steps]
            self._relearned = ledger.count_learned(connection, line.id, most) if afresh else None
        self._score = lru_cache(maxsize=8)(Gate(pipeline, environment).score)
        self._pretraining: Iterator[Progress] | None = None
        if line.start != Start.SCRATCH:
            self._pretraining = pretrain(self._learner, pipeline, line.id)
        self._retraining = self._retrain(past) if afresh else None
        if not afresh:
            for episode in past:
                self._learner.observe(episode)

    @property
    def is_busy(self) -> bool:
        return self._pretraining is not None or self._retraining is not None

    def step(self, serving_version: int) -> bool:
        """Do a little of any long job, and the waiting homework. True if that made a version."""
        if self._retraining is not None:
            if next(self._retraining, False):
                return False
            self._retraining = None
            self._publish(ledger.Homework(), Origin.RETRAINING, serving_version)
            return True
        progress = next(self._pretraining, None) if self._pretraining else None
        if progress is None:
            self._pretraining = None
        homework, freezes = ledger.Homework(), False
        if progress and self.line.start == Start.SIMULATOR:
            freezes = progress.done == progress.total
        else:
            homework = self._do_homework()
        if not (homework.queue_ids or freezes or (progress and progress.publish)):
            return False
        origin = Origin.PRETRAINING if progress else Origin.LEARNING
        self._publish(homework, origin, serving_version, freezes)
        return True

    def _retrain(self, past: list[Episode]) -> Iterator[bool]:
        """Learn it all again in short stretches, so that other arms get their turns."""
        for _ in self._pretraining or ():
            yield True
        self._pretraining = None
        for start in range(0, len(past), RELEARNED_AT_ONCE):
            some = past[start : start + RELEARNED_AT_ONCE]
            self._learn(some, len(some))
            yield True

    def _do_homework(self) -> ledger.Homework:
        with self._store.read() as connection:
            places = ledger.queued(connection, self.line.id)
        if not places:
            return ledger.Homework()
        check_finished(self._store, set(places.values()))
        weigh_raters(self._store, self.line.id, set(places.values()))
        with self._store.read() as connection:
            homework = ledger.load_homework(connection, places)
        for dialogue_id in homework.excluded:
            self._learner.forget(dialogue_id)
        episodes = [episode for episode in homework.episodes if episode.steps]
        self._learn(episodes, sum(episode.id in homework.finished for episode in episodes))
        return homework

    def _learn(self, episodes: list[Episode], finished: int) -> None:
        for episode in episodes:
            self._learner.observe(episode)  # One that is back with a rating replaces itself.
        self._learner.learn(finished)

    def _publish(
        self, homework: ledger.Homework, origin: Origin, serving: int, freezes: bool = False
    ) -> None:
        with self._store.read() as connection:
            rivals = ledger.benchmarks(connection, self.line.id, serving)
        weights, checkpoint = self._learner.weights(), self._learner.checkpoint()
        score = self._score(weights)
        served = not any(self._falls_short(score, rival) for rival in rivals)
        relearned = self._relearned if origin is Origin.RETRAINING else None
        release = ledger.Release(
            weights, checkpoint, origin, served, score.success, score.reward, freezes, relearned
        )
        untrained = self._untrained_score(rivals)
        with self._store.write() as connection:
            if untrained is not None:
                ledger.note_test(connection, self.line.id, 0, untrained.success)
            published = ledger.publish(connection, self.line, release, homework)
        self.line = published
        log.info(
            "%s: version %d %s: %.0f%% success with simulated users.",
            published.name,
            published.latest_version,
            "is in service" if served else "is held back",
            100 * score.success,
        )

    def _untrained_score(self, rivals: list[bytes]) -> Score | None:
        """Where the test curve starts. Before the first release, version 0 is the only rival."""
        with suppress(InputError):
            return None if self.line.latest_version else self._score(rivals[0])
        return None

    def _falls_short(self, score: Score, rival: bytes) -> bool:
        try:
            return clearly_worse(score, self._score(rival))
        except InputError:
            return False  # The rival is damaged, so anything sound is better.
