"""Whatever a file holds, its reader gives something that works, or an InputError."""

import csv
import io
import json
import shutil
import sqlite3
import tarfile
import tomllib
import zipfile
from contextlib import closing
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
import openpyxl
import pytest
import safetensors.numpy
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from app.db.copying import back_up, opened_backup, restore
from app.services import reports
from app.services.admin.uploads import trial_chat
from app.services.domains import build_pipeline
from app.speech.clips import BadClip, decode
from policy_core.acting.network import Conduct, Precedents, fresh_network
from policy_core.acting.posterior import HEADS, Expansion, Exploring, Kernel, Posterior
from policy_core.acting.weights import dump_posterior, dump_weights, load_policy, pack, unpacked
from policy_core.acts import Act
from policy_core.domain.folder import load_domain
from policy_core.domain.importer import Choices, import_table
from policy_core.domain.tables import read_table
from policy_core.errors import InputError
from policy_core.language.corpora import read_corpus
from policy_core.language.loading import general_model, load_parser, load_speaker
from policy_core.language.model import Model
from tests.admin.population import Population, served_store
from tests.doors.damage import altered, as_bytes, awkward_text, damaged, or_refused, tries
from tests.doors.samples import CALL, CSV, ONTOLOGY, ROWS, WOZ, clip_of, tar_of, workbook_of

DOMAIN = load_domain()
PIPELINE = build_pipeline(DOMAIN, "focus")
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """Writes a file into a folder of its own."""

    def write(name, data):
        path = tmp_path_factory.mktemp("any") / name
        path.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        return path

    return write


def talk(domain, parser=None):
    parser = parser or load_parser(domain, Path("nowhere"))
    pipeline = build_pipeline(domain, "focus", parser, load_speaker(domain))
    wishes = [" ".join(domain.slots[slot].values[:1]) for slot in domain.search_slots]
    questions = [f"what is the {domain.label(slot)}" for slot in domain.info_slots]
    assert pipeline.welcome()
    assert all(turn["reply"] for turn in trial_chat(pipeline, ["hello", *wishes, *questions]))


def imports_or_writes_nothing(table, ontology=None, choices=None):
    out = table.with_name("out")
    if imported := or_refused(import_table, table, out, ontology, choices):
        talk(imported.domain)
    else:
        assert not out.exists()


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return as_bytes(text.getvalue())


@st.composite
def with_odd_cells(draw):
    rows = [list(row) for row in ROWS]
    for _ in range(draw(st.integers(1, 4))):
        draw(st.sampled_from(rows))[draw(st.integers(0, len(ROWS[0]) - 1))] = draw(awkward_text)
    return rows


@tries(50)
@given(damaged(CSV) | with_odd_cells().map(as_csv) | st.binary(max_size=40))
def test_text_tables(scratch, data):
    imports_or_writes_nothing(scratch("table.csv", data))


@tries(25)
@given(altered(RECORDS) | altered({"rows": RECORDS}) | damaged(json.dumps(RECORDS).encode()))
def test_json_tables(scratch, data):
    imports_or_writes_nothing(scratch("table.json", data))


@tries(25)
@given(st.sampled_from(["title", "thing", "name", "sheet", "decimal"]), awkward_text)
def test_choices_on_importing(scratch, choice, text):
    imports_or_writes_nothing(scratch("table.csv", CSV), None, Choices(**{choice: text}))


@tries(25)
@given(altered(ONTOLOGY))
def test_ontologies(scratch, ontology):
    imports_or_writes_nothing(scratch("table.csv", CSV), scratch("ontology.json", ontology))


@st.composite
def with_a_damaged_part(draw, workbook):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(out, "w") as new:
        chosen = draw(st.sampled_from([n for n in old.namelist() if n.startswith("xl/")]))
        for name in old.namelist():
            new.writestr(name, draw(damaged(old.read(name))) if name == chosen else old.read(name))
    return out.getvalue()


def database_of(rows):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE things ({', '.join(rows[0])})")
        database.executemany(
            f"INSERT INTO things VALUES ({','.join('?' * len(rows[0]))})", rows[1:]
        )
        database.commit()
        return database.serialize()


@tries(6)
@given(
    with_a_damaged_part(workbook_of(ROWS)) | damaged(workbook_of(ROWS)) | damaged(database_of(ROWS))
)
def test_workbooks_and_databases(scratch, data):
    imports_or_writes_nothing(scratch("table", data))


def test_a_workbook_whose_styles_are_damaged_is_read_with_a_note(scratch):
    book = openpyxl.load_workbook(io.BytesIO(workbook_of(ROWS)))
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook_of(ROWS))) as old, zipfile.ZipFile(out, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"gray125"', b'"plaid"'))
    table = read_table(scratch("book.xlsx", out.getvalue()))
    assert [table.headers, *table.rows] == [list(row) for row in book.active.values] == ROWS
    assert "formats can't be read" in table.notes[0]


def test_a_nul_is_refused_by_its_line(scratch):
    with pytest.raises(InputError, match="line 3 holds a NUL"):
        read_table(scratch("table.csv", CSV.replace(b"Mill", b"Mi\0ll")))


NAMES = st.text("aZ9é=+-@',;\" {}", min_size=1, max_size=6).map(lambda text: f"{text.strip()}x")


@tries(30)
@given(st.lists(NAMES.map(lambda name: " ".join(name.split())), min_size=4, max_size=4))
def test_names_come_back_from_a_saved_domain(scratch, names):
    table = scratch("t.json", [r | {"Name": name} for r, name in zip(RECORDS, names, strict=True)])
    import_table(table, table.with_name("out"))
    assert [row["name"] for row in load_domain(table.with_name("out")).rows] == names


@cache
def folder_files():
    with TemporaryDirectory() as folder:
        Path(folder, "inns.csv").write_bytes(CSV)
        import_table(Path(folder, "inns.csv"), Path(folder, "out"))
        return {file.name: file.read_bytes() for file in Path(folder, "out").iterdir()}


@st.composite
def edited_descriptions(draw):
    words = st.text(max_size=8) | st.sampled_from(["{", "{value} {", "{value} {x}", "{thing}", "1"])
    values = words | st.lists(words, max_size=2) | st.booleans() | st.integers(-1, 2) | st.just({})
    described = tomllib.loads(folder_files()["domain.toml"].decode())
    described |= {"replies": {"welcome": ["Hello."]}, "names": {"Quay Inn": ["the quay"]}}
    edited = draw(altered(described, values).filter(lambda edited: isinstance(edited, dict)))
    return tomlkit.dumps(edited).encode()


@tries(50)
@given(st.data())
def test_domain_folders(scratch, data):
    name, files = data.draw(st.sampled_from(sorted(folder_files()))), folder_files()
    edits = damaged(files[name]) | (edited_descriptions() if "toml" in name else st.nothing())
    folder = scratch(name, data.draw(edits)).parent
    for other in files.keys() - {name}:
        (folder / other).write_bytes(files[other])
    if domain := or_refused(load_domain, folder):
        talk(domain)


def is_sound_corpus(path):
    for dialogue in or_refused(read_corpus, path, DOMAIN) or ():
        assert isinstance(dialogue.id, str | int)
        for turn in dialogue.turns:
            assert all(0 <= heard.score <= 1 and heard.text + "" == heard.text for heard in turn[0])
            parts = [part for act in (*turn.acts, *turn.system_acts) for part in act]
            assert all(isinstance(part, str | None) for part in [*parts, *turn.goal.values()])


def call_archive(call, packing=""):
    return tar_of(
        {f"call/{name}": json.dumps(part).encode() for name, part in call.items()}, packing
    )


@tries(50)
@given(altered(WOZ) | damaged(json.dumps(WOZ).encode()))
def test_woz_files(scratch, data):
    is_sound_corpus(scratch("woz.json", data))


@tries(50)
@given(
    altered(CALL).filter(lambda call: isinstance(call, dict)).map(call_archive)
    | st.one_of(damaged(call_archive(CALL, packing)) for packing in ("", "gz", "bz2", "xz"))
)
def test_dstc2_archives(scratch, data):
    is_sound_corpus(scratch("calls.tar", data))


@pytest.mark.parametrize("packing", ["", "gz", "bz2", "xz"])
def test_an_archive_reads_as_its_folder_does(scratch, packing):
    archive = scratch("calls", call_archive(CALL, packing))
    with tarfile.open(archive) as opened:
        opened.extractall(archive.with_name("folder"), filter="data")
    (dialogue,) = read_corpus(archive, DOMAIN)
    assert dialogue.turns[0].acts == (Act("inform", "food", "thai"),)
    assert [dialogue] == read_corpus(archive.with_name("folder"), DOMAIN)


def tampered(packed, facts_name):
    return _tampered(lambda: safetensors.numpy.load(packed), facts_name)


@st.composite
def _tampered(draw, load, facts_name):
    """Safetensors that are still well formed, but whose facts or arrays are not as they were."""
    tensors = load()
    name = draw(st.sampled_from([facts_name] * len(tensors) + sorted(tensors)))
    old = tensors.pop(name)
    if name == facts_name:
        facts = json.dumps(draw(altered(json.loads(old.tobytes()))))
        new = np.frombuffer(facts.encode(), np.uint8)
    else:
        huge = np.full(old.shape, draw(st.sampled_from([1e30, 1e300, np.nan])))
        others = [old[:1], old[:0], old.T, old[None], old.ravel(), old.astype(bool), huge]
        new = others[draw(st.integers(0, len(others) - 1))]
    return safetensors.numpy.save(tensors | {name: np.ascontiguousarray(new)})


@cache
def policies():
    sizes = PIPELINE.feature_count, len(PIPELINE.actions)
    taught = Precedents(PIPELINE.observe(PIPELINE.opening).features[None], np.array([3]))
    mean = Expansion(taught.features.astype(float), np.ones((HEADS, sizes[1], 1)))
    posterior = Posterior(Kernel(), mean, np.full((1, 1), 0.1), np.ones((sizes[1], 1, 1)))
    return (
        dump_weights(fresh_network(*sizes, 0), Conduct(exploration=0.1), taught),
        dump_posterior(posterior, Exploring(1.0, 0.1), taught),
    )


def with_right_checksum(weights):
    tensors = safetensors.numpy.load(weights)
    del tensors["checksum"]
    facts = json.loads(tensors.pop("facts").tobytes())
    return pack(tensors, facts) if isinstance(facts, dict) else weights


@tries(100)
@given(st.integers(0, 1), st.integers(0, 700) | st.integers(0, 2**20), st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_harmless(which, place, bit):
    def repacked(weights):
        with unpacked(weights, "policy") as (tensors, facts):
            return pack(tensors, facts)

    flipped = bytearray(policies()[which])
    flipped[place % len(flipped)] ^= 1 << bit
    assert or_refused(repacked, bytes(flipped)) in (None, policies()[which])


@tries(100)
@given(st.data())
def test_policies(data):
    whole = policies()[data.draw(st.integers(0, 1))]
    weights = data.draw(damaged(whole) | tampered(whole, "facts").map(with_right_checksum))
    if policy := or_refused(load_policy, weights, PIPELINE.actions, Random(0)):
        decision = policy.decide(PIPELINE.observe(PIPELINE.opening))
        assert isinstance(decision.action, int) and decision.action in range(len(PIPELINE.actions))
        for values in (decision.q_turn, decision.q_success):
            assert values.shape == (len(PIPELINE.actions),) and np.isfinite(values).all()


@tries(10)
@given(st.integers(0, 2**31))
def test_a_network_comes_back_from_its_bytes(seed):
    network = fresh_network(PIPELINE.feature_count, len(PIPELINE.actions), seed)
    policy = load_policy(dump_weights(network, Conduct(False, 0.25)), PIPELINE.actions, Random(0))
    assert policy.conduct == Conduct(False, 0.25)
    assert all(map(np.array_equal, policy.network.arrays, network.arrays))


@cache
def small_parser():
    """The general parser's first few features, with something of each kind that can be learned."""
    general = general_model()
    classifiers = {
        name: type(part)(dict(list(part.rows.items())[:20]), part.weights[:20])
        for name, part in general.classifiers.items()
    }
    cues = [("siamese", "food", "thai", "cue")]
    remembered = {"hello": (Act("inform", "food", "thai"),)}
    return Model(classifiers, frozenset(["hello"]), ("food",), True, cues, remembered).to_bytes()


@tries(60)
@given(damaged(small_parser()) | tampered(small_parser(), "described"))
def test_parser_files(data):
    if parser := or_refused(load_parser, DOMAIN, Path("nowhere"), data):
        talk(DOMAIN, parser)


def test_a_parser_comes_back_from_its_bytes():
    assert Model.from_bytes(small_parser(), "it").to_bytes() == small_parser()


@tries(60)
@given(damaged(clip_of(range(60))) | st.binary(max_size=60))
def test_clips(clip):
    try:
        samples = decode(clip)
    except BadClip as refusal:
        assert refusal.code in ("bad_clip", "clip_too_long")
    else:
        assert samples.dtype == np.float32 and (np.abs(samples) <= 1).all()


@tries(20)
@given(st.lists(st.integers(-(2**15), 2**15 - 1), min_size=1))
def test_a_clip_gives_back_its_samples(samples):
    assert (decode(clip_of(samples)) * 2**15).tolist() == samples


def test_backups(scratch, tmp_path):
    def counts():
        with store.read() as connection:
            return reports.status(connection)

    def restored(data):
        with opened_backup(scratch("backup", data)) as backup:
            restore(backup, store, True, print)
        return True

    def edited(statement):
        copy = shutil.copy(tmp_path / "whole", tmp_path / "edited")
        with closing(sqlite3.connect(copy, isolation_level=None)) as database:
            database.execute(statement)
        return copy.read_bytes()

    with served_store(tmp_path / "data") as store:
        Population(store, 0).hold(3)
        back_up(store, tmp_path / "whole", print)
        whole, before = (tmp_path / "whole").read_bytes(), counts()
        edits = [
            "UPDATE alembic_version SET version_num = 'unknown'",
            "DELETE FROM alembic_version",
            "DELETE FROM dialogues",
            "DROP TABLE turns",
            "ALTER TABLE turns DROP COLUMN reply",
            "ALTER TABLE turns ADD COLUMN extra",
            "CREATE TABLE notes (text)",
        ]
        for data in (*map(edited, edits), whole):
            or_refused(restored, data)
            assert counts() == before

        @tries(8)
        @given(damaged(whole))
        def restores_or_changes_nothing(data):
            if or_refused(restored, data):
                restored(whole)
            assert counts() == before

        restores_or_changes_nothing()
