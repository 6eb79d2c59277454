"""What each release wrote still opens, whole, and carries on."""

import json
import lzma
from contextlib import closing
from importlib.metadata import version
from random import Random

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import URL, make_url, select, text

from app.db import copying
from app.db.store import SQLITE_FILE, Store
from app.db.tables import policies, policy_versions
from app.paths import MIGRATIONS
from policy_core.acting.weights import load_policy
from policy_core.domain.folder import load_domain
from policy_core.turn import Pipeline
from tests.deploy.contents import contents
from tests.deploy.write_fixture import ADMIN, FIXTURES, output, rate_one_on_each_arm
from tests.support.crowd import Worker
from tests.support.service import Dialogue, Member, eventually

releases = pytest.mark.parametrize("fixture", sorted(FIXTURES.iterdir()), ids=lambda at: at.name)


def lay_down(fixture, service):
    """As that release left it: on PostgreSQL too, the later migrations are still to run."""
    file = service.data / SQLITE_FILE
    file.write_bytes(lzma.decompress((fixture / "store.db.xz").read_bytes()))
    if service.database_url is None:
        return
    with (
        closing(Store(URL.create("sqlite", database=str(file)))) as old,
        closing(Store(make_url(service.database_url))) as new,
        old.read() as source,
        new.write() as target,
    ):
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, source.scalar(text("SELECT version_num FROM alembic_version")))
        copying._copy(source, target, copying._tables(source, source), lambda table: None)
    file.unlink()


def as_known(now, then):
    """Without the fields that later releases have added."""
    if isinstance(then, dict):
        return {key: as_known(now[key], value) for key, value in then.items()}
    if isinstance(then, list):
        return [as_known(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_this_release_has_a_fixture():
    assert (FIXTURES / version("companion-teaching")).is_dir(), "See write_fixture.py."


@releases
def test_a_store_opens_whole_serves_and_learns_on(fixture, new_service, database_url):
    facts = json.loads((fixture / "facts.json").read_text())
    service = new_service(database_url, abandon_after=10**10)
    lay_down(fixture, service)
    exported = [*map(json.loads, output(service, "export").splitlines())]
    then = [
        *map(json.loads, lzma.decompress((fixture / "export.jsonl.xz").read_bytes()).splitlines())
    ]
    assert as_known(exported, then) == then
    held = contents(service)
    assert {name: held[name].total() for name in facts["rows"]} == facts["rows"]
    before = {arm.id: arm for arm in service.rows(select(policies))}

    service.start()
    chat, admin = (
        Dialogue(service, facts["open_dialogue"]),
        Member(service, 0, facts["admin_token"]),
    )
    chat.turn = len(chat.read()["turns"])
    assert chat.say("north")["understood"] == {"food": "thai", "area": "north"}
    assert service.dialogue().opening["policy_version"] > 0
    assert Worker(service, facts["study"], "worker=simulated").step()["task"]["number"] == 2
    assert service.http.post("/login", data=ADMIN).status_code == 303
    for page in ("", "/arms", "/dialogues", "/releases", "/studies", "/changes"):
        assert service.http.get(f"/admin{page}").status_code == 200

    rate_one_on_each_arm(service, admin)
    service.start_worker()
    eventually(lambda: service.status()["awaiting_training"] == 0)
    for arm in service.rows(select(policies)):
        assert arm.trained_dialogues > before[arm.id].trained_dialogues > 0
    words, meaning = facts["corrected"]
    eventually(lambda: service.dialogue().say(words)["understood"] == meaning)
    # A checkpoint that could not be read would have made a "retraining".
    assert set(service.rows(select(policy_versions.c.origin))) == {("start",), ("learning",)}


@releases
def test_a_domain_folder_and_a_policy_file_still_work_together(fixture):
    pipeline = Pipeline(load_domain(fixture / "domain"))
    weights = (fixture / "policy.safetensors").read_bytes()
    policy = load_policy(weights, pipeline.actions, Random(0), greedy=True)
    observation = pipeline.observe(pipeline.opening)
    decision = policy.decide(observation)
    assert (decision.chooser, observation.mask[decision.action]) == ("policy", True)
