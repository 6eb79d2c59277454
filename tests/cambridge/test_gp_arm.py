import asyncio
import gc
import weakref

from sqlalchemy import insert, select

from app.db.database import Database
from app.db.tables import policy_versions, turns
from app.services.arms import create_arm
from app.services.board import Board
from app.services.changes import COMMAND_LINE
from app.services.lines import Start, active_line, get_line
from tests.support.service import eventually


def test_a_gp_arm_with_the_his_tracker_learns_a_teachers_example_in_the_worker(new_service):
    service = new_service(from_scratch=True).start()
    with service.store() as store, store.write() as connection:
        options = {"learner": "gp", "tracker": "his", "actor": COMMAND_LINE}
        arm = create_arm(connection, "Cambridge", Start.SCRATCH, 100, **options)
        connection.exec_driver_sql(
            f"UPDATE policies SET weight = 0 WHERE id = {active_line(connection).id}"
        )

    def first_turn():
        dialogue = service.dialogue()
        dialogue.say(
            hypotheses=[
                {"text": "cheap thai food", "score": 0.6},
                {"text": "greek food", "score": 0.4},
            ]
        )
        [turn] = service.rows(select(turns).filter_by(dialogue_id=dialogue.id))
        return (dialogue, turn) if turn.policy_id == arm else None

    dialogue, _ = eventually(first_turn)
    teacher = service.member("Tess")
    view = teacher.ok("GET", f"/api/teach/dialogues/{dialogue.id}/turns/1")
    assert view["goals"][0]["words"] == ["food: Thai", "price range: cheap"]
    action = next(
        option["action"] for option in view["options"] if option["name"] == "confirm:food"
    )
    teacher.ok("POST", "/api/teach/lessons", {"dialogue": dialogue.id, "turn": 1, "action": action})
    dialogue.rate(False)
    service.start_worker()

    def version():
        with service.store() as store, store.read() as connection:
            return get_line(connection, arm).serving_version

    eventually(version)
    eventually(lambda: service.dialogue().opening["policy_version"])
    assert [first_turn()[1].action for _ in range(3)] == [action] * 3
    weights = service.rows(select(policy_versions.c.weights).filter_by(policy_id=arm))
    assert all(b"gp.centres" in packed for (packed,) in weights)


def test_a_web_process_keeps_few_posteriors_however_many_are_published(new_service):
    service = new_service().start()
    with service.store() as store, store.write() as connection:
        arm = create_arm(connection, "GP", Start.SCRATCH, 1, learner="gp", actor=COMMAND_LINE)
        first = connection.execute(select(policy_versions).filter_by(policy_id=arm)).one()
        later = [first._asdict() | {"number": number} for number in range(1, 12)]
        connection.execute(insert(policy_versions), later)

    async def still_held():
        board = Board(database := Database(store))
        await board.refresh()
        pipeline = await board.pipeline(board.line.domain_id)
        policies = [weakref.ref(await board.policy(arm, n, pipeline)) for n in range(12)]
        await database.close()
        gc.collect()
        return [number for number, policy in enumerate(policies) if policy()]

    assert asyncio.run(still_held()) == [8, 9, 10, 11]
