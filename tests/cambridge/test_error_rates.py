import json
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

from app.cli import cli
from app.services.channels.voice import hints, read_out, yes_or_no
from policy_core.acts import Act
from policy_core.domain.folder import load_domain
from policy_core.experiments.sweep import at_error_rate
from policy_core.language.error_rates import error_rate, regress_success, word_errors
from policy_core.simulation.environments import PAPER, TYPED
from policy_core.simulation.noise import ErrorModel
from policy_core.simulation.teacher import TEACHERS


@pytest.mark.parametrize(
    ("said", "recognised", "expected"),
    [
        ("I don't mind", "i dont mind.", (0, 3)),
        ("cheap Thai food", "cheap tie", (2, 3)),
        ("north", "in the north", (2, 1)),
        ("", "thank you", (2, 0)),
    ],
)
def test_word_errors(said, recognised, expected):
    assert word_errors(said, recognised) == expected


def test_the_intervals_cover_the_truth_as_often_as_they_claim():
    random, slopes, rates = np.random.default_rng(0), [], []
    for _ in range(300):
        rate = random.beta(2, 6, 200)
        successes = random.random(200) < 1 / (1 + np.exp(-2 + 4 * rate))
        fit = regress_success(rate.tolist(), successes.tolist(), [0.2])
        slopes.append(fit.slope.low < -4 < fit.slope.high)
        words = random.integers(5, 40, 200)
        overall = error_rate(random.binomial(words, rate).tolist(), words.tolist())
        rates.append(overall.low < 0.25 < overall.high)
    assert 0.91 < np.mean(slopes) < 0.99
    assert 0.91 < np.mean(rates) < 0.99
    peer = LogisticRegression(C=1e9, tol=1e-8).fit(rate[:, None], successes)
    assert fit.slope.value == pytest.approx(peer.coef_[0, 0], rel=0.03)
    assert fit.curve[0].value == pytest.approx(peer.predict_proba([[0.2]])[0, 1], abs=0.005)


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), max_size=30))
def test_any_dialogues_give_a_sound_fit_or_none(dialogues):
    fit = regress_success([r for r, _ in dialogues], [s for _, s in dialogues], [0.0, 1.0])
    assert fit is None or all(0 <= p.low <= p.value <= p.high <= 1 for p in fit.curve)


def test_teachers_checks_become_the_report(service):
    teacher, admin = service.member("Tia"), service.member("Abe", "admin")

    def check(dialogue, said, turn=1):
        path = f"/api/teach/dialogues/{dialogue.id}/turns/{turn}/transcript"
        return teacher.call("PUT", path, {"said": said})

    for number in range(12):
        dialogue, misheard = service.dialogue(), number % 2 == 1
        dialogue.say(hypotheses=[{"text": "cheap tie food now", "score": 1.0}])
        dialogue.say("typed")
        dialogue.rate(misheard if number < 2 else not misheard)
        assert check(dialogue, "wrong at first").status_code == 204
        check(dialogue, "Cheap Thai food, please" if misheard else "cheap tie food now")
    assert check(dialogue, "typed", turn=2).json()["error"] == "not_spoken"
    assert check(dialogue, "nothing", turn=3).status_code == 404
    assert teacher.call("GET", "/api/admin/speech").status_code == 403

    report = admin.ok("GET", "/api/admin/speech")
    assert (report["turns"], report["word_error_rate"]["value"]) == (12, 0.25)
    assert sum(period["turns"] for period in report["over_time"]) == 12
    [arm] = report["arms"]
    assert arm["slope"]["high"] < 0
    chances = [point["value"] for point in arm["success"]]
    assert (chances[0], chances[-1]) == pytest.approx((5 / 6, 1 / 6), abs=0.03)
    check(dialogue, None)
    assert admin.ok("GET", "/api/admin/speech")["turns"] == 11


@pytest.mark.parametrize("environment", [PAPER, TYPED])
@pytest.mark.parametrize("rate", [0.0, 0.3, 0.7])
def test_a_swept_environment_errs_at_the_rate_asked(environment, rate):
    errors = ErrorModel(load_domain(), at_error_rate(environment, rate).noise, Random(0))
    acts = (Act("inform", "food", "thai"),)
    wrong = np.mean([errors.hear(acts)[0].acts != acts for _ in range(4000)])
    assert wrong == pytest.approx(rate, abs=0.03)


def test_a_sweep_of_a_file_and_of_an_arm(new_service):
    rates = ["--rate", "0", "--rate", "0.7", "--dialogues", "100", "--json"]
    file = ["--policy", str(TEACHERS / "paper.safetensors"), "--tracker", "his"]
    service = new_service().start()
    for source in (file, ["--data", str(service.data)]):
        clear, noisy = json.loads(CliRunner().invoke(cli, ["sweep", *source, *rates]).stdout)[
            "points"
        ]
        assert clear["low"] > noisy["high"]
    missing = service.run("sweep", "--version", 7)
    assert (missing.returncode, missing.stderr.count("\n")) == (1, 1)
    assert "no version 7" in missing.stderr


@pytest.mark.parametrize(
    ("text", "acts", "spoken"),
    [
        ("Ring 01632 960367.", (), "Ring 0 1 6 3 2, 9 6 0, 3 6 7."),
        ("It is at WX1 8NQ.", (), "It is at W X 1, 8 N Q."),
        ("On +44 20 7946 0000", (), "On plus 4 4, 2 0, 7 9 4 6, 0 0 0 0"),
        ("On (415) 555-0100.", [("phone", "(415) 555-0100")], "On 4 1 5, 5 5 5, 0 1 0 0."),
        ("At C.B 2, 1 U.F.", [("postcode", "c.b 2, 1 u.f")], "At C B, 2, 1, U F."),
        ("At 23 Corn Street, £1200000", [("address", "23 Corn Street")], None),
        ("No phone is known", [("phone", None)], None),
    ],
)
def test_codes_are_read_out_so_that_they_can_be_written_down(text, acts, spoken):
    assert read_out(text, tuple(Act("inform", *fact) for fact in acts)) == (spoken or text)


def test_a_rating_is_told_from_a_new_request():
    answers = ("Yes, I did. Thanks!", "1", "nope", "I didn't", "no thai food", "north", "12")
    assert list(map(yes_or_no, answers)) == [True, True, False, False, None, None, None]


def test_hints_put_first_what_the_table_has():
    words = hints(load_domain())
    assert words.index("Vietnamese") < words.index("Afghan") < words.index("Chez Odile")
