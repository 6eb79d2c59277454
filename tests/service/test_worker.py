import psutil
from sqlalchemy import delete, insert, select, update

from app.db.tables import checkpoints, dialogues, policies, policy_versions
from app.services.episodes import load_episodes
from app.worker.ledger import learned_episodes
from policy_core.episode import Chooser, Ending
from tests.support.service import eventually


def hold(service, rating):
    chat = service.dialogue()
    for sentence in ("a cheap thai place in the centre", "what's the postcode?"):
        chat.say(sentence)
    while not chat.say("bye")["ended"]:
        pass  # A policy that is learning from scratch may not take the hint.
    if rating is not None:
        chat.rate(rating)
    return chat


def caught_up(service):
    return eventually(lambda: (now := service.status())["awaiting_training"] == 0 and now)


def test_a_rating_becomes_a_version_that_only_new_dialogues_get(new_service, database_url):
    service = new_service(database_url).start()
    early = service.dialogue()
    hold(service, True)
    service.start_worker()
    assert caught_up(service)["trained_dialogues"] == 1
    later = eventually(lambda: (chat := service.dialogue()).opening["policy_version"] and chat)
    assert later.say("greek food")["understood"] == {"food": "greek"}
    early.say("greek food")
    for chat in (early, later):
        chat.rate(True)
    with service.store() as store, store.read() as connection:
        episodes = load_episodes(connection, [early.id, later.id])
    assert [(e.policy_version > 0, e.steps[0].chooser) for e in episodes] == [
        (False, Chooser.RULES),
        (True, Chooser.POLICY),
    ]


def test_silence_reaches_the_learner_as_silence(new_service):
    service = new_service().start()
    ids = [hold(service, rating).id for rating in (True, None, False)]
    with service.store() as store, store.read() as connection:
        episodes = load_episodes(connection, ids)
    assert [episode.rating for episode in episodes] == [True, None, False]
    assert {(episode.ending, len(episode.steps)) for episode in episodes} == {(Ending.GOODBYE, 3)}


def test_a_lesson_is_learned_though_its_user_never_comes_back(new_service, database_url):
    service = new_service(database_url, scheme="EA+Early").start("--from-scratch")
    teacher, live, later = service.member("Tom"), service.dialogue(), service.dialogue()
    later.say("greek food")
    service.start_worker()
    with teacher.console() as console, live.socket() as socket:
        socket.send("turn", turn=1, text="thai food")
        console.send("example", request=console.expect("request")["id"], action=0)
        socket.expect("reply")
    version = caught_up(service)["latest_version"]
    lesson = {"dialogue": later.id, "turn": 1, "action": 0, "source": "review"}
    teacher.ok("POST", "/api/teach/lessons", lesson)
    status = caught_up(service)
    assert (0 < version < status["latest_version"], status["trained_dialogues"]) == (True, 0)
    with service.store() as store, store.read() as connection:
        reloaded = learned_episodes(connection, 1, 10)
        assert [(e.ending, e.steps[0].example) for e in reloaded] == [(Ending.ABANDONED, 0)] * 2
    live.rate(True)
    assert caught_up(service)["trained_dialogues"] == 1


def test_a_killed_worker_skips_nothing_and_counts_nothing_twice(new_service, database_url):
    service = new_service(database_url).start("--from-scratch")
    held = []
    for round_ in range(3):
        worker = service.start_worker()
        before = service.status()["latest_version"]
        held.append(hold(service, None))
        eventually(lambda before=before: service.status()["latest_version"] > before)
        held += [hold(service, number % 3 > 0) for number in range(5 + 7 * round_)]
        worker.kill()
        held[0].rate(True)  # Late, on a dialogue that has been learned from.
        held.append(hold(service, True))
    service.start_worker()
    assert caught_up(service)["trained_dialogues"] == len(held)
    versions = service.rows(select(policy_versions).order_by(policy_versions.c.number))
    assert [version.number for version in versions] == list(range(len(versions)))
    assert versions[-1].trained_dialogues == len(held)


def test_the_server_replaces_a_worker_that_dies(new_service):
    service = new_service().start("--from-scratch", worker=True)
    psutil.Process(service.process.pid).children()[0].kill()
    hold(service, True)
    assert caught_up(service)["trained_dialogues"] == 1


def test_a_clearly_worse_version_is_published_but_not_served(new_service):
    service = new_service().start()
    # The rules are in service, and the learner now has no pre-training to catch up with them.
    with service.store() as store, store.write() as connection:
        connection.execute(update(policies).values(start="scratch"))
        connection.execute(delete(checkpoints))
    hold(service, True)
    service.start_worker()
    status = caught_up(service)
    assert (status["latest_version"] > 0, status["policy_version"]) == (True, 0)
    assert service.dialogue().opening["policy_version"] == 0


def test_a_damaged_version_is_never_served(new_service):
    service = new_service().start()
    with service.store() as store, store.write() as connection:
        sound = connection.execute(select(policy_versions)).mappings().one()
        damaged = {**sound, "number": 1, "weights": sound["weights"][:-9]}
        connection.execute(insert(policy_versions).values(damaged))
        connection.execute(update(policies).values(serving_version=1, latest_version=1))
    eventually(lambda: "Not serving policy version 1" in service.output)
    hold(service, True)
    assert service.rows(select(dialogues.c.policy_version)) == [(0,)]
