"""Small sound files of each kind that we read."""

import io
import tarfile
import wave

import numpy as np
import openpyxl

from app.speech.clips import RATE

ROWS = [
    ["Name", "Town", "Price", "Parking", "Features", "Phone"],
    ["Café Noël", "Orléans", "£125.5", "yes", "wifi; sauna", "01632 960001"],
    ["Mill House", "Orléans", "£80", "no", "wifi", "01632 960002"],
    ["Hare House", "Åre", "£95", "no", "sauna; garden", "01632 960003"],
    ["Quay Inn", "Åre", "£120", "yes", "garden", "01632 960004"],
]
CSV = "".join(",".join(row) + "\n" for row in ROWS).encode()
ONTOLOGY = {
    "type": "inn",
    "informable": {"town": ["Orléans", "Åre", "Bath"], "parking": ["0", "1"]},
    "system_requestable": ["town", "parking"],
    "requestable": ["phone", "price"],
}
_WOZ_TURN = {
    "transcript": "thai food",
    "system_acts": ["area", ["food", "thai"]],
    "turn_label": [["food", "thai"], ["request", "phone"]],
    "belief_state": [{"act": "inform", "slots": [["food", "thai"]]}],
}
WOZ = [{"dialogue_idx": 1, "dialogue": [_WOZ_TURN, _WOZ_TURN]}]
_HEARD = [{"asr-hyp": "thai food", "score": -0.1}, {"asr-hyp": "high food", "score": -2.0}]
_LOGGED = {
    "output": {"dialog-acts": [{"act": "welcomemsg", "slots": []}]},
    "input": {"live": {"asr-hyps": _HEARD}},
}
_LABELLED = {
    "semantics": {"json": [{"act": "inform", "slots": [["food", "thai"]]}]},
    "goal-labels": {"food": "thai"},
}
CALL = {"log.json": {"session-id": "one", "turns": [_LOGGED]}, "label.json": {"turns": [_LABELLED]}}


def workbook_of(rows, **cells):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(out)
    return out.getvalue()


def tar_of(files, packing=""):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{packing}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


def clip_of(samples, rate=RATE):
    out = io.BytesIO()
    with wave.open(out, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.array(samples, "<i2").tobytes())
    return out.getvalue()
