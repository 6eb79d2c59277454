import json
import shutil
import subprocess
import sys
import tarfile

import pytest

from policy_core.acts import Act, Transcript
from policy_core.domain.folder import BUNDLED_DOMAIN, load_domain
from policy_core.domain.importer import import_table
from policy_core.errors import InputError
from policy_core.language.corpora import read_corpus
from policy_core.language.examples import Correction
from policy_core.language.fitting import fit_parser, train
from policy_core.language.general import fit_general_model
from policy_core.language.loading import PARSER_FILE, general_model, load_parser
from policy_core.language.parser import LinearParser
from policy_core.language.scoring import score
from policy_core.language.sentences import generate
from policy_core.tracking.focus import FocusTracker

DOMAIN = load_domain()
WELCOME, ASK_AREA = (Act("welcomemsg"),), (Act("request", "area"),)
CHEAP, ANY_AREA = Act("inform", "pricerange", "cheap"), Act("inform", "area", "dontcare")
CORRECTIONS = [
    Correction("I'm skint", WELCOME, (Act("inform", "pricerange", "expensive"),)),
    Correction("I'm skint", WELCOME, (CHEAP,)),
    Correction("down by the old harbour", ASK_AREA, (Act("inform", "area", "south"),)),
    Correction("I have a car", ASK_AREA, (ANY_AREA,)),
    Correction("how do I give them a bell", (), (Act("request", "phone"),)),
    Correction("my polish is chipped", WELCOME, ()),
]


def best(parser, text, system_acts=WELCOME):
    return parser.parse([Transcript(text)], system_acts)[0].acts


def companion(*arguments):
    command = [sys.executable, "-m", "app", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.fixture(scope="module")
def corrected():
    return load_parser(DOMAIN, BUNDLED_DOMAIN, fit_parser(DOMAIN, BUNDLED_DOMAIN, CORRECTIONS))


def test_each_correction_is_understood_and_the_later_one_wins(corrected):
    for text, system_acts, acts in CORRECTIONS[1:]:
        assert best(corrected, text.upper() + "!", system_acts) == (acts or (Act("null"),))


def test_a_taught_phrase_is_understood_in_other_sentences(corrected):
    assert set(best(corrected, "thai food please, we are skint")) == {
        CHEAP,
        Act("inform", "food", "thai"),
    }


def test_an_answer_to_one_question_is_not_taken_for_an_answer_to_another(corrected):
    assert ANY_AREA not in best(corrected, "I have a car", (Act("request", "food"),))


def test_corrections_leave_other_sentences_as_they_were(corrected, restaurants):
    sentences = [(e.transcripts[0].text, e.system_acts) for e in generate(DOMAIN, 400, seed=500)]
    same = sum(best(corrected, *said) == best(restaurants.parser, *said) for said in sentences)
    assert same >= 392


def test_a_teachers_synonym_needs_no_fit():
    domain = DOMAIN.with_synonyms([("area", "south", "by the harbour")])
    parser = load_parser(domain, BUNDLED_DOMAIN)
    assert best(parser, "somewhere by the harbour") == (Act("inform", "area", "south"),)


def test_the_shipped_model_is_what_the_grammar_gives():
    fresh, shipped = (
        LinearParser(DOMAIN, fit_general_model()),
        LinearParser(DOMAIN, general_model()),
    )
    assert fresh.model.words == shipped.model.words
    for example in generate(DOMAIN, 200, seed=500):
        tops = [parser.parse(*example[:2])[0].score for parser in (fresh, shipped)]
        assert tops[0] == pytest.approx(tops[1], abs=0.1), (
            "run python -m policy_core.language.general"
        )


def test_a_broken_parser_file_is_named(tmp_path):
    (tmp_path / PARSER_FILE).write_bytes(b"not a model")
    with pytest.raises(InputError, match=f"{PARSER_FILE}: not a fitted parser"):
        load_parser(DOMAIN, tmp_path)


def woz_dialogue(number, text):
    wish = ["price range", "cheap"]
    turn = {"transcript": text, "system_acts": [], "turn_label": [wish]}
    state = [{"act": "inform", "slots": [wish]}]
    return {"dialogue_idx": number, "dialogue": [turn | {"belief_state": state}]}


def test_the_commands_learn_from_a_corpus_and_corrections_keep_that(tmp_path):
    folder, corpus = tmp_path / "domain", tmp_path / "woz.json"
    shutil.copytree(BUNDLED_DOMAIN, folder)
    frames = ["{} please", "something {}", "a {} place", "I want {}", "make it {}", "{}"] * 3
    corpus.write_text(
        json.dumps([woz_dialogue(n, f.format("frugal")) for n, f in enumerate(frames)])
    )
    assert companion("language", "evaluate", "--domain", folder, corpus)["joint_goal_accuracy"] == 0
    companion("language", "train", "--domain", folder, corpus)
    scores = companion("language", "evaluate", "--domain", folder, corpus)
    assert scores["joint_goal_accuracy"] == 1
    assert scores["predictions"][1] == {"dialogue": 1, "turn": 0, "goal": {"pricerange": "cheap"}}
    refitted = load_parser(DOMAIN, folder, fit_parser(DOMAIN, folder, CORRECTIONS))
    assert best(refitted, "something frugal") == (CHEAP,)


def test_a_dstc2_folder_and_archive_read_alike(tmp_path):
    call = tmp_path / "data" / "call"
    call.mkdir(parents=True)
    heard = [{"asr-hyp": "any", "score": -1.0}, {"asr-hyp": "", "score": -1.0}]
    asked = {"dialog-acts": [{"act": "request", "slots": [["slot", "area"]]}]}
    meant = [{"act": "inform", "slots": [["this", "dontcare"]]}]
    logged = {"output": asked, "input": {"live": {"asr-hyps": heard}}}
    labelled = {"semantics": {"json": meant}, "goal-labels": {"area": "dontcare"}}
    (call / "log.json").write_text(json.dumps({"session-id": "call", "turns": [logged]}))
    (call / "label.json").write_text(json.dumps({"turns": [labelled]}))
    with tarfile.open(tmp_path / "calls.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "data", "data")
    [dialogue] = read_corpus(tmp_path / "data", DOMAIN)
    assert dialogue.turns[0][:3] == ((("any", 0.5), ("", 0.5)), ASK_AREA, (ANY_AREA,))
    assert read_corpus(tmp_path / "calls.tar.gz", DOMAIN) == [dialogue]
    (call / "label.json").unlink()
    with pytest.raises(InputError, match=r"data, call: .*'label\.json' is missing"):
        read_corpus(tmp_path / "data", DOMAIN)


def test_joint_goal_accuracy_on_woz(corpora, tmp_path):
    table, rules = (corpora / f"domains/CamRestaurants-{end}" for end in ("dbase.db", "rules.json"))
    domain = import_table(table, tmp_path, rules).domain
    training, validation = (
        read_corpus(corpora / f"woz/woz_{split}_en.json", domain) for split in ("train", "validate")
    )
    fitted = train(domain, [turn for dialogue in training for turn in dialogue.turns])
    for model, least in ((general_model(), 0.85), (fitted, 0.91)):
        scores = score(LinearParser(domain, model), FocusTracker(domain), validation)
        assert scores.summary()["joint_goal_accuracy"] >= least
