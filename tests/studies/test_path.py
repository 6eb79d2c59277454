"""From the link to the code."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from app.db.study_tables import enrolments, tasks
from app.db.tables import dialogues, policies
from app.services.episodes import load_episodes
from policy_core.simulation.cards import card_text
from tests.support.crowd import DOMAIN, Worker, create_study, goal_on
from tests.support.service import eventually


@pytest.fixture
def service(new_service, database_url):
    return new_service(database_url).start()


def admin_path(link):
    return f"/admin/studies/{link.rpartition('/')[2]}"


def test_the_command_gives_a_link_that_works_and_every_step_can_be_repeated(service):
    study = create_study(service, "--tasks", 2)
    assert service.http.get(f"{study['link']}?worker=w1").status_code == 200
    assert service.rows(select(enrolments)) == []
    worker = Worker(service, study["link"], "worker=w1")
    assert worker.step() == {"step": "consent"}
    assert worker.call("POST", "/api/study/dialogues", {"task": 1}).status_code == 409
    first = worker.consent()
    assert first == worker.consent() == worker.consent(False) == worker.step()
    assert worker.do_task(True)["task"]["number"] == 2
    finished = worker.do_task(False)
    assert finished["code"] == study["completion_code"]
    assert Worker(service, study["link"], "worker=w1").step() == finished
    assert [len(service.rows(select(table))) for table in (enrolments, tasks)] == [1, 2]
    assert "already a study" in service.run("study", "create", "Pilot").stderr


def test_an_id_resumes_the_task_but_opens_no_dialogue(service, study_on):
    link = study_on(service)
    owner = Worker(service, link, "worker=w1")
    task = owner.consent()
    chat = owner.begin()
    chat.say("my secret wish is thai food")
    stranger = Worker(service, link, "worker=w1")
    assert stranger.step() == task
    assert chat.id not in str(task)
    assert stranger.call("GET", chat.path).status_code == 403
    assert stranger.begin().read()["turns"] == []
    assert chat.say("cheap")["turn"] == 2


def test_100_workers_at_once_get_exactly_20_places(new_service, database_url, study_on):
    services = [new_service(database_url).start() for _ in range(2)]
    link = study_on(services[0], quota=20, compare=True)
    workers = [Worker(services[n % 2], link, f"worker=w{n}") for n in range(100)]
    with ThreadPoolExecutor(100) as pool:
        steps = list(pool.map(lambda worker: worker.consent()["step"], workers))
    assert Counter(steps) == {"task": 20, "full": 80}
    placed = select(policies.c.start).join_from(enrolments, policies)
    arms = Counter(start for (start,) in services[0].rows(placed))
    assert (set(arms), sorted(arms.values())) == ({"rules", "random", "simulator"}, [6, 7, 7])


def test_an_abandoned_place_goes_back_and_its_work_stays_payable(service, study_on):
    link = study_on(service, quota=1, tasks=3, reward="1.00", bonus_per_task="0.10")
    early, late = (Worker(service, link, f"worker={name}") for name in ("early", "late"))
    early.consent()
    second_task = early.do_task()
    assert late.consent()["step"] == "full"

    def lapse():
        with service.store() as store, store.write() as connection:
            placed = update(enrolments).where(enrolments.c.place_until.is_not(None))
            connection.execute(placed.values(place_until=time.time() - 1))

    lapse()
    assert late.consent()["step"] == "task"
    assert "(1) are recorded for payment" in early.step()["detail"]
    admin = service.member("admin", "admin")
    assert admin.call("GET", f"{admin_path(link)}/bonuses-1.csv").text == "early,0.44\n"
    lapse()
    assert early.step() == second_task


def test_pay_ignores_ratings_and_results_and_flags_only_inform(service, study_on):
    plan = {"submission_parameter": "s", "bonus_per_task": "0.25", "questions": ["Why?"]}
    link = study_on(service, tasks=4, **plan)
    for name, rating in (("keen", True), ("sour", False)):
        worker = Worker(service, link, f"worker={name}&s={name}1")
        step = worker.consent()
        while step["step"] == "task":
            step = worker.do_task(rating, card_text(step["task"]["card"]) if rating else "hello")
        for answer in ("<b>Because</b>", "A second submit"):
            assert worker.ok("POST", "/api/study/answers", {"answers": [answer]})["code"]
    unlucky = Worker(service, link, "worker=sour&s=sour2")
    unlucky.consent()
    chat = unlucky.begin()
    with service.store() as store, store.write() as connection:
        broken = update(dialogues).filter_by(id=chat.id)
        connection.execute(broken.values(ending="our_fault", ended_at=time.time()))
    Worker(service, link, "worker=shy&s=shy1").consent(False)

    admin, page = service.member("admin", "admin"), admin_path(link)
    admin.call("POST", f"{page}/status", data={"status": "closed"})
    assert unlucky.ok("POST", "/api/study/answers", {"answers": [""]})["step"] == "finished"
    keen, sour, cut_short = admin.ok("GET", f"{page}/workers.json")
    assert {"too fast", "card pasted"} <= set(keen["flags"])
    assert (sour["flags"], sour["answers"]) == (["too fast"], [["Why?", "<b>Because</b>"]])
    assert (cut_short["tasks_done"], cut_short["lost_to_our_fault"]) == (1, 1)
    assert cut_short["participant_id"] == sour["participant_id"] != keen["participant_id"]
    assert admin.call("GET", f"{page}/approvals.txt").text == "keen\nsour\n"
    assert admin.call("GET", f"{page}/bonuses-1.csv").text == "keen1,1.00\nsour1,1.00\nsour2,0.25\n"
    assert "&lt;b&gt;Because" in admin.call("GET", page).text
    assert service.member("teacher").call("GET", f"{page}/workers.json").status_code == 403


def test_the_pay_list_is_final_once_the_study_closes(service, study_on):
    link = study_on(service, bonus_per_task="0.10")
    worker, admin = Worker(service, link, "worker=w1"), service.member("admin", "admin")
    worker.consent()
    worker.do_task()
    chat = worker.begin()
    admin.call("POST", f"{admin_path(link)}/status", data={"status": "closed"})
    bonuses = f"{admin_path(link)}/bonuses-1.csv"
    assert admin.call("GET", bonuses).text == "w1,0.20\n"
    chat.rate(True)
    assert admin.call("GET", bonuses).text == "w1,0.20\n"


def test_saying_yes_whatever_happens_is_flagged(service, study_on):
    link = study_on(service, tasks=4)
    worker = Worker(service, link, "worker=w1")
    worker.consent()
    for _ in range(4):
        worker.do_task(True)
    (slip,) = service.member("admin", "admin").ok("GET", f"{admin_path(link)}/workers.json")
    assert (slip["standing"], slip["flags"]) == ("approve", ["too fast", "same rating regardless"])


def test_the_learner_gets_each_rating_with_its_check(service, study_on):
    worker = Worker(service, study_on(service), "worker=w1")
    worker.consent()
    ids = []
    for asks in (True, False):
        chat = worker.begin()
        goal = goal_on(chat.card)
        wishes = dict.fromkeys(DOMAIN.search_slots, "dontcare") | goal.constraints
        turns = [[{"act": "inform", "slot": s, "value": value} for s, value in wishes.items()]]
        turns += [[{"act": "request", "slot": slot} for slot in goal.requests]] * asks
        for acts in turns:
            chat.say(acts=[{"acts": acts, "score": 1}])
        chat.rate(True)
        ids.append(chat.id)
    idle = worker.begin()
    idle.say("hello")
    idle.rate(True)
    service.start_worker()
    eventually(lambda: service.status()["trained_dialogues"] == 3)
    with service.store() as store, store.read() as connection:
        done, _, undone = load_episodes(connection, [*ids, idle.id])
    assert (done.task_check, undone.task_check, undone.rating) == (True, False, True)
