"""Writes this release's upgrade fixture through the real service, with simulated people.

    python -m tests.deploy.write_fixture

Run it once for each release, and never touch an earlier release's folder.
"""

import asyncio
import json
import lzma
import shutil
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from random import Random

from sqlalchemy import select

from app.db.tables import policies, policy_versions, turns
from app.demo.actors import play_user
from policy_core.domain.folder import BUNDLED_DOMAIN, load_domain
from policy_core.simulation.environments import TYPED
from policy_core.simulation.user import SimulatedUser
from tests.admin.forms import accept
from tests.deploy.contents import contents
from tests.support.crowd import Worker, create_study
from tests.support.service import Service, eventually

FIXTURES = Path(__file__).with_name("fixtures")
ADMIN = {"name": "Simulated admin", "password": "only for this fixture"}


def output(service, *command):
    done = service.run(*command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def arm_of(chat):
    return chat.service.rows(select(turns.c.policy_id).filter_by(dialogue_id=chat.id))[0][0]


def teach(teacher, chat):
    view = teacher.ok("GET", f"/api/teach/dialogues/{chat.id}/turns/1")
    action = next(option["action"] for option in view["options"] if option["name"] == "offer")
    teacher.ok("POST", "/api/teach/lessons", {"dialogue": chat.id, "turn": 1, "action": action})


def rate_one_on_each_arm(service, teacher):
    wanted = {arm.id for arm in service.rows(select(policies))}

    def hold():
        chat = service.dialogue()
        chat.say("cheap thai food")
        teach(teacher, chat)
        chat.rate(True)
        wanted.discard(arm_of(chat))
        return not wanted

    eventually(hold)


def populate(service):
    assert service.http.post(service.first_admin_link, data=ADMIN).status_code == 303
    service.http.cookies.clear()
    admin = service.member("Simulated teacher", "admin")
    accept(admin, "arms", name="GP", start="scratch", learner="gp", tracker="his", weight=1)
    random, domain = Random(0), load_domain()
    for _ in range(4):
        user = SimulatedUser(domain, TYPED, random)
        asyncio.run(play_user(service.url, service.dialogue().opening, user))
    rate_one_on_each_arm(service, admin)

    chat = service.dialogue()
    with admin.console() as console, chat.socket() as socket:
        socket.send("turn", turn=1, text="somewhere “frugal” 🍜")
        request = console.expect("request")
        console.send("example", request=request["id"], action=request["options"][0]["action"])
        socket.expect("reply")
    chat.rate(False)

    link = create_study(service)["link"]
    worker = Worker(service, link, "worker=simulated")
    worker.consent()
    worker.do_task()

    learner = service.start_worker()
    eventually(lambda: service.status()["awaiting_training"] == 0)
    learner.terminate()
    learner.wait()
    # After the worker, as the parser that it would fit is thrice the size of all the rest.
    meaning = [{"act": "inform", "slot": "pricerange", "value": "cheap"}]
    admin.ok("POST", "/api/teach/corrections", {"dialogue": chat.id, "turn": 1, "acts": meaning})
    eventually(lambda: service.dialogue().opening["policy_version"])
    unfinished = service.dialogue()
    unfinished.say("thai food")
    return {
        "admin_token": admin.token,
        "open_dialogue": {"id": unfinished.id, "token": unfinished.token},
        "study": link.removeprefix(service.url),
        "corrected": ["somewhere “frugal” 🍜", {"pricerange": "cheap"}],
    }


def write(folder, scratch):
    with closing(Service(scratch / "data").start("--from-scratch")) as service:
        facts = populate(service)
        service.stop()
        output(service, "backup", scratch / "store.db")
        held = contents(service, but=["rate_counts", "seats"])
        facts["rows"] = {name: rows.total() for name, rows in held.items()}
        (main,) = service.rows(select(policies).filter_by(main=True))
        serving = select(policy_versions).filter_by(policy_id=main.id, number=main.serving_version)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(BUNDLED_DOMAIN, folder / "domain")
        (folder / "policy.safetensors").write_bytes(service.rows(serving)[0].weights)
        (folder / "store.db.xz").write_bytes(lzma.compress((scratch / "store.db").read_bytes()))
        (folder / "export.jsonl.xz").write_bytes(lzma.compress(output(service, "export").encode()))
        (folder / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write(FIXTURES / version("companion-teaching"), Path(temporary))
