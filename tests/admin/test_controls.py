"""Settings, arms and tables, changed while the service runs."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from app.db.tables import dialogues, policies, turns
from tests.admin.forms import accept, page, refusal, start, submit
from tests.support.service import eventually

BIKES = b"name,colour,size\nA1,red,small\nB2,red,large\nC3,blue,small\nD4,blue,large\n"


def alerts(admin):
    return {alert["code"] for alert in admin.ok("GET", "/api/admin/dashboard")["alerts"]}


def test_settings_apply_at_once_in_every_process_and_are_recorded(new_service, database_url):
    service, other = new_service(database_url).start(), new_service(database_url).start()
    admin = service.member("Ada", "admin")

    def asks(where):
        chat = where.dialogue()
        chat.say("thai food")
        return where.rows(select(turns.c.reasons).filter_by(dialogue_id=chat.id))[0].reasons

    accept(admin, "settings/1/save", scheme="ea+rand", ask_probability=1, teacher_deadline=0.2)
    assert asks(service) == "random"
    eventually(lambda: asks(other) == "random")
    accept(admin, "settings/1/save", ask_probability=0)
    assert asks(service) is None
    assert "Changed ask probability from 1 to 0." in (log := page(admin, "/admin/changes"))
    assert log.count("Ada</bdi>") == 2

    mistakes = {
        "no scheme": {"scheme": "best"},
        "budget": {"budget": "lots"},
        "teacher_deadline": {"teacher_deadline": "nan"},
        "safety_threshold": {"safety_threshold": 65},
        "At least one arm": {"weight": 0},
        "NUL": {"name": "a\x00"},
    }
    for cause, fields in mistakes.items():
        assert cause in refusal(submit(admin, "settings/1/save", **fields))
    assert page(admin, "/admin/changes") == log

    accept(admin, "settings/1/save", ask_probability=1, budget=1)
    chat = service.dialogue()
    for _ in range(3):
        with admin.console():
            chat.say("greek food")
    assert "ran out of time" in str(admin.ok("GET", "/api/admin/dashboard")["alerts"])
    lesson = {"dialogue": chat.id, "turn": 1, "action": 0, "source": "review"}
    admin.ok("POST", "/api/teach/lessons", lesson)
    assert alerts(admin) == {"worker_stalled", "budget_spent"}
    assert "below the 1 spent" in refusal(submit(admin, "settings/1/save", budget=0))
    accept(admin, "settings/1/top-up", amount=50)
    assert "budget_spent" not in alerts(admin)
    assert service.status()["budget"] == 51


def test_participants_get_an_arm_by_weight_and_keep_it(new_service, database_url):
    service = new_service(database_url).start()
    admin = service.member("Ada", "admin")
    accept(admin, "arms", name="Paper", start="scratch", scheme="EAPC+SUT", weight=3)
    accept(admin, "arms", name="For studies", start="random", weight=0)
    assert "already an arm" in refusal(submit(admin, "arms", name="paper"))
    assert "main arm" in refusal(submit(admin, "settings/1/retire"))

    def visit(tokens):
        with ThreadPoolExecutor(6) as pool:
            ids = [opened["id"] for opened in pool.map(lambda t: start(service, t), tokens)]
        rows = select(dialogues.c.participant_id, dialogues.c.policy_id)
        return set(service.rows(rows.where(dialogues.c.id.in_(ids))))

    tokens = [f"participant-{number:08}" for number in range(120)]
    first = visit(sorted(tokens * 2))  # Each opens two tabs at once.
    shares = Counter(arm for _, arm in first)
    assert len(first) == len(tokens)
    assert shares.keys() == {1, 2}
    assert 65 < shares[2] < 112
    accept(admin, "settings/1/save", weight=1000)
    assert visit(tokens[:30]) < first
    accept(admin, "settings/2/retire")
    assert {arm for _, arm in visit(tokens[:30])} == {1}
    assert service.http.post("/api/dialogues", json={"participant": "short"}).status_code == 422


def test_a_table_is_uploaded_tried_and_switched_to_and_back(new_service):
    service = new_service().start()
    admin, old = service.member("Ada", "admin"), service.dialogue()
    accept(admin, "arms", name="Dice", start="random", weight=0)
    assert "empty.csv" in refusal(submit(admin, "tables/upload", {"table": ("empty.csv", b"")}))
    assert "Choose a file" in refusal(submit(admin, "tables/upload"))
    huge = {"table": ("huge.csv", b"a,b\n" * 3_000_000)}
    assert "too large" in refusal(submit(admin, "tables/upload", huge))

    shown = accept(admin, "tables/upload", {"table": ("../-bikes.csv", BIKES)}, search="colour")
    assert "red" in page(admin, shown)
    assert "C3" in submit(admin, "tables/2", message=["hello", "a blue one"]).text
    assert service.status()["dialogues"] == 1
    assert service.dialogue().say("thai food")["understood"] == {"food": "thai"}

    accept(admin, "tables/2/switch")
    assert service.dialogue().say("a red one")["understood"] == {"colour": "red"}
    assert old.say("thai food")["understood"] == {"food": "thai"}
    assert "is kept" in refusal(submit(admin, "tables/1/discard"))
    accept(admin, "tables/1/switch")
    active = select(policies.c.id).where(policies.c.active).order_by(policies.c.id)
    assert service.rows(active) == [(1,), (2,)]
