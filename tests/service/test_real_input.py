import json


def test_every_woz_validation_turn_gets_a_reply(new_service, corpora, tmp_path):
    service, domains = new_service(), corpora / "domains"
    imported = service.run(
        *("domain", "import", domains / "CamRestaurants-dbase.db", "--out", tmp_path / "cambridge"),
        *("--ontology", domains / "CamRestaurants-rules.json", "--json"),
    )
    assert json.loads(imported.stdout)["rows"] == 110
    service.start("--domain", tmp_path / "cambridge", "--no-rate-limit")
    dialogues = json.loads((corpora / "woz/woz_validate_en.json").read_text())
    right = 0
    for dialogue in dialogues:
        chat, final = service.dialogue(), None
        for turn in dialogue["dialogue"]:
            answer = chat.say(turn["transcript"])
            assert answer["reply"]["text"]
            if answer["ended"]:  # Some people say goodbye and then go on, as a new chat here.
                chat, final = service.dialogue(), final or answer
        goal = {
            slot.replace(" ", ""): value.strip().replace("center", "centre")
            for entry in turn["belief_state"]
            for slot, value in entry["slots"]
            if entry["act"] == "inform"
        }
        right += (final or answer)["understood"] == goal
    print(f"The final `understood` is the labelled goal in {right} of {len(dialogues)} dialogues.")
    assert len(dialogues) == 200
    assert right >= 130
