"""A served store of any size: 1,000 simulated dialogues with words, copied over a month.

All else that a store collects grows in proportion: participants, requests, lessons, unclear words,
corrections, checked transcripts, changes, and one study with its workers.
"""

import time
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import cycle
from random import Random

from sqlalchemy import (
    Column,
    Integer,
    MetaData,
    Table,
    Text,
    cast,
    delete,
    insert,
    literal,
    select,
    update,
)

from app.db import channel_tables, study_tables, tables
from app.services import arms
from app.services.changes import COMMAND_LINE
from app.services.lines import Start
from app.services.releases import outlived
from app.services.studies import plans, visits
from app.services.transcripts import id_prefix
from benchmarks.serving import scratch_service
from tests.admin.population import Population, served_store
from tests.support.service import Member, Service

ORIGINALS = 1000
MONTH = 30 * 24 * 3600
STUDY = "Pilot"
TASKS = 5

# One turn in so many.
ASKS = 7
UNCLEAR = 20

# One for so many dialogues.
VERSION = 3
PARTICIPANT = 5
IN_STUDY = 10
LESSON = 14
CHECKED = 20
CHANGE = 50
CORRECTION = 100


@dataclass
class Filled:
    service: Service
    admin: Member
    dialogues: list[dict]
    study_key: str


@contextmanager
def filled_service(postgres, turns_wanted, **settings):
    """It is not yet started."""
    url = postgres and postgres.new_database()
    with scratch_service(url, **settings) as service:
        with served_store(service.data, url) as store:
            admin = service.member("Admin", "admin")
            filled = Filled(service, admin, *_fill(store, admin.id, turns_wanted))
        yield filled


def _fill(store, staff_id, turns_wanted):
    people = Population(store, 0, words=True)
    people.hold(
        ORIGINALS, lambda success: (None, success if people.random.random() < 0.8 else None)
    )
    weights, domain = people.weights(), people.pipeline.domain
    with store.write() as connection:
        arms.create_arm(connection, "Second", Start.RULES, 1)
        asking = update(tables.turns).where(tables.turns.c.id % ASKS == 0)
        connection.execute(asking.values(reasons="unsure"))
        originals = connection.execute(select(tables.dialogues)).mappings().all()
        count = round(turns_wanted / sum(row["turns"] for row in originals) * ORIGINALS + 50)
        copies = _copies(originals, count)
        persons = {row["participant_id"] for row in copies}
        connection.execute(
            insert(tables.participants), [{"id": p, "created_at": 0} for p in persons]
        )
        connection.execute(insert(tables.dialogues), copies)
        _copy_turns(connection, copies)
        connection.execute(delete(tables.dialogues).filter_by(simulated=True))
        _add_versions(connection, weights, count // VERSION)
        _add_requests(connection)
        _add_staff_work(connection, copies, staff_id, domain)
        key = _add_study(connection, copies[::IN_STUDY], domain)
    if not store.is_sqlite:  # As autovacuum would have by now.
        with store.read().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    return copies, key


def _copies(originals, count):
    random, began, copies = Random(0), time.time() - MONTH, []
    for number, original in zip(range(count), cycle(originals)):
        at, main = began + MONTH * number / count, random.random() < 0.95
        copies.append(
            dict(original)
            | dict.fromkeys(("started_at", "active_at", "ended_at"), at)
            | {"id": f"{id_prefix(at)}{number:012x}", "token_hash": original["id"].zfill(64)}
            | {"policy_id": 1 if main else 2, "simulated": False, "trained": True}
            | {"policy_version": main * (number // VERSION)}
            | {"participant_id": f"{random.randrange(count // PARTICIPANT):020x}"}
        )
    return copies


def _copy_turns(connection, copies):
    columns = Column("id", Text), Column("original", Text), Column("policy_id", Integer)
    pairs = Table("pairs", MetaData(), *columns, prefixes=["TEMPORARY"])
    pairs.create(connection)
    length = len(copies[0]["id"])
    connection.execute(
        insert(pairs),
        [
            {
                "id": row["id"],
                "original": row["token_hash"][-length:],
                "policy_id": row["policy_id"],
            }
            for row in copies
        ],
    )
    turns = tables.turns
    same = [c for c in turns.c if c.name not in ("id", "dialogue_id", "policy_id")]
    source = select(pairs.c.id, pairs.c.policy_id, *same).join_from(
        pairs, turns, turns.c.dialogue_id == pairs.c.original
    )
    names = ["dialogue_id", "policy_id", *(column.name for column in same)]
    connection.execute(insert(turns).from_select(names, source.order_by(pairs.c.id)))
    pairs.drop(connection)
    unclear = update(turns).where(turns.c.id % UNCLEAR == 0, turns.c.text.is_not(None))
    connection.execute(unclear.values(unclear=turns.c.text + " " + cast(turns.c.id, Text)))


def _add_versions(connection, weights, latest):
    version = {"served": True, "weights": weights, "created_at": time.time()}
    connection.execute(
        insert(tables.policy_versions),
        [
            version | {"policy_id": 1, "number": number, "trained_dialogues": number}
            for number in range(1, latest + 1)
            if not outlived(number, latest)
        ],
    )
    main = update(tables.policies).filter_by(id=1)
    connection.execute(main.values(latest_version=latest, serving_version=latest))


def _add_requests(connection):
    """A teacher was on duty for half of the turns that asked for one."""
    turns, names = tables.turns, [column.name for column in tables.decision_columns()]
    closed = {"kind": "example", "deadline": 0.0, "outcome": "passed"}
    asked = select(*turns.c[*names], *map(literal, closed.values())).where(
        turns.c.reasons.is_not(None), turns.c.id % 2 == 0
    )
    connection.execute(insert(tables.requests).from_select([*names, *closed], asked))


def _add_staff_work(connection, copies, staff_id, domain):
    def add(table, every, row_for):
        connection.execute(insert(table), [row_for(dialogue) for dialogue in copies[::every]])

    def about(dialogue):
        known = {"dialogue_id": dialogue["id"], "policy_id": dialogue["policy_id"], "turn": 1}
        return known | {"staff_id": staff_id, "created_at": dialogue["started_at"]}

    lesson = {"source": "live", "example": 0, "seconds": 4.0}
    meaning = {"signature": domain.signature, "system_acts": [], "acts": [["bye", None, None]]}
    heard = {"said": "as it was heard", "words": 4}
    add(tables.lessons, LESSON, lambda d: about(d) | lesson)
    add(tables.corrections, CORRECTION, lambda d: about(d) | meaning | {"text": d["id"]})
    add(tables.changes, CHANGE, lambda d: about(d) | {"actor": "Admin", "summary": "A change."})
    add(
        channel_tables.checked_transcripts,
        CHECKED,
        lambda d: about(d) | heard | {"errors": d["turns"] % 3},
    )


def _add_study(connection, held, domain):
    plan = plans.Plan(name=STUDY, tasks=TASKS, quota=100_000, bonus_per_task=1, questions=["Why?"])
    study, random = plans.create_study(connection, plan, COMMAND_LINE), Random(0)
    times = dict.fromkeys(("arrived_at", "consented_at", "place_until", "finished_at"), time.time())
    workers = [
        times
        | {"study_id": study.id, "worker": f"w{number}", "submission": ""}
        | {name: dialogue[name] for name in ("participant_id", "policy_id")}
        for number, dialogue in enumerate(held[::TASKS])
    ]
    enrolled = _insert_all(connection, study_tables.enrolments, workers)
    goal, card = visits.draw_task(domain, random)
    tasks = [
        {"enrolment_id": enrolled[number // TASKS], "number": number % TASKS + 1, "seconds": 60.0}
        | {"goal": asdict(goal), "card": card}
        | dict.fromkeys(("created_at", "done_at"), dialogue["ended_at"])
        for number, dialogue in enumerate(held)
    ]
    done = _insert_all(connection, study_tables.tasks, tasks)
    connection.execute(
        insert(study_tables.attempts),
        [
            {
                "dialogue_id": d["id"],
                "task_id": task,
                "completion": "full" if d["rating"] else "none",
            }
            for d, task in zip(held, done, strict=True)
        ],
    )
    checked = update(tables.dialogues).where(
        tables.dialogues.c.id.in_(select(study_tables.attempts.c.dialogue_id))
    )
    connection.execute(checked.values(task_check=tables.dialogues.c.rating.is_(True)))
    return study.key


def _insert_all(connection, table, rows):
    added = insert(table).returning(table.c.id, sort_by_parameter_order=True)
    return connection.scalars(added, rows).all()
