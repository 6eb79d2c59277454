"""The fault test, in short: one fault of each kind. `benchmarks.faults` runs it at length."""

import pytest
from sqlalchemy import delete, insert, select, update

from app.db.tables import dialogues, learning_queue, lessons, policies, requests, turns
from tests.conftest import skip_outside_ci
from tests.faults.audit import audit
from tests.faults.people import Receipts
from tests.faults.storm import run_storm
from tests.support.postgres import find_programs
from tests.support.service import eventually


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("database", "kinds"), [("sqlite", 6), ("postgresql", 8)])
def test_the_store_is_whole_after_one_fault_of_each_kind(database, kinds):
    if database == "postgresql" and find_programs() is None:
        skip_outside_ci("PostgreSQL's server programs are not installed")
    result = run_storm(database, turns=600)
    assert result.findings == []
    assert result.receipts.lessons and result.receipts.setbacks["lost contact"]
    if not result.disk_can_fill:
        skip_outside_ci("All else passed, but filling a disk takes the right to mount one")
    assert len(result.faults) == kinds


def test_the_audit_finds_each_kind_of_harm(new_service):
    service = new_service(scheme="EA+Early").start("--from-scratch", worker=True)
    chat = service.dialogue()
    with service.member("Tom").console() as console, chat.socket() as socket:
        socket.send("turn", turn=1, text="thai food")
        console.send("example", request=console.expect("request")["id"], action=0)
        reply = socket.expect("reply")["reply"]["text"]
    chat.rate(True)
    eventually(lambda: (now := service.status())["trained_dialogues"] > now["awaiting_training"])
    service.stop()
    first = chat.id, 1
    receipts = Receipts(
        versions={chat.id: 0},
        sent={first: "thai food"},
        replies={first: reply},
        offered={first: {0}},
        lessons={first: 0},
        ratings={chat.id: True},
    )
    with service.store() as store, store.write() as connection:
        assert audit(connection, receipts) == []
        assert audit(connection, receipts, {0})[0].startswith("Damaged")
        turn = connection.execute(select(turns)).mappings().one()
        for finding, harm in [
            ("Lost: the reply", delete(turns)),
            ("Lost: the rating", update(dialogues).values(rating=None)),
            ("Lost: the example", delete(lessons)),
            ("Lost: the user", update(turns).values(action=1)),
            ("Doubled: turn", insert(turns).values({**turn, "id": 2, "turn": 2})),
            ("Budget", update(policies).values(budget_used=2)),
            ("Learning", update(policies).values(trained_dialogues=2)),
            ("Stuck", update(dialogues).values(ending=None)),
            ("Stuck", update(requests).values(outcome=None)),
            ("Stuck", insert(learning_queue).values(dialogue_id=chat.id, policy_id=1)),
        ]:
            with connection.begin_nested() as trial:
                connection.execute(harm)
                assert audit(connection, receipts)[0].startswith(finding)
                trial.rollback()
