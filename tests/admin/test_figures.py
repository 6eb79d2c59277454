"""The dashboard, the search and the export, against one store that is being served."""

import csv
import io
import json
import shutil
import subprocess
import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from app.db.tables import dialogues
from app.services import arms
from app.services.admin import search
from app.services.admin.export import as_text
from app.services.intervals import difference, rate_of, success_among
from app.services.lines import Start
from tests.admin.forms import accept, listed, page, submit
from tests.admin.population import Population, served_store
from tests.support.service import Service

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(1,1)", " =2*3", "a;=1+1", '=HYPERLINK("x","y")']
METRICS_TOKEN = "a long secret for the scraper"


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def admin(request, tmp_path_factory):
    url = None if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    folder = tmp_path_factory.mktemp("data")
    with served_store(folder, url) as store:
        people = Population(store, 1, words=True)
        draw = people.random.random

        def rating(chance):
            return lambda _: (None, None if draw() < 0.2 else draw() < chance)

        for chance in (0.3, 0.55, 0.9):
            ids = people.hold(140, rating(chance), simulated=False)
        people.hold(40, rating(0.0))
        with store.write() as connection:
            other = arms.create_arm(connection, "Dice", Start.RANDOM)
            for columns, some in (
                ({"verdict": False}, ids[:9]),
                ({"excluded": "dialogue"}, ids[-7:]),
            ):
                connection.execute(
                    update(dialogues).where(dialogues.c.id.in_(some)).values(columns)
                )
        Population(store, 2, other).hold(60, rating(0.1), simulated=False)
    with closing(Service(folder, url, metrics_token=METRICS_TOKEN).start()) as service:
        member = service.member("Ada", "admin")
        member.chat = service.dialogue()
        for text in [*FORMULAS, "Crème brûlée, 100% <b>now</b>"]:
            member.chat.say(text)
        lesson = {"dialogue": member.chat.id, "turn": 1, "action": 0, "source": "review"}
        member.ok("POST", "/api/teach/lessons", lesson | {"seconds": 6.0})
        member.exported = [
            json.loads(line)
            for line in service.run("export", "--format", "jsonl").stdout.splitlines()
        ]
        yield member
        assert "Traceback" not in service.output


@pytest.fixture(scope="module")
def sheet(admin):
    return admin.call("GET", "/admin/export?format=csv").raise_for_status().content


def counted(admin, simulated=False):
    kept = [
        dialogue
        for dialogue in admin.exported
        if (dialogue["arm"], dialogue["simulated"], dialogue["excluded"])
        == ("Main", simulated, None)
        and dialogue["success"] is not None
    ]
    return sorted(kept, key=lambda dialogue: (dialogue["ended_at"], dialogue["id"]))


def shortfalls(outcomes, threshold):
    windows = (outcomes[max(0, end - 250) : end] for end in range(1, len(outcomes) + 1))
    return [max(0.0, threshold - sum(window) / len(window)) for window in windows]


@pytest.mark.parametrize("users", ["live", "simulated"])
def test_the_risk_index_equals_one_recomputed_from_the_export(admin, users):
    outcomes = [dialogue["success"] for dialogue in counted(admin, users == "simulated")]
    for threshold in (0.8, 0.65):
        accept(admin, "settings/1/save", safety_threshold=threshold)
        shown = admin.ok("GET", f"/api/admin/dashboard?users={users}")
        gaps = shortfalls(outcomes, threshold)
        assert shown["risk_index"] == pytest.approx(sum(gaps))
        assert shown["disruptiveness"] == pytest.approx(max(gaps))
        assert shown["rated"] == len(outcomes)
        assert sum(gaps) > 10


def test_the_csv_gives_the_same_risk_index(admin, sheet):
    rows = {row["dialogue"]: row for row in csv.DictReader(io.StringIO(sheet.decode("utf-8-sig")))}
    assert len(rows) == len(admin.exported)
    kept = [
        (row["ended_at"], row["dialogue"], int(row["success"]))
        for row in rows.values()
        if (row["arm"], row["simulated"], row["excluded"]) == ("Main", "0", "") and row["success"]
    ]
    gaps = shortfalls([success for *_, success in sorted(kept)], 0.65)
    assert admin.ok("GET", "/api/admin/dashboard")["risk_index"] == pytest.approx(sum(gaps))


def test_unrated_open_and_taught_dialogues_are_counted_as_such(admin):
    shown = admin.ok("GET", "/api/admin/dashboard")
    assert (shown["users"], shown["ended"], shown["open"]) == ("live", 413, 1)
    assert shown["unrated"] == 413 - len(counted(admin)) > 0
    assert sum(shown["endings"].values()) == 413
    assert (shown["teaching"]["spent"], shown["teaching"]["minutes"]) == ([1], pytest.approx(0.1))
    assert admin.ok("GET", "/api/admin/dashboard?users=simulated")["teaching"]["lessons"] == 0
    taught = admin.exported[-1]["turns"][0]["teaching"]
    assert (taught["teacher"], taught["source"], taught["seconds"]) == ("Ada", "review", 6.0)


def test_a_message_that_looks_like_a_formula_is_marked_as_text(admin, sheet):
    rows = csv.DictReader(io.StringIO(sheet.decode("utf-8-sig")))
    cells = [row["text"] for row in rows if row["dialogue"] == admin.chat.id][: len(FORMULAS)]
    assert cells == [text.replace(";", ";'") if ";" in text else f"'{text}" for text in FORMULAS]
    assert [turn["text"] for turn in admin.exported[-1]["turns"]][: len(FORMULAS)] == FORMULAS


@pytest.mark.skipif(not shutil.which("ssconvert"), reason="Gnumeric is not installed")
def test_a_real_spreadsheet_runs_none_of_them(admin, sheet, tmp_path):
    from openpyxl import load_workbook

    header, *rows = sheet.splitlines(keepends=True)
    ours = header + b"".join(row for row in rows if row.startswith(admin.chat.id.encode()))

    def kinds(content):
        (tmp_path / "in.csv").write_bytes(content)
        command = ["ssconvert", tmp_path / "in.csv", tmp_path / "out.xlsx"]
        subprocess.run(command, check=True, capture_output=True)
        with pytest.warns(UserWarning, match="default style"):
            columns = load_workbook(tmp_path / "out.xlsx").active.iter_cols()
        return {
            cell.data_type for column in columns if column[0].value == "text" for cell in column
        }

    assert kinds(ours) == {"s"}
    assert "f" in kinds(ours.replace(b"'", b""))


@given(st.text("=+-@;\t\n \"a1'", max_size=8))
def test_no_part_of_a_cell_starts_a_formula(text):
    for part in as_text(text).replace("\t", ";").replace("\n", ";").split(";"):
        assert not part.lstrip(' "').startswith(tuple("=+-@"))
    assert as_text(text).replace("'", "") == text.replace("'", "")


def test_dialogues_are_found_by_words_and_filters(admin):
    for query in (
        "text=CRÈME",
        "text=100%25 <b>",
        f"text={admin.chat.id}",
        "only=taught",
        "outcome=open",
    ):
        assert listed(admin, query) == [admin.chat.id]
    assert listed(admin, "text=1_0") == listed(admin, "until=2001-01-01") == []
    assert len(listed(admin, f"only=excluded&since={time.strftime('%Y')}-01-01&arm=")) == 7
    failed = [d["id"] for d in admin.exported if d["arm"] == "Dice" and d["success"] is False]
    assert listed(admin, "arm=2&outcome=failed") == sorted(failed, reverse=True)[:50]
    behind = {dialogue["id"] for dialogue in counted(admin)[:30]}
    assert set(listed(admin, "arm=1&users=live&point=30")) == behind


def test_a_search_goes_through_the_whole_store_a_stretch_at_a_time(admin, monkeypatch):
    monkeypatch.setattr(search, "DIALOGUES_READ", 70)
    found, before = [], None
    with admin.service.store() as store, store.read() as connection:
        while True:
            rows, before = search.find_dialogues(
                connection, search.Filters(text="north", before=before)
            )
            found += [row["id"] for row in rows]
            if before is None:
                break
    said = [
        dialogue["id"]
        for dialogue in admin.exported
        if any("north" in f"{turn['text']} {turn['reply']}".lower() for turn in dialogue["turns"])
    ]
    assert found == said[::-1] != []


def test_arms_are_compared_with_intervals(admin):
    assert "Worse" in page(admin, "/admin/arms")
    assert "Worse" not in page(admin, "/admin/arms?users=simulated")


def test_intervals_match_newcombes_worked_example():
    assert rate_of(81, 263)[1:] == pytest.approx((0.2553, 0.3662), abs=1e-4)
    gap = difference(rate_of(56, 70), rate_of(48, 80))
    assert gap == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_a_few_people_who_talk_a_lot_give_a_wider_interval():
    strangers = success_among([(1, 1)] * 50 + [(0, 1)] * 50)
    regulars = success_among([(25, 25)] * 2 + [(0, 25)] * 2)
    assert strangers == pytest.approx(rate_of(50, 100), abs=0.001)
    assert regulars == pytest.approx(rate_of(2, 4))


def test_metrics_need_the_token_or_an_admin(admin):
    def scrape(token):
        return admin.service.http.get("/metrics", headers={"Authorization": f"Bearer {token}"})

    assert admin.service.http.get("/metrics").status_code == scrape("wrong").status_code == 401
    assert scrape(admin.service.member("Tom").token).status_code == 403
    assert scrape(admin.token).status_code == 200
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(scrape(METRICS_TOKEN).text)
        for sample in family.samples
    }
    shown = admin.ok("GET", "/api/admin/dashboard")
    assert samples["companion_risk_index", "Main", "live"] == pytest.approx(shown["risk_index"])
    assert samples["companion_alert", "Main", "worker_stalled"] == 1
    assert samples["companion_turn_seconds_count",] == len(FORMULAS) + 1
    assert samples["companion_turned_away_total",] == 0


def test_only_admins_see_or_change_anything(admin):
    teacher = admin.service.member("Tina")
    for path in (
        "",
        "/dialogues",
        "/releases",
        "/arms",
        "/settings",
        "/tables",
        "/data",
        "/export",
    ):
        assert teacher.call("GET", f"/admin{path}").status_code == 403
        assert admin.service.http.get(f"/admin{path}").status_code == 303
    for path in ("releases/1/freeze", "tables/upload", f"dialogues/{admin.chat.id}/delete"):
        assert submit(teacher, path).status_code == 403


@pytest.mark.parametrize(
    "path",
    [
        "?arm=99",
        "?arm=99999999999",
        "?users=both",
        "/dialogues?text=%00",
        "/dialogues?since=yesterday",
        "/dialogues/%00",
        "/participants/nobody",
        "/releases?before=-1",
        "/tables/99",
        "/export?format=xml",
        "/export?arm=99",
        "/export?participant=%00",
    ],
)
def test_a_bad_address_is_refused(admin, path):
    assert admin.call("GET", f"/admin{path}").status_code in (404, 422)
