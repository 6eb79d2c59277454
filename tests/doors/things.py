"""Real things in a running service, each made when it is first asked for."""

import secrets
from functools import cache, cached_property

from argon2 import PasswordHasher
from sqlalchemy import func, insert, select, update

from app.db import tables
from app.db.channel_tables import channel_keys
from app.services import accounts, arms
from app.services.changes import COMMAND_LINE
from app.services.channels import rest
from app.services.domains import save_domain
from app.services.lines import Start, active_lines
from app.services.studies import plans
from app.services.tokens import token_hash
from policy_core.domain.importer import Choices, import_table
from tests.doors.samples import CSV
from tests.support.calls import Phone
from tests.support.crowd import Worker
from tests.support.service import Dialogue, Member

PASSWORD = "a long enough password"
METRICS_TOKEN = "a-test-token-for-the-metrics"


@cache
def password_hash():
    return PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)


def unique():
    return secrets.token_hex(8)


class Staff(Member):
    def __init__(self, things, role):
        self.name = unique()
        staff_id = things.write(accounts.add_member, self.name, role, password_hash())
        super().__init__(things.service, staff_id, things.write(accounts.add_login, staff_id, "t"))
        self.session = things.write(accounts.add_login, staff_id)


class Things:
    def __init__(self, service):
        self.service = service

    def write(self, work, *arguments):
        with self.service.store() as store, store.write() as connection:
            return work(connection, *arguments)

    def run(self, statement):
        self.write(lambda connection: connection.execute(statement))

    def newest(self, table, **which):
        return self.service.rows(
            select(func.max(table.c.id)).select_from(table).filter_by(**which)
        )[0][0]

    def staff(self, role):
        return Staff(self, accounts.Role(role))

    @cached_property
    def teacher(self):
        """The one who owns the lesson and the API token."""
        return self.staff("teacher")

    @cached_property
    def admin(self):
        return self.staff("admin")

    @cached_property
    def opening(self):
        return self.service.http.post("/api/dialogues", json={"participant": unique()}).json()

    @cached_property
    def dialogue(self):
        """Open, with one spoken turn."""
        dialogue = Dialogue(self.service, self.opening)
        dialogue.say(hypotheses=[{"text": f"thai food {unique()}", "score": 0.9}])
        return dialogue

    @property
    def dialogue_id(self):
        return self.dialogue.id

    @cached_property
    def ended_id(self):
        self.dialogue.rate(True)
        return self.dialogue.id

    @property
    def participant_id(self):
        return self.dialogue.opening["participant_id"]

    @property
    def turn_named(self):
        return {"dialogue": self.dialogue_id, "turn": 1}

    @cached_property
    def unclear_turn(self):
        self.dialogue.say("".join(secrets.choice("qxzvw") for _ in range(12)))
        return self.turn_named | {"turn": 2}

    def excluded(self, kind, which):
        assert self.admin.call("POST", f"/admin/{kind}/{which}/exclude").status_code == 303
        return which

    @cached_property
    def lesson_id(self):
        body = self.turn_named | {"good": True}
        return self.teacher.ok("POST", "/api/teach/lessons", body)["lesson"]

    @cached_property
    def correction_id(self):
        body = {"phrase": f"siamese {unique()}", "slot": "food", "value": "thai"}
        return self.teacher.ok("POST", "/api/teach/synonyms", body)["correction"]

    @cached_property
    def login_id(self):
        return self.newest(tables.logins, staff_id=self.teacher.id, label="t")

    @cached_property
    def staff_id(self):
        return self.staff("teacher").id

    @cached_property
    def token(self):
        """Of an invitation."""
        return self.write(accounts.invite, accounts.Role.TEACHER)

    @cached_property
    def invitation_id(self):
        return self.token and self.newest(tables.invitations)

    @cached_property
    def channel_key(self):
        return self.write(rest.issue_key, "A connector", COMMAND_LINE)

    @cached_property
    def key_id(self):
        return self.newest(channel_keys, token_hash=token_hash(self.channel_key))

    @cached_property
    def key(self):
        """Of a study."""
        plan = plans.Plan(name=unique(), tasks=1, questions=["How was it?"], bonus_per_task=1)
        return self.write(plans.create_study, plan, COMMAND_LINE).key

    @cached_property
    def worker(self):
        return Worker(self.service, f"/study/{self.key}", "worker=w1")

    @cached_property
    def task(self):
        return self.worker.consent()["task"]["id"]

    @cached_property
    def finished_key(self):
        """Of a study with a worker who has done its task."""
        self.worker.consent()
        chat = self.worker.begin()
        for words in ("thai food", "in the centre", "what is the address"):
            chat.say(words)
        chat.rate(True)
        assert self.worker.step()["step"] == "questions"
        return self.key

    @cached_property
    def room_for_an_arm(self):
        others = update(tables.policies).where(~tables.policies.c.main)
        self.run(others.values(active=False, retired=True))
        return unique()

    @cached_property
    def arm(self):
        """In service at version 1, but not the main one."""
        arm = self.write(arms.create_arm, self.room_for_an_arm, Start.RULES, 1)
        versions = tables.policy_versions
        (first,) = self.service.rows(select(versions).filter_by(policy_id=arm))
        self.run(insert(versions).values(first._asdict() | {"number": 1}))
        self.change_arm(arm, latest_version=1, serving_version=1)
        return arm

    def change_arm(self, arm, **columns):
        self.run(update(tables.policies).filter_by(id=arm).values(columns))
        return arm

    @cached_property
    def domain_id(self):
        """Uploaded, and not in service."""
        folder = self.service.data.parent / unique()
        folder.mkdir()
        (folder / "inns.csv").write_bytes(CSV)
        domain = import_table(folder / "inns.csv", folder / "out", None, Choices(title=unique()))
        return self.write(save_domain, folder / "out", domain.domain)

    @property
    def main_arm(self):
        return self.write(active_lines)[0]

    def switch_back(self):
        """To the bundled table, on which the other things are made."""
        if self.main_arm.domain_id != 1:
            assert self.admin.call("POST", "/admin/tables/1/switch").status_code == 303

    @cached_property
    def call(self):
        """A phone call that has had its first turn."""
        phone = Phone(self.service)
        phone.send()
        phone.say("thai food")
        return phone.call
