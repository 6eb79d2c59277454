"""Freezing, rolling back, pruning, and who the learner believes."""

from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, update

from app.db.tables import checkpoints, dialogues, policy_versions, test_points
from app.services import arms, guard, releases
from app.services.admin.curation import exclude_dialogue
from app.services.changes import COMMAND_LINE
from app.services.episodes import load_episodes
from app.services.lines import Start
from app.services.raters import Discount, Rating, discounts
from app.worker import ledger
from app.worker.loop import Worker
from app.worker.trainer import Trainer
from policy_core.acting.weights import load_policy
from policy_core.experiments import gate, pretraining
from tests.admin.forms import accept, page
from tests.admin.population import Population, served_store
from tests.support.service import eventually


@pytest.fixture(autouse=True)
def short_jobs(monkeypatch):
    monkeypatch.setattr(gate, "DIALOGUES", 40)
    monkeypatch.setattr(pretraining, "ROUNDS", 2)


def change(store, work, *arguments):
    with store.write() as connection:
        return work(connection, *arguments, COMMAND_LINE)


def test_the_service_rolls_a_ruined_version_back_and_says_why(new_service, database_url):
    service = new_service(database_url, simulated_users=True).start()
    with service.store() as store:
        people = Population(store, 100)
        people.hold(100)
        sound = people.publish(people.weights())
        people.hold(100)
        people.publish(people.ruined(1.0))
        people.hold(40)
    service.dialogue().rate(False)
    admin = service.member("Ada", "admin")

    def alerts():
        return [alert["text"] for alert in admin.ok("GET", "/api/admin/dashboard")["alerts"]]

    eventually(lambda: any("from version 2 to version 1. Success fell to" in a for a in alerts()))
    eventually(lambda: service.dialogue().opening["policy_version"] == sound)
    assert "The service" in page(admin, "/admin/changes")

    accept(admin, "releases/1/resume")
    with service.store() as store:
        people.store = store
        people.publish(people.weights())
        people.hold(20)
        assert not people.guard()  # The withdrawn version's failures don't count against this one.
    accept(admin, "releases/1/serve/0")
    assert service.dialogue().opening["policy_version"] == 0


def alarm_after(outcomes, first=0):
    versions = np.arange(len(outcomes))
    for end in range(first + 10, len(outcomes) + 1, 10):
        seen = slice(max(0, end - guard.DIALOGUES_WEIGHED), end)
        if fall := guard.fall_in(versions[seen], outcomes[seen]):
            return end - first, fall
    return None


def test_chance_seldom_looks_like_a_fall_and_ruin_soon_does():
    draws = [np.random.default_rng(seed).random(3000) for seed in range(100, 140)]
    assert sum(alarm_after(draw < 0.8) is not None for draw in draws) < len(draws) / 20
    for draw in draws:
        delay, fall = alarm_after(draw < np.where(np.arange(3000) < 600, 0.8, 0.4), 600)
        assert delay <= 100
        assert 450 < fall.since <= 600


def test_one_participant_cannot_force_a_rollback_but_a_lone_tester_can(sqlite_store):
    people = Population(sqlite_store, 100)
    people.hold(150)
    people.publish(people.weights())
    people.hold(150, lambda _: ("grumbler", False))
    assert not people.guard()
    with sqlite_store.write() as connection:
        connection.execute(update(dialogues).values(participant_id="grumbler"))
    assert people.guard()


def test_a_frozen_arm_waits_and_then_learns_what_it_missed(store):
    people = Population(store, 100)
    people.learn()
    change(store, releases.freeze, 1)
    people.hold(10)
    frozen = people.line
    Worker(store, "paper").step()
    assert people.line.latest_version == frozen.latest_version
    change(store, releases.resume, 1)
    people.learn()
    assert people.line.trained_dialogues == 10


def test_a_damaged_checkpoint_is_made_good_from_the_store(tmp_path):
    with served_store(tmp_path, from_scratch=True) as store:
        people = Population(store, 100)
        people.hold(10)
        people.learn()
        with store.write() as connection:
            connection.execute(update(checkpoints).values(state=b"junk"))
        Population(store, 101).learn()
        with store.read() as connection:
            origins = select(policy_versions.c.origin).order_by(policy_versions.c.number)
            assert connection.scalars(origins).all() == ["start", "learning", "retraining"]
            assert sorted(connection.scalars(select(test_points.c.dialogues))) == [0, 10]


def test_a_version_under_way_is_not_published_over_a_rollback(sqlite_store):
    people = Population(sqlite_store, 100)
    people.publish(people.weights())
    trainer = Trainer(sqlite_store, people.line, "paper")
    change(sqlite_store, releases.roll_back, 1, 0)
    with pytest.raises(ledger.Superseded):
        trainer.step(1)
    assert (people.line.serving_version, people.line.frozen) == (0, True)


def test_each_arm_learns_alone_and_from_its_own_start(sqlite_store):
    with sqlite_store.write() as connection:
        ids = {start: arms.create_arm(connection, start.value, start) for start in list(Start)[1:]}
    crowds = {start: Population(sqlite_store, start, line_id) for start, line_id in ids.items()}
    for people in crowds.values():
        people.hold(30)
    worker = Worker(sqlite_store, "paper")
    while not worker.step():
        pass
    lines = {start: people.line for start, people in crowds.items()}
    assert {start: (line.trained_dialogues, line.frozen) for start, line in lines.items()} == {
        Start.SCRATCH: (30, False),
        Start.SIMULATOR: (0, True),
        Start.RANDOM: (0, True),
    }
    assert lines[Start.SIMULATOR].latest_version > 0 == lines[Start.RANDOM].latest_version
    dice = load_policy(crowds[Start.RANDOM].weights(), people.pipeline.actions, Random(0))
    seen = people.pipeline.observe(people.pipeline.opening)
    seen.mask[:4], seen.mask[4:] = True, False
    chosen = np.bincount([dice.decide(seen).action for _ in range(2000)])
    assert chosen == pytest.approx([500] * 4, abs=70)


def test_retraining_gives_the_policy_of_a_store_that_never_had_the_excluded(tmp_path):
    def retrained(name, bad_ones, excluding):
        with served_store(tmp_path / name) as store:
            people = Population(store, 100)
            change(store, releases.freeze, 1)
            people.hold(20)
            bad = people.hold(bad_ones, lambda success: (None, not success)) if bad_ones else []
            change(store, releases.resume, 1)
            people.learn()
            for dialogue_id in bad if excluding else ():
                change(store, exclude_dialogue, dialogue_id, True)
            change(store, releases.retrain, 1)
            people.learn()
            origin = select(policy_versions.c.number).filter_by(origin="retraining")
            with store.read() as connection:
                return people.weights(connection.execute(origin).scalar_one())

    clean = retrained("clean", 0, False)
    assert retrained("excluded", 10, True) == clean != retrained("kept", 10, False)


def test_versions_count_only_the_dialogues_that_a_retraining_kept(store):
    people = Population(store, 100)
    held = people.hold(12)
    people.learn()
    for dialogue_id in held[:5]:
        change(store, exclude_dialogue, dialogue_id, True)
    change(store, releases.retrain, 1)
    people.learn()
    people.hold(2)
    people.learn()
    versions = policy_versions.c
    counts = select(versions.origin, versions.trained_dialogues - versions.left_out)
    with store.read() as connection:
        rows = connection.execute(counts.order_by(versions.number)).all()
    assert ("retraining", 7) in rows
    assert rows[-1] == ("learning", 9)


def test_a_month_of_versions_leaves_a_few_hundred():
    latest = 2 * 30 * 24 * 3600
    steps = (2**power for power in range(latest.bit_length()))
    near = {n for step in steps for n in range(latest // step * step, -1, -step)[:64]}
    assert 100 < sum(not releases.outlived(number, latest) for number in near) < 350
    assert not any(releases.outlived(number, latest) for number in (0, *range(latest - 31, latest)))


def test_pruning_spares_the_version_of_an_open_dialogue(store):
    people = Population(store, 100)
    weights = people.weights()
    people.publish(weights)
    (still_open,) = people.hold(1, ended_at=None, ending=None)
    for _ in range(70):
        people.publish(weights)

    def kept():
        with store.write() as connection:
            releases.prune(connection, people.line)
            return set(connection.scalars(select(policy_versions.c.number)))

    assert {0, 1, 4, 38, 41, 71} <= kept()
    assert not {2, 3, 39} & kept()
    with store.write() as connection:
        connection.execute(update(dialogues).filter_by(id=still_open).values(ended_at=1.0))
    assert 1 not in kept()


def test_few_of_an_inverting_participants_ratings_reach_the_learner(store):
    people = Population(store, 100)
    draw = people.random.random
    for _ in range(3):
        people.hold(70, lambda won: ("inverter", not won) if draw() < 0.3 else (None, won))
        people.learn()
    with store.read() as connection:
        owners = dict(connection.execute(select(dialogues.c.id, dialogues.c.participant_id)).all())
        episodes = load_episodes(connection, list(owners))
    given = Counter(owners.values())
    believed = Counter(owners[episode.id] for episode in episodes if episode.rating is not None)
    assert believed["inverter"] <= 15 < 50 < given["inverter"]
    assert believed[None] == given[None]


def ratings_by(shares, inverting=()):
    random, ratings = Random(0), []
    for number in range(1000):
        (source,) = random.choices(list(shares), list(shares.values()))
        won = random.random() < 0.8
        ending = "goodbye" if random.random() < (0.97 if won else 0.3) else "user_left"
        ratings.append(Rating(source or str(number), won != (source in inverting), ending))
    found = {source: set() for source in shares}
    for rating, mark in zip(ratings, discounts(ratings), strict=True):
        found[rating.source if rating.source in shares else None].add(mark)
    return found


def test_a_small_team_is_believed_but_for_one_who_inverts():
    assert ratings_by({"alone": 1}) == {"alone": {None}}
    assert ratings_by({"a": 35, "b": 35, "c": 30}, inverting={"c"}) == {
        "a": {None},
        "b": {None},
        "c": {Discount.CONTRARY},
    }
    assert ratings_by({"keen": 1, None: 1}) == {"keen": {None, Discount.TOO_MANY}, None: {None}}


@given(st.lists(st.booleans(), min_size=100, max_size=300), st.integers(20, 200))
def test_nobody_gives_more_than_a_share_of_the_ratings_believed(theirs, strangers):
    ratings = [Rating(str(number), True, "goodbye") for number in range(strangers)]
    ratings += [Rating("keen", success, "goodbye") for success in theirs]
    marks = discounts(ratings)
    assert marks[:strangers] == [None] * strangers
    assert marks[strangers:].count(None) <= 15
