"""Simulated people whose dialogues go straight into a store, with the real worker learning."""

import time
from contextlib import closing, contextmanager
from dataclasses import replace
from random import Random

from sqlalchemy import func, insert, select, update

from app.db import tables
from app.db.store import open_store
from app.services import guard, participants, records
from app.services.dialogues import speak
from app.services.domains import build_pipeline, load_pipeline
from app.services.lines import active_line, get_line, load_version
from app.services.requests import Answer
from app.services.switching import choose_line
from app.services.transcripts import id_prefix
from app.settings import Settings
from policy_core.acting.weights import dump_weights, load_policy
from policy_core.acts import Transcript
from policy_core.episode import Ending
from policy_core.language.loading import word_user_acts
from policy_core.simulation.dialogue import success_rate, trial
from policy_core.simulation.environments import PAPER
from policy_core.simulation.user import SimulatedUser


@contextmanager
def served_store(data, database_url=None, **settings):
    """A store as `companion serve` leaves it."""
    chosen = Settings(data=data, database_url=database_url, **settings)
    with closing(open_store(chosen)) as store:
        choose_line(store, chosen)
        yield store


class Population:
    def __init__(self, store, seed, line_id=None, environment=PAPER, words=False):
        self.store, self.environment, self.words = store, environment, words
        self.random = Random(f"population/{seed}")
        with store.read() as connection:
            line = get_line(connection, line_id) if line_id else active_line(connection)
            self.pipeline = load_pipeline(connection, line.domain_id)
        if not words:
            self.pipeline = build_pipeline(self.pipeline.domain, line.tracker)
        self.line_id = line.id
        self._trainer = None
        self._loaded = None, None

    @property
    def line(self):
        with self.store.read() as connection:
            return get_line(connection, self.line_id)

    def serving(self):
        number = self.line.serving_version
        if self._loaded[0] != number:
            with self.store.read() as connection:
                self._loaded = load_version(connection, self.line_id, number, self.pipeline)
            self._loaded[1].random = self.random
        return self._loaded

    def hold(self, count, rate=lambda success: (None, success), **columns):
        """`rate(success)` gives a participant id and their rating. Returns the dialogues' ids."""
        line, (version, policy) = self.line, self.serving()
        rows, turns = [], []
        for _ in range(count):
            now = columns.get("started_at", time.time())
            dialogue_id = f"{id_prefix(now)}{self.random.getrandbits(48):012x}"
            said, ending, success = self._converse(dialogue_id, policy)
            participant_id, rating = rate(success)
            turns += said
            rows.append(
                dict.fromkeys(("started_at", "active_at", "ended_at"), now)
                | {"id": dialogue_id, "token_hash": "", "welcome": self.pipeline.welcome()}
                | {"policy_id": line.id, "policy_version": version, "domain_id": line.domain_id}
                | {"participant_id": participant_id, "rating": rating, "simulated": True}
                | {"turns": len(said), "ending": ending.value}
                | columns
            )
        with self.store.write() as connection:
            for person in {row["participant_id"] for row in rows} - {None}:
                participants.enrol(connection, person, line.id, ())
            connection.execute(insert(tables.dialogues), rows)
            connection.execute(insert(tables.turns), turns)
            queued = [{"dialogue_id": row["id"], "policy_id": line.id} for row in rows]
            connection.execute(insert(tables.learning_queue), queued)
        return [row["id"] for row in rows]

    def _converse(self, dialogue_id, policy):
        pipeline, domain = self.pipeline, self.pipeline.domain
        user = SimulatedUser(domain, self.environment, self.random)
        belief, ending, turns = pipeline.opening, None, []
        while (heard := user.respond(belief.last_acts)) is not None and ending is None:
            utterance = records.Utterance()
            if self.words and heard:
                text = word_user_acts(domain, heard[0].acts, self.random)
                utterance.transcripts = [Transcript(text, 1.0)]
            pending = pipeline.begin(belief, heard, policy)
            turns.append(records.decision_record(dialogue_id, self.line_id, utterance, pending))
            belief, ending = speak(pipeline, pending, Answer(), turns[-1])
            turns[-1]["ended"] = ending is not None
        return turns, ending or Ending.USER_LEFT, user.succeeded

    def learn(self):
        """Run the arm's trainer until it has nothing left to do."""
        from app.worker.ledger import footing
        from app.worker.trainer import Trainer

        while not (line := self.line).frozen:
            if self._trainer is None or footing(self._trainer.line) != footing(line):
                self._trainer = Trainer(self.store, line, "paper")
            if not self._trainer.step(line.serving_version) and not self._trainer.is_busy:
                return

    def guard(self):
        """One look, as a web process takes. True if it rolled back."""
        line = self.line
        with self.store.read() as connection:
            fall = guard.find_fall(connection, line, simulated=True)
        if fall:
            with self.store.write() as connection:
                guard.roll_back_from(connection, line, fall)
        return fall is not None

    def weights(self, number=None):
        number = self.line.serving_version if number is None else number
        stored = select(tables.policy_versions.c.weights)
        with self.store.read() as connection:
            return connection.scalar(stored.filter_by(policy_id=self.line_id, number=number))

    def true_success(self, weights=None, dialogues=2000):
        policy = load_policy(weights or self.weights(), self.pipeline.actions, Random(0))
        return success_rate(trial(self.pipeline, self.environment, policy, dialogues, "final"))

    def ruined(self, blunders):
        """The version in service, but with this chance of any action at all on each turn.

        The gate switches exploration off, so it sees nothing wrong.
        """
        policy = load_policy(self.weights(), self.pipeline.actions, Random(0))
        conduct = replace(policy.conduct, exploration=blunders, rules_choose=False)
        return dump_weights(policy.network, conduct)

    def publish(self, weights):
        """Put weights in service as the next version, and return its number."""
        with self.store.write() as connection:
            latest = select(func.max(tables.policy_versions.c.number))
            number = connection.scalar(latest.filter_by(policy_id=self.line_id)) + 1
            version = {"policy_id": self.line_id, "number": number, "weights": weights}
            connection.execute(
                insert(tables.policy_versions).values(
                    **version, served=True, trained_dialogues=0, created_at=time.time()
                )
            )
            line = update(tables.policies).filter_by(id=self.line_id)
            connection.execute(line.values(serving_version=number, latest_version=number))
        return number
