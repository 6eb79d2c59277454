import asyncio
import json
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from app.demo.clients import http_client
from app.services.studies.visits import draw_task
from benchmarks.task_check import check_calls
from policy_core.acts import Act, Transcript
from policy_core.domain.folder import BUNDLED_DOMAIN, load_domain
from policy_core.language.loading import load_parser, word_user_acts
from policy_core.simulation.cards import card_text, is_pasted
from policy_core.simulation.goals import Completion
from policy_core.turn import Pipeline
from tests.support.crowd import DOMAIN, create_study, goal_on, play_worker


@given(st.randoms(use_true_random=True))
def test_a_card_says_exactly_its_goal_and_knows_its_own_words(random):
    goal, card = draw_task(DOMAIN, random)
    read = goal_on(card)
    assert (read.constraints, read.first_wish) == (goal.constraints, goal.first_wish)
    assert set(read.requests) == set(goal.requests)
    assert is_pasted(card, card_text(card).replace(" ", "\n"))
    wishes = tuple(Act("inform", *wish) for wish in goal.constraints.items())
    assert not is_pasted(card, word_user_acts(DOMAIN, wishes, random))


def test_pasting_a_card_seldom_conveys_its_goal():
    pipeline = Pipeline(DOMAIN, load_parser(DOMAIN, BUNDLED_DOMAIN))
    conveyed = 0
    for seed in range(200):
        goal, card = draw_task(DOMAIN, Random(seed))
        heard = pipeline.understand(pipeline.opening, [Transcript(card_text(card))])
        conveyed += (
            pipeline.tracker.update(pipeline.opening, heard).understood() == goal.constraints
        )
    assert conveyed < 50


def test_the_report_counts_what_simulated_workers_truly_did(new_service):
    service = new_service(simulated_users=True).start()
    link = create_study(service, "--tasks", 10, "--compare")["link"]

    async def crowd():
        async with http_client(service.url) as http:
            workers = (play_worker(http, link, f"w{n}", Random(n)) for n in range(6))
            return [success for held in await asyncio.gather(*workers) for success in held]

    successes = asyncio.run(crowd())
    arms = json.loads(service.run("study", "report", "Pilot", "--json").stdout)["arms"]
    assert [(arm["rated"], arm["simulated"]) for arm in arms] == [(20, True)] * 3
    completed = sum(arm["table"]["feedback_if_completed"]["count"] for arm in arms)
    # The check also hears a reply that comes after a simulated user has given up listening.
    assert 0 < sum(successes) <= completed <= sum(successes) + 5
    retrained = json.loads(service.run("study", "retrain", "Pilot", "--seeds", 1, "--json").stdout)
    assert 20 <= retrained["filtered"]["dialogues"] < retrained["unfiltered"]["dialogues"] <= 60


def test_real_callers_say_yes_more_often_when_the_check_does(new_service, corpora, tmp_path):
    table, ontology = (corpora / f"domains/CamRestaurants-{x}" for x in ("dbase.db", "rules.json"))
    new_service().run("domain", "import", table, "--ontology", ontology, "--out", tmp_path / "d")
    rated = check_calls(load_domain(tmp_path / "d"), corpora / "dstc2/dstc2_dev.tar.gz")
    completed = [yes for yes, completion in rated if completion is Completion.FULL]
    others = [yes for yes, completion in rated if completion is not Completion.FULL]
    assert (len(rated), len(completed) > 200) == (506, True)
    assert sum(completed) / len(completed) > sum(others) / len(others)
