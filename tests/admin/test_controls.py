"""Settings, arms and tables, changed while the service runs."""

import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from app.db.tables import dialogues, policies, turns
from app.services import arms
from app.services.changes import COMMAND_LINE
from app.services.domains import load_stored_domain, unpacked
from app.services.lines import active_line
from app.services.switching import choose_line
from app.settings import Settings
from policy_core.domain.importer import Choices, import_table
from policy_core.domain.slots import SlotKind
from policy_core.language.loading import GENERAL_MODEL, PARSER_FILE
from tests.admin.forms import accept, listed, page, refusal, start, submit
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


def test_an_upload_keeps_the_wording_and_outlasts_a_restart(new_service, tmp_path):
    folder, header = tmp_path / "bikes", "name,colour,frame\n"
    (tmp_path / "bikes.csv").write_text(f"{header}A1,red,17 kg\nB2,blue,19 kg\nC3,red,19 kg\n")
    choices = Choices(search=["colour"], kinds={"frame": SlotKind.TEXT}, title="Hire")
    import_table(tmp_path / "bikes.csv", folder, choices=choices)
    described = folder / "domain.toml"
    text = described.read_text().replace("colour.synonyms]", 'colour.synonyms]\nred = ["ruby"]')
    described.write_text(f'{text}\n[names]\nA1 = ["ace"]\n[replies]\nwelcome = ["Ahoy."]\n')
    shutil.copy(GENERAL_MODEL, folder / PARSER_FILE)
    service = new_service(domain=folder).start()
    admin = service.member("Ada", "admin")

    def upload(content, **fields):
        return page(
            admin, accept(admin, "tables/upload", {"table": ("new.csv", content)}, **fields)
        )

    rows = b"Name,Colour,Frame,Town\nA1,red,18 kg,Ely\nE5,green,19 kg,Ely\nF6,red,20 kg,Diss\n"
    assert "of Hire carry over" in upload(rows)
    assert "won't carry over: this table has no column for frame" in upload(BIKES)
    assert "won't carry over: you chose" in upload(rows, wording="fresh")
    accept(admin, "tables/2/switch")
    assert service.dialogue().say("a ruby one")["understood"] == {"colour": "red"}

    with service.store() as store:
        with store.read() as connection, unpacked(connection, 2) as stored:
            domain = load_stored_domain(connection, 2)
            assert (stored / PARSER_FILE).read_bytes() == GENERAL_MODEL.read_bytes()
        assert (domain.replies, domain.name_synonyms) == ({"welcome": ["Ahoy."]}, {"A1": ("ace",)})
        assert domain.rows[0] == {"name": "A1", "colour": "red", "frame": "18 kg", "town": "Ely"}
        assert (domain.title, domain.signature) == ("Hire", "colour")

        def restart():
            (note,) = choose_line(store, Settings(data=service.data, domain=folder))
            return note, service.rows(select(policies.c.domain_id))[0].domain_id

        for _ in range(2):
            note, served = restart()
            assert (served, note.endswith("/admin/tables/1")) == (2, True)
        described.write_text(text)
        note, served = restart()
        assert (served, note.endswith("/admin/tables/2")) == (5, True)


def test_an_unchanged_option_does_not_undo_a_top_up(store, tmp_path):
    def restart(budget):
        notes = choose_line(store, Settings(data=tmp_path, budget=budget))
        with store.read() as connection:
            return active_line(connection).budget, len(notes)

    assert restart(200) == (200, 0)
    with store.write() as connection:
        arms.top_up(connection, 1, 50, COMMAND_LINE)
    assert restart(200) == (250, 1)
    assert restart(300) == (300, 0)


def test_arms_across_a_switch_of_tables_and_back(new_service, database_url):
    service = new_service(database_url).start()
    admin = service.member("Ada", "admin")
    accept(admin, "arms", name="Dice", start="random", weight=1)
    accept(admin, "tables/upload", {"table": ("bikes.csv", BIKES)})

    def visit():
        ids = [start(service, f"participant-{number:08}")["id"] for number in range(25)]
        arm_of = dict(service.rows(select(dialogues.c.id, dialogues.c.policy_id)))
        return [arm_of[dialogue_id] for dialogue_id in ids]

    first = visit()
    accept(admin, "tables/2/switch")
    assert set(visit()) == {3}
    accept(admin, "tables/1/switch")
    assert visit() == first

    exported = service.run("export", "--arm", "main")
    shares = Counter(json.loads(line)["arm_id"] for line in exported.stdout.splitlines())
    assert shares == {1: 2 * first.count(1), 3: 25}
    assert "give its id: 1, 3" in exported.stderr


def test_a_search_wants_all_of_its_words_in_any_order(new_service, database_url):
    service = new_service(database_url).start()
    admin, chat = service.member("Ada", "admin"), service.dialogue()
    chat.say("german under 800")
    service.dialogue().say("german please")
    for text in ("german 800", "800  GERMAN", '"under 800" german'):
        assert listed(admin, f"text={text}") == [chat.id]
    for text in ("german 900", '"german 800"', '"'):
        assert listed(admin, f"text={text}") == []


def test_a_search_ignores_accents_and_case_and_takes_signs_literally(new_service, database_url):
    service = new_service(database_url).start()
    admin, accented, plain = service.member("Ada", "admin"), service.dialogue(), service.dialogue()
    accented.say("Zo\u00eb\u2019s CR\u00c8ME in \u0141\u00f3d\u017a, \u0416\u0443\u043a [x]*? (y)")
    plain.say("Zoe's creme in Lodz")
    for text in ("creme", "Cr\u00e8me", "cre\u0300me", "zoe's", "ZO\u00cb\u2019S", "lodz"):
        assert set(listed(admin, f"text={text}")) == {accented.id, plain.id}
    for text in ("\u0436\u0423\u041a", "[x]*?", "(Y)"):
        assert listed(admin, f"text={text}") == [accented.id]
    for text in ("cr.me", "cr?me", "cr*me", "cr_me", "[c]reme", "\\", "^zoe"):
        assert listed(admin, f"text={text}") == []
